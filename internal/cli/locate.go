package cli

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/cli/running"
	"container_exporter/internal/web"
)

// location is an exporter's base URL.
type location struct {
	*url.URL
	// unconfirmed is true if the URL comes from a process that was not verified to be the exporter.
	unconfirmed bool
}

// locate uses the URL argument, or else this command's flags, or else the running exporter's flags.
func locate(settings *config.Config) (found location, err error) {
	if settings.Client.URL != "" {
		found.URL, err = parseURL(settings.Client.URL)
		return found, err
	}
	served := settings.Web
	if !settings.Gave(config.AddressFlags...) {
		switch exporter, err := running.Find(settings.Modes); {
		case errors.Is(err, running.ErrNone) && settings.Command == config.Status:
			// It may run in a container that publishes the usual port.
		case err != nil:
			return found, fmt.Errorf("%w; give the URL of the one to ask", err)
		default:
			found.unconfirmed = !exporter.Confirmed
			served, err = servedBy(exporter)
			if err != nil {
				return found, fmt.Errorf("%w; give its URL", err)
			}
		}
	}
	found.URL, err = localURL(served)
	return found, err
}

func servedBy(exporter *running.Exporter) (served web.Config, err error) {
	served = exporter.Config.Web
	served.File = exporter.Resolve(served.File)
	if served.SystemdSocket || strings.HasSuffix(served.Addresses[0], ":0") {
		served.Addresses, err = exporter.Listeners()
	}
	return served, err
}

// parseURL returns the base URL. The scheme is optional, and a known route such as /metrics is removed.
func parseURL(typed string) (*url.URL, error) {
	if !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	base, err := url.Parse(typed)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The error omits the input, which may contain a password.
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
	if secure || served.TLS.Enabled {
		base.Scheme = "https"
	}
	return base, nil
}
