package docker

import (
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"

	"container_exporter/internal/source/follow"
	"container_exporter/inventory"
)

const (
	// signalWindow is how soon an exit must follow a signal to be its result. A slower
	// "docker stop" is known by its stop event.
	signalWindow = 10 * time.Second
)

// run is what events have told since the container last started.
type run struct {
	signal         syscall.Signal
	signalledAt    time.Time
	stopAsked      bool
	ranOutOfMemory bool
	ended          bool
}

func (r *run) signalled(signal syscall.Signal, at time.Time) {
	r.signal, r.signalledAt = signal, at
	r.stopAsked = r.stopAsked || signal == syscall.SIGKILL
}

// requested tells whether an exit was the result of a request.
func (r *run) requested(exit *inventory.Exit) bool {
	const bySignal = 128
	switch {
	case r.stopAsked:
		return true
	case exit.At.Sub(r.signalledAt) > signalWindow || exit.Killed():
		return false
	default:
		asksToStop := r.signal == syscall.SIGTERM || r.signal == syscall.SIGINT || r.signal == syscall.SIGQUIT
		return asksToStop || exit.Code == bySignal+int(r.signal)
	}
}

func (e *entry) amendExit(change func(*inventory.Exit)) {
	exit := *e.Exit
	change(&exit)
	e.Exit = &exit
}

// started takes a start event, so that an OOM kill is laid to the right run even before
// an inspect has told its pid.
func (e *entry) started(at time.Time) {
	e.run = run{}
	e.changes++
	if at.After(e.exitInspectedAt) { // Else an inspect has already told of this run's end.
		e.State = inventory.Running
	}
}

// stopped takes a stop event, which comes just before or after the die event.
func (e *entry) stopped() {
	e.stopAsked = true
	if e.Exit != nil && (e.ended || e.State == inventory.Restarting) {
		e.amendExit(func(exit *inventory.Exit) { exit.Requested = true })
	}
}

func (e *entry) outOfMemory(at time.Time) {
	e.OOMAt, e.ranOutOfMemory = at, true
	if e.ended && at.Sub(e.Exit.At) < follow.LateOOM {
		e.amendExit(func(exit *inventory.Exit) { exit.OOMKilled = true })
	}
}

// died takes a die event. Docker stamps it a little after the time that an inspect gives
// for the same exit, and before an inspect can show that exit.
func (e *entry) died(code int, at time.Time) {
	e.changes++
	if e.Exit != nil && at.Before(e.Exit.At) {
		return // An inspect has told of a later one.
	}
	exit := inventory.Exit{Code: code, At: at, OOMKilled: e.ranOutOfMemory}
	exit.Requested = e.requested(&exit)
	if at.Before(e.exitInspectedAt) {
		exit.At, exit.OOMKilled = e.Exit.At, exit.OOMKilled || e.Exit.OOMKilled
	}
	e.Exit, e.exitInspectedAt, e.ended = &exit, time.Time{}, true
	e.State, e.PID = inventory.Exited, 0
}

// setState takes the state from an inspect that has just returned.
func (e *entry) setState(state *container.State, now time.Time) {
	e.StartedAt, e.PID, e.Health = parseTime(state.StartedAt), 0, inventory.NoCheck
	if state.Health != nil && state.Health.Status != container.NoHealthcheck {
		e.Health = inventory.Health(state.Health.Status)
	}
	finishedAt := parseTime(state.FinishedAt)
	switch {
	case state.Restarting:
		e.State = inventory.Restarting
	case state.Running:
		e.State, e.PID = inventory.Running, state.Pid
		return
	case finishedAt.IsZero() && state.Error == "":
		e.State = inventory.Created
		return
	default:
		e.State = inventory.Exited
	}
	if finishedAt.IsZero() { // Its first start failed, and Docker does not record when.
		finishedAt = e.CreatedAt
	}
	if e.Exit == nil || finishedAt.After(e.Exit.At) {
		exit := inventory.Exit{Code: state.ExitCode, At: finishedAt}
		exit.Requested = (exit.ByStopSignal() || e.staysUp && !state.Restarting) && !state.OOMKilled
		e.Exit, e.exitInspectedAt = &exit, now
	}
	e.amendExit(func(exit *inventory.Exit) {
		exit.OOMKilled = exit.OOMKilled || state.OOMKilled
		if state.Error != "" { // A later start failed.
			exit.Code, exit.Message, exit.Requested = state.ExitCode, state.Error, false
		}
	})
}
