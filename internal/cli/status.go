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

// runStatus asks the exporter, prints its answer, and tells whether every container is well.
func runStatus(ctx context.Context, settings *config.Config, out io.Writer) (well bool, err error) {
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
	if node.HealthOff {
		return false, errHealthOff
	}
	return !slices.ContainsFunc(node.Containers, status.IsUnwell), nil
}

func printStatus(out io.Writer, node status.Node, settings *config.Config) error {
	if settings.JSON {
		return status.PrintJSON(out, node)
	}
	width, _ := terminalSize(out)
	lines := bodyLines(node, settings, width)
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	_, err := fmt.Fprintln(out, strings.Join(append(lines, summaryLines(node)...), "\n"))
	return err
}

// bodyLines has the table of containers and, if that is sorted by disk, what fills each file system.
func bodyLines(node status.Node, settings *config.Config, width int) []string {
	lines := tableLines(node, settings, width)
	if settings.Order != status.ByDisk || node.Storage == nil {
		return lines
	}
	for _, block := range storageBlocks(node.Storage, width) {
		if len(lines) > 0 {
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
