package e2e

import (
	"os"
	"testing"

	"container_exporter/e2e/lab"
)

// runscScript lets runc's shim run gVisor, whose own shim Debian lacks. Without the redirection, the shim would wait
// for gVisor's processes to close the output of a start.
const runscScript = `#!/bin/sh
case " $* " in *" start "*) exec >/dev/null 2>&1 ;; esac
exec runsc --network=none "$@"
`

func TestGVisor(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"runsc"}}, func(t *testing.T) {
		runsc := lab.WriteFile(t, "runsc", runscScript)
		noError(t, os.Chmod(runsc, 0o700))
		lab.StartDocker(t, "--add-runtime=runsc="+runsc)
		exporter := lab.StartExporter(t, "--collector.process")

		t.Run("under Docker", func(t *testing.T) {
			lab.DockerRun(t, "alone", []string{"--runtime=runsc", "--network=none", "--memory=256m"})
			alone := lab.Labels{"name": "alone"}
			exporter.Await(t, "container_memory_usage_bytes", alone, lab.AtLeast(1<<20)).
				Expect(t, "container_spec_memory_limit_bytes", alone, lab.Is(256<<20))
		})

		t.Run("in a pod", func(t *testing.T) {
			// The annotations are those of containerd's CRI plugin.
			start := func(id, kind, name string) {
				lab.Ctr{}.Import(t)
				lab.Ctr{}.Command(t,
					"run", "--detach", "--log-uri=file://"+t.TempDir()+"/log", "--runc-binary="+runsc,
					"--label=io.kubernetes.pod.name=guarded", "--label=io.kubernetes.container.name="+name,
					"--annotation=io.kubernetes.cri.sandbox-id=pause", "--annotation=io.kubernetes.cri.container-type="+kind, lab.Image, id)
			}
			start("pause", "sandbox", "POD")
			start("app", "container", "app")
			app := lab.Labels{"name": "app", "id": "/default/app"}
			exporter.Await(t, "container_memory_usage_bytes", lab.Labels{"name": "pause"}, lab.AtLeast(1<<20))
			metrics := exporter.Await(t, "container_last_seen", app, lab.Present())
			noError(t, checkState(metrics, app, "running"))
			for _, family := range []string{
				"container_cpu_user_seconds_total", "container_memory_usage_bytes", "container_spec_memory_limit_bytes", "container_processes", "container_oom_events_total",
			} {
				noError(t, metrics.CheckAbsent(family, app))
			}
			// Nothing else has the pod's usage, so it is not left out.
			lab.StartExporter(t, "--no-cgroups.pods").Await(t, "container_memory_usage_bytes", lab.Labels{"name": "pause"}, lab.AtLeast(1<<20))
		})
	})
}
