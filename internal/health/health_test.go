package health

import (
	"slices"
	"strings"
	"testing"
	"time"

	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

func composed(project, service, dependsOn string) change {
	return func(c *node.Container) {
		c.Name = project + "-" + service
		c.Labels = map[string]string{
			"com.docker.compose.project": project, "com.docker.compose.service": service,
			node.LabelComposeNumber: "1", "com.docker.compose.depends_on": dependsOn,
		}
	}
}

func TestWhatWaitsForAnOutageHasNoAlert(t *testing.T) {
	const onBoth = "cache:service_started:false,db:service_healthy:false"
	containers := []*node.Container{
		in(node.Created, composed("shop", "proxy", "web:service_started:false")),
		in(node.Created, composed("shop", "web", onBoth)),
		in(node.Running, composed("shop", "cache", "")),
		ended(1, time.Minute, composed("shop", "db", "")),
		in(node.Created, composed("blog", "web", onBoth)),
		in(node.Running, composed("blog", "db", "")),
	}
	var subjects []Subject
	for _, c := range containers {
		subjects = append(subjects, Subject{Container: c, Space: &disk.Space{}})
	}
	judged := Judge(subjects, nil, marks, now)
	var got []string
	for i, conditions := range judged {
		for _, told := range Alerting(conditions) {
			got = append(got, containers[i].Name+" "+string(told.Alert))
		}
	}
	if want := []string{"shop-db ContainerFailed", "blog-web ContainerWaiting"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if message := judged[1][0].Message; !strings.HasSuffix(message, "it depends on shop-db") {
		t.Error(message)
	}
}

func TestRepeatedEvictionsAreOneAlert(t *testing.T) {
	lost := func(controller, reason string, age time.Duration) Subject {
		failure := &node.PodFailure{Reason: node.Reason{Word: reason}, At: ago(age)}
		return Subject{Container: in(node.Exited, podStatus(node.PodStatus{ControllerID: controller, Failure: failure})), Space: &disk.Space{}}
	}
	subjects := []Subject{
		lost("web", "Evicted", time.Minute), lost("web", "Evicted", time.Hour), lost("web", "Evicted", 25*time.Hour), lost("web", "OutOfcpu", time.Minute),
		lost("db", "Evicted", time.Minute), lost("", "Evicted", time.Minute), lost("", "Evicted", time.Minute),
	}
	var got []int
	for _, conditions := range Judge(subjects, nil, marks, now) {
		got = append(got, len(Alerting(conditions)))
	}
	if want := []int{0, 1, 0, 1, 1, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v alerts, want %v", got, want)
	}
}
