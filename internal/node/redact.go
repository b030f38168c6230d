package node

import "container_exporter/internal/redact"

// Redacted is served in place of a secret.
const Redacted = redact.Placeholder

// Redact returns the value of a label or variable as it may be served. That is [Redacted] if its key
// or its shape is that of a secret or a command line. A URL loses only its secret parts.
func Redact(key, value string) string { return redact.Value(key, value) }
