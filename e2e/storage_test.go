package e2e

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

const storageBytes = "machine_container_storage_bytes"

// expectStorageNearDu waits until a runtime's series add up to within 5% of what its folders take.
// The folders may be shell patterns. What is mounted below them is left out.
func expectStorageNearDu(t *testing.T, exporter *lab.Exporter, runtime string, dirs ...string) {
	t.Helper()
	want := du(t, "--one-file-system "+strings.Join(dirs, " "))
	series := lab.Labels{"runtime": runtime}
	metrics := exporter.Until(t, func(metrics lab.Metrics) error {
		all := metrics.Select(storageBytes, series)
		if math.Abs(all.Sum()-want) > 0.05*want {
			return fmt.Errorf("du counts %.0f bytes, and these add up to %.0f:\n%v", want, all.Sum(), all)
		}
		return nil
	})
	got := metrics.Select(storageBytes, series).Sum()
	t.Logf("%s: the series add up to %.0f bytes, which is %.1f%% of du's %.0f", runtime, got, 100*got/want, want)
}

// expectStorage waits for one series to have what some MiB of files take, and up to one more for directories and records.
func expectStorage(t *testing.T, exporter *lab.Exporter, runtime, kind string, inUse bool, mebibytes float64) {
	t.Helper()
	series := lab.Labels{"runtime": runtime, "kind": kind, "in_use": strconv.FormatBool(inUse)}
	exporter.Await(t, storageBytes, series, lab.Between(mebibytes*(1<<20), (mebibytes+1)*(1<<20)))
}
