package relabel

import "testing"

func TestRegisterRefuses(t *testing.T) {
	for why, mode := range map[string]Mode{
		"a taken name": {Name: Raw, Labels: rawLabels},
		"no name":      {Labels: rawLabels},
		"no function":  {Name: "new"},
	} {
		if NewRegistry().Register(mode) == nil {
			t.Errorf("a mode with %s was registered", why)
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
