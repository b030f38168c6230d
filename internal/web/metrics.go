package web

import (
	"bufio"
	"io"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
)

// textFormat is served regardless of the Accept header: every Prometheus version accepts it, and
// Node writes it directly.
const textFormat = "text/plain; version=0.0.4; charset=utf-8"

// maxReadings limits the readings of the node that scrapes keep in memory. One takes 8 MiB for
// 10,000 cgroups.
const maxReadings = 4

func metricsHandler(node Node, own prometheus.Gatherer, logger *slog.Logger) responder {
	var warnOnce sync.Once
	withGzip := repeatingGzip()
	readings := newSnapshots(maxReadings, node.Snapshot)
	writeNode := func(body io.Writer, client *activeRequest) error {
		reading, err := readings.acquire(client)
		if err != nil {
			return err
		}
		defer readings.release(reading, client)
		return reading.value(body)
	}
	return func(w http.ResponseWriter, req *http.Request) error {
		w.Header().Set("Content-Type", textFormat)
		return withGzip.stream(w, req, func(body io.Writer) error {
			if err := writeNode(body, activeRequestOf(req)); err != nil {
				return err
			}
			families, err := own.Gather() // On error, it still returns the families that it gathered.
			if err != nil {
				warnOnce.Do(func() { logger.Warn("Some of the exporter's own metrics are missing", "err", err) })
			}
			chunk := bufio.NewWriterSize(body, 16<<10)
			for _, family := range families {
				if _, err := expfmt.MetricFamilyToText(chunk, family); err != nil {
					return err
				}
			}
			return chunk.Flush()
		})
	}
}
