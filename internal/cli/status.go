package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/status"
	"container_exporter/internal/web"
)

// statusTimeout is long enough for a busy exporter, and ends a script that asks one that hangs.
const statusTimeout = 15 * time.Second

var errHealthOff = errors.New("the exporter cannot tell who is unwell, as its group health is off; start it with --collector.health")

// runStatus asks the exporter, prints its answer, and tells whether every container that it shows is well.
func runStatus(ctx context.Context, settings *config.Config, out io.Writer) (well bool, err error) {
	if typed := settings.Client.URL; typed != "" && !strings.Contains(typed, ":") {
		return false, fmt.Errorf("%[1]q has no port, so it is no exporter's address; to choose containers, give --filter=%[1]s; "+
			"to ask a host, give its port, as in node7:8080, or begin with http://", typed)
	}
	if settings.Watch {
		return true, watchStatus(ctx, settings, out)
	}
	node, err := fetch(ctx, settings)
	if err != nil {
		return false, err
	}
	if err := printStatus(out, node, settings); err != nil {
		return false, err
	}
	return judge(node, settings.View)
}

// judge returns an error where "nobody is unwell" would prove nothing.
func judge(node status.Node, view status.View) (well bool, err error) {
	if node.HealthOff {
		return false, errHealthOff
	}
	for _, runtime := range node.Runtimes {
		if runtime.IsRoots() && runtime.IsDown() {
			return false, fmt.Errorf("cannot tell who is unwell while %s is down; container_exporter doctor says more", runtime.Name)
		}
	}
	view.OnlyUnwell = false
	matched := view.Choose(node.Containers)
	if view.IsFiltered() && len(matched) == 0 {
		return false, fmt.Errorf("no container matches --filter=%q", view.Filter)
	}
	return !slices.ContainsFunc(matched, status.IsUnwell), nil
}

func printStatus(out io.Writer, node status.Node, settings *config.Config) error {
	if settings.JSON {
		node.Containers = settings.View.Choose(node.Containers)
		return status.PrintJSON(out, node)
	}
	width, _ := terminalSize(out)
	lines := paragraphs(bodyLines(node, settings.View, width), summaryLines(node, settings.View))
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n"))
	return err
}

// bodyLines has the table of containers, all about one that the filter singles out, and in the order
// of disk use what fills each file system.
func bodyLines(node status.Node, view status.View, width int) []string {
	table := tableLines(node, view, width)
	blocks := [][]string{table}
	isCut := func(line string) bool { return strings.HasSuffix(line, ellipsis) }
	if c, ok := singledOut(node, view); ok {
		blocks = append(blocks, detailLines(c))
	} else if width > 0 && slices.ContainsFunc(table, isCut) {
		blocks = append(blocks, []string{"Add --filter=NAME to read a container's whole message."})
	}
	if view.Order == status.ByDisk && node.Storage != nil {
		blocks = append(blocks, storageBlocks(node.Storage, width)...)
	}
	return paragraphs(blocks...)
}

// paragraphs puts an empty line between the blocks that have lines.
func paragraphs(blocks ...[]string) (lines []string) {
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}

// fetch asks the exporter for its report.
func fetch(ctx context.Context, settings *config.Config) (status.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var node status.Node
	body, err := getRoute(ctx, settings, web.StatusPath)
	switch {
	case errors.Is(err, ErrPasswordWanted):
		return node, fmt.Errorf("%w; give --username and --password-file", err)
	case errors.Is(err, ErrCertificateWanted):
		return node, fmt.Errorf("%w; give --tls.cert-file and --tls.key-file", err)
	case err != nil:
		return node, err
	}
	// Another program's JSON would otherwise pass for a node on which all is well.
	if json.Unmarshal(body, &node) != nil || node.Time.IsZero() {
		return node, errors.New("the answer is not a status; is that the address of a container_exporter?")
	}
	return node, nil
}
