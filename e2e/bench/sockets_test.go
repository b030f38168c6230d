//go:build bench

package bench

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/e2e/lab"
)

// TestManySockets sets a whole scrape with the group tcp beside what that group adds to one of cAdvisor's.
func TestManySockets(t *testing.T) {
	peer := lab.Peer(t)
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const sockets, rounds = 20_000, 100
		lab.StartDocker(t)
		lab.DockerRun(t, "server", nil)
		listenInContainer(t, "server", sockets)

		// cAdvisor reads only when it is asked for fresh values.
		onDemand := []string{"-housekeeping_interval=1h", "-max_housekeeping_interval=2h", "-initial_splay_factor=0"}
		ours := start(t, "container_exporter, default groups and tcp", lab.Binary(t), "--collector.tcp")
		with := start(t, "cAdvisor, tcp", peer, append(onDemand, "-enable_metrics=cpu,tcp")...)
		without := start(t, "cAdvisor, no tcp", peer, append(onDemand, "-enable_metrics=cpu")...)
		with.url, without.url = with.url+"?max_age=0s", without.url+"?max_age=0s"
		lab.Eventually(t, without.tryScrape)
		for _, s := range []*subject{ours, with} {
			lab.Eventually(t, s.tryScrape)
			lab.Target(s.url).Await(t, "container_network_tcp_usage_total", lab.Labels{"name": "server", "tcp_state": "listen"}, lab.Is(sockets))
		}

		results, cpu := &table{rows: []string{"\tCPU of a scrape"}}, map[*subject]time.Duration{}
		for range rounds {
			for _, s := range []*subject{ours, with, without} {
				before := s.cpu(t)
				s.scrape(t)
				cpu[s] += (s.cpu(t) - before) / rounds
			}
		}
		for _, s := range []*subject{ours, with, without} {
			results.add("%s\t%.1f ms", s.name, ms(cpu[s]))
		}
		results.print(t)
		targets := newTargets()
		targets.target("our scrape / cAdvisor's reading of the sockets", ms(cpu[ours])/ms(cpu[with]-cpu[without]), 1, asFactor)
		targets.print(t)
	})
}

// listenInContainer makes sockets in a container's network namespace. Other processes hold them, as
// one may not have so many files open.
func listenInContainer(t *testing.T, container string, count int) {
	t.Helper()
	namespace, err := os.Open("/proc/" + lab.Docker(t, "inspect", "--format={{.State.Pid}}", container) + "/ns/net")
	check(t, err)
	defer namespace.Close()
	runtime.LockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	check(t, err)
	defer own.Close()
	check(t, unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
	const firstPort, perHolder = 10_000, 500
	for port := firstPort; port < firstPort+count; {
		holder := exec.Command("sleep", "infinity")
		for ; len(holder.ExtraFiles) < perHolder; port++ {
			socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			check(t, errors.Join(err, unix.Bind(socket, &unix.SockaddrInet4{Port: port}), unix.Listen(socket, 1)))
			holder.ExtraFiles = append(holder.ExtraFiles, os.NewFile(uintptr(socket), strconv.Itoa(port)))
		}
		lab.StartCmd(t, holder)
		for _, file := range holder.ExtraFiles {
			check(t, file.Close())
		}
	}
	check(t, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
}
