package relabel

import (
	"path"
	"slices"
	"strings"
)

// Kubelet is the name of the mode that labels as the kubelet's /metrics/cadvisor does: id, name,
// image, namespace, pod and container. Besides containers, it serves the root, the kubepods tree,
// and the kubelet's and the runtime's own services.
const Kubelet = "kubelet"

func kubeletLabels(s Subject) []Label {
	return []Label{
		{Name: "id", Value: s.Cgroup},
		{Name: "name", Value: s.Name},
		{Name: "image", Value: s.Image},
		{Name: "namespace", Value: s.Namespace},
		{Name: "pod", Value: s.Pod},
		{Name: "container", Value: s.Container},
	}
}

// nodeServices lists the units that distributions run the kubelet or a runtime in.
var nodeServices = []string{
	"kubelet.service", "containerd.service", "docker.service", "cri-docker.service", "crio.service",
	"k3s.service", "k3s-agent.service", "rke2-server.service", "rke2-agent.service",
	"k0sworker.service", "k0scontroller.service",
	"snap.microk8s.daemon-kubelite.service", "snap.microk8s.daemon-containerd.service",
}

// nodeCgroups lists their cgroups on nodes without systemd.
var nodeCgroups = []string{"/kubelet", "/runtime", "/podruntime/kubelet", "/podruntime/runtime"}

func kubeletServes(cgroup string) bool {
	for element := range strings.SplitSeq(cgroup, "/") {
		// A kubelet with a cgroup root of its own has "/kubelet.slice/kubelet-kubepods.slice".
		if element == "kubepods" || strings.HasSuffix(element, "kubepods.slice") {
			return true
		}
	}
	return slices.Contains(nodeServices, path.Base(cgroup)) || slices.Contains(nodeCgroups, cgroup)
}
