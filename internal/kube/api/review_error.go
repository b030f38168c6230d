package api

import (
	"regexp"
	"slices"
	"strings"
)

// The API server sets a TokenReview's status.error for every token that it does not accept. The text
// joins the errors of all its authenticators, and nothing else tells a bad token from an outage.

// rejections are what an authenticator says of a token that was valid once, and is no longer.
var rejections = []string{
	"has expired", "is expired", "has been invalidated", "has been deleted", "has been marked invalid",
	"not found", "does not match",
	"no keys found", "error in cryptographic primitive", // Its signing key was withdrawn.
}

// outages are what an authenticator says when a webhook, an OIDC provider or etcd does not answer.
var outages = []string{
	// Go's networking
	"dial tcp", "dial unix", "connection refused", "connection reset", "connection lost", "broken pipe", ": eof", "unexpected eof",
	"deadline exceeded", "context canceled", "timeout", "timed out", "tls: ",
	// client-go, for the statuses 429 and 5xx
	"an error on the server", "unable to handle the request", "unable to return a response", "too many requests",
	"internal error", "unavailable",
	// etcd, OIDC, and the API server's cache of tokens
	"etcdserver: ", "authenticator not initialized", "fetching keys", "authentication failed unexpectedly",
}

// quoted matches the parts of a message that can come from the token, such as its audience.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// isOutage errs toward false, which refuses the token. One authenticator's rejection stands even if
// another is down.
func isOutage(message string) bool { return mentions(message, outages) && !isRejection(message) }

func isRejection(message string) bool { return mentions(message, rejections) }

func mentions(message string, phrases []string) bool {
	message = strings.ToLower(quoted.ReplaceAllString(message, ""))
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}
