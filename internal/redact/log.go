package redact

import (
	"context"
	"log/slog"
)

// Logger returns a logger that passes each error among a record's attributes through [Message].
func Logger(logger *slog.Logger) *slog.Logger { return slog.New(handler{Handler: logger.Handler()}) }

type handler struct{ slog.Handler }

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	redacted := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		redacted.AddAttrs(redactAttr(attr))
	}
	return h.Handler.Handle(ctx, redacted)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	redacted := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		redacted[i] = redactAttr(attr)
	}
	return handler{Handler: h.Handler.WithAttrs(redacted)}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{Handler: h.Handler.WithGroup(name)}
}

func redactAttr(attr slog.Attr) slog.Attr {
	if err, ok := attr.Value.Any().(error); ok {
		return slog.String(attr.Key, Message(err.Error()))
	}
	return attr
}
