package web

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// The fixed routes. Only --web.route-prefix changes them.
const (
	HealthPath  = "/healthz"
	StatusPath  = "/status"
	KubeletPath = "/metrics/cadvisor"
)

// router matches exact paths. A ServeMux would interpret configured paths as patterns.
type router struct {
	routes                map[string]http.Handler
	pagePath, metricsPath string
}

func newRouter(config Config, node Node, own prometheus.Gatherer, connections *connections, logger *slog.Logger) *router {
	under := func(route string) string { return path.Join("/", config.RoutePrefix, route) }
	r := &router{pagePath: config.RoutePrefix + "/", metricsPath: under(config.TelemetryPath)}

	// The links are relative, so that they work behind a proxy that rewrites the path.
	links := Links{Metrics: "." + config.TelemetryPath, Status: "." + StatusPath}
	// Scrapes have their own limiter, so that other routes cannot use up their limit.
	reports := newReports(node)
	readers := newLimiter(config.MaxRequests, connections.refusals)
	showPage := readers.admit(pageHandler(links))
	status := readers.admit(reports.serve)
	metrics := newLimiter(config.MaxRequests, connections.refusals).admit(connections.protect(metricsHandler(node, own, logger)))

	showPage = requireToken(config.Authorizer, connections.refusals, showPage)
	status = requireToken(config.Authorizer, connections.refusals, status)
	metrics = requireToken(config.Authorizer, connections.refusals, metrics)
	// The metrics path is added last, so that it can replace the page.
	r.routes = map[string]http.Handler{
		"/":                r.atPagePath(showPage),
		under("/"):         r.atPagePath(showPage),
		under(HealthPath):  http.HandlerFunc(healthz),
		under(StatusPath):  status,
		under(KubeletPath): metrics,
	}
	r.routes[r.metricsPath] = metrics
	return r
}

func (r *router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	handler, ok := r.routes[path.Clean(req.URL.Path)]
	switch {
	case !ok && r.isUnder(req.URL.Path, "containers", "docker", "podman"): // cAdvisor's pages
		http.Redirect(w, req, r.pagePath, http.StatusFound)
	case !ok:
		http.Error(w, r.notFound(req.URL.Path), http.StatusNotFound)
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "Only GET and HEAD are served.", http.StatusMethodNotAllowed)
	default:
		handler.ServeHTTP(w, req)
	}
}

func (r *router) notFound(requested string) string {
	message := fmt.Sprintf("Not found. The metrics are at %s, and the page is at %s.", r.metricsPath, r.pagePath)
	if r.isUnder(requested, "api") {
		message += fmt.Sprintf(" cAdvisor's API is not offered: for each container's state and use as JSON, ask %s.", path.Join(r.pagePath, StatusPath))
	}
	return message
}

func (r *router) isUnder(requested string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(requested+"/", r.pagePath+folder+"/") })
}

// atPagePath redirects to the page's canonical path, which its relative links depend on.
func (r *router) atPagePath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != r.pagePath {
			http.Redirect(w, req, r.pagePath, http.StatusFound)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// healthz reports only that the server is up. Restarting the exporter would not fix a runtime that
// is down, and would lose the cached container names.
func healthz(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok")
}
