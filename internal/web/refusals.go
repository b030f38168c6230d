package web

import (
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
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

// refusals counts refused clients, and logs the first for each cause.
type refusals struct {
	total   *prometheus.CounterVec
	logOnce map[cause]func()
}

func newRefusals(logger *slog.Logger) *refusals {
	r := &refusals{
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "container_exporter_scrapes_refused_total",
			Help: "Requests and connections that were refused or cut off because of a limit or the web configuration.",
		}, []string{"cause"}),
		logOnce: map[cause]func(){},
	}
	for cause, message := range map[cause]string{
		tooManyRequests:    "Refused a request because too many are in flight; --web.max-requests sets the limit",
		slowClient:         "Cut off a client that read slowly or not at all, to make room for another",
		tooManyConnections: "Closed a connection that served no scrape, because too many are open",
		tooManyTokens:      "Refused a token unchecked, because too many wait for a review; look for a client that sends wrong ones",
		tooManyPasswords:   "Refused a password unchecked, because too many wait to be hashed; look for a client that sends wrong ones",
		clientCertificate:  "Closed a connection whose client certificate the web configuration no longer accepts",
	} {
		r.total.WithLabelValues(string(cause))
		r.logOnce[cause] = sync.OnceFunc(func() { logger.Warn(message, "cause", cause) })
	}
	r.total.WithLabelValues(string(faultyWebConfig))
	r.logOnce[faultyWebConfig] = func() {} // configFile logs it, with the reason.
	return r
}

func (r *refusals) count(cause cause) {
	r.total.WithLabelValues(string(cause)).Inc()
	r.logOnce[cause]()
}

// refuse responds with 503.
func (r *refusals) refuse(w http.ResponseWriter, cause cause, message string) {
	r.count(cause)
	w.Header().Set("Retry-After", "1")
	http.Error(w, message, http.StatusServiceUnavailable)
}
