package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPolicyAllowsTheStyleAndScriptAsRendered(t *testing.T) {
	page := httptest.NewRecorder()
	if err := pageHandler(Links{})(page, httptest.NewRequest(http.MethodGet, "/", nil)); err != nil {
		t.Fatal(err)
	}
	for _, element := range []string{"style", "script"} {
		_, content, _ := strings.Cut(page.Body.String(), "<"+element+">")
		content, _, _ = strings.Cut(content, "</"+element+">")
		if want := element + "-src " + hash(content); !strings.Contains(page.Header().Get("Content-Security-Policy"), want) {
			t.Errorf("the policy lacks %s", want)
		}
	}
}
