package containerd

import (
	"slices"
	"time"

	"github.com/containerd/containerd/api/types/task"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// parts names what is read of a container, by a call each.
type parts uint8

const (
	partRecord parts = 1 << iota
	partTask
	partCRI
	partLayer
)

// entry is all that is known of one container.
type entry struct {
	record
	taskState
	runLabels
	// described is true if the record has been read. Until then it holds the id, and
	// the image if the container was announced.
	described bool
	// announced is true if the event of its creation was seen.
	announced bool
	// deleted is true if the event of its deletion came before that of its exit.
	deleted bool
	// missingSince is when a read first found the record gone.
	missingSince time.Time
	stale        parts
	// taskEvents counts events, so that a read that is older than the last one is ignored.
	taskEvents int

	// imageDigest is the target of the image that it runs, and imageVariants what of it is on
	// this node, once that is known.
	imageDigest   string
	imageVariants []variant
	imageChanged  bool
	// layer is the directory of its snapshot, once layerRead is true.
	layer     string
	layerRead bool
}

// taskState tracks a container's tasks, which are told apart by their pid.
type taskState struct {
	state  node.State
	pid    uint32
	paused bool
	// startedAt is when the event came that the task of startedPID had started.
	startedAt  time.Time
	startedPID uint32
	// started holds the last few tasks that were counted in starts.
	started    []uint32
	starts     int
	criAttempt int

	exit      *node.Exit
	exitedPID uint32
	// exitPending is true if a task was started whose exit has not been seen.
	exitPending bool
	oomAt       time.Time
	// ranOutOfMemory is true if there was an OOM event since the last exit.
	ranOutOfMemory bool
}

func (e *entry) container() node.Container {
	c := node.Container{
		Runtime: node.Containerd, Namespace: e.namespace, ID: e.id, Name: e.id,
		Image: e.image, Handler: e.handler, Layer: e.layer, Logs: e.logs,
		State: e.state, CreatedAt: e.createdAt, Restarts: max(e.starts-1, restartCount(e.shown)),
		OOMAt: e.oomAt, ImageChanged: e.imageChanged,
	}
	if len(e.shown) > 0 {
		c.Labels = e.shown
	}
	e.spec.Apply(&c)
	setHealth(&c, e.labels[labelHealthState])
	if e.state == node.Running || e.state == node.Created {
		c.PID, c.Paused = int(e.pid), e.paused
	}
	if e.inPod() {
		c.Restarts = max(e.attempt, e.criAttempt)
	}
	if e.exit != nil {
		c.Exit = new(*e.exit) // containerd keeps no record of who sent a signal.
	}
	return c
}

func (l *taskState) taskCreated(pid uint32) {
	if !slices.Contains(l.started, pid) {
		l.state, l.pid, l.paused = node.Created, pid, false
	}
}

func (l *taskState) taskStarted(pid uint32) {
	l.countStart(pid)
	if pid != l.exitedPID {
		l.state, l.pid, l.exitPending = node.Running, pid, true
	}
}

func (l *taskState) countStart(pid uint32) {
	const remembered = 4
	if pid != 0 && !slices.Contains(l.started, pid) {
		if l.exitPending { // The last task's exit was missed.
			l.ranOutOfMemory = false
		}
		l.starts++
		l.started = append(l.started[max(len(l.started)-remembered+1, 0):], pid)
	}
}

// taskExited takes an exit, of which there may be several reports, and late ones.
func (l *taskState) taskExited(pid, status uint32, at time.Time) {
	if pid == 0 { // The shim died, and containerd reports the exit.
		pid = l.pid
	}
	l.countStart(pid)
	if l.exit == nil || pid != l.exitedPID && at.After(l.exit.At) {
		l.exit = &node.Exit{Code: int(status), At: at, OOMKilled: l.ranOutOfMemory}
		l.exitedPID, l.ranOutOfMemory, l.paused = pid, false, false
		if pid == l.startedPID {
			l.exit.StartedAt = l.startedAt
		}
	}
	if l.pid == pid || l.state != node.Running && l.state != node.Created {
		l.state, l.pid, l.exitPending = node.Exited, pid, false
	}
}

func (l *taskState) outOfMemory(at time.Time) {
	l.oomAt = at
	if l.state != node.Exited {
		l.ranOutOfMemory = true
	} else if at.Sub(l.exit.At) < follow.LateOOM {
		l.exit.OOMKilled = true
	}
}

// setTask takes the task that containerd has now, which is nil if there is none. It
// returns false if the task's shim did not answer.
func (e *entry) setTask(process *task.Process) bool {
	pid := process.GetPid()
	if pid != 0 {
		e.beginRun(pid, time.Time{})
	}
	e.paused = process.GetStatus() == task.Status_PAUSED
	switch process.GetStatus() {
	case task.Status_CREATED:
		e.state, e.pid = node.Created, pid
	case task.Status_RUNNING, task.Status_PAUSED, task.Status_PAUSING:
		e.taskStarted(pid)
	case task.Status_STOPPED:
		e.pid = pid
		e.taskExited(pid, process.GetExitStatus(), process.GetExitedAt().AsTime())
	case task.Status_UNKNOWN:
		if process != nil {
			return false
		}
		e.setNoTask()
	}
	return true
}

func (e *entry) setNoTask() {
	switch {
	case e.exit != nil && !e.exitPending:
		e.state = node.Exited
	case e.hasCRIStatus() && e.state == node.Created: // CRI said so, and has no task yet.
	default:
		e.state = node.Unknown
	}
}
