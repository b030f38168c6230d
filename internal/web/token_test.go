package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"container_exporter/internal/kube"
)

type tokens map[string]error

func (t tokens) Authorize(_ context.Context, token string) error { return t[token] }

func TestWhoNeedsAToken(t *testing.T) {
	handler := requireToken(tokens{"invalid": kube.ErrUnauthenticated, "powerless": kube.ErrForbidden, "unchecked": errors.New("down")}, http.HandlerFunc(healthz))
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
