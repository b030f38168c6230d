package web

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
)

// gate keeps the guards of a web configuration in force. It judges each request by one checked
// reading of the file, so what the toolkit read for the handshake or reads for the request can
// refuse a client, but cannot let one in.
type gate struct {
	file      *configFile
	passwords *passwordQueue
	refusals  *refusals
}

func newGate(file *configFile, refusals *refusals) *gate {
	return &gate{file: file, passwords: newPasswordQueue(refusals), refusals: refusals}
}

// before wraps the toolkit's handler, which must wrap [confirmPassword].
func (g *gate) before(toolkit http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		config, isCurrent := g.file.load()
		_, _, hasPassword := req.BasicAuth()
		switch {
		case !isCurrent && len(config.Users) > 0 && !hasPassword:
			// A health check takes this as healthy. A restart would forget the guards.
			askForPassword(w)
		case !isCurrent:
			g.refusals.refuse(w, faultyWebConfig, "The web configuration is faulty. The exporter's log says why.")
		case g.file.usesTLS && !connectionSatisfies(req.TLS, &config.TLSConfig):
			g.refusals.count(clientCertificate)
			w.Header().Set("Connection", "close")
			http.Error(w, "The web configuration has changed, and does not accept this connection. Connect again.", http.StatusForbidden)
		default:
			g.passwords.serve(w, req, config, toolkit)
		}
	})
}

// quietHandshakes replaces net/http's log line for each handshake that a faulty file fails with the
// file's own, which comes once.
type quietHandshakes struct {
	slog.Handler
	gate *gate
}

func (q quietHandshakes) Handle(ctx context.Context, record slog.Record) error {
	if strings.Contains(record.Message, "TLS handshake error") {
		if _, isCurrent := q.gate.file.load(); !isCurrent {
			q.gate.refusals.count(faultyWebConfig)
			return nil
		}
	}
	return q.Handler.Handle(ctx, record)
}
