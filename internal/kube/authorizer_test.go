package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

var errDown = errors.New("the API server is down")

// reviewer gives one answer to every token, and counts them.
type reviewer struct {
	answer  error
	reviews int
}

func (r *reviewer) authorizer() *Authorizer {
	return newAuthorizer(func(context.Context, string) error {
		r.reviews++
		return r.answer
	}, slog.New(slog.DiscardHandler))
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
			for token := tokenUntil(began.Add(c.tokenLife)); a.Authorize(t.Context(), token) == nil; time.Sleep(time.Second) {
				r.answer = errDown
			}
			if got := time.Since(began); got != c.want || r.reviews > 2+int(c.want/allowedFor) {
				t.Errorf("%s: it was allowed for %v, with %d reviews", name, got, r.reviews)
			}
			if err := a.Authorize(t.Context(), "a new token"); !errors.Is(err, errDown) {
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
			if err := a.Authorize(t.Context(), "token"); !errors.Is(err, answer) {
				t.Errorf("got %v, want %v", err, answer)
			}
			time.Sleep(allowedFor)
		}
	})
}

func TestWrongTokensNeitherFloodTheServerNorKeepAClientOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r reviewer
		a := r.authorizer()
		if err := a.Authorize(t.Context(), "right"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(allowedFor)
		r.answer = ErrUnauthenticated
		for i := range 10 * maxTokens {
			if a.Authorize(t.Context(), fmt.Sprint("wrong", i)) == nil {
				t.Fatal("a wrong token was allowed")
			}
		}
		r.answer = nil
		if err := a.Authorize(t.Context(), "right"); err != nil || r.reviews > 3*reviewsPerSecond {
			t.Errorf("got %v after %d reviews", err, r.reviews)
		}
	})
}
