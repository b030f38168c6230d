package client

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"container_exporter/internal/config"
	"container_exporter/internal/running"
	"container_exporter/internal/web"
)

// locate returns the URL under which the exporter's routes are: the one that was typed,
// or the one that follows from this command's flags or else the running exporter's.
func locate(settings *config.Config) (*url.URL, error) {
	if settings.Client.URL != "" {
		return parseURL(settings.Client.URL)
	}
	if settings.Gave(config.AddressFlags...) {
		return localURL(settings.Web)
	}
	exporter, err := running.Find(settings.Modes)
	if errors.Is(err, running.ErrNone) && settings.Command == config.Status {
		return localURL(settings.Web) // It may run in a container that publishes the usual port.
	}
	if err != nil {
		return nil, fmt.Errorf("%w; give the URL of the one to ask", err)
	}
	served := exporter.Config.Web
	served.File = exporter.Resolve(served.File)
	if served.SystemdSocket || strings.HasSuffix(served.Addresses[0], ":0") {
		if served.Addresses, err = exporter.Listeners(); err != nil {
			return nil, fmt.Errorf("%w; give its URL", err)
		}
	}
	return localURL(served)
}

// parseURL takes what people paste: with or without a scheme, the page's URL or the metrics'.
func parseURL(typed string) (*url.URL, error) {
	if !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	base, err := url.Parse(typed)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// What was typed is not repeated, since it may hold a password.
		return nil, errors.New("the URL is malformed; write it as http://HOST:PORT or https://HOST:PORT")
	}
	base.Path = strings.TrimSuffix(base.Path, "/")
	for _, route := range []string{web.KubeletPath, "/metrics", web.StatusPath, web.HealthPath} {
		base.Path = strings.TrimSuffix(base.Path, route)
	}
	base.Fragment = ""
	return base, nil
}

func localURL(served web.Config) (*url.URL, error) {
	first := slices.IndexFunc(served.Addresses, func(address string) bool { return !strings.HasPrefix(address, "vsock://") })
	if first < 0 {
		return nil, errors.New("the exporter listens on no TCP address")
	}
	host, port, err := net.SplitHostPort(served.Addresses[first])
	if err != nil {
		return nil, err
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	base := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: served.RoutePrefix}
	secure, err := web.UsesTLS(served.File)
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether the exporter uses TLS: %w; give its URL", err)
	}
	if secure {
		base.Scheme = "https"
	}
	return base, nil
}
