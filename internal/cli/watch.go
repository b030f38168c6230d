package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/status"
	"container_exporter/internal/web"
)

// The terminal's control sequences. Lines are not wrapped, in case it counts a character wider than we do.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
)

// terminalSize returns zeros for what is no terminal.
func terminalSize(out io.Writer) (width, height int) {
	if file, ok := out.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return width, height
		}
	}
	return 0, 0
}

type answer struct {
	node status.Node
	err  error
}

// watchStatus prints the status again and again, until ctx ends. Only the first request must succeed.
func watchStatus(ctx context.Context, settings *config.Config, out io.Writer) error {
	node, err := fetch(ctx, settings)
	if err != nil {
		return err
	}
	answers := poll(ctx, settings)
	resized := make(chan os.Signal, 1)
	width, _ := terminalSize(out)
	redraws := width > 0 && !settings.JSON
	if redraws {
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
		fmt.Fprint(out, enterScreen)
		defer fmt.Fprint(out, leaveScreen)
	}
	var failure error
	for {
		switch {
		case redraws:
			err = drawScreen(out, node, failure, settings)
		case failure != nil:
			fmt.Fprintln(os.Stderr, status.SafeText(failure.Error()))
		default:
			err = printStatus(out, node, settings)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-resized:
		case a := <-answers:
			failure = a.err
			if failure == nil {
				node = a.node
			}
		}
	}
}

func poll(ctx context.Context, settings *config.Config) <-chan answer {
	answers := make(chan answer, 1)
	go func() {
		for range time.Tick(web.LiveInterval) {
			node, err := fetch(ctx, settings)
			if ctx.Err() != nil {
				return
			}
			answers <- answer{node: node, err: err}
		}
	}()
	return answers
}

func drawScreen(out io.Writer, node status.Node, failure error, settings *config.Config) error {
	width, height := terminalSize(out)
	lines := summaryLines(node, settings.View)
	lines[0] += " Read at " + node.Time.Local().Format(time.TimeOnly) + ". Ctrl-C ends."
	if node.HealthOff {
		lines = append(lines, errHealthOff.Error())
	}
	if failure != nil {
		lines = append(lines, "The exporter does not answer: "+status.SafeText(failure.Error()))
	}
	lines = append(lines, "")
	lines = append(lines, bodyLines(node, settings.View, width)...)
	if len(lines) > height {
		shown := max(height-1, 0)
		lines = append(lines[:shown], fmt.Sprintf("… and %d more lines", len(lines)-shown))
	}
	for i, line := range lines {
		lines[i] = eraseLine + cut(line, width)
	}
	// On a full last line, erasing below would take its last character.
	tail := "\r\n" + eraseBelow
	if len(lines) >= height {
		tail = ""
	}
	_, err := fmt.Fprint(out, home, strings.Join(lines, "\r\n"), tail)
	return err
}
