package background

import (
	"context"
	"slices"
	"time"
)

// Work is done in steps.
type Work struct {
	// Queue names the queue that it waits in.
	Queue string
	// IsExempt has it neither wait for the budget nor spend it. It still pauses.
	IsExempt bool
	// Step is called until it is done.
	Step func(context.Context) (done bool)
}

type job struct {
	Work
	// finish gets how long the steps took together.
	finish func(busy time.Duration)
	busy   time.Duration
}

// queue gives half of its time to the job that came first, so that none starves. The other half goes to
// the one that has had the least, so that a large job does not hold up the small ones.
type queue struct {
	jobs   []*job
	budget budget
	// firstsLead is how much more time the first half has had than the second.
	firstsLead time.Duration
	// worked is the time since the last pause.
	worked      time.Duration
	pausedUntil time.Time
	// hasExempt ends a wait for the budget.
	hasExempt chan struct{}
}

func (q *queue) add(j *job) {
	q.jobs = append(q.jobs, j)
	if j.IsExempt {
		select {
		case q.hasExempt <- struct{}{}:
		default:
		}
	}
}

func (q *queue) isFirstsTurn() bool { return q.firstsLead < 0 }

// pick returns nil if no job may run.
func (q *queue) pick(hasBudget bool) (picked *job) {
	for _, j := range q.jobs {
		if !hasBudget && !j.IsExempt {
			continue
		}
		if q.isFirstsTurn() || j.busy == 0 {
			return j
		}
		if picked == nil || j.busy < picked.busy {
			picked = j
		}
	}
	return picked
}

// noteTurn takes the job that was last picked.
func (q *queue) noteTurn(j *job, took time.Duration) {
	j.busy += took
	if q.isFirstsTurn() {
		q.firstsLead += took
	} else {
		q.firstsLead -= took
	}
}

func (q *queue) remove(j *job) {
	// It is nearly always the first, so those before it are moved, and not the many after it.
	i := slices.Index(q.jobs, j)
	copy(q.jobs[1:], q.jobs[:i])
	q.jobs[0] = nil
	q.jobs = q.jobs[1:]
}
