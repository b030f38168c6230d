package resource

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"container_exporter/internal/kube/api"
)

type subcommand func(context.Context, Options, []string) error

func TestADryRunPrintsTheRequest(t *testing.T) {
	const head = "PATCH /api/v1/nodes/node01/status\nContent-Type: application/json-patch+json\n\n"
	for _, c := range []struct {
		run  subcommand
		args []string
		want string
	}{
		{Set, []string{"foo=3000m,example.com/bar=3Ki", "foo=3"}, `[` +
			`{"op":"add","path":"/status/capacity/example.com~1bar","value":"3072"},` +
			`{"op":"add","path":"/status/capacity/pod.alpha.kubernetes.io~1opaque-int-resource-foo","value":"3"}]`},
		{Remove, []string{"example.com/bar", "example.com/bar"}, `[` +
			`{"op":"add","path":"/status/capacity/example.com~1bar","value":"0"},` +
			`{"op":"remove","path":"/status/capacity/example.com~1bar"},` +
			`{"op":"add","path":"/status/allocatable/example.com~1bar","value":"0"},` +
			`{"op":"remove","path":"/status/allocatable/example.com~1bar"}]`},
	} {
		var out bytes.Buffer
		err := c.run(t.Context(), Options{Kubeconfig: "unread", NodeName: "node01", DryRun: true, Stdout: &out}, c.args)
		if err != nil || out.String() != head+c.want+"\n" {
			t.Errorf("%q: %v\n%s", c.args, err, &out)
		}
	}
}

func TestPointerEscapes(t *testing.T) {
	if got := pointer("capacity", "a~1/b"); got != "/status/capacity/a~01~1b" {
		t.Errorf("got %s", got)
	}
}

var refusedNames = map[string][]string{
	"native resource":        {"cpu", "CPU", "memory", "pods", "ephemeral-storage", "hugepages-2Mi"},
	"Kubernetes' own domain": {"kubernetes.io/foo", "pod.alpha.kubernetes.io/foo"},
	"reserved for quotas":    {"requests.example.com/foo"},
	"not a resource name": {
		"/", "/foo", "example.com/", "a/b/c", "Example.com/foo", "a~b", "-foo", "foo-", "fö", "a\x1b[2J", api.OpaquePrefix,
		strings.Repeat("a", 44), "example.com/" + strings.Repeat("a", 64), strings.Repeat("a.", 123) + "a/b",
	},
}

// The kubeconfig does not exist, so a refusal for any other reason came before it was read.
func TestBadArgumentsAreRefusedBeforeAnythingIsSent(t *testing.T) {
	expect := func(want string, run subcommand, args ...string) {
		t.Helper()
		err := run(t.Context(), Options{Kubeconfig: "absent", NodeName: "node01"}, args)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
	for want, names := range refusedNames {
		for _, name := range names {
			expect(want, Set, "good=1", name+"=1")
			expect(want, Remove, "good", name)
			expect(want, List, name)
		}
	}
	expect("nothing to set", Set)
	expect("nothing to remove", Remove, ",")
	expect("not NAME=QUANTITY", Set, "foo=1,000")
	expect("not a whole number", Set, "foo=1500m")
	expect("both 1 and 2", Set, "foo=1", api.OpaquePrefix+"foo=2")
	expect("cannot use the kubeconfig", Set, strings.Repeat("a", 43)+"=1", "example.com/cpu=0", "hugepages-r.us/a_B.c=1")
}

func FuzzFullName(f *testing.F) {
	f.Add("foo")
	f.Add("example.com/foo")
	for _, names := range refusedNames {
		for _, name := range names {
			f.Add(name)
		}
	}
	f.Fuzz(func(t *testing.T, typed string) {
		name, err := fullName(typed)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\r\x1b") {
				t.Fatalf("the error is not one line of text: %q", err)
			}
			return
		}
		again, err := fullName(name)
		if again != name || !api.IsCounted(name) || strings.Count(pointer("capacity", name), "/") != 3 {
			t.Fatalf("%q became %q, and then %q, %v", typed, name, again, err)
		}
	})
}
