package docker

import (
	"testing"
	"time"
)

func TestEarliestEndIsCloseToTheRealOneAndNeverAfterIt(t *testing.T) {
	listedAt := time.Now()
	for age := time.Millisecond; age < 20*365*day; age += age / 50 {
		line := summary{Status: exitedStatus(-1, age)}
		got := listedAt.Sub(line.earliestEnd(listedAt))
		if got < age || got > 2*age+2*time.Second {
			t.Errorf("%q, which is %v, reads as at most %v", line.Status, age, got)
		}
	}
}

func TestNoContainerEndedBeforeItsCreation(t *testing.T) {
	createdAt := time.Now().Add(-2 * time.Hour).Truncate(time.Second)
	for _, status := range []string{"Exited (0) 2 hours ago", "Created", "Dead", "Removal In Progress", "Exited (0) 2 ages ago", ""} {
		line := summary{Created: createdAt.Unix(), Status: status}
		if got := line.earliestEnd(time.Now()); !got.Equal(createdAt) {
			t.Errorf("%q reads as %v, want %v", status, got, createdAt)
		}
	}
}
