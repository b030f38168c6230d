package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func (t transport) client() *Client {
	return &Client{&http.Client{Transport: t}, &url.URL{Scheme: "https", Host: "cluster.example.test"}}
}

func TestASilentServerIsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := transport(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		_, err := PodsOn("a").Watch(t.Context(), silent.client(), "1")
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "no answer in 15s") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAWatchThatFallsSilentEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := transport(func(r *http.Request) (*http.Response, error) {
			body, writer := io.Pipe()
			context.AfterFunc(r.Context(), func() { writer.CloseWithError(r.Context().Err()) })
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		})
		watch, err := PodsOn("a").Watch(t.Context(), stalled.client(), "1")
		if err != nil {
			t.Fatal(err)
		}
		defer watch.Close()
		if _, _, err := watch.Next(); !errors.Is(err, ErrWatchEnded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestNonListResponseIsAnError(t *testing.T) {
	const head = `{"metadata": {"resourceVersion": "1"}, "items": `
	for _, body := range []string{"", "<html>", "{}", "[]", head + `[{}`, head + `[{}]`, head + `[7]}`} {
		answering := transport(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		if _, _, err := PodsOn("a").List(t.Context(), answering.client(), Cached); err == nil || !strings.HasPrefix(err.Error(), "cannot list pods") {
			t.Errorf("%q: got %v", body, err)
		}
	}
}
