package api

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func answering(status string) *Client {
	return transport(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusCreated, Body: io.NopCloser(strings.NewReader(`{"status":` + status + `}`))}, nil
	}).client()
}

const webhookDown = `Post "http://127.0.0.1:9999/?timeout=30s": dial tcp 127.0.0.1:9999: connect: connection refused`

// The messages are those of kube-apiserver 1.34.
func TestABadTokenIsToldFromAnOutage(t *testing.T) {
	expect := func(message string, wantOutage bool) {
		t.Helper()
		user, err := answering(fmt.Sprintf(`{"error":%q}`, message)).ReviewToken(t.Context(), "token")
		if user != nil || (err != nil) != wantOutage {
			t.Errorf("%s: got the user %v and the error %v", message, user, err)
		}
	}
	expect("", false)
	expect("invalid bearer token", false)
	expect(`[invalid bearer token, token audiences ["\" timeout"] is invalid for the target audiences ["lab"]]`, false)
	for _, rejection := range []string{
		`serviceaccounts "a" not found`,
		"service account UID (0f52da84) does not match claim (1bf0932f)",
		"service account default/timeout has been deleted",
		"service account token has been invalidated",
		"service account token has expired",
		"go-jose/go-jose: error in cryptographic primitive",
	} {
		expect("[invalid bearer token, "+rejection+"]", false)
		expect("[invalid bearer token, "+rejection+", "+webhookDown+"]", false)
	}
	for _, outage := range []string{
		webhookDown,
		`Post "http://127.0.0.1:9999/?timeout=30s": EOF`,
		`an error on the server ("404 not found") has prevented the request from succeeding`,
		"the server is currently unable to handle the request",
		"the server was unable to return a response in the time allotted, but may still be processing the request",
		"the server has received too many requests and has asked us to try again later",
		"oidc: authenticator not initialized",
	} {
		expect("[invalid bearer token, "+outage+"]", true)
	}
}

func TestAnEvaluationErrorIsNoDenial(t *testing.T) {
	failed := fmt.Sprintf(`"evaluationError":%q`, webhookDown)
	for status, want := range map[string]struct{ allowed, outage bool }{
		`{"allowed":true}`:                {allowed: true},
		`{"allowed":true,` + failed + `}`: {allowed: true},
		`{"allowed":false}`:               {},
		`{` + failed + `}`:                {outage: true},
		`{"denied":true,` + failed + `}`:  {},
		`{"evaluationError":"clusterrole.rbac.authorization.k8s.io \"absent\" not found"}`: {},
	} {
		allowed, err := answering(status).MayGetMetrics(t.Context(), &User{}, "node")
		if allowed != want.allowed || (err != nil) != want.outage {
			t.Errorf("%s: got %v and the error %v", status, allowed, err)
		}
	}
}
