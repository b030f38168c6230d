package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"container_exporter/internal/fairqueue"
	"container_exporter/internal/faults"
	"container_exporter/internal/kube/api"
)

const (
	// An answer of the API server is used for allowedFor or refusedFor before it is asked again.
	allowedFor = time.Minute
	refusedFor = 10 * time.Second
	// outageGrace is how long a client stays allowed while the API server gives no answer.
	outageGrace = time.Hour
	// reviewsPerSecond limits the reviews of tokens that are not allowed, which anyone can send.
	// Clients that wait for one take turns.
	reviewsPerSecond = 10
	// turnTimeout is how long a token waits for its review. It is half of Prometheus' default timeout.
	turnTimeout = 5 * time.Second
	// maxTokens is for the allowed ones, and again for the refused ones.
	maxTokens = 1024
)

// The refusals of an [Authorizer]. Any other error means that it could not find out.
var (
	ErrUnauthenticated = errors.New("the token is not valid")
	ErrForbidden       = errors.New("the token may not get nodes/metrics")
	ErrTooManyReviews  = errors.New("too many tokens are waiting to be checked")
)

// ReviewsFamily is the metric family that an [Authorizer] collects.
const ReviewsFamily = "container_exporter_token_reviews_total"

// reviewResult is the value of that family's label "result".
type reviewResult string

const (
	resultAllowed         reviewResult = "allowed"
	resultUnauthenticated reviewResult = "unauthenticated"
	resultForbidden       reviewResult = "forbidden"
	resultError           reviewResult = "error"
)

func resultOf(err error) reviewResult {
	switch {
	case err == nil:
		return resultAllowed
	case errors.Is(err, ErrUnauthenticated):
		return resultUnauthenticated
	case errors.Is(err, ErrForbidden):
		return resultForbidden
	default:
		return resultError
	}
}

type tokenDigest [sha256.Size]byte

// decision is the API server's last answer about a token.
type decision struct {
	// refusal is nil if the token is allowed.
	refusal error
	// It is asked again from recheckAt, and the answer is void from expiresAt.
	recheckAt, expiresAt time.Time
}

// Authorizer lets in the bearer tokens that the kubelet would let read its metrics.
// It is safe for concurrent use.
type Authorizer struct {
	review  func(ctx context.Context, token string) error
	reviews *prometheus.CounterVec
	faults  *faults.Recorder
	turns   fairqueue.Queue
	limiter *rate.Limiter
	pending singleflight.Group

	mu sync.Mutex
	// They are kept apart, so that a flood of wrong tokens pushes out no right one.
	allowed, refused map[tokenDigest]decision
}

// NewAuthorizer sends no request yet. The reviews that fail are counted in recorder.
func NewAuthorizer(config Config, recorder *faults.Recorder, logger *slog.Logger) (*Authorizer, error) {
	client, node, err := config.connect(logger)
	if err != nil {
		return nil, err
	}
	review := func(ctx context.Context, token string) error { return reviewToken(ctx, client, node, token) }
	return newAuthorizer(review, recorder), nil
}

func newAuthorizer(review func(context.Context, string) error, recorder *faults.Recorder) *Authorizer {
	reviews := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: ReviewsFamily,
		Help: "Bearer tokens that the API server was asked about, by its answer.",
	}, []string{"result"})
	for _, result := range []reviewResult{resultAllowed, resultUnauthenticated, resultForbidden, resultError} {
		reviews.WithLabelValues(string(result))
	}
	return &Authorizer{
		review:  review,
		reviews: reviews,
		faults:  recorder,
		limiter: rate.NewLimiter(reviewsPerSecond, 2*reviewsPerSecond),
		allowed: map[tokenDigest]decision{},
		refused: map[tokenDigest]decision{},
	}
}

func reviewToken(ctx context.Context, client *api.Client, node api.NodeName, token string) error {
	user, err := client.ReviewToken(ctx, token)
	if err != nil || user == nil {
		return cmp.Or(err, ErrUnauthenticated)
	}
	if allowed, err := client.MayGetMetrics(ctx, user, node); err != nil || !allowed {
		return cmp.Or(err, ErrForbidden)
	}
	return nil
}

// Describe implements [prometheus.Collector].
func (a *Authorizer) Describe(descs chan<- *prometheus.Desc) { a.reviews.Describe(descs) }

// Collect implements [prometheus.Collector].
func (a *Authorizer) Collect(metrics chan<- prometheus.Metric) { a.reviews.Collect(metrics) }

// Authorize returns nil if a token may read the metrics. client is the address that sent it.
func (a *Authorizer) Authorize(ctx context.Context, client netip.Addr, token string) error {
	digest := tokenDigest(sha256.Sum256([]byte(token)))
	_, err, _ := a.pending.Do(string(digest[:]), func() (any, error) {
		// Other requests share the answer, so it must not end with this one.
		return nil, a.decide(context.WithoutCancel(ctx), client, token, digest)
	})
	return err
}

func (a *Authorizer) decide(ctx context.Context, client netip.Addr, token string, digest tokenDigest) error {
	last, known := a.lookUp(digest)
	if known && time.Now().Before(last.recheckAt) {
		return last.refusal
	}
	wasAllowed := known && last.refusal == nil
	if !wasAllowed && a.awaitTurn(ctx, client) != nil {
		return ErrTooManyReviews
	}
	err := a.review(ctx, token)
	result := resultOf(err)
	a.reviews.WithLabelValues(string(result)).Inc()
	now := time.Now()
	switch result {
	case resultAllowed:
		a.store(digest, decision{recheckAt: now.Add(allowedFor), expiresAt: expiryOf(token, now.Add(outageGrace))})
	case resultUnauthenticated, resultForbidden:
		a.store(digest, decision{refusal: err, recheckAt: now.Add(refusedFor), expiresAt: now.Add(refusedFor)})
	case resultError:
		a.faults.Record(faults.OfRead(err), "Cannot check tokens, so only the clients that were allowed lately are served", err)
		if wasAllowed && now.Before(last.expiresAt) {
			a.store(digest, decision{recheckAt: now.Add(allowedFor), expiresAt: last.expiresAt})
			return nil
		}
	}
	return err
}

// awaitTurn returns nil once the client may have one token reviewed.
func (a *Authorizer) awaitTurn(ctx context.Context, client netip.Addr) error {
	queued, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	if err := a.turns.Acquire(queued, client); err != nil {
		return err
	}
	defer a.turns.Release()
	return a.limiter.Wait(ctx)
}

func (a *Authorizer) lookUp(digest tokenDigest) (decision, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d, ok := a.allowed[digest]
	if !ok {
		d = a.refused[digest]
	}
	return d, time.Now().Before(d.expiresAt)
}

func (a *Authorizer) store(digest tokenDigest, d decision) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.allowed, digest)
	delete(a.refused, digest)
	decisions := a.allowed
	if d.refusal != nil {
		decisions = a.refused
	}
	maps.DeleteFunc(decisions, func(_ tokenDigest, old decision) bool { return time.Now().After(old.expiresAt) })
	if len(decisions) < maxTokens {
		decisions[digest] = d
	}
}

// expiryOf returns when a JSON Web Token ends, if that is before limit. The API server has
// checked its signature.
func expiryOf(token string, limit time.Time) time.Time {
	var claims struct {
		Expiry float64 `json:"exp"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if json.Unmarshal(payload, &claims) == nil && claims.Expiry != 0 && claims.Expiry < float64(limit.Unix()) {
			return time.Unix(int64(claims.Expiry), 0)
		}
	}
	return limit
}
