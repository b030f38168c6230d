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
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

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
	reviewsPerSecond = 10
	// maxTokens is for the allowed ones, and again for the refused ones.
	maxTokens = 1024
)

// The refusals of an [Authorizer]. Any other error means that it could not find out.
var (
	ErrUnauthenticated = errors.New("the token is not valid")
	ErrForbidden       = errors.New("the token may not get nodes/metrics")

	errTooManyReviews = errors.New("too many tokens are waiting to be checked")
)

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
	faults  *faults.Recorder
	limiter *rate.Limiter
	pending singleflight.Group

	mu sync.Mutex
	// They are kept apart, so that a flood of wrong tokens pushes out no right one.
	allowed, refused map[tokenDigest]decision
}

// NewAuthorizer sends no request yet.
func NewAuthorizer(config Config, logger *slog.Logger) (*Authorizer, error) {
	client, node, err := config.connect(logger)
	if err != nil {
		return nil, err
	}
	return newAuthorizer(func(ctx context.Context, token string) error { return reviewToken(ctx, client, node, token) }, logger), nil
}

func newAuthorizer(review func(context.Context, string) error, logger *slog.Logger) *Authorizer {
	return &Authorizer{
		review: review, faults: faults.NewRecorder(logger), limiter: rate.NewLimiter(reviewsPerSecond, 2*reviewsPerSecond),
		allowed: map[tokenDigest]decision{}, refused: map[tokenDigest]decision{},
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

// Authorize returns nil if a token may read the metrics.
func (a *Authorizer) Authorize(ctx context.Context, token string) error {
	digest := tokenDigest(sha256.Sum256([]byte(token)))
	last, known := a.lookUp(digest)
	if known && time.Now().Before(last.recheckAt) {
		return last.refusal
	}
	_, err, _ := a.pending.Do(string(digest[:]), func() (any, error) {
		wasAllowed := known && last.refusal == nil
		if !wasAllowed && !a.limiter.Allow() {
			return nil, errTooManyReviews
		}
		err := a.review(context.WithoutCancel(ctx), token)
		switch now := time.Now(); {
		case err == nil:
			a.store(digest, decision{nil, now.Add(allowedFor), expiryOf(token, now.Add(outageGrace))})
		case errors.Is(err, ErrUnauthenticated), errors.Is(err, ErrForbidden):
			a.store(digest, decision{err, now.Add(refusedFor), now.Add(refusedFor)})
		default:
			a.faults.Record(faults.OfRead(err), "Cannot check tokens, so only the clients that were allowed lately are served", err)
			if wasAllowed && now.Before(last.expiresAt) {
				a.store(digest, decision{nil, now.Add(allowedFor), last.expiresAt})
				return nil, nil
			}
		}
		return nil, err
	})
	return err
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
