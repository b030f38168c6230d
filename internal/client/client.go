// Package client asks a running exporter for one of its routes.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"

	"container_exporter/internal/config"
	"container_exporter/internal/running"
	"container_exporter/internal/textfile"
)

// The errors of an exporter that answers, and turns the client away.
var (
	ErrPasswordWanted    = errors.New("it wants a valid user and password")
	ErrCertificateWanted = errors.New("it wants a valid client certificate")
	ErrRateLimited       = errors.New("it is over its rate limit")
)

const maxAnswerBytes = 256 << 20

// Get returns the body of a route, such as "/healthz". An error names the URL.
func Get(ctx context.Context, settings *config.Config, route string) ([]byte, error) {
	base, err := locate(settings)
	if err != nil {
		return nil, err
	}
	target := location{base.JoinPath(route), base.unconfirmed}
	body, err := get(ctx, settings.Client, target)
	if err != nil {
		return nil, fmt.Errorf("cannot get %s: %w", target.Redacted(), err)
	}
	return body, nil
}

func get(ctx context.Context, options config.Client, target location) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	if options.Username != "" {
		password, err := textfile.Read(options.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("--password-file: %w", err)
		}
		request.SetBasicAuth(options.Username, strings.TrimRight(string(password), "\n"))
	}
	var certificateWanted atomic.Bool
	secure, err := tlsConfig(options, &certificateWanted)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}
	client := &http.Client{Transport: transport}
	hasPassword := options.Username != "" || target.User != nil
	if hasPassword { // It would follow a redirect to another port, or to plain HTTP.
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	isVerified := target.Scheme == "https" && !secure.InsecureSkipVerify
	switch {
	case !isVerified && (hasPassword || target.unconfirmed):
		transport.DialContext = dialTrusted
	case options.URL != "":
		transport.Proxy = http.ProxyFromEnvironment
	}

	response, err := client.Do(request)
	if hasPassword && errors.Is(err, running.ErrUntrustedPeer) {
		return nil, fmt.Errorf("the password was not sent, as no certificate was verified and %w; "+
			"give an https URL and --tls.ca-file, or run this as the exporter's user on its machine", errors.Unwrap(err))
	}
	if err != nil {
		return nil, explain(errors.Unwrap(err), certificateWanted.Load()) // The wrapper only repeats the URL.
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch response.StatusCode {
	case http.StatusOK:
		return body, err
	case http.StatusUnauthorized:
		return nil, ErrPasswordWanted
	case http.StatusTooManyRequests:
		return nil, ErrRateLimited
	}
	return nil, fmt.Errorf("%s: %.200s", response.Status, strings.TrimSpace(string(body)))
}

// dialTrusted connects only to a process of root or of our own user.
func dialTrusted(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if err := running.CheckPeer(ctx, connection); err != nil {
		_ = connection.Close()
		return nil, err
	}
	return connection, nil
}

func explain(err error, certificateWanted bool) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no answer in time")
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("nothing listens there")
	case untrusted:
		return fmt.Errorf("%w; give --tls.ca-file, or --tls.insecure-skip-verify", err)
	case certificateWanted:
		// Under TLS 1.3 the refusal races with the request, and takes many forms.
		return ErrCertificateWanted
	}
	return err
}

func tlsConfig(options config.Client, certificateWanted *atomic.Bool) (*tls.Config, error) {
	// An exporter on this machine is reached by an address that its certificate seldom names.
	isLocal := options.URL == "" && options.CAFile == ""
	secure := &tls.Config{InsecureSkipVerify: options.InsecureSkipVerify || isLocal}
	if options.CAFile != "" {
		authorities, err := textfile.Read(options.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--tls.ca-file: %w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--tls.ca-file: %s holds no certificate in PEM", options.CAFile)
		}
	}
	var certificate tls.Certificate
	if options.CertFile != "" {
		certPEM, certErr := textfile.Read(options.CertFile)
		keyPEM, keyErr := textfile.Read(options.KeyFile)
		var pairErr error
		certificate, pairErr = tls.X509KeyPair(certPEM, keyPEM)
		if err := cmp.Or(certErr, keyErr, pairErr); err != nil {
			return nil, fmt.Errorf("--tls.cert-file and --tls.key-file: %w", err)
		}
	}
	secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificateWanted.Store(true)
		return &certificate, nil
	}
	return secure, nil
}
