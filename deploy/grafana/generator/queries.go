package main

import (
	"fmt"
	"strings"
)

// Selectors. All, in the variable namespace, matches no label too, as raw mode has none.
const (
	node       = `instance=~"$instance"`
	root       = node + `, id="/"`
	containers = node + `, namespace=~"$namespace", name!=""`
)

// shownContainers bounds the lines of a graph at any one time.
const shownContainers = 15

// rawProjectLabels hold a project in raw mode.
var rawProjectLabels = []string{"container_label_com_docker_compose_project", "container_label_com_docker_stack_namespace"}

// inProjects selects by whichever label has the project. All matches no label too, so the raw
// ones must have a value, or each would select every series again.
func inProjects(format string) string {
	choices := []string{fmt.Sprintf(format, containers+`, project=~"$project"`)}
	for _, label := range rawProjectLabels {
		choices = append(choices, fmt.Sprintf(format, fmt.Sprintf(`%s, %[2]s=~"$project", %[2]s!=""`, containers, label)))
	}
	return "(" + strings.Join(choices, " or ") + ")"
}

func gauge(metric string, matchers ...string) string {
	return inProjects(metric + "{" + strings.Join(append([]string{"%s"}, matchers...), ", ") + "}")
}

func rate(metric string) string { return inProjects("rate(" + metric + "{%s}[$__rate_interval])") }

// byProject sums by the label project, which it sets in raw mode.
func byProject(expr string) string {
	for _, label := range rawProjectLabels {
		expr = fmt.Sprintf(`label_replace(%s, "project", "$1", %q, "(.+)")`, expr, label)
	}
	return "sum by (project) (" + expr + ")"
}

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
