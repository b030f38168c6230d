package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportOfARealRun(t *testing.T) {
	module := t.TempDir()
	for name, content := range map[string]string{
		"go.mod": "module sample\n",
		"sample_test.go": `package sample
import "testing"
func TestGood(t *testing.T) { t.Log("chatter") }
func TestMixed(t *testing.T) {
	t.Run("absent", func(t *testing.T) { t.Log("chatter"); t.Skip("needs root") })
	t.Run("bad", func(t *testing.T) { t.Error("got 1, want 2\nnode_test.go:1: quoted") })
}
func TestParent(t *testing.T) {
	t.Run("good", func(t *testing.T) {})
	t.Error("after its subtest")
}
`,
		"broken/broken_test.go": "package broken\nvar _ int = nil\n",
	} {
		path := filepath.Join(module, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}

	var out strings.Builder
	results := newTally(&out)
	if err := testModule(module, results); err == nil {
		t.Error("a failed test gave no error")
	}
	results.summarize()

	for _, want := range []string{
		"Skipped, needs root\n    TestMixed/absent\n",
		"\n    TestMixed/bad\n    sample_test.go:6: got 1, want 2\n",
		"\n    TestParent\n    sample_test.go:10: after its subtest\n",
		"\n    sample/broken\n",
		"\n2 passed, 3 failed, 1 skipped\n",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
	if strings.Contains(out.String(), "chatter") {
		t.Errorf("the report has the output of tests that did not fail:\n%s", &out)
	}
}
