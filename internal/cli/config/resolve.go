package config

import (
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"container_exporter/collector"
	"container_exporter/internal/report"
	"container_exporter/internal/web"
)

// resolve completes the Config from the flags, and checks those that depend on each other.
func (p *parser) resolve() error {
	c := &p.config
	c.JSON, c.Order = p.output == "json", report.Order(p.order)
	for i := range c.Sources.Runtimes {
		c.Sources.Runtimes[i].Env = append(c.Sources.Runtimes[i].Env, p.env...)
	}
	for _, check := range []func() error{p.resolveCollector, p.resolveWeb, p.checkClient} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) resolveCollector() error {
	c := &p.config.Collector
	var err error
	if c.Mode, err = p.config.Modes.Lookup(p.labelMode); err != nil {
		return fmt.Errorf("--label-mode: %w", err)
	}
	c.OmitRoot = !p.root
	c.KeepLabel, c.RevealLabels = keepLabel(p.labelKeys), slices.Sorted(slices.Values(p.labelKeys))
	for i, prefix := range c.Prefixes {
		c.Prefixes[i] = "/" + strings.TrimLeft(prefix, "/")
	}

	for i, dir := range c.MeasuredBindMounts {
		if c.MeasuredBindMounts[i] = path.Clean(dir); !path.IsAbs(dir) {
			return fmt.Errorf("--disk.measure-bind-mounts: %q is no absolute path; give one of the host, such as /srv", dir)
		}
	}
	c.Groups = slices.DeleteFunc(collector.Groups(), func(group collector.Group) bool {
		if choice := p.groups[string(group)]; choice.set {
			return !choice.on
		}
		return p.noDefaults || !slices.Contains(collector.GroupsOf(c.Mode), group)
	})
	p.config.Sources.APIServer.Resources = slices.Contains(c.Groups, collector.Resources)
	p.config.notOffered = slices.DeleteFunc(groupsNotOffered(), func(group string) bool { return !p.groups[group].on })

	if c.LowWatermark > c.HighWatermark {
		return fmt.Errorf("--disk.watermark-low (%s) is above --disk.watermark-high (%s); set both",
			(*ratio)(&c.LowWatermark), (*ratio)(&c.HighWatermark))
	}
	return nil
}

// keepLabel returns nil, which keeps every label, if keys contains "*".
func keepLabel(keys []string) func(string) bool {
	if slices.Contains(keys, "*") {
		return nil
	}
	return func(key string) bool {
		return slices.ContainsFunc(keys, func(allowed string) bool {
			prefix, isPrefix := strings.CutSuffix(allowed, "*")
			return key == allowed || isPrefix && strings.HasPrefix(key, prefix)
		})
	}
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

func (p *parser) checkClient() error {
	client := p.config.Client
	switch {
	case (client.CertFile == "") != (client.KeyFile == ""):
		return errors.New("--tls.cert-file and --tls.key-file go together; give both")
	case (client.Username == "") != (client.PasswordFile == ""):
		return errors.New("--username and --password-file go together; give both")
	}
	return nil
}
