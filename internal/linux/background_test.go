package linux

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowMeasurementRunsLessOften(t *testing.T) {
	for takes, wantInAnHour := range map[time.Duration]int{time.Millisecond: 60, 12 * time.Second: 6} {
		synctest.Test(t, func(t *testing.T) {
			w := NewWorker()
			defer w.Stop()
			var m Measurement[int]
			measured := 0
			for range time.Hour / time.Second {
				if m.Due(time.Now()) {
					m.Measure(w, func(context.Context) (int, bool) {
						time.Sleep(takes)
						measured++
						return measured, true
					})
				}
				time.Sleep(time.Second)
			}
			if got, _ := m.Get(time.Now()); got != wantInAnHour {
				t.Errorf("one that takes %s was measured %d times, want %d", takes, got, wantInAnHour)
			}
		})
	}
}

func TestStuckMeasurementMakesQueuedValuesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWorker()
		defer w.Stop()
		var stuck, other Measurement[int]
		quick := func(context.Context) (int, bool) { return 1, true }
		other.Measure(w, quick)
		stuck.Measure(w, func(ctx context.Context) (int, bool) { <-ctx.Done(); return 0, false })
		time.Sleep(minInterval)
		other.Measure(w, quick)
		if _, known := other.Get(time.Now()); !known || other.Due(time.Now()) {
			t.Error("want the last result, and no second measurement queued")
		}
		time.Sleep(staleTimeout)
		if _, known := other.Get(time.Now()); known {
			t.Error("a stale result is still given")
		}
	})
}
