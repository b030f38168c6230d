package background

import "time"

// limits says how much of the time a scheduler's jobs may take.
type limits struct {
	// The jobs take one part in dutyFactor of the time, of which they may save up maxBurst.
	dutyFactor int
	maxBurst   time.Duration
	// A very long step has waited and not worked. It counts against all jobs up to
	// maxSharedCharge, and against those of its own queue up to maxQueueCharge.
	maxSharedCharge time.Duration
	maxQueueCharge  time.Duration
	// restFactor times the cost of a measurement passes before the value is measured again.
	restFactor int
	// A queue that has worked for maxRun pauses for pauseFactor times as long, whatever its budget.
	maxRun      time.Duration
	pauseFactor int
}

// diskLimits are tight, since a walk competes with the containers for their disk and caches.
var diskLimits = limits{
	dutyFactor:      100,
	maxBurst:        3 * time.Second,
	maxSharedCharge: 50 * time.Millisecond,
	maxQueueCharge:  time.Second,
	restFactor:      100,
	// A walk keeps its disk from being unmounted, so a second try must find none. It also holds exempt work to a tenth of the time.
	maxRun:      20 * time.Millisecond,
	pauseFactor: 9,
}

// procLimits let an ordinary node be read without a pause, and leave most of a CPU to scrapes on
// one with millions of open files. The longest pause is 30 s, so no other value expires during it.
var procLimits = limits{
	dutyFactor:      5,
	maxBurst:        250 * time.Millisecond,
	maxSharedCharge: 7500 * time.Millisecond,
	maxQueueCharge:  7500 * time.Millisecond,
	restFactor:      50,
}

// maxRestStretch bounds how much the time that a job has waited for others lengthens its rest.
const maxRestStretch = 10

// rest returns the least time until the next measurement, after one that ran for busy out of
// elapsed. A large job takes as long again next time, when it shares the time with the others.
func (l limits) rest(busy, elapsed time.Duration) time.Duration {
	least := time.Duration(l.restFactor) * busy
	return min(max(elapsed, least), maxRestStretch*least)
}

// pause returns how long a queue stops after it has worked for that long. A very long step has waited and not worked.
func (l limits) pause(worked time.Duration) time.Duration {
	return time.Duration(l.pauseFactor) * min(worked, 2*l.maxRun)
}

// budget is the time that jobs have taken and not yet earned back. The zero value is full.
type budget struct {
	spent     time.Duration
	updatedAt time.Time
}

// wait brings the budget up to date, and returns how long it takes until there is time to spend.
func (b *budget) wait(l limits) time.Duration {
	now := time.Now()
	earned := now.Sub(b.updatedAt) / time.Duration(l.dutyFactor)
	b.spent = max(b.spent-earned, 0)
	b.updatedAt = now
	return (b.spent - l.maxBurst) * time.Duration(l.dutyFactor)
}
