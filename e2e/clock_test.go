package e2e

import (
	"sync"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// After the step, each new start and exit has an earlier time than those before it.
func TestClockGoesBack(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Latest}, func(t *testing.T) {
		startBothRuntimes(t)
		startPodmanService(t)
		exporter := lab.StartExporter(t)

		var scenarios []*clockScenario
		for _, r := range []bareRuntime{plainContainerd(), plainDocker(), plainPodman()} {
			scenarios = append(scenarios, &clockScenario{runtime: r, exporter: exporter})
		}
		// The runtimes are slow in the guest, so they work side by side.
		onEach := func(name string, step func(*clockScenario, *testing.T)) {
			var steps sync.WaitGroup
			for _, s := range scenarios {
				steps.Go(func() {
					t.Run(name+" under "+s.runtime.name, func(t *testing.T) { step(s, t) })
				})
			}
			steps.Wait()
		}

		onEach("before the step", (*clockScenario).prepare)
		if t.Failed() {
			return
		}
		lab.StepClock(t, -time.Hour)
		onEach("a restarted container fails", (*clockScenario).failRestarted)
		onEach("a container is made again", (*clockScenario).replace)
		t.Run("Docker's events are a restart late at a step forward", func(t *testing.T) { stepWhileEventsAreLate(t, exporter) })
	})
}

// An exit that was dated by the wrong clock would be too old for a condition.
func stepWhileEventsAreLate(t *testing.T, exporter *lab.Exporter) {
	r := plainDocker()
	container := r.startControlled(t, "late").labels
	awaitState(t, exporter, container, "running")
	thaw := lab.Freeze(t, exporter.PID())
	r.do(t, r.kill, container["name"])
	r.startAgain(t, container)
	findControlled(t, container["name"], container).send(t, "exit 3")
	lab.Docker(t, "wait", container["name"])
	lab.StepClock(t, 48*time.Hour)
	thaw()
	awaitExitCode(t, exporter, container, "Error", 3)
}

// clockScenario has one runtime's containers from before the step.
type clockScenario struct {
	runtime   bareRuntime
	exporter  *lab.Exporter
	restarted controlled
	replaced  lab.Labels
}

func (s *clockScenario) prepare(t *testing.T) {
	r := s.runtime
	s.replaced = r.start(t, "replaced", nil, "sleep 600")
	awaitState(t, s.exporter, s.replaced, "running")

	container := r.startControlled(t, "restarted").labels
	awaitState(t, s.exporter, container, "running")
	r.do(t, r.kill, container["name"])
	s.exporter.Await(t, "container_exit_code", container, lab.Is(137))
	if r.name == plainPodman().name {
		lab.Command(t, "podman", "start", container["name"])
	} else {
		r.startAgain(t, container)
	}
	s.restarted = findControlled(t, container["name"], container)
	awaitState(t, s.exporter, container, "running")
}

func (s *clockScenario) failRestarted(t *testing.T) {
	s.restarted.send(t, "exit 3")
	awaitExitCode(t, s.exporter, s.restarted.labels, "Error", 3)
}

func (s *clockScenario) replace(t *testing.T) {
	r := s.runtime
	r.do(t, r.kill, s.replaced["name"])
	awaitState(t, s.exporter, s.replaced, "exited")
	r.do(t, r.remove, s.replaced["name"])

	successor := r.startControlled(t, "replaced")
	awaitState(t, s.exporter, successor.labels, "running")
	awaitBareConditions(t, s.exporter, successor.labels)
	successor.send(t, "exit 3")
	awaitExitCode(t, s.exporter, successor.labels, "Error", 3)

	// Of two removed containers of one name, the later one's ending shows.
	r.do(t, r.remove, successor.labels["name"])
	metrics := s.exporter.AwaitAbsent(t, "container_state", successor.labels)
	noError(t, checkEnding(metrics, successor.labels, "Error"))
}
