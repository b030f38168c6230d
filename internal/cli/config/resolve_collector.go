package config

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"container_exporter/collector"
)

func (p *parser) resolveCollector() error {
	c := &p.config.Collector
	mode, err := p.config.Modes.Lookup(p.labelMode)
	if err != nil {
		return fmt.Errorf("--label-mode: %w", err)
	}
	c.Mode = mode
	c.OmitRoot = !p.root
	c.OmitPods = slices.Contains(p.allow, leanList)
	if p.config.Gave("cgroups.pods") {
		c.OmitPods = !p.pods
	}
	if p.config.Gave("labels.allow") {
		c.KeepLabel = keepLabel(p.labelKeys)
		c.RevealLabels = slices.Sorted(slices.Values(p.labelKeys))
	}
	if p.config.Command == Serve && len(c.Resources) > 0 && p.config.Sources.APIServer.HasServer() {
		return fmt.Errorf("--resource is for a node without Kubernetes, whose scheduler would not know of it; leave it out, and run %s resource set", Program)
	}
	for i, prefix := range c.Prefixes {
		c.Prefixes[i], err = cgroupPrefix(prefix)
		if err != nil {
			return err
		}
	}
	for i, dir := range c.MeasuredBindMounts {
		c.MeasuredBindMounts[i], err = directoryPattern(dir)
		if err != nil {
			return err
		}
	}
	if c.LowWatermark > c.HighWatermark {
		return fmt.Errorf("--disk.watermark-low (%s) is above --disk.watermark-high (%s); set both",
			(*ratio)(&c.LowWatermark), (*ratio)(&c.HighWatermark))
	}
	return checkPeaks(c)
}

func keepLabel(keys []string) func(string) bool {
	return func(key string) bool {
		return slices.ContainsFunc(keys, func(allowed string) bool {
			prefix, isPrefix := strings.CutSuffix(allowed, "*")
			return key == allowed || isPrefix && strings.HasPrefix(key, prefix)
		})
	}
}

func cgroupPrefix(given string) (string, error) {
	prefix := "/" + strings.TrimLeft(strings.TrimSuffix(given, "*"), "/")
	if strings.HasPrefix(prefix, "/sys/fs/cgroup") {
		return "", fmt.Errorf("--cgroups.prefix: %q is a directory; give the cgroup as the label id has it, such as /system.slice", given)
	}
	return prefix, nil
}

func directoryPattern(given string) (string, error) {
	pattern := path.Clean(given)
	_, malformed := path.Match(pattern, "")
	switch {
	case !path.IsAbs(pattern):
		return "", fmt.Errorf("--disk.measure-bind-mounts: %q is no absolute path; give one of the host, such as /srv", given)
	case malformed != nil, strings.Contains(pattern, "**/"), strings.HasSuffix(pattern, "/.*"), strings.ContainsAny(pattern, "{}"):
		return "", fmt.Errorf("--disk.measure-bind-mounts: %q is no pattern of a directory; use *, ? and [a-z] within one name, as in /srv/*/data", given)
	}
	return pattern, nil
}

func checkPeaks(c *collector.Config) error {
	switch {
	case c.PeakInterval < collector.MinPeakInterval:
		return fmt.Errorf("--peaks.interval (%v) is too short; give %v or more, or leave it out", c.PeakInterval, collector.MinPeakInterval)
	case c.PeakWindow < c.PeakInterval:
		return fmt.Errorf("--peaks.window (%v) is shorter than --peaks.interval (%v); give a window above the time between two scrapes",
			c.PeakWindow, c.PeakInterval)
	}
	return nil
}

// implication is a flag that asks for a group's series.
type implication struct {
	flag    string
	group   collector.Group
	isGiven bool
}

func (p *parser) implications() []implication {
	c := &p.config
	return []implication{
		{flag: "peaks.interval", group: collector.Peaks, isGiven: c.Gave("peaks.interval")},
		{flag: "peaks.window", group: collector.Peaks, isGiven: c.Gave("peaks.window")},
		{flag: "disk.measure-bind-mounts", group: collector.Disk, isGiven: len(c.Collector.MeasuredBindMounts) > 0},
		{flag: "resource", group: collector.Resources, isGiven: len(c.Collector.Resources) > 0},
	}
}

// resolveGroups decides which groups are on, once the label mode is known.
func (p *parser) resolveGroups() error {
	for _, implied := range p.implications() {
		if !implied.isGiven {
			continue
		}
		choice := p.groups[string(implied.group)]
		if choice.set && !choice.on {
			return fmt.Errorf("--%s is for the group %s, which --no-collector.%[2]s, -enable_metrics or -disable_metrics turns off; leave it out, or add --collector.%[2]s",
				implied.flag, implied.group)
		}
		*choice = groupChoice{set: true, on: true}
	}

	c := &p.config.Collector
	c.Groups = slices.DeleteFunc(collector.Groups(), func(group collector.Group) bool {
		if choice := p.groups[string(group)]; choice.set {
			return !choice.on
		}
		return p.noDefaults || !slices.Contains(collector.GroupsOf(c.Mode), group)
	})
	p.config.Sources.APIServer.Resources = slices.Contains(c.Groups, collector.Resources)
	p.config.notOffered = slices.DeleteFunc(groupsNotOffered(), func(group string) bool { return !p.groups[group].on })
	return nil
}
