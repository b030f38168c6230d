package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"time"
)

const (
	// answerTimeout bounds the wait for an answer to begin.
	answerTimeout = 15 * time.Second
	// bodyTimeout bounds a whole request that is not a watch.
	bodyTimeout = time.Minute
	// maxStatusBytes bounds how much of a refusal is read.
	maxStatusBytes = 64 << 10
)

// request is one call. Its verb and resource are those that RBAC knows it by.
type request struct {
	verb, resource string
	method, path   string
	query          url.Values
	patch          []byte
	timeout        time.Duration
}

// StatusError is the API server's refusal of a request. One for want of permission
// is an [fs.ErrPermission].
type StatusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`

	verb, resource string
}

func (e *StatusError) Error() string {
	why := cmp.Or(e.Message, http.StatusText(e.Code))
	switch e.Code {
	case http.StatusUnauthorized:
		return fmt.Sprintf("cannot %s %s: the API server does not accept the credentials, renew them: %s", e.verb, e.resource, why)
	case http.StatusForbidden:
		return fmt.Sprintf("cannot %[1]s %[2]s: grant the verb %[1]q on the resource %[2]q in a ClusterRole: %[3]s", e.verb, e.resource, why)
	default:
		return fmt.Sprintf("cannot %s %s: the API server answered %d: %s", e.verb, e.resource, e.Code, why)
	}
}

// Is makes a refusal for want of permission an [fs.ErrPermission].
func (e *StatusError) Is(target error) bool {
	return target == fs.ErrPermission && (e.Code == http.StatusUnauthorized || e.Code == http.StatusForbidden)
}

// HasStatus tells whether err is a refusal with that HTTP status code.
func HasStatus(err error, code int) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	return ok && refusal.Code == code
}

// answer is the body of a successful response. Closing it ends the request.
type answer struct {
	*json.Decoder
	close func()
}

func (c *Client) send(ctx context.Context, r request) (*answer, error) {
	ctx, expire := context.WithTimeout(ctx, r.timeout)
	ctx, cancel := context.WithCancelCause(ctx)
	end := func() { cancel(nil); expire() }
	silence := time.AfterFunc(answerTimeout, func() {
		cancel(fmt.Errorf("no answer in %s: %w", answerTimeout, context.DeadlineExceeded))
	})
	defer silence.Stop()

	response, err := c.roundTrip(ctx, r) //nolint:bodyclose // The answer closes it.
	if err != nil {
		defer end()
		return nil, fmt.Errorf("cannot reach the API server at %s: %w", c.Server(), cmp.Or(context.Cause(ctx), err))
	}
	body := &answer{json.NewDecoder(response.Body), func() { _ = response.Body.Close(); end() }}
	if response.StatusCode != http.StatusOK {
		defer body.close()
		status, _ := io.ReadAll(io.LimitReader(response.Body, maxStatusBytes))
		refusal := r.refusal(status)
		refusal.Code = response.StatusCode
		return nil, refusal
	}
	return body, nil
}

func (c *Client) roundTrip(ctx context.Context, r request) (*http.Response, error) {
	address := c.server.JoinPath(r.path)
	address.RawQuery = r.query.Encode()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(r.patch))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Accept", "application/json")
	if r.patch != nil {
		outgoing.Header.Set("Content-Type", JSONPatch)
	}
	response, err := c.http.Do(outgoing)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // Its text repeats the whole query.
	}
	return response, err
}

// refusal reads a Status object. A proxy may send anything else, which adds nothing.
func (r request) refusal(status []byte) *StatusError {
	refusal := &StatusError{verb: r.verb, resource: r.resource}
	_ = json.Unmarshal(status, refusal)
	return refusal
}

func (r request) unreadable(err error) error {
	return fmt.Errorf("cannot %s %s: reading the API server's answer: %w", r.verb, r.resource, err)
}
