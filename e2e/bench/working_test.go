//go:build bench

package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// workScript sends packets to the node's own bridge, allocates memory and writes a log.
func workScript(bridge string) string {
	return "ping -q -i 3 " + bridge + " & while :; do held=$(seq $RANDOM); echo served; usleep 2500000; done"
}

// TestWorkingNode has pods that work, of which a quarter have an exec probe and one is replaced in each interval.
func TestWorkingNode(t *testing.T) {
	lab.Run(t, lab.Node{Kubelet: true}, func(t *testing.T) {
		pods := setting("LAB_PODS", 110)
		for pod := range pods {
			check(t, addPod(pod))
		}
		awaitTasks(t, 2*pods)
		keepReplacingPods(t, pods)
		compareAtWork(t, comparison{containers: 2 * pods})
	})
}

// TestDockerHost has containers that work, each with a health check.
func TestDockerHost(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const containers, bridge = 40, "10.89.0.1"
		lab.StartDocker(t, "--bip="+bridge+"/16")
		for i := range containers {
			lab.DockerRun(t, fmt.Sprint("app-", i), []string{
				"--memory=64m", "--cpus=0.5", "--volume=/data", "--health-cmd=true", "--health-interval=10s",
				fmt.Sprint("--label=com.docker.compose.project=team-", i%5), fmt.Sprint("--label=com.docker.compose.service=app-", i),
			}, "sh", "-c", workScript(bridge))
		}
		compareAtWork(t, comparison{containers: containers})
	})
}

// compareAtWork first measures the programs side by side, and then what each causes in the daemons.
func compareAtWork(t *testing.T, c comparison) {
	t.Helper()
	const window = 3 * interval
	const exporterCopies, tunedPeerCopies = 20, 3
	p := c.measurePairs(t)

	// The daemons' own use drifts, so it is taken before and after the figure that needs it most.
	aloneBefore := daemonsUseAlone(t, window)
	beside := c.daemonsUseBeside(t, p.ours.usual, exporterCopies, window)
	alone := daemonsUseAlone(t, window)
	p.setCausedByOurs(causedByOne(beside, (aloneBefore+alone)/2, exporterCopies))
	if hasPeer() {
		for s, copies := range map[*subject]int{p.theirs.usual: 1, p.theirs.tuned: tunedPeerCopies} {
			copies = setting("LAB_PEER_COPIES", copies) // A peer that is an earlier exporter needs as many as ours.
			s.cost.caused = causedByOne(c.daemonsUseBeside(t, s, copies, window), alone, copies)
		}
	}
	p.print(t, workingGoal)
}

const podManifest = `apiVersion: v1
kind: Pod
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
  labels: {app: app-%[1]d, tier: backend, team: team-%[2]d, version: v1, track: stable}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: scratch, emptyDir: {}}]
  containers:
  - name: app
    image: %[3]s
    imagePullPolicy: Never
    command: [sh, -c, %[4]q]
    volumeMounts: [{name: scratch, mountPath: /scratch}]
    resources: {requests: {cpu: 5m, memory: 16Mi}, limits: {cpu: 500m, memory: 64Mi}}
`

const probeManifest = `    livenessProbe: {exec: {command: ["true"]}, periodSeconds: 10, timeoutSeconds: 30}
`

func manifestOf(pod int) string {
	return filepath.Join(lab.StaticPodDir, fmt.Sprintf("app-%d.yaml", pod))
}

func addPod(pod int) error {
	const bridge = "10.88.0.1" // As lab/kube-node sets it up.
	manifest := fmt.Sprintf(podManifest, pod, pod%5, lab.Image, workScript(bridge))
	if pod%4 == 0 {
		manifest += probeManifest
	}
	// The kubelet ignores a hidden file, so it never reads half of one.
	hidden := filepath.Join(lab.StaticPodDir, ".new")
	if err := os.WriteFile(hidden, []byte(manifest), 0o644); err != nil {
		return err
	}
	return os.Rename(hidden, manifestOf(pod))
}

var kubeletsContainers = lab.Ctr{Namespace: "k8s.io"}

func awaitTasks(t *testing.T, want int) {
	t.Helper()
	lab.Within(t, 5*time.Minute, func() error {
		time.Sleep(time.Second) // Each listing asks every shim.
		if running := strings.Count(kubeletsContainers.Command(t, "tasks", "list"), "RUNNING"); running != want {
			return fmt.Errorf("%d containers run, want %d", running, want)
		}
		return nil
	})
}

// keepReplacingPods replaces the oldest pod in each interval until the test ends, and then checks
// that the kubelet has followed.
func keepReplacingPods(t *testing.T, pods int) {
	replaced := 0
	var replacing sync.WaitGroup
	replacing.Go(func() {
		for ticks := time.Tick(interval); ; replaced++ {
			select {
			case <-t.Context().Done():
				return
			case <-ticks:
			}
			if err := errors.Join(os.Remove(manifestOf(replaced)), addPod(pods+replaced)); err != nil {
				t.Error(err)
			}
		}
	})
	t.Cleanup(func() {
		replacing.Wait()
		newest := fmt.Sprintf(`labels."io.kubernetes.pod.name"==app-%d-node01`, pods+replaced-1)
		lab.Eventually(t, func() error {
			if kubeletsContainers.Command(t, "containers", "list", "--quiet", newest) == "" {
				return errors.New("the kubelet has not started the newest pod")
			}
			return nil
		})
		awaitTasks(t, 2*pods)
		t.Logf("%d pods were replaced.", replaced)
	})
}
