package config

import (
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"container_exporter/internal/status"
	"container_exporter/internal/web"
)

// resolve completes the Config from the flags, and checks those that depend on each other.
func (p *parser) resolve() error {
	c := &p.config
	c.JSON = p.output == "json"
	c.View.Order = status.Order(p.order)
	for i := range c.Sources.Runtimes {
		c.Sources.Runtimes[i].Env = append(c.Sources.Runtimes[i].Env, p.env...)
	}
	for _, check := range []func() error{p.checkWildcards, p.resolveCollector, p.resolveGroups, p.resolveFamilies, p.resolveWeb, p.resolveSecurity, p.checkClient} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) resolveWeb() error {
	c := &p.config.Web
	c.RoutePrefix = strings.TrimSuffix(path.Join("/", c.RoutePrefix), "/")
	c.TelemetryPath = path.Join("/", c.TelemetryPath)
	if c.TelemetryPath == web.HealthPath || c.TelemetryPath == web.StatusPath {
		return fmt.Errorf("--web.telemetry-path: %s is another route; choose another path", c.TelemetryPath)
	}
	if len(c.Addresses) == 0 && !c.SystemdSocket {
		return errors.New("--web.listen-address is empty; give an address such as :8080")
	}
	var addresses []string
	for _, address := range c.Addresses {
		if _, err := strconv.ParseUint(address, 10, 16); err == nil {
			address = ":" + address
		}
		if !isListenAddress(address) {
			return fmt.Errorf("--web.listen-address: %q is not an address and a port, such as :8080, 127.0.0.1:8080 or [::1]:8080", address)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	c.Addresses = addresses
	return nil
}

func isListenAddress(address string) bool {
	if strings.HasPrefix(address, "vsock://") {
		return true
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func (p *parser) resolveSecurity() error {
	c := &p.config.Web
	c.TLS.Enabled = c.TLS.Enabled || c.TLS.CertFile != ""
	switch {
	case (c.TLS.CertFile == "") != (c.TLS.KeyFile == ""):
		return errors.New("--web.tls.cert-file and --web.tls.key-file go together; give both")
	case c.TLS.Enabled && (c.File != "" || c.SystemdSocket || slices.ContainsFunc(c.Addresses, func(a string) bool { return strings.HasPrefix(a, "vsock:") })):
		return errors.New("--web.tls excludes --web.config.file, --web.systemd-socket and vsock; leave it out, and set up TLS in the web configuration")
	case p.config.KubeAuth && !p.config.Sources.APIServer.HasServer():
		return errors.New("--web.kube-auth needs the API server; give --kubeconfig or --kube.in-cluster")
	case p.config.KubeAuth && !c.TLS.Enabled && c.File == "":
		return errors.New("--web.kube-auth would have tokens sent in the clear; add --web.tls")
	}
	return nil
}

func (p *parser) checkClient() error {
	client := p.config.Client
	switch {
	case (client.CertFile == "") != (client.KeyFile == ""):
		return errors.New("--tls.cert-file and --tls.key-file go together; give both")
	case client.TokenFile != "" && client.Username != "":
		return errors.New("--token-file and --username exclude each other; give one")
	case (client.Username == "") != (client.PasswordFile == ""):
		return errors.New("--username and --password-file go together; give both")
	}
	return nil
}
