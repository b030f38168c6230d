package follow

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestMarksDuringAReadCauseOneMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		q := NewQueue(t.Context(), func(context.Context, string) bool {
			reads.Add(1)
			time.Sleep(time.Second)
			return true
		})
		defer q.Close()
		for range 5 {
			q.Mark("web")
			synctest.Wait()
		}
		if time.Sleep(time.Minute); reads.Load() != 2 {
			t.Errorf("%d reads", reads.Load())
		}
	})
}

func TestRetriesSlowDownUntilTheNextMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var at []time.Duration
		q := NewQueue(t.Context(), func(context.Context, string) bool {
			at = append(at, time.Since(began)/time.Millisecond)
			return len(at) == 6
		})
		q.Mark("web")
		time.Sleep(200 * time.Millisecond)
		q.Mark("web")
		time.Sleep(time.Hour)
		q.Close()
		if want := []time.Duration{0, 25, 75, 175, 200, 225}; !slices.Equal(at, want) {
			t.Errorf("read at %d ms, want %d", at, want)
		}
	})
}

func TestHungReadsHoldUpNeitherOthersNorSettle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun, ended atomic.Int32
		q := NewQueue(t.Context(), func(ctx context.Context, key int) bool {
			if begun.Add(1); key < 2*maxReads {
				<-ctx.Done()
			}
			ended.Add(1)
			return true
		})
		for key := range 5 * maxReads {
			q.Mark(key)
		}
		if synctest.Wait(); begun.Load() != maxReads {
			t.Errorf("%d reads run at once", begun.Load())
		}
		if q.Settle(time.Second); ended.Load() != 3*maxReads {
			t.Errorf("%d reads ended before Settle did", ended.Load())
		}
		if q.Close(); ended.Load() != 5*maxReads {
			t.Errorf("%d reads ended before Close did", ended.Load())
		}
	})
}

func TestBacklogComesLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last atomic.Int32
		q := NewQueue(t.Context(), func(_ context.Context, key int32) bool {
			last.Store(key)
			time.Sleep(50 * time.Millisecond)
			return true
		})
		defer q.Close()
		for key := range int32(1500) {
			q.Defer(key)
		}
		began := time.Now()
		q.Mark(-1)
		if !q.Settle(time.Second) || time.Since(began) > 100*time.Millisecond || last.Load() > 4*maxReads {
			t.Errorf("settled after %v, at key %d", time.Since(began), last.Load())
		}
	})
}
