// Command generator writes ../dashboard.json with Grafana's Foundation SDK, whose types
// keep it to the schema. It is a module of its own, to keep the SDK out of the exporter.
package main

//go:generate go run .

import (
	"encoding/json"
	"log"
	"os"
)

const dashboardFile = "../dashboard.json"

func main() {
	text, err := render()
	if err == nil {
		err = os.WriteFile(dashboardFile, text, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func render() ([]byte, error) {
	built, err := build()
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(built, "", "  ")
	return append(text, '\n'), err
}
