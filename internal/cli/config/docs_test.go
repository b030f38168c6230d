package config

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"

	"container_exporter/relabel"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the manual")

// checkGenerated compares the text between <!-- NAME --> and <!-- /NAME --> in a manual page with want.
func checkGenerated(t *testing.T, page, name, want string) {
	t.Helper()
	path := "../../../docs/" + page
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	opening, closing := "<!-- "+name+" -->\n", "<!-- /"+name+" -->\n"
	before, rest, _ := strings.Cut(string(text), opening)
	got, after, ok := strings.Cut(rest, closing)
	switch {
	case !ok:
		t.Errorf("docs/%s has no part named %s", page, name)
	case got == want:
	case *update:
		if err := os.WriteFile(path, []byte(before+opening+want+closing+after), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("docs/%s is stale in %s: run go test ./internal/cli/config -update", page, name)
	}
}

var (
	flagInProse = regexp.MustCompile(`--[a-z][a-z.-]*[a-z]`)
	markdown    = strings.NewReplacer("*", "`*`", "|", `\|`)
)

func flagTable(flags []*kingpin.FlagModel) string {
	table := "| flag | default | meaning |\n|---|---|---|\n"
	for _, f := range flags {
		if f.Hidden {
			continue
		}
		usage, preset := "--"+f.Name, strings.Join(f.Default, ",")
		switch {
		case f.IsBoolFlag() && preset == "true", strings.Contains(f.Help, "On by default"):
			usage = "--[no-]" + f.Name
		case f.PlaceHolder != "":
			usage += "=" + f.PlaceHolder
		}
		if preset != "" {
			preset = "`" + preset + "`"
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", usage, preset, flagInProse.ReplaceAllString(markdown.Replace(f.Help), "`$0`"))
	}
	return table
}

func TestFlagsPageIsCurrent(t *testing.T) {
	app := newParser(relabel.NewRegistry(), io.Discard).app.Model()
	checkGenerated(t, "flags.md", "flags", flagTable(app.Flags))

	commands := "| command | what it does |\n|---|---|\n"
	for _, command := range app.FlattenedCommands() {
		usage := command.FullCommand
		if len(command.Args) > 0 {
			usage += " " + command.ArgSummary()
		}
		commands += fmt.Sprintf("| `%s` | %s |\n", usage, command.Help)
		if c := Command(command.FullCommand); c == Status || c == ResourceSet {
			checkGenerated(t, "flags.md", "flags of "+command.FullCommand, flagTable(command.Flags))
		}
	}
	checkGenerated(t, "flags.md", "commands", commands)
}

func TestCAdvisorPageIsCurrent(t *testing.T) {
	rows, names := map[handling]string{}, map[handling][]string{}
	for _, f := range cadvisorFlags() {
		rows[f.handling] += fmt.Sprintf("| `-%s` | %s |\n", f.name, f.instead)
		names[f.handling] = append(names[f.handling], "-"+f.name)
	}
	list := func(items []string) string {
		return "`" + strings.Join(slices.Sorted(slices.Values(items)), "`, `") + "`.\n"
	}
	checkGenerated(t, "cadvisor.md", "honoured", "| flag | becomes |\n|---|---|\n"+rows[flagHonoured])
	checkGenerated(t, "cadvisor.md", "refused", "| flag | use instead |\n|---|---|\n"+rows[flagRefused])
	checkGenerated(t, "cadvisor.md", "unneeded", list(names[flagUnneeded]))
	checkGenerated(t, "cadvisor.md", "ineffective", list(names[flagIneffective]))

	page, err := os.ReadFile("../../../docs/cadvisor.md")
	for _, group := range groupsNotOffered() {
		if !strings.Contains(string(page), "\n| `"+group+"` |") {
			t.Errorf("docs/cadvisor.md has no row for the families of %s (%v)", group, err)
		}
	}
}
