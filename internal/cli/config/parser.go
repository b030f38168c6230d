package config

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"

	"container_exporter/collector"
	"container_exporter/relabel"
)

// parser reads one command line.
type parser struct {
	app    *kingpin.Application
	out    io.Writer
	config Config

	// Flag values that resolve converts before storing them in the Config.
	labelMode, output, order string
	labelKeys, env           []string
	allow, deny              []string
	root, pods, noDefaults   bool
	groups                   map[string]*groupChoice
}

func newParser(modes *relabel.Registry, out io.Writer) *parser {
	p := &parser{app: kingpin.New(Program, description), out: out, config: Config{Modes: modes}, groups: map[string]*groupChoice{}}
	p.app.UsageWriter(out).HelpFlag.Short('h').Help("Print help and exit.")
	p.defineWebFlags()
	p.defineLabelFlags()
	p.defineCgroupFlags()
	p.defineRuntimeFlags()
	p.defineCollectorFlags()
	p.defineKubeFlags()
	p.definePathFlags()
	p.defineProcessFlags()
	p.defineCommands()
	return p
}

func (p *parser) parse(args []string) error {
	model := p.app.Model()
	grammar := newGrammar(model)
	settings, words, err := grammar.scan(trimArgs(args))
	if err != nil {
		return err
	}
	settings, err = p.translate(grammar, settings)
	if err != nil {
		return err
	}
	settings = effective(settings)
	p.config.given = names(settings)
	if slices.Contains(p.config.given, "version") {
		_, err := fmt.Fprintln(p.out, version.Print(Program))
		return err
	}
	if wantsHelp := slices.Contains(p.config.given, "help") || slices.Index(words, "help") == 0; !wantsHelp {
		if err := checkCommand(model.Commands, words); err != nil {
			return err
		}
	}

	answered := false
	p.app.Terminate(func(int) { answered = true })
	for _, s := range settings {
		words = append(words, s.String())
	}
	command, err := p.app.Parse(words)
	switch {
	case answered:
		return nil
	case err != nil:
		return p.explain(err, settings)
	}
	p.config.Command = Command(command)
	return p.resolve()
}

// translate replaces cAdvisor's flags with ours. The translated flags go first, so that our own override them.
func (p *parser) translate(grammar grammar, settings []setting) ([]setting, error) {
	theirs := cadvisorArgs{}
	var ours []setting
	for _, s := range settings {
		if s.cadvisor {
			theirs[s.name] = s.value
		} else {
			ours = append(ours, s)
		}
	}
	var offered []string
	for _, group := range collector.Groups() {
		offered = append(offered, string(group))
	}
	result, err := translateCadvisor(theirs, offered)
	if err != nil {
		return nil, err
	}
	p.config.unneeded = result.unneeded
	p.config.ineffective = result.ineffective
	translated, _, err := grammar.scan(result.args)
	return append(translated, ours...), err
}

// effective keeps only the last use of a flag that is not a list. It drops -version=false, which
// would otherwise print the version.
func effective(settings []setting) []setting {
	var kept []setting
	for _, s := range settings {
		if !s.repeatable {
			kept = slices.DeleteFunc(kept, func(earlier setting) bool { return earlier.name == s.name })
		}
		if s.name != "version" || s.value == "true" {
			kept = append(kept, s)
		}
	}
	return kept
}

func names(settings []setting) []string {
	all := make([]string, len(settings))
	for i, s := range settings {
		all[i] = s.name
	}
	return all
}

// checkCommand rejects an unknown command with a clearer error than kingpin's "unexpected".
func checkCommand(commands []*kingpin.CmdModel, words []string) error {
	if len(words) == 0 {
		return nil
	}
	var known []string
	for _, command := range commands {
		if command.Name != words[0] {
			known = append(known, command.Name)
			continue
		}
		if len(command.Commands) == 0 {
			return nil
		}
		if len(words) == 1 {
			return fmt.Errorf("%s needs a command after it; see %s %[1]s --help", command.Name, Program)
		}
		return checkCommand(command.Commands, words[1:])
	}
	return fmt.Errorf("%q is neither a flag nor a command; the commands are %s. (A list with spaces needs quotes.)",
		words[0], strings.Join(known, ", "))
}

// explain adds what kingpin's errors leave out: which flag had the bad value, and
// that a flag which it does not know belongs to another command.
func (p *parser) explain(err error, settings []setting) error {
	if flag, ok := strings.CutPrefix(err.Error(), "unknown long flag "); ok {
		return fmt.Errorf("%s belongs to another command; see %s --help", strings.Trim(flag, "'"), Program)
	}
	flags := allFlags(newParser(p.config.Modes, io.Discard).app.Model())
	for _, s := range settings {
		flag := flags[slices.IndexFunc(flags, func(flag *kingpin.FlagModel) bool { return flag.Name == s.name })]
		if err := flag.Value.Set(s.value); err != nil {
			return fmt.Errorf("--%s=%q: %w", s.name, s.value, err)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, Program)
}
