package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"container_exporter/internal/kube"
)

// tokens is an Authorizer that knows only the clients at 10.0.0.2.
type tokens struct {
	prometheus.Collector
	answers map[string]error
}

func (t tokens) Authorize(_ context.Context, client netip.Addr, token string) error {
	if client != netip.MustParseAddr("10.0.0.2") {
		return kube.ErrUnauthenticated
	}
	return t.answers[token]
}

func TestWhoNeedsAToken(t *testing.T) {
	authorizer := tokens{answers: map[string]error{
		"invalid": kube.ErrUnauthenticated, "powerless": kube.ErrForbidden, "surplus": kube.ErrTooManyReviews, "unchecked": errors.New("down"),
	}}
	handler := requireToken(authorizer, newRefusals(silent), http.HandlerFunc(healthz))
	for _, c := range []struct {
		from, to, header string
		want             int
	}{
		{"127.0.0.1", "127.0.0.1", "", 200},
		{"[::1]", "[::1]", "", 200},
		{"127.0.0.6", "10.0.0.1", "", 401},
		{"127.0.0.1", "10.0.0.1", "", 401},
		{"10.0.0.2", "10.0.0.1", "", 401},
		{"10.0.0.2", "10.0.0.1", "Basic allowed", 401},
		{"10.0.0.2", "10.0.0.1", "Bearer invalid", 401},
		{"10.0.0.2", "10.0.0.1", "Bearer powerless", 403},
		{"10.0.0.2", "10.0.0.1", "Bearer unchecked", 503},
		{"10.0.0.2", "10.0.0.1", "Bearer surplus", 503},
		{"10.0.0.2", "10.0.0.1", "bearer allowed", 200},
	} {
		local := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.to + ":8080"))
		request := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, local), http.MethodGet, "/", nil)
		request.RemoteAddr = c.from + ":40000"
		request.Header.Set("Authorization", c.header)
		request.Header.Set("X-Forwarded-For", "127.0.0.1")
		response := httptest.NewRecorder()
		if handler.ServeHTTP(response, request); response.Code != c.want {
			t.Errorf("%+v: got %d", c, response.Code)
		}
	}
}
