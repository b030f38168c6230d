package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"container_exporter/e2e/lab"
)

// startReviewer starts an API server that only reviews tokens, and returns a kubeconfig for it. Its
// errors are those of kube-apiserver 1.34.
func startReviewer(t *testing.T) (kubeconfig string) {
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/authorization.k8s.io/v1/subjectaccessreviews", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status":{"allowed":true}}`)
	})
	mux.HandleFunc("/apis/authentication.k8s.io/v1/tokenreviews", func(w http.ResponseWriter, req *http.Request) {
		var review struct{ Spec struct{ Token string } }
		_ = json.NewDecoder(req.Body).Decode(&review)
		switch token := review.Spec.Token; {
		case strings.HasPrefix(token, "right"):
			fmt.Fprint(w, `{"status":{"authenticated":true,"user":{"username":"prometheus"}}}`)
		case token == "unchecked":
			fmt.Fprint(w, `{"status":{"error":"[invalid bearer token, the server is currently unable to handle the request]"}}`)
		default:
			fmt.Fprint(w, `{"status":{"error":"[invalid bearer token, service account token has expired]"}}`)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return lab.WriteFile(t, "kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "a",
		"clusters": [{"name": "a", "cluster": {"server": %q}}], "contexts": [{"name": "a", "context": {"cluster": "a"}}]}`, server.URL))
}

// tokenSender returns a function that sends a token from an address, and returns the status or 0.
func tokenSender(from, url string) func(ctx context.Context, token string) int {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	transport := &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 100}
	return func(ctx context.Context, token string) int {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode
	}
}

func TestTokenReviews(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		exporter := lab.StartExporter(t, "--web.tls", "--web.kube-auth", "--kubeconfig="+startReviewer(t), "--node-name=node01")
		url := "https://" + exporter.Address + "/metrics"
		scraper, flooder := tokenSender("127.0.0.2", url), tokenSender("127.0.0.3", url)

		t.Run("tell an outage from a bad token", func(t *testing.T) {
			for token, want := range map[string]int{"right": 200, "expired": 401, "unchecked": 503} {
				if got := scraper(t.Context(), token); got != want {
					t.Errorf("%s: got %d, want %d", token, got, want)
				}
			}
			metrics := lab.Target(url).Scrape(t)
			for _, result := range []string{"allowed", "unauthenticated", "error"} {
				metrics.Expect(t, "container_exporter_token_reviews_total", lab.Labels{"result": result}, lab.Is(1))
			}
			metrics.Expect(t, "container_exporter_errors_total", lab.Labels{"cause": "read"}, lab.Is(1))
		})

		t.Run("are not spent by another client", func(t *testing.T) {
			var refusals atomic.Int32
			keepRequesting(t, 100, func(ctx context.Context, number int64) {
				if flooder(ctx, fmt.Sprint("wrong", number)) == http.StatusServiceUnavailable {
					refusals.Add(1)
				}
			})
			lab.Eventually(t, func() error {
				if refusals.Load() < 2 {
					return errors.New("the flood is not being refused")
				}
				return nil
			})
			for i := range 10 {
				if got := scraper(t.Context(), fmt.Sprint("right", i)); got != http.StatusOK {
					t.Errorf("a new valid token got %d", got)
				}
			}
			lab.Target(url).Scrape(t).Expect(t, "container_exporter_scrapes_refused_total", lab.Labels{"cause": "too_many_tokens"}, lab.AtLeast(2))
		})

		exporter.Stop(t)
		if got := strings.Count(exporter.Log(), "cause=too_many_tokens"); got != 1 {
			t.Errorf("the refusals are logged %d times", got)
		}
	})
}
