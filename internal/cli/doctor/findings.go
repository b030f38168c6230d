package doctor

import (
	"fmt"
	"io"
	"strings"

	"container_exporter/internal/redact"
	"container_exporter/internal/status"
)

// findings is the text that doctor prints, and how many problems it names.
type findings struct {
	text     strings.Builder
	problems int
}

func (f *findings) section(title string) { f.text.WriteString(title + "\n") }

func (f *findings) ok(format string, args ...any) { f.line("ok", fmt.Sprintf(format, args...)) }

// note reports a finding that loses some series, but no container or container name.
func (f *findings) note(finding, remedy string) {
	f.line("note", finding)
	f.line("", "remedy: "+remedy)
}

// problem reports a problem. remedy is empty if the finding already includes one.
func (f *findings) problem(finding, remedy string) {
	f.problems++
	f.line("PROBLEM", finding)
	if remedy != "" {
		f.line("", "remedy: "+remedy)
	}
}

func (f *findings) line(verdict, text string) {
	fmt.Fprintf(&f.text, "  %-8s %s\n", verdict, status.SafeText(redact.Message(text)))
}

func (f *findings) print(out io.Writer) error {
	summary := "No problem"
	if f.problems > 0 {
		summary = status.Count(f.problems, "problem")
	}
	_, err := fmt.Fprintf(out, "%s\n%s found.\n", f.text.String(), summary)
	return err
}

// examples joins the first few names, and counts the rest.
func examples(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
