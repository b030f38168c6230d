package monotonic

import (
	"testing"
	"testing/synctest"
	"time"
)

// Go has no way to set the wall clock for one process, or to make a time whose two readings disagree,
// so no test here sees a step. Those that need a monotonic reading use the real clock: synctest's has none.

func hasMonotonicReading(t time.Time) bool { return t != t.Round(0) } // Equal would ignore it.

func TestConvertKeepsTheTimeAndAddsAMonotonicReading(t *testing.T) {
	base := time.Now()
	offset := Offset{base: base}
	for _, later := range []time.Duration{-24 * time.Hour, -time.Nanosecond, 0, time.Hour} {
		stamp := base.Round(0).Add(later).UTC()
		got := offset.Convert(stamp)
		if !got.Equal(stamp) || !hasMonotonicReading(got) || got.Sub(base) != later {
			t.Errorf("%v after %v gives %v", later, base, got)
		}
	}
}

func TestTheZeroTimeStaysZero(t *testing.T) {
	var c Clock
	if converted, past := c.Offset().Convert(time.Time{}), c.Past(time.Time{}); !converted.IsZero() || !past.IsZero() {
		t.Errorf("got %v and %v", converted, past)
	}
}

func TestTheOffsetStaysWhileTheClockIsNotSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Clock
		began := time.Now()
		c.Offset()
		time.Sleep(time.Hour)
		if got := c.Offset().base; !got.Equal(began) {
			t.Errorf("the offset is from %v, want %v", got, began)
		}
	})
}

func TestPastIsNeverAhead(t *testing.T) {
	var c Clock
	before := time.Now()
	got := c.Past(before.Round(0).Add(time.Hour))
	if after := time.Now(); !hasMonotonicReading(got) || got.Before(before) || got.After(after) {
		t.Errorf("got %v, want from %v to %v", got, before, after)
	}
}

func TestPastKeepsWhatHasHappened(t *testing.T) {
	var c Clock
	stamp := time.Now().Round(0).Add(-time.Hour)
	if got := c.Past(stamp); !got.Equal(stamp) || !hasMonotonicReading(got) {
		t.Errorf("%v gives %v", stamp, got)
	}
}

func TestEarlierAndLater(t *testing.T) {
	first, second := time.Unix(1, 0), time.Unix(2, 0)
	for _, pair := range [][2]time.Time{{first, second}, {second, first}} {
		if earlier, later := Earlier(pair[0], pair[1]), Later(pair[0], pair[1]); !earlier.Equal(first) || !later.Equal(second) {
			t.Errorf("of %v, the earlier is %v and the later %v", pair, earlier, later)
		}
	}
}
