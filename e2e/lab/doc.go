// Package lab runs Go tests on throw-away nodes, with real runtimes.
//
// # Nodes
//
// [Run] runs a test's body as root on each node that it names, as the subtests
// "sandbox" (namespaces on this kernel) and "guest" (cgroup v2 and systemd, emulated):
//
//	func TestNamed(t *testing.T) {
//		lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
//			lab.StartContainerd(t)
//			exporter := lab.StartExporter(t, "--label-mode=raw")
//			lab.Ctr{}.Run(t, "web", []string{"--memory-limit=67108864"}, "sleep", "600")
//			exporter.Await(t, "container_spec_memory_limit_bytes", lab.Labels{"name": "web"}, lab.Is(64<<20))
//		})
//	}
//
// The test binary runs again inside the node, so whatever a test does before Run is
// done on both sides; [Inside] tells them apart, and [SharedDir] is seen by both.
// Every Run starts on an empty node. Each has a sandbox of its own. The guest boots
// once, when first needed, and is reset between tests: a test undoes only what it
// did to the system itself, such as installing a package.
//
// The guest is Debian 13. With GUEST_SUITE=forky, as in make test-latest, it is Debian
// testing, and also runs the tests that name [Latest].
//
// Pick tests as ever, with -run TestNamed/guest or -skip /guest. Where root or a
// program is missing the test is skipped with the remedy; with CI=true it fails.
//
// # On a node
//
// [StartExporter], [StartContainerd], [StartDocker] and [StartPrometheus] start a
// program, wait until it answers, end it with the test and show its log if the test
// failed. [Start] does so for any other. [Ctr], [DockerRun] and [KubectlApply] make
// containers of [Image]. [Command] and [Try] run a command to its end. [Eventually]
// waits for a condition, and [Freeze] stops a process, to force the order of a race.
// A sandbox finds programs on PATH, so another containerd can be put first; the folder
// that lab/setup fills comes after it. The guest runs its own.
//
// # Environment
//
// LAB_EXPORTER names a binary to test in place of one built from the checkout, and
// PEER a cAdvisor binary. These, CI, GUEST_SUITE and all of LAB_* and SOAK_* reach the guest too.
package lab
