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
	// headerTimeout bounds the wait for the response headers, so that a silent server is soon seen as down.
	headerTimeout = 15 * time.Second
	// bodyTimeout bounds a whole request that is not a watch. It is the API server's own default limit.
	bodyTimeout = time.Minute
	// maxStatusBytes bounds how much of an error response is read.
	maxStatusBytes = 64 << 10
)

// request is one API call. verb and resource are its RBAC names.
type request struct {
	verb, resource string
	method, path   string
	query          url.Values
	body           []byte
	bodyType       string
	timeout        time.Duration
}

// StatusError is an error response from the API server.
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

// Is makes 401 and 403 match [fs.ErrPermission].
func (e *StatusError) Is(target error) bool {
	return target == fs.ErrPermission && (e.Code == http.StatusUnauthorized || e.Code == http.StatusForbidden)
}

// HasStatus reports whether err is a [StatusError] with that HTTP status code.
func HasStatus(err error, code int) bool {
	statusErr, ok := errors.AsType[*StatusError](err)
	return ok && statusErr.Code == code
}

// responseBody is the body of a successful response. Closing it ends the request.
type responseBody struct {
	*json.Decoder
	close func()
}

func (c *Client) send(ctx context.Context, r request) (*responseBody, error) {
	ctx, expire := context.WithTimeout(ctx, r.timeout)
	ctx, cancel := context.WithCancelCause(ctx)
	end := func() {
		cancel(nil)
		expire()
	}
	headerTimer := time.AfterFunc(headerTimeout, func() {
		cancel(fmt.Errorf("no answer in %s: %w", headerTimeout, context.DeadlineExceeded))
	})
	defer headerTimer.Stop()

	response, err := c.roundTrip(ctx, r) //nolint:bodyclose // responseBody closes it.
	if err != nil {
		defer end()
		return nil, fmt.Errorf("cannot reach the API server at %s: %w", c.Server(), cmp.Or(context.Cause(ctx), err))
	}
	closeBody := func() {
		_ = response.Body.Close()
		end()
	}
	body := &responseBody{Decoder: json.NewDecoder(response.Body), close: closeBody}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		defer body.close()
		status, _ := io.ReadAll(io.LimitReader(response.Body, maxStatusBytes))
		statusErr := r.statusError(status)
		statusErr.Code = response.StatusCode
		return nil, statusErr
	}
	return body, nil
}

func (c *Client) roundTrip(ctx context.Context, r request) (*http.Response, error) {
	address := c.server.JoinPath(r.path)
	address.RawQuery = r.query.Encode()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Accept", "application/json")
	if r.body != nil {
		outgoing.Header.Set("Content-Type", r.bodyType)
	}
	response, err := c.http.Do(outgoing)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // Its text repeats the whole query.
	}
	return response, err
}

// statusError decodes a Status object. Any other body, such as a proxy's error page, is ignored.
func (r request) statusError(status []byte) *StatusError {
	statusErr := &StatusError{verb: r.verb, resource: r.resource}
	_ = json.Unmarshal(status, statusErr)
	return statusErr
}

func (r request) unreadable(err error) error {
	return fmt.Errorf("cannot %s %s: reading the API server's answer: %w", r.verb, r.resource, err)
}
