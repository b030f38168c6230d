package descriptors

import (
	"math"
	"testing"
)

func TestBudgetOfUsualLimits(t *testing.T) {
	for limit, want := range map[int]Budget{
		64:    {Connections: 8, ExitWatches: 8, RuntimeCalls: 2},
		1024:  {Connections: 128, ExitWatches: 128, RuntimeCalls: 32, HeldFiles: 480},
		65536: {Connections: 512, ExitWatches: 8192, RuntimeCalls: 256, HeldFiles: 55264},
	} {
		if got := divide(limit); got != want {
			t.Errorf("%d files: got %+v, want %+v", limit, got, want)
		}
	}
}

func TestAllUsesTogetherLeaveRoom(t *testing.T) {
	limits := []int{math.MaxInt32}
	for limit := minLimit; limit <= 70_000; limit++ {
		limits = append(limits, limit)
	}
	for _, limit := range limits {
		b := divide(limit)
		if left := limit - b.Connections - b.ExitWatches - runtimes*b.RuntimeCalls - b.HeldFiles; left <= fixed || b.HeldFiles < 0 || b.RuntimeCalls == 0 {
			t.Fatalf("of %d files, %+v leaves %d", limit, b, left)
		}
	}
}
