package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	promconfig "github.com/prometheus/common/config"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/cli/running"
	"container_exporter/internal/web"
)

// The errors for an exporter that is up but rejects the request.
var (
	ErrPasswordWanted    = errors.New("it wants a valid user and password")
	ErrCertificateWanted = errors.New("it wants a valid client certificate")
	ErrRateLimited       = errors.New("it is over its rate limit")
)

const maxResponseBytes = 256 << 20

// getRoute returns the body of a route, such as "/healthz". An error names the URL.
func getRoute(ctx context.Context, settings *config.Config, route string) ([]byte, error) {
	base, err := locate(settings)
	if err != nil {
		return nil, err
	}
	target := location{URL: base.JoinPath(route), unconfirmed: base.unconfirmed}
	if settings.Watch {
		target.RawQuery = web.LiveQuery
	}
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
		password, err := readText(options.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("--password-file: %w", err)
		}
		request.SetBasicAuth(options.Username, strings.TrimRight(password, "\r\n"))
	}
	if options.TokenFile != "" {
		token, err := readText(options.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	}
	var certificateWanted atomic.Bool
	secure, err := tlsConfig(options, &certificateWanted)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}
	client := &http.Client{Transport: transport}
	hasPassword := options.Username != "" || options.TokenFile != "" || target.User != nil
	if hasPassword { // A redirect could send the password to another port, or over plain HTTP.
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
		return nil, fmt.Errorf("the password or token was not sent, as no certificate was verified and %w; "+
			"give an https URL and --tls.ca-file, or run this as the exporter's user on its machine", errors.Unwrap(err))
	}
	if err != nil {
		return nil, explain(errors.Unwrap(err), certificateWanted.Load()) // The wrapper only repeats the URL.
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	switch response.StatusCode {
	case http.StatusOK:
		return body, err
	case http.StatusUnauthorized:
		if response.Header.Get("WWW-Authenticate") == "Bearer" {
			return nil, errors.New("it wants a valid token; give --token-file, or run status in its pod with kubectl exec")
		}
		return nil, ErrPasswordWanted
	case http.StatusTooManyRequests:
		return nil, ErrRateLimited
	case http.StatusBadRequest:
		if bytes.Contains(body, []byte("HTTPS server")) {
			return nil, errors.New("it serves TLS; begin the URL with https://")
		}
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
	case errors.As(err, new(x509.HostnameError)):
		return fmt.Errorf("%w; ask it by a name in its certificate, or give --tls.insecure-skip-verify", err)
	case untrusted:
		return fmt.Errorf("%w; give --tls.ca-file, or --tls.insecure-skip-verify", err)
	case certificateWanted:
		// Under TLS 1.3 the server's alert races with the request, so the error varies.
		return ErrCertificateWanted
	}
	return err
}

func tlsConfig(options config.Client, certificateWanted *atomic.Bool) (*tls.Config, error) {
	ca, caErr := readText(options.CAFile)
	cert, certErr := readText(options.CertFile)
	key, keyErr := readText(options.KeyFile)
	// A local exporter is reached by an address that its certificate rarely names.
	isLocal := options.URL == "" && options.CAFile == ""
	secure, err := promconfig.NewTLSConfig(&promconfig.TLSConfig{
		CA: ca, Cert: cert, Key: promconfig.Secret(key), InsecureSkipVerify: options.InsecureSkipVerify || isLocal,
	})
	if err := cmp.Or(caErr, certErr, keyErr, err); err != nil {
		return nil, fmt.Errorf("cannot use --tls.ca-file=%q, --tls.cert-file=%q and --tls.key-file=%q: %w", options.CAFile, options.CertFile, options.KeyFile, err)
	}
	present := secure.GetClientCertificate
	secure.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificateWanted.Store(true)
		if present == nil {
			return &tls.Certificate{}, nil
		}
		return present(request)
	}
	return secure, nil
}

// readText reads a file that may begin with a byte-order mark. It returns "" for an empty path.
func readText(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	raw, err := os.ReadFile(path)
	if err == nil && len(raw) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	text, _, decodeErr := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	return text, cmp.Or(err, decodeErr)
}
