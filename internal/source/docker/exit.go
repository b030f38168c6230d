package docker

import (
	"cmp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/events"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// signalWindow is how soon an exit must follow a signal to be its result. A slower
// "docker stop" is known by its stop event.
const signalWindow = 10 * time.Second

// run is what events have told since the container last started.
type run struct {
	startedAt      time.Time
	signal         syscall.Signal
	signalledAt    time.Time
	stopAsked      bool
	ranOutOfMemory bool
	ended          bool
	// doubtsOOMFlag is true if the run had both an OOM kill and a signal, in an unknown order.
	doubtsOOMFlag bool
	// starting is true from the first sign of a start until its event.
	starting bool
}

// requested tells whether an exit was the result of a request.
func (r *run) requested(exit *node.Exit) bool {
	const bySignal = 128
	switch {
	case r.stopAsked:
		return true
	case r.signal != 0 && exit.Code == bySignal+int(r.signal):
		return true
	default:
		asksToStop := r.signal == syscall.SIGTERM || r.signal == syscall.SIGINT || r.signal == syscall.SIGQUIT
		return asksToStop && exit.At.Sub(r.signalledAt) <= signalWindow && !exit.Killed()
	}
}

func (e *entry) amendExit(change func(*node.Exit)) {
	exit := *e.Exit
	change(&exit)
	e.Exit = &exit
}

// apply takes an event of the container's run, and tells whether it cannot wait for an inspect.
func (e *entry) apply(event events.Message) (urgent bool) {
	at := time.Unix(0, event.TimeNano).UTC()
	switch event.Action {
	case events.ActionStart:
		e.run = run{startedAt: at}
		e.changes++
		if at.After(e.exitInspectedAt) { // Else an inspect has already shown this run's end.
			e.State = node.Running
		}
	case events.ActionKill:
		signal, _ := strconv.Atoi(event.Actor.Attributes["signal"])
		e.signal, e.signalledAt = syscall.Signal(signal), at
		e.stopAsked = e.stopAsked || e.signal == syscall.SIGKILL
	case events.ActionStop: // It comes just before or after the die event.
		if e.stopAsked = true; e.Exit != nil && (e.ended || e.State == node.Restarting) {
			e.amendExit(func(exit *node.Exit) {
				// A stop sends no signal to a container that waits to be restarted.
				exit.Requested = exit.Requested || e.signal != 0 && e.signalledAt.Before(exit.At)
				exit.RestartCancelled = !exit.Requested
			})
		}
		return true
	case events.ActionOOM:
		if e.OOMAt, e.ranOutOfMemory = at, true; e.ended && e.Exit != nil && at.Sub(e.Exit.At) < follow.LateOOM {
			e.amendExit(func(exit *node.Exit) { exit.OOMKilled = true })
		}
		return true
	case events.ActionDie:
		if code, err := strconv.Atoi(event.Actor.Attributes["exitCode"]); err == nil {
			e.died(code, at)
			return true
		}
	default:
	}
	return false
}

// died takes a die event. Docker stamps it a little after the time that an inspect gives
// for the same exit, and before an inspect can show that exit.
func (e *entry) died(code int, at time.Time) {
	e.changes++
	if e.Exit != nil && at.Before(e.Exit.At) {
		return // An inspect has shown a later one.
	}
	exit := node.Exit{Code: code, At: at, StartedAt: e.startedAt, OOMKilled: e.ranOutOfMemory, Watched: true}
	exit.Requested = e.requested(&exit)
	if at.Before(e.exitInspectedAt) {
		exit.At, exit.StartedAt, exit.OOMKilled = e.Exit.At, e.Exit.StartedAt, exit.OOMKilled || e.Exit.OOMKilled
	}
	e.Exit, e.exitInspectedAt, e.ended, e.starting = &exit, time.Time{}, true, false
	e.State, e.PID, e.Paused = node.Exited, 0, false
}

// setState takes the state from an inspect that has just returned.
func (e *entry) setState(state *state, past pastExit, now time.Time) {
	e.StartedAt, e.PID, e.Paused = parseTime(state.StartedAt), 0, state.Paused
	finishedAt := parseTime(state.FinishedAt)
	switch {
	case state.Restarting:
		e.State = node.Restarting
	case state.Running:
		if e.ended && e.Exit != nil && e.StartedAt.After(e.Exit.At) { // The start's event is late, or lost.
			e.run = run{}
		}
		e.State, e.PID, e.startedAt, e.starting = node.Running, state.Pid, e.StartedAt, false
		return
	case state.Error != "" && !state.Dead: // A dead one has the error of its removal.
		e.State = node.Exited
		e.failedToStart(state, cmp.Or(finishedAt, e.CreatedAt), now)
		return
	case finishedAt.IsZero():
		e.State = node.Created
		return
	default:
		e.State = node.Exited
	}
	if e.Exit == nil || finishedAt.After(e.Exit.At) {
		// Only a request keeps Docker from restarting a container that should always run.
		requested := past.requested || e.restartsAlways && !state.Restarting && !past.restartCancelled
		e.Exit, e.exitInspectedAt = &node.Exit{Code: state.ExitCode, At: finishedAt, Requested: requested, RestartCancelled: past.restartCancelled}, now
		e.OOMAt, e.doubtsOOMFlag = cmp.Or(past.oomAt, e.OOMAt), past.doubtsOOMFlag
	}
	e.amendExit(func(exit *node.Exit) {
		exit.OOMKilled = exit.OOMKilled || state.OOMKilled && !e.doubtsOOMFlag
		if !finishedAt.After(exit.At) && !e.StartedAt.After(exit.At) {
			exit.StartedAt = e.StartedAt
		}
	})
}

// failedToStart takes a failure whose time Docker does not record. It is recent if we saw the
// container without it, or saw the start begin, or if Docker itself tries to start the container at each boot.
func (e *entry) failedToStart(state *state, earliest, now time.Time) {
	if e.Exit != nil && e.Exit.NotStarted && e.Exit.Message == state.Error {
		return
	}
	if !e.hasState && !e.starting && !e.hasRestartPolicy {
		now = earliest
	}
	e.Exit = &node.Exit{Code: state.ExitCode, At: now.UTC(), Message: state.Error, NotStarted: true}
}

// removedWhileStarting records the failed start of a container with --rm, if no inspect has.
func (e *entry) removedWhileStarting(at time.Time) {
	if e.Exit == nil || !e.Exit.NotStarted {
		e.State, e.Exit = node.Exited, &node.Exit{
			Code: node.NoExitCode, At: at, NotStarted: true, Message: "Docker removed it before its error could be read",
		}
	}
}

// setHealth goes by the streak of failures. Docker also reports a paused container as unhealthy.
func (e *entry) setHealth(health *health, retries int) {
	const defaultRetries = 3
	switch {
	case health == nil:
		e.SetHealth(node.NoCheck, 0, 0)
	case health.Status != node.Unhealthy:
		e.SetHealth(health.Status, 0, 0)
	case len(health.Log) > 0 && health.FailingStreak >= cmp.Or(retries, defaultRetries):
		e.SetHealth(node.Unhealthy, health.FailingStreak, health.Log[len(health.Log)-1].ExitCode)
	case slices.Contains(health.Log, checkResult{ExitCode: 0}):
		e.SetHealth(node.Healthy, 0, 0)
	default:
		e.SetHealth(node.Starting, 0, 0)
	}
}
