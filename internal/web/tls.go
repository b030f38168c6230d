package web

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"

	"k8s.io/client-go/util/cert"
)

// TLS says how to serve TLS without a web configuration file.
type TLS struct {
	Enabled bool
	// Without CertFile and KeyFile, a certificate is self-signed at the start.
	CertFile, KeyFile string
}

// serveTLS binds every address, and then serves them until one fails.
func serveTLS(server *http.Server, config Config, logger *slog.Logger) error {
	certificate, err := config.TLS.source()
	if err != nil {
		return err
	}
	server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate}
	var listeners []net.Listener
	for _, address := range config.Addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		defer listener.Close()
		listeners = append(listeners, listener)
	}
	failed := make(chan error, len(listeners))
	for _, listener := range listeners {
		logger.Info("Listening with TLS", "address", listener.Addr().String(), "self_signed", config.TLS.CertFile == "")
		go func() { failed <- server.ServeTLS(listener, "", "") }()
	}
	return <-failed
}

type certificateSource func(*tls.ClientHelloInfo) (*tls.Certificate, error)

func (t TLS) source() (certificateSource, error) {
	if t.CertFile == "" {
		return selfSigned()
	}
	last, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use --web.tls.cert-file and --web.tls.key-file: %w; give a certificate and its key, in PEM", err)
	}
	var mu sync.Mutex
	// Each connection reads the files again. While they are being replaced, the last pair serves.
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		present, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			last = present
		}
		return new(last), nil
	}, nil
}

// selfSigned makes a certificate as the kubelet does.
func selfSigned() (certificateSource, error) {
	host, _ := os.Hostname()
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(cmp.Or(host, "localhost"), []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, []string{"localhost"})
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }, err
}
