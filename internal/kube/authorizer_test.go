package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"container_exporter/internal/faults"
)

var (
	errDown = errors.New("the API server is down")
	scraper = netip.MustParseAddr("192.0.2.1")
)

// reviewer gives one answer to every token, and counts them.
type reviewer struct {
	answer  error
	reviews int
}

func (r *reviewer) authorizer() *Authorizer {
	return newAuthorizer(func(context.Context, string) error {
		r.reviews++
		return r.answer
	}, faults.NewRecorder(slog.New(slog.DiscardHandler)))
}

func tokenUntil(end time.Time) string {
	return "header." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, end.Unix())) + ".signature"
}

func TestAnAllowedClientOutlastsAnOutage(t *testing.T) {
	for name, c := range map[string]struct{ tokenLife, want time.Duration }{
		"for an hour":       {24 * time.Hour, time.Hour},
		"until its end":     {10 * time.Minute, 10 * time.Minute},
		"until an end soon": {20 * time.Second, 20 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var r reviewer
			a, began := r.authorizer(), time.Now()
			for token := tokenUntil(began.Add(c.tokenLife)); a.Authorize(t.Context(), scraper, token) == nil; time.Sleep(time.Second) {
				r.answer = errDown
			}
			if got := time.Since(began); got != c.want || r.reviews > 2+int(c.want/allowedFor) {
				t.Errorf("%s: it was allowed for %v, with %d reviews", name, got, r.reviews)
			}
			if err := a.Authorize(t.Context(), scraper, "a new token"); !errors.Is(err, errDown) {
				t.Errorf("a new client got %v", err)
			}
		})
	}
}

func TestARevokedClientIsRefusedAndStaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r reviewer
		a := r.authorizer()
		for _, answer := range []error{nil, ErrForbidden, errDown} {
			r.answer = answer
			if err := a.Authorize(t.Context(), scraper, "token"); !errors.Is(err, answer) {
				t.Errorf("got %v, want %v", err, answer)
			}
			time.Sleep(allowedFor)
		}
	})
}

func TestWrongTokensNeitherFloodTheServerNorKeepAClientOut(t *testing.T) {
	for name, flooder := range map[string]func(i int) string{
		"one address":      func(int) string { return "192.0.2.2" },
		"20 neighbors":     func(i int) string { return fmt.Sprint("192.0.2.", 2+i%20) },
		"20 networks":      func(i int) string { return fmt.Sprintf("10.0.%d.1", i%20) },
		"an IPv6 subnet's": func(i int) string { return fmt.Sprintf("2001:db8::%x", i) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testFlood(t, flooder) })
		})
	}
}

// testFlood sends wrong tokens from the addresses that flooder gives, and new right ones from another.
func testFlood(t *testing.T, flooder func(i int) string) {
	const seconds, perSecond = 30, 100
	var reviews, refused atomic.Int32
	a := newAuthorizer(func(_ context.Context, token string) error {
		reviews.Add(1)
		if strings.HasPrefix(token, "right") {
			return nil
		}
		return ErrUnauthenticated
	}, faults.NewRecorder(slog.New(slog.DiscardHandler)))
	began := time.Now()
	var requests sync.WaitGroup
	for i := range seconds * perSecond {
		requests.Go(func() {
			if errors.Is(a.Authorize(t.Context(), netip.MustParseAddr(flooder(i)), fmt.Sprint("wrong", i)), ErrTooManyReviews) {
				refused.Add(1)
			}
		})
		if i%(3*perSecond) == 0 {
			requests.Go(func() {
				if err := a.Authorize(t.Context(), scraper, fmt.Sprint("right", i)); err != nil {
					t.Errorf("a new valid token got: %v", err)
				}
			})
		}
		time.Sleep(time.Second / perSecond)
	}
	requests.Wait()
	if limit := (time.Since(began).Seconds() + 2) * reviewsPerSecond; float64(reviews.Load()) > limit || refused.Load() == 0 {
		t.Errorf("%d reviews in %v, and %d refusals", reviews.Load(), time.Since(began), refused.Load())
	}
}

func TestAnAllowedTokenWaitsForNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r reviewer
		a := r.authorizer()
		if err := a.Authorize(t.Context(), scraper, "right"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(allowedFor)
		if err := a.turns.Acquire(t.Context(), scraper); err != nil {
			t.Fatal(err)
		}
		if err := a.Authorize(t.Context(), scraper, "right"); err != nil || r.reviews != 2 {
			t.Errorf("got %v after %d reviews", err, r.reviews)
		}
	})
}

func TestReviewsAreCountedByResult(t *testing.T) {
	var r reviewer
	a := r.authorizer()
	want := map[string]float64{"allowed": 1, "unauthenticated": 2, "forbidden": 1, "error": 3}
	for i, answer := range []error{nil, ErrUnauthenticated, ErrUnauthenticated, ErrForbidden, errDown, errDown, errDown} {
		r.answer = answer
		_ = a.Authorize(t.Context(), scraper, fmt.Sprint(i))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(a)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, series := range families[0].GetMetric() {
		got[series.GetLabel()[0].GetValue()] = series.GetCounter().GetValue()
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
