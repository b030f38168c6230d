package node

import (
	"errors"
	"io/fs"
	"log/slog"
	"time"
)

// recordLogInterval is the least time between two log lines about a runtime's records: one fault can affect many.
const recordLogInterval = time.Minute

// Listed says that the events so far add up to all that the source has. It is then up.
type Listed struct{}

// Failed says that the source is down. What it has said of containers stays, and what it has said of
// pods and resources is left out. An error that wraps [fs.ErrPermission] or context.DeadlineExceeded
// is counted under that cause.
type Failed struct {
	Err error
}

// RecordFailed says that a container's record cannot be read in full. The source stays up.
type RecordFailed struct {
	Err error
}

// Limited says what the source does without, and the remedy. A nil Err clears it.
type Limited struct {
	Err error
}

// LeftOut says that Count stopped containers are not followed, because Limit others ended later.
type LeftOut struct {
	Count, Limit int
}

func (Listed) apply(b *batch) {
	if !b.endpoint.Up {
		count := len(b.containers)
		for _, pod := range b.pods {
			count += len(pod.wanted)
		}
		b.logLater(slog.LevelInfo, "Runtime is up", slog.Int("containers", count))
	}
	if b.endpoint.Err != nil {
		b.recoveredAt = time.Now()
	}
	b.endpoint.Up = true
	b.endpoint.Err = nil
	b.listedAt = b.listingSince
	b.after = append(b.after, b.settle)
	signal(b.asked) // The demand may have risen during the listing.
}

// apply logs the first failure, and not each retry.
func (e Failed) apply(b *batch) {
	cause := causeOf(e.Err)
	isFirstDenial := cause == Permission && b.endpoint.Failures.Of(Permission) == 0
	if b.endpoint.Err == nil || isFirstDenial {
		b.logLater(slog.LevelWarn, "Runtime is down, retrying", slog.Any("err", e.Err))
	}
	b.endpoint.Up = false
	b.endpoint.Err = e.Err
	b.endpoint.Failures.Add(cause)
	b.after = append(b.after, b.settle)
}

func (e RecordFailed) apply(b *batch) {
	b.endpoint.RecordErr = e.Err
	b.endpoint.Failures.Add(BadRecord)
	if time.Since(b.recordLoggedAt) > recordLogInterval {
		b.recordLoggedAt = time.Now()
		b.logLater(slog.LevelWarn, "Cannot read all of a container's record", slog.Any("err", e.Err))
	}
}

func (e Limited) apply(b *batch) {
	before := b.endpoint.Limitation
	b.endpoint.Limitation = e.Err
	if e.Err == nil {
		return
	}
	level := slog.LevelInfo // An optional socket is off.
	if !errors.Is(e.Err, fs.ErrNotExist) {
		level = slog.LevelWarn
		b.endpoint.Failures.Add(causeOf(e.Err))
	}
	if before == nil || causeOf(before) != causeOf(e.Err) {
		b.logLater(level, "Runtime is known only in part", slog.Any("err", e.Err))
	}
}

// apply logs only the first: the count changes with each container that ends.
func (e LeftOut) apply(b *batch) {
	if b.leftOutLogged {
		return
	}
	b.leftOutLogged = true
	b.logLater(slog.LevelWarn, "Runtime has too many stopped containers, leaving out those that ended first; remove those that are not needed",
		slog.Int("limit", e.Limit), slog.Int("left_out", e.Count))
}
