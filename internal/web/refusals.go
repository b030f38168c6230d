package web

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"container_exporter/internal/faults"
)

// cause is why a client was refused. It is the value of the label "cause".
type cause string

const (
	tooManyRequests    cause = "too_many_requests"
	slowClient         cause = "slow_client"
	tooManyConnections cause = "too_many_connections"
	tooManyTokens      cause = "too_many_tokens"
	tooManyPasswords   cause = "too_many_passwords"
	faultyWebConfig    cause = "web_config"
	clientCertificate  cause = "client_certificate"
)

var causes = []cause{
	tooManyRequests, slowClient, tooManyConnections, tooManyTokens, tooManyPasswords, faultyWebConfig, clientCertificate,
}

// Values implements [faults.Enum].
func (cause) Values() []cause { return causes }

// refusalMessages are for the log. A faulty web configuration has none: configFile logs it, with the reason.
var refusalMessages = map[cause]string{
	tooManyRequests:    "Refused a request because too many are in flight; --web.max-requests sets the limit",
	slowClient:         "Cut off a client that read slowly or not at all, to make room for another",
	tooManyConnections: "Closed a connection that served no scrape, because too many are open",
	tooManyTokens:      "Refused a token unchecked, because too many wait for a review; look for a client that sends wrong ones",
	tooManyPasswords:   "Refused a password unchecked, because too many wait to be hashed; look for a client that sends wrong ones",
	clientCertificate:  "Closed a connection whose client certificate the web configuration no longer accepts",
}

const refusalsFamily = "container_exporter_scrapes_refused_total"

var refusalsDesc = prometheus.NewDesc(refusalsFamily,
	"Requests and connections that were refused or cut off because of a limit or the web configuration.", []string{"cause"}, nil)

// refusals counts refused clients, and serves the counts.
type refusals struct {
	counter *faults.Counter[cause]
}

func newRefusals(logger *slog.Logger) *refusals {
	return &refusals{counter: faults.NewCounter[cause](logger)}
}

// Describe implements [prometheus.Collector].
func (r *refusals) Describe(descs chan<- *prometheus.Desc) { descs <- refusalsDesc }

// Collect implements [prometheus.Collector].
func (r *refusals) Collect(metrics chan<- prometheus.Metric) {
	for cause, count := range r.counter.Counts().All() {
		metrics <- prometheus.MustNewConstMetric(refusalsDesc, prometheus.CounterValue, float64(count), string(cause))
	}
}

func (r *refusals) count(cause cause) {
	if message, ok := refusalMessages[cause]; ok {
		r.counter.Record(cause, message, nil)
		return
	}
	r.counter.Add(cause)
}

// refuse responds with 503.
func (r *refusals) refuse(w http.ResponseWriter, cause cause, message string) {
	r.count(cause)
	w.Header().Set("Retry-After", "1")
	http.Error(w, message, http.StatusServiceUnavailable)
}
