package follow

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host/descriptors"
)

func TestHungReadsStayWithinTheBudgetOfDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := descriptors.OfProcess().RuntimeCalls
		var begun atomic.Int64
		answer := make(chan struct{})
		q := NewQueue(t.Context(), func(context.Context, int) bool {
			begun.Add(1)
			<-answer
			return true
		})
		defer q.Close()
		for key := range 2 * budget {
			q.Mark(key)
		}
		time.Sleep(time.Hour)
		if got := int(begun.Load()); got != budget {
			t.Errorf("%d reads hang at once, want %d", got, budget)
		}

		close(answer)
		synctest.Wait()
		if got := int(begun.Load()); got != 2*budget {
			t.Errorf("%d keys were read in the end, want %d", got, 2*budget)
		}
	})
}
