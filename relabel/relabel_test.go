package relabel

import (
	"slices"
	"testing"
)

func TestRegisterRefuses(t *testing.T) {
	for why, mode := range map[string]Mode{
		"no name":     {Labels: rawLabels},
		"no function": {Name: "new"},
	} {
		if NewRegistry().Register(mode) == nil {
			t.Errorf("a mode with %s was registered", why)
		}
	}
}

func TestTheBuiltInModes(t *testing.T) {
	if got, want := NewRegistry().Names(), []string{"compose", "kubelet", "raw"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyABuiltInModeCanBeReplaced(t *testing.T) {
	own := []Label{{Name: "mode", Value: "own"}}
	for _, name := range append(NewRegistry().Names(), "new") {
		modes := NewRegistry()
		if err := modes.Register(Mode{Name: name, Labels: func(Subject) []Label { return own }}); err != nil {
			t.Fatal(err)
		}
		if modes.Register(Mode{Name: name, Labels: rawLabels}) == nil {
			t.Errorf("%s was registered twice", name)
		}
		mode, err := modes.Lookup(name)
		if err != nil || !slices.Equal(mode.Labels(Subject{}), own) || mode.AddsAllowed {
			t.Errorf("%s is not the first that was registered: %+v, %v", name, mode, err)
		}
	}
}

func TestKubeletServes(t *testing.T) {
	for cgroup, want := range map[string]bool{
		"/kubepods": true,
		"/kubepods.slice/kubepods-besteffort.slice": true,
		"/kubelet.slice/kubelet-kubepods.slice/x":   true,
		"/system.slice/k3s.service":                 true,
		"/podruntime/kubelet":                       true,
		"/system.slice":                             false,
		"/system.slice/ssh.service":                 false,
		"/kubepods-backup":                          false,
	} {
		if got := kubeletServes(cgroup); got != want {
			t.Errorf("kubeletServes(%q) = %v", cgroup, got)
		}
	}
}
