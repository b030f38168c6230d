package background

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowMeasurementRunsLessOften(t *testing.T) {
	for takes, wantInAnHour := range map[time.Duration]int{0: 60, 6 * time.Second: 12} {
		synctest.Test(t, func(t *testing.T) {
			w := NewProcScheduler()
			defer w.Stop()
			var m Measurement[int]
			measured := 0
			for range time.Hour / time.Second {
				if m.Due(time.Now(), MinInterval) {
					m.Measure(w, func(context.Context) (int, bool) {
						time.Sleep(takes)
						measured++
						return measured, true
					})
				}
				time.Sleep(time.Second)
			}
			if got, _ := m.Get(time.Now(), MinInterval); got != wantInAnHour {
				t.Errorf("one that takes %s was measured %d times, want %d", takes, got, wantInAnHour)
			}
		})
	}
}

func TestStuckMeasurementMakesQueuedValuesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewProcScheduler()
		defer w.Stop()
		var stuck, other Measurement[int]
		quick := func(context.Context) (int, bool) { return 1, true }
		other.Measure(w, quick)
		stuck.Measure(w, func(ctx context.Context) (int, bool) { <-ctx.Done(); return 0, false })
		time.Sleep(MinInterval)
		other.Measure(w, quick)
		if _, known := other.Get(time.Now(), MinInterval); !known || other.Due(time.Now(), MinInterval) {
			t.Error("want the last result, and no second measurement queued")
		}
		time.Sleep(2*MinInterval + time.Second)
		if _, known := other.Get(time.Now(), MinInterval); known || !other.Last().IsKnown {
			t.Error("want a result of over three intervals absent, and still the last")
		}
	})
}

func TestRareScrapesStillGetAValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Measurement[int]
		m.finish(1, true, 0)
		for gap, want := range map[time.Duration]bool{5 * time.Minute: true, time.Hour: false} {
			time.Sleep(gap)
			m.begin()
			if _, known := m.Get(time.Now(), MinInterval); known != want {
				t.Errorf("after %v without a scrape, known is %v", gap, known)
			}
			m.finish(1, true, 0)
		}
	})
}
