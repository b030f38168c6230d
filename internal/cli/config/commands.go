package config

import (
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"container_exporter/internal/source"
	"container_exporter/internal/status"
)

// The prefixes of the exporter's flags that apply to each kind of subcommand.
var (
	// AddressFlags determine the exporter's URL.
	AddressFlags   = []string{"web.listen-address", "web.config.file", "web.tls", "web.route-prefix"}
	apiServerFlags = []string{"kubeconfig", "kube.in-cluster", "node-name"}
)

// NodeFlags returns the prefixes of the flags that locate cgroups and runtimes.
func NodeFlags() []string {
	prefixes := []string{"path.", "kube", "node-name", "systemd."}
	for _, runtime := range source.Runtimes() {
		prefixes = append(prefixes, string(runtime.Name)+".")
	}
	return prefixes
}

func (p *parser) defineCommands() {
	p.app.Command(string(Serve), "Serve metrics. This is the default.").Default()

	p.app.Command(string(Doctor), "Say why containers are missing or nameless, and what to do. Exits 1 if there is a problem.").
		PreAction(p.showOnly(NodeFlags()))

	const urlHelp = "The exporter's URL. Without one, the exporter that runs here is found."
	client := &p.config.Client
	p.app.Command(string(Healthcheck), "Exit 0 if the running exporter answers, and 1 if not.").
		PreAction(p.showOnly(AddressFlags)).
		Arg("url", urlHelp).StringVar(&client.URL)

	statusCommand := p.app.Command(string(Status), "Print the running exporter's containers and their conditions. Exits 1 if any is unwell, and 2 if it cannot tell.").
		PreAction(p.showOnly(AddressFlags))
	statusCommand.Arg("url", urlHelp).StringVar(&client.URL)
	statusCommand.Flag("output", "The format: table or json.").Short('o').Default("table").EnumVar(&p.output, "table", "json")
	statusCommand.Flag("filter", "Show only the containers that have each of these words in their name, group, image, state, conditions or alerts. For one container, print all that is known.").
		PlaceHolder("WORDS").StringVar(&p.config.View.Filter)
	statusCommand.Flag("unwell", "Show only the containers that are unwell, the worst and newest first.").BoolVar(&p.config.View.OnlyUnwell)
	statusCommand.Flag("sort", "The order of the table: "+strings.Join(status.Orders(), ", ")+".").Default(string(status.ByStatus)).EnumVar(&p.order, status.Orders()...)
	statusCommand.Flag("group", "Group the table by project, namespace or workload, with totals.").Default("true").BoolVar(&p.config.View.Grouped)
	statusCommand.Flag("watch", "Draw it anew every 2 s, until Ctrl-C.").Short('w').BoolVar(&p.config.Watch)
	statusCommand.Flag("username", "The user for basic auth.").PlaceHolder("NAME").StringVar(&client.Username)
	statusCommand.Flag("password-file", "The file that holds the user's password.").PlaceHolder("FILE").StringVar(&client.PasswordFile)
	statusCommand.Flag("token-file", "The file that holds a bearer token, for an exporter with --web.kube-auth.").PlaceHolder("FILE").StringVar(&client.TokenFile)
	statusCommand.Flag("tls.ca-file", "The authority that signed the exporter's certificate, in place of the system's.").PlaceHolder("FILE").StringVar(&client.CAFile)
	statusCommand.Flag("tls.cert-file", "A client certificate to present.").PlaceHolder("FILE").StringVar(&client.CertFile)
	statusCommand.Flag("tls.key-file", "The client certificate's key.").PlaceHolder("FILE").StringVar(&client.KeyFile)
	statusCommand.Flag("tls.insecure-skip-verify", "Accept any certificate from the exporter.").BoolVar(&client.InsecureSkipVerify)

	resource := p.app.Command("resource", "Advertise counted resources on Kubernetes nodes.").PreAction(p.showOnly(apiServerFlags))
	command := func(name, help string) *kingpin.CmdClause {
		c := resource.Command(name, help)
		c.Flag("selector", "The nodes that match this label selector, in place of --node-name.").Short('l').PlaceHolder("SELECTOR").StringVar(&p.config.Selector)
		c.Flag("context", "The kubeconfig's context, in place of its current one.").PlaceHolder("NAME").StringVar(&p.config.KubeContext)
		c.Flag("output", "The format: table or json.").Short('o').Default("table").EnumVar(&p.output, "table", "json")
		return c
	}
	change := func(name, help, argument, argumentHelp string) {
		c := command(name, help)
		c.Flag("dry-run", "Print the requests and change nothing.").BoolVar(&p.config.DryRun)
		c.Arg(argument, argumentHelp).Required().StringsVar(&p.config.ResourceArgs)
	}
	change("set", "Set nodes' capacity of counted resources.", "name=quantity", "Each resource and a whole number.")
	change("remove", "Take counted resources off nodes.", "name", "The resources.")
	command("list", "Print the counted resources and their holders, of all nodes unless some are chosen.").
		Arg("name", "The resources; all if none is given.").StringsVar(&p.config.ResourceArgs)
}

// showOnly hides the flags without one of the prefixes from a subcommand's help.
func (p *parser) showOnly(prefixes []string) kingpin.Action {
	return func(*kingpin.ParseContext) error {
		for _, flag := range p.app.Model().Flags {
			if !hasAnyPrefix(flag.Name, prefixes) {
				p.app.GetFlag(flag.Name).Hidden()
			}
		}
		return nil
	}
}
