// Package web is the exporter's HTTP server: its routes, client limits, startup and shutdown.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/prometheus/client_golang/prometheus"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"container_exporter/internal/host/descriptors"
	"container_exporter/internal/status"
)

const (
	maxHeaderBytes = 32 << 10
	readTimeout    = 10 * time.Second // for a client to send its request
	writeTimeout   = time.Minute      // for a client to read the response
	idleTimeout    = 5 * time.Minute  // longer than a scrape interval, so connections are reused
	stopTimeout    = 2 * time.Second  // for the requests in flight at shutdown
)

// Config says where and how to serve.
type Config struct {
	Addresses     []string
	SystemdSocket bool
	// File is exporter-toolkit's web configuration, for TLS and basic auth.
	File string
	TLS  TLS
	// Authorizer, if set, must allow each request but those for [HealthPath] and those over loopback.
	Authorizer Authorizer
	// TelemetryPath begins with a slash. So does RoutePrefix, unless it is empty.
	TelemetryPath, RoutePrefix string
	// MaxRequests limits concurrent scrapes and, separately, requests for the report. 0 means no limit.
	MaxRequests int
	// KeepFamily picks among [OwnFamilies], by name. Nil keeps all.
	KeepFamily func(name string) bool
}

// Node provides the metrics and the report.
type Node interface {
	// Snapshot reads the node. Until release is called, writeText streams that reading in the text
	// format, version 0.0.4.
	Snapshot() (writeText func(io.Writer) error, release func())
	Report(ctx context.Context) status.Node
}

// Serve serves the node's metrics, followed by the registry's, until ctx is done. It notifies
// systemd once it is listening.
func Serve(ctx context.Context, config Config, node Node, registry *prometheus.Registry, logger *slog.Logger) error {
	refusals := newRefusals(logger)
	server := newServer(config, node, registry, refusals, logger)
	var gate *gate
	if config.File != "" {
		file, err := openConfigFile(config.File, logger)
		if err != nil {
			return err
		}
		if config.Authorizer != nil && !file.usesTLS {
			return fmt.Errorf("--web.kube-auth would have tokens sent in the clear; add tls_server_config to %s", config.File)
		}
		gate = newGate(file, refusals)
		server.Handler = confirmPassword(server.Handler)
		quiet := quietHandshakes{Handler: quietProbes{Handler: logger.Handler()}, gate: gate}
		server.ErrorLog = slog.NewLogLogger(quiet, slog.LevelWarn)
	}

	// The toolkit binds every address and wraps the handler in its own before it serves any,
	// and net/http asks for a base context before it accepts a connection.
	ready := sync.OnceFunc(func() {
		if gate != nil {
			server.Handler = gate.before(server.Handler)
		}
		notify(daemon.SdNotifyReady, logger)
	})
	server.BaseContext = func(net.Listener) context.Context {
		ready()
		return context.Background()
	}
	failed := make(chan error, 1)
	go func() {
		if config.TLS.Enabled {
			failed <- serveTLS(server, config, logger)
			return
		}
		failed <- toolkit.ListenAndServe(server, &toolkit.FlagConfig{
			WebListenAddresses: &config.Addresses,
			WebSystemdSocket:   &config.SystemdSocket,
			WebConfigFile:      &config.File,
		}, logger)
	}()

	select {
	case err := <-failed:
		return explainListening(err)
	case <-ctx.Done():
	}
	notify(daemon.SdNotifyStopping, logger)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func newServer(config Config, node Node, registry *prometheus.Registry, refusals *refusals, logger *slog.Logger) *http.Server {
	connections := newConnections(descriptors.OfProcess().Connections, refusals)
	registry.MustRegister(refusals)
	if config.Authorizer != nil {
		registry.MustRegister(config.Authorizer)
	}
	return &http.Server{
		Handler:        newRouter(config, node, keeping(config.KeepFamily, registry), connections, logger),
		ConnContext:    withConnection,
		ConnState:      connections.track,
		ErrorLog:       slog.NewLogLogger(quietProbes{Handler: logger.Handler()}, slog.LevelWarn),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		HTTP2:          &http.HTTP2Config{WriteByteTimeout: writeTimeout},
	}
}

func notify(state string, logger *slog.Logger) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		logger.Warn("Cannot notify systemd", "state", state, "err", err)
	}
}

func explainListening(err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w: stop what listens there, or choose another port with --web.listen-address", err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w: a port below 1024 needs CAP_NET_BIND_SERVICE; choose a higher one with --web.listen-address", err)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%w: give --web.listen-address an address of this machine, or a port alone as in :8080", err)
	}
	return fmt.Errorf("cannot serve: %w", err)
}

// quietProbes drops net/http's log line about a missing client certificate, which every health
// check causes when the server requires one.
type quietProbes struct{ slog.Handler }

func (q quietProbes) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasSuffix(record.Message, "client didn't provide a certificate") && !q.Enabled(ctx, slog.LevelDebug) {
		return nil
	}
	return q.Handler.Handle(ctx, record)
}
