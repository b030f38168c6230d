//go:build bench

package bench

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"container_exporter/e2e/lab"
)

// TestCgroupV2 is emulated, so that only its ratios mean anything. It has as many quiet pods as the guest
// can keep up with, and leaves out what is caused in containerd.
func TestCgroupV2(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Guest}, func(t *testing.T) {
		pods := setting("LAB_PODS", 25)
		startPlainPods(t, pods)
		comparison{containers: 2 * pods}.measurePairs(t).print(t, quietGoal)
	})
}

// startPlainPods has containerd alone run what lab/kube-node has a kubelet run, which an emulated
// machine cannot keep up with: for each pod a cgroup, a network, a sandbox and an app.
func startPlainPods(t *testing.T, pods int) {
	t.Helper()
	lab.Command(t, "sysctl", "fs.inotify.max_user_instances=1024") // A shim takes one for each container.
	lab.StartContainerd(t)
	kubeletsContainers.Import(t)

	var networks strings.Builder
	for pod := range pods {
		fmt.Fprintf(&networks, "netns add app-%d\nlink add veth%[1]d type veth peer name eth0 netns app-%[1]d\n", pod)
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(networks.String())
	check(t, ip.Run())

	// The app starts no processes, which are slow to emulate.
	const app = "mkfifo /tmp/never; exec <>/tmp/never; while :; do echo $RANDOM >/tmp/beat; read -t 0.9; done"
	began := time.Now()
	var starts errgroup.Group
	starts.SetLimit(3)
	for pod := range pods {
		starts.Go(func() error {
			_, err := kubeletsContainers.Try(plainContainer(pod, "sandbox", nil, "sleep", "inf")...)
			if err == nil {
				limits := []string{"--cpus=0.5", "--memory-limit=67108864", "--label=io.kubernetes.container.name=app"}
				_, err = kubeletsContainers.Try(plainContainer(pod, "container", limits, "sh", "-c", app)...)
			}
			return err
		})
	}
	check(t, starts.Wait())
	t.Logf("%d pods run after %s.", pods, time.Since(began).Round(time.Second))
}

func plainContainer(pod int, kind string, flags []string, command ...string) []string {
	id := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, kind, pod)))
	sum := sha256.Sum256(fmt.Append(nil, pod))
	name, uid := fmt.Sprint("app-", pod), fmt.Sprintf("%x", sum[:16])
	return slices.Concat([]string{
		"run", "--detach", "--null-io", "--cgroup=/kubepods/burstable/pod" + uid + "/" + id, "--with-ns=network:/run/netns/" + name,
		// The guest is slow and small, so it takes the quicker runtime, and one shim for ten pods.
		"--runc-binary=crun", fmt.Sprint("--annotation=io.containerd.runc.v2.group=", pod/10),
		"--label=io.cri-containerd.kind=" + kind, "--label=io.kubernetes.pod.name=" + name, "--label=io.kubernetes.pod.uid=" + uid,
		fmt.Sprint("--label=io.kubernetes.pod.namespace=team-", pod%5),
	}, flags, []string{lab.Image, id}, command)
}
