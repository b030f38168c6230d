// Package page renders a node's report as one web page that needs nothing from elsewhere.
package page

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"sync"

	"container_exporter/internal/humanize"
	"container_exporter/internal/report"
	"container_exporter/internal/termtext"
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
		"text":   termtext.Safe,
		"bytes":  humanize.Bytes,
		"cores":  humanize.Cores,
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
	}).Parse(markup))
})

// Links are where the page's links lead.
type Links struct {
	Metrics, Status string
}

// Render writes the page.
func Render(w io.Writer, node report.Node, links Links) error {
	buffered := bufio.NewWriter(w)
	if err := parsed().Execute(buffered, newView(node, links)); err != nil {
		return err
	}
	return buffered.Flush()
}

// ContentSecurityPolicy is the header that allows the page its own style and script, and nothing else.
func ContentSecurityPolicy() string {
	return "default-src 'none'; style-src " + hash(style) + "; script-src " + hash(script) +
		"; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
