package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestPasswordQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := newPasswordQueue(newRefusals(silent))
		routes := queue.after(http.HandlerFunc(healthz))
		checked := make(chan string, 10)
		handler := queue.before(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_, password, _ := req.BasicAuth()
			if checked <- password; password == "sesame" {
				routes.ServeHTTP(w, req)
			} else {
				time.Sleep(time.Minute)
			}
		}))
		request := func(password string, staysFor time.Duration) (reply *httptest.ResponseRecorder) {
			defer func() { _ = recover() }() // That is how a handler drops a connection.
			ctx, hangUp := context.WithTimeout(t.Context(), staysFor)
			defer hangUp()
			req, reply := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), httptest.NewRecorder()
			req.SetBasicAuth("ann", password)
			handler.ServeHTTP(reply, req)
			return reply
		}

		if request("left at once", 50*time.Millisecond); len(checked) > 0 {
			t.Fatal("the password of a client that had left was checked")
		}
		if got := request("sesame", time.Hour); got.Body.String() != "ok" || <-checked != "sesame" {
			t.Fatalf("the right password got %q", got.Body)
		}

		go request("slow to check", time.Hour)
		<-checked
		began := time.Now()
		if got := request("sesame", time.Hour); got.Body.String() != "ok" || <-checked != "sesame" || time.Since(began) > 0 {
			t.Errorf("a password that was accepted before got %q after %v", got.Body, time.Since(began))
		}
		request("left while waiting", time.Second)
		if got := request("waited too long", time.Hour); got.Code != http.StatusServiceUnavailable {
			t.Errorf("got %d past the longest wait", got.Code)
		}
		time.Sleep(time.Hour)
		if len(checked) > 0 {
			t.Errorf("%q was checked", <-checked)
		}
	})
}
