package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/common/version"
)

// pageFiles holds the page, which fetches /status. Its folder uplot is release 1.6.32 of that library, unchanged.
//
//go:embed page
var pageFiles embed.FS

// scripts are joined in this order, in which each needs only earlier ones while it loads.
var scripts = []string{
	"uplot/uPlot.iife.min.js", "text.js", "columns.js", "view.js", "address.js", "graphs.js",
	"cells.js", "row.js", "rows.js", "table.js", "tiles.js", "storage.js", "main.js",
}

func pageText(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		content, err := pageFiles.ReadFile("page/" + name)
		if err != nil {
			panic(err)
		}
		text.Write(content)
	}
	return text.String()
}

// Links are where the page's links lead.
type Links struct {
	Metrics, Status string
}

// pageData fills the template page.html.
type pageData struct {
	Links   Links
	Version string
	Style   template.CSS
	Script  template.JS
}

// pageHandler builds the page for each visit, so that an exporter that has none holds no copy.
func pageHandler(links Links) responder {
	return func(w http.ResponseWriter, req *http.Request) error {
		style := pageText("uplot/uPlot.min.css", "page.css")
		script := `"use strict";` + pageText(scripts...)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src "+hash(style)+"; script-src "+hash(script)+
			"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		return plainGzip.stream(w, req, func(body io.Writer) error {
			page := template.Must(template.New("page").Parse(pageText("page.html")))
			return page.Execute(body, pageData{Links: links, Version: version.Version, Style: template.CSS(style), Script: template.JS(script)})
		})
	}
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
