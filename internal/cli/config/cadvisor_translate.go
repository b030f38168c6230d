package config

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"container_exporter/collector"
)

// cadvisorArgs holds the flags of a command line by name, each with its last value.
// A boolean's value is "true" or "false".
type cadvisorArgs map[string]string

// translation is the result of translating cAdvisor's flags.
type translation struct {
	// args are the exporter's own flags, each as one argument.
	args []string
	// unneeded and ineffective name the flags that were accepted and ignored.
	unneeded, ineffective []string
}

// translateCadvisor turns cAdvisor's flags into the exporter's, which offers the given groups of metrics.
func translateCadvisor(given cadvisorArgs, offered []string) (translation, error) {
	t := &translator{given: given, offered: offered}
	for _, flag := range cadvisorFlags() {
		value, ok := given[flag.name]
		if !ok {
			continue
		}
		switch flag.handling {
		case flagHonoured:
			if err := flag.translate(t, value); err != nil {
				return translation{}, fmt.Errorf("-%s: %w", flag.name, err)
			}
		case flagUnneeded:
			t.unneeded = append(t.unneeded, flag.name)
		case flagIneffective:
			t.ineffective = append(t.ineffective, flag.name)
		case flagRefused:
			if off := value == "" || flag.boolean && value == "false"; !off {
				return translation{}, fmt.Errorf("cAdvisor's -%s is not supported; remove it, and use %s", flag.name, flag.instead)
			}
		}
	}
	return t.translation, nil
}

type translator struct {
	translation
	given   cadvisorArgs
	offered []string
}

// rule translates one flag's value, and may look at the other flags.
type rule func(t *translator, value string) error

func (t *translator) emit(arg string) {
	if !slices.Contains(t.args, arg) {
		t.args = append(t.args, arg)
	}
}

func whenTrue(arg string) rule {
	return func(t *translator, value string) error {
		if value == "true" {
			t.emit(arg)
		}
		return nil
	}
}

func listenAddress(t *translator, _ string) error {
	port := cmp.Or(t.given["port"], "8080")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%q is not a port: give a number up to 65535", port)
	}
	// cAdvisor wants an IPv6 address in brackets.
	t.emit("--web.listen-address=" + net.JoinHostPort(strings.Trim(t.given["listen_ip"], "[]"), port))
	return nil
}

// runtimeAddress disables the runtime for an empty address, as cAdvisor's users intend by one.
func runtimeAddress(runtime string) rule {
	return func(t *translator, address string) error {
		if len(splitList(address)) == 0 {
			t.emit("--no-" + runtime + ".enabled")
		} else {
			t.emit("--" + runtime + ".address=" + address)
		}
		return nil
	}
}

func cgroupPrefixes(t *translator, prefixes string) error {
	if len(splitList(prefixes)) > 0 {
		t.emit("--cgroups.containers-only")
		t.emit("--cgroups.prefix=" + prefixes)
	}
	return nil
}

func storedLabels(t *translator, value string) error {
	if value == "false" {
		t.emit("--labels.allow=" + t.given["whitelisted_container_labels"])
	}
	return nil
}

func whitelistedLabels(t *translator, keys string) error {
	if keys != "" && t.given["store_container_labels"] != "false" {
		t.ineffective = append(t.ineffective, "whitelisted_container_labels")
	}
	return nil
}

func enabledGroups(t *translator, list string) error {
	enabled, err := t.groups(list)
	if err != nil || len(enabled) == 0 {
		return err
	}
	t.chooseGroups(enabled, true)
	return nil
}

func disabledGroups(t *translator, list string) error {
	disabled, err := t.groups(list)
	if err != nil {
		return err
	}
	if len(splitList(t.given["enable_metrics"])) > 0 {
		t.ineffective = append(t.ineffective, "disable_metrics")
		return nil
	}
	t.chooseGroups(disabled, false)
	return nil
}

// chooseGroups turns the named groups on or off, and cAdvisor's others the opposite way.
func (t *translator) chooseGroups(named []string, on bool) {
	for _, group := range slices.Concat(t.offered, groupsNotOffered()) {
		isNamed := slices.Contains(named, group)
		switch {
		case !isNamed && (!slices.Contains(cadvisorGroups(), group) || isInertByDefault(group)):
		case isNamed != on:
			if slices.Contains(t.offered, group) {
				t.emit("--no-collector." + group)
			}
		case group != loadGroup:
			t.emit("--collector." + group)
		case isNamed && t.given["enable_load_reader"] != "true":
			t.ineffective = append(t.ineffective, "enable_metrics=cpuLoad without enable_load_reader")
		}
	}
}

const loadGroup = string(collector.CPULoad)

// loadReader comes after the two lists in the table of flags.
func loadReader(t *translator, value string) error {
	if value == "true" && !slices.Contains(t.args, "--no-collector."+loadGroup) {
		t.emit("--collector." + loadGroup)
	}
	return nil
}

func (t *translator) groups(list string) ([]string, error) {
	known := slices.Concat(t.offered, groupsNotOffered())
	groups := splitList(list)
	for _, group := range groups {
		if !slices.Contains(known, group) {
			return nil, fmt.Errorf("unknown group %q; the groups are %s", group, strings.Join(t.offered, ", "))
		}
	}
	return groups, nil
}

func verbosity(t *translator, value string) error {
	const debugLevel = 4 // by klog's convention
	level, err := wholeNumber(value)
	if level >= debugLevel {
		t.emit("--log.level=debug")
	}
	return err
}

func maxProcs(t *translator, value string) error {
	procs, err := wholeNumber(value)
	if procs > 0 {
		t.emit("--runtime.gomaxprocs=" + strconv.Itoa(procs))
	}
	return err
}

func wholeNumber(value string) (int, error) {
	number, err := strconv.Atoi(value)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", value)
	}
	return number, nil
}
