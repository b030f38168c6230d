package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"container_exporter/internal/kube"
)

// Authorizer is a [kube.Authorizer].
type Authorizer interface {
	prometheus.Collector
	Authorize(ctx context.Context, client netip.Addr, token string) error
}

// requireToken lets a request through if it has an allowed token, or comes over loopback.
func requireToken(authorizer Authorizer, refusals *refusals, next http.Handler) http.Handler {
	if authorizer == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var err error
		if !isFromLoopback(req) {
			err = kube.ErrUnauthenticated
			if scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && token != "" {
				err = authorizer.Authorize(req.Context(), clientAddress(req), strings.TrimSpace(token))
			}
		}
		switch {
		case err == nil:
			next.ServeHTTP(w, req)
		case errors.Is(err, kube.ErrUnauthenticated):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send a valid bearer token that may get nodes/metrics, as to the kubelet.", http.StatusUnauthorized)
		case errors.Is(err, kube.ErrForbidden):
			http.Error(w, `The token may not get nodes/metrics. Grant it the verb "get" on that resource in a ClusterRole.`, http.StatusForbidden)
		case errors.Is(err, kube.ErrTooManyReviews):
			refusals.refuse(w, tooManyTokens, "Too many tokens are waiting to be checked. Try again.")
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "The token cannot be checked now. If this lasts, the exporter's log says why.", http.StatusServiceUnavailable)
		}
	})
}

// isFromLoopback takes only a connection from 127.0.0.1 or ::1 to that same address. A service
// mesh's proxy passes outside requests on from others, such as 127.0.0.6.
func isFromLoopback(req *http.Request) bool {
	local, isTCP := req.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !isTCP {
		return false
	}
	from := clientAddress(req)
	return from == local.AddrPort().Addr().Unmap() && (from == netip.IPv6Loopback() || from == netip.AddrFrom4([4]byte{127, 0, 0, 1}))
}

// clientAddress returns the zero address for a client that has none, as on a Unix socket.
func clientAddress(req *http.Request) netip.Addr {
	remote, _ := netip.ParseAddrPort(req.RemoteAddr)
	return remote.Addr().Unmap()
}
