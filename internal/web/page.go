package web

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/report"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// parsed waits for the first visit, which most exporters never get.
var parsed = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":    report.SafeText,
		"bytes":   humanize.IBytes,
		"seconds": func(s float64) string { return report.Duration(time.Duration(s * float64(time.Second))) },
		"cores":   report.Cores,
		"style":   func() template.CSS { return template.CSS(style) },
		"script":  func() template.JS { return template.JS(script) },
	}).Parse(markup))
})

// Links are where the page's links lead.
type Links struct {
	Metrics, Status string
}

// renderPage writes the page.
func renderPage(w io.Writer, node report.Node, links Links) error {
	buffered := bufio.NewWriter(w)
	if err := parsed().Execute(buffered, newView(node, links)); err != nil {
		return err
	}
	return buffered.Flush()
}

// contentSecurityPolicy is the header that allows the page its own style and script, and nothing else.
func contentSecurityPolicy() string {
	return "default-src 'none'; style-src " + hash(style) + "; script-src " + hash(script) +
		"; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
