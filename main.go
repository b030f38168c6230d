// Command container_exporter serves Prometheus metrics of a node's containers.
package main

import (
	"container_exporter/app"
	"container_exporter/relabel"
)

func main() { app.Main(relabel.NewRegistry()) }
