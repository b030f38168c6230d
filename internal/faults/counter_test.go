package faults

import (
	"errors"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestCountsListEveryCauseAndACopyStandsStill(t *testing.T) {
	var counts Counts[Cause]
	counts.Add(Read)
	copied := counts
	counts.Add(Read)

	if counts.Of(Read) != 2 {
		t.Errorf("the original has %d, want 2", counts.Of(Read))
	}
	want := map[Cause]uint64{
		HungMount: 0, LabelLimit: 0, Limit: 0, Malformed: 0, Panic: 0, Permission: 0, Read: 1, ResourceLabel: 0, StaleSize: 0,
	}
	if got := maps.Collect(copied.All()); !maps.Equal(got, want) {
		t.Errorf("the copy has %v, want %v", got, want)
	}
}

func TestAFailureIsLoggedWhenItBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		recorder := NewRecorder(slog.New(slog.NewTextHandler(&log, nil)))
		for i, step := range []struct {
			after   time.Duration
			cause   Cause
			message string
			logged  bool
		}{
			{0, Read, "one", true},
			{quietPeriod, Read, "one", false},
			{quietPeriod, Read, "one", false},
			{0, Read, "another", true},
			{0, Permission, "one", true},
			{quietPeriod + time.Second, Read, "one", true},
		} {
			time.Sleep(step.after)
			log.Reset()
			recorder.Record(step.cause, step.message, errors.New("details"))
			if got := strings.Contains(log.String(), "err=details"); got != step.logged {
				t.Errorf("step %d logged %q", i, log.String())
			}
		}
		if got := recorder.Counts().Of(Read); got != 5 {
			t.Errorf("%d are counted, want 5", got)
		}
	})
}
