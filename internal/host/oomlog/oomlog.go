// Package oomlog reads the OOM kills in the kernel's log, which outlast their cgroups, and tells when
// one may be missing from it. It keeps nothing else of that log.
package oomlog

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
	"container_exporter/internal/monotonic"
)

// Kill is one process that the OOM killer ended. Its paths are those of the host.
type Kill struct {
	// At is its time by the log's clock, which can drift. It happened within During.
	At     time.Time
	During Period

	// PID is 0 where the node's processes have other ids than the host's.
	PID int
	// Process is the name that it gave itself, and Resident is its size in bytes without mapped files, which
	// other cgroups may be charged for.
	Process  string
	Resident uint64

	// Cgroup is the victim's. It is empty if the kernel left that line out, as it does after 10 kills in 5 s.
	Cgroup string
	// Group is the cgroup whose other processes were killed with it (memory.oom.group), if any.
	Group string
	// IsNested is true if the node's cgroups are a subtree of the host's, as in kind. Its place is not known.
	IsNested bool

	// IsMachine is true if the machine ran out. Otherwise LimitCgroup did, at Limit bytes, if the log has those.
	IsMachine   bool
	LimitCgroup string
	Limit       uint64
}

// Period is a span of the monotonic clock. A zero From is before any other time.
type Period struct{ From, To time.Time }

// Report has what happened since the last one.
type Report struct {
	// Until is the time up to which it accounts for every kill.
	Until time.Time
	Kills []*Kill
	// Missed is set if there may have been kills that are not among them.
	Missed *Period
}

// Reader reads the log whenever the machine's count of kills has risen. It is not safe for concurrent use.
type Reader struct {
	vmstat                kernelfile.Name
	buffer                kernelfile.Buffer
	isNested, hasHostPIDs bool
	readLog               func() ([]byte, error)
	readClock             func() clock

	// counted is the machine's count at checkedAt.
	counted   uint64
	checkedAt time.Time
	// lastStamp is that of the last kill that was read.
	lastStamp time.Duration
	// awaitedLines counts the kills that were not in the log. The kernel counts one before it writes. They
	// are looked for until one reading after awaitedUntil.
	awaitedLines uint64
	awaitedUntil time.Time
}

// lineTimeout is far longer than a busy machine takes from counting a kill to logging it.
const lineTimeout = 5 * time.Second

// NewReader returns a reader, whose first report has all that the log still holds.
func NewReader(paths host.Paths) *Reader {
	return &Reader{
		vmstat:      kernelfile.NameOf(filepath.Join(paths.Procfs, "vmstat")),
		isNested:    !paths.SeesRootCgroup(),
		hasHostPIDs: !paths.IsNestedNode(),
		readLog:     readLog,
		readClock:   func() clock { return readClock(paths.Sysfs) },
	}
}

// Read cannot fail: the kills of a log that cannot be read are missed.
func (r *Reader) Read() Report {
	since := r.checkedAt
	report := r.readSince(since)
	if since.IsZero() && report.Missed == nil { // Runtimes keep the exits of an earlier boot, and the kernel nothing.
		report.Missed = &Period{To: r.readClock().timeOf(0)}
	}
	return report
}

func (r *Reader) readSince(since time.Time) Report {
	r.checkedAt = time.Now()
	report := Report{Until: r.checkedAt}
	count, isCounted := r.readCount()
	if !isCounted {
		report.Missed = &Period{From: since, To: time.Now()}
		return report
	}
	expected := count - r.counted
	r.counted = count
	if expected == 0 && r.awaitedLines == 0 {
		return report
	}

	text, _ := r.readLog() // [Check] says why not.
	clock := r.readClock()
	bounds := Period{From: since, To: time.Now()}
	log := parse(text)
	var found uint64
	for _, entry := range log.kills {
		if entry.stamp <= r.lastStamp {
			continue
		}
		r.lastStamp = entry.stamp
		found++
		if !entry.isRepeat {
			report.Kills = append(report.Kills, r.newKill(entry, clock, bounds))
		}
	}
	r.noteLines(expected, found)
	if found < expected {
		report.Missed = &bounds
		if since.IsZero() && log.hasLines { // Those kills are older than the log.
			report.Missed.To = clock.period(log.firstStamp, bounds).To
		}
	}
	return report
}

func (r *Reader) noteLines(expected, found uint64) {
	r.awaitedLines += expected
	r.awaitedLines -= min(found, r.awaitedLines)
	switch {
	case found < expected:
		r.awaitedUntil = r.checkedAt.Add(lineTimeout)
	case r.checkedAt.After(r.awaitedUntil):
		r.awaitedLines = 0
	}
}

func (r *Reader) newKill(entry entry, clock clock, bounds Period) *Kill {
	kill := entry.Kill
	kill.At = clock.timeOf(entry.stamp)
	kill.During = clock.period(entry.stamp, bounds)
	kill.IsNested = r.isNested
	if !r.hasHostPIDs {
		kill.PID = 0
	}
	return &kill
}

// readCount returns how many processes the machine has killed, at any limit. Linux counts them from 4.13.
func (r *Reader) readCount() (uint64, bool) {
	content, _ := r.buffer.ReadFile(kernelfile.WorkingDir, r.vmstat, kernelfile.Paged)
	_, rest, _ := bytes.Cut(content, []byte("\noom_kill "))
	digits, _ := kernelfile.Field(rest)
	return kernelfile.Uint(digits)
}

// Overlaps tells whether two periods share a moment.
func (p Period) Overlaps(other Period) bool {
	return !p.From.After(other.To) && !other.From.After(p.To)
}

// Union returns the period that spans both.
func (p Period) Union(other Period) Period {
	return Period{From: monotonic.Earlier(p.From, other.From), To: monotonic.Later(p.To, other.To)}
}

// maxLogBytes is how much of the log's end is read. A kill takes about 5 KiB, and most machines keep 256 KiB.
const maxLogBytes = 2 << 20

// readLog uses syslog(2), since an unprivileged container has no /dev/kmsg.
func readLog() ([]byte, error) {
	size, err := unix.Klogctl(unix.SYSLOG_ACTION_SIZE_BUFFER, nil)
	if err != nil {
		return nil, err
	}
	text := make([]byte, min(2*size, maxLogBytes)) // The size leaves out each line's prefix.
	n, err := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, text)
	if err != nil {
		return nil, err
	}
	return text[:n], nil
}

// ErrNoTimes is returned by [Check] for a log whose lines cannot be dated.
var ErrNoTimes = errors.New("the kernel's log has no timestamps")

// Check returns why this process cannot use the log, or nil.
func Check() error {
	text, err := readLog()
	if err != nil {
		return fmt.Errorf("cannot read the kernel's log: %w", err)
	}
	if len(text) > 0 && !parse(text).hasLines {
		return ErrNoTimes
	}
	return nil
}
