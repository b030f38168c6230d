package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"
)

func hashOf(t *testing.T, password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	return string(hash)
}

func usersWith(t *testing.T, password string) string {
	return "basic_auth_users:\n  ann: " + hashOf(t, password) + "\n"
}

func gateOf(t *testing.T, path string) *gate {
	file, err := openConfigFile(path, silent)
	if err != nil {
		t.Fatal(err)
	}
	return newGate(file, newRefusals(silent))
}

// slowToolkit is a handler that accepts the password "sesame", and takes a time to refuse another.
func slowToolkit(t *testing.T, hashTime time.Duration, checked chan<- string) http.Handler {
	routes := confirmPassword(http.HandlerFunc(healthz))
	gate := gateOf(t, save(t, t.TempDir(), "web.yml", usersWith(t, "sesame")))
	return gate.before(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		checked <- password
		if password == "sesame" {
			routes.ServeHTTP(w, req)
			return
		}
		time.Sleep(hashTime)
	}))
}

func TestWrongPasswordsKeepNoOtherClientOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood, hashTime = 500, 100 * time.Millisecond
		handler := slowToolkit(t, hashTime, make(chan string, flood+1))
		request := func(from, password string) int {
			req, reply := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
			req.RemoteAddr = from
			req.SetBasicAuth("ann", password)
			handler.ServeHTTP(reply, req)
			return reply.Code
		}
		var flooders sync.WaitGroup
		defer flooders.Wait()
		for range flood {
			flooders.Go(func() { request("192.0.2.2:4000", "wrong") })
		}
		time.Sleep(time.Second)
		began := time.Now()
		if got := request("192.0.2.3:4000", "sesame"); got != http.StatusOK || time.Since(began) > checkDelay+2*hashTime {
			t.Errorf("got %d after %v", got, time.Since(began))
		}
	})
}

func TestPasswordQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checked := make(chan string, 10)
		handler := slowToolkit(t, time.Minute, checked)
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
