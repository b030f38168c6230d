package main

import "fmt"

// Selectors. All, in the variable namespace, matches no label too, as raw mode has none.
const (
	node       = `instance=~"$instance"`
	root       = node + `, id="/"`
	containers = node + `, namespace=~"$namespace", name!=""`
)

// shownContainers bounds the lines of a graph at any one time.
const shownContainers = 15

func gauge(metric string) string { return metric + "{" + containers + "}" }

func rate(metric string) string { return "rate(" + gauge(metric) + "[$__rate_interval])" }

// named sets name to "namespace/pod/container" from the labels of either mode, and to
// "namespace/pod" for a sandbox. A container outside Kubernetes keeps its own name.
func named(expr string) string {
	const labels = `"namespace", "pod", "container", "container_label_io_kubernetes_pod_namespace", ` +
		`"container_label_io_kubernetes_pod_name", "container_label_io_kubernetes_container_name"`
	return fmt.Sprintf(`label_replace(label_join(%s, "path", "/", %s), "name", "$1", "path", "/*([^/].*[^/])/*")`, expr, labels)
}

// top keeps the containers with the highest values, after an aggregation by name.
func top(aggregation, expr string) string {
	return fmt.Sprintf("topk(%d, %s by (instance, name) (%s))", shownContainers, aggregation, named(expr))
}
