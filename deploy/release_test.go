package deploy

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"container_exporter/collector"
)

type promuConfig struct {
	Go struct {
		Version string
		Cgo     bool
	}
	Build      struct{ Flags, LDFlags string }
	Tarball    struct{ Files []string }
	Crossbuild struct{ Platforms []string }
}

var (
	buildCommand = regexp.MustCompile(`GOOS=(\w+) GOARCH=(\w+) GOARM=(\d) CGO_ENABLED=(\d) go build (.*) -ldflags "(.*)"`)
	tarCommand   = regexp.MustCompile(`--transform \S+\s+\\\s+(.*) --directory`)
	stampedValue = regexp.MustCompile(`=(\{\{.*?\}\}|\S*)`)
)

func TestPromuDescribesTheBuildOfMakeDist(t *testing.T) {
	var promu promuConfig
	decode(t, "../.promu.yml", &promu)
	commands, err := exec.Command("make", "--directory=..", "--dry-run", "dist").CombinedOutput()
	if err != nil {
		t.Fatalf("make: %v\n%s", err, commands)
	}

	var platforms []string
	for _, build := range buildCommand.FindAllStringSubmatch(string(commands), -1) {
		system, arch, arm, cgo, flags, ldflags := build[1], build[2], build[3], build[4], build[5], build[6]
		if arch == "arm" {
			arch += "v" + arm
		}
		platforms = append(platforms, system+"/"+arch)
		if promu.Go.Cgo != (cgo == "1") {
			t.Errorf("make has CGO_ENABLED=%s, and promu has cgo: %t", cgo, promu.Go.Cgo)
		}
		sameWords(t, "flags", flags, promu.Build.Flags)
		sameWords(t, "linker flags", stampedValue.ReplaceAllString(ldflags, ""), stampedValue.ReplaceAllString(promu.Build.LDFlags, ""))
	}
	sameWords(t, "platforms", strings.Join(platforms, " "), strings.Join(promu.Crossbuild.Platforms, " "))

	tar := tarCommand.FindStringSubmatch(string(commands))
	if tar == nil {
		t.Fatalf("make dist makes no tarball:\n%s", commands)
	}
	sameWords(t, "files", tar[1], strings.Join(promu.Tarball.Files, " "))

	if !strings.Contains(read(t, "../go.mod"), "\ngo "+promu.Go.Version+".") {
		t.Errorf("promu builds with Go %s, and go.mod asks for another", promu.Go.Version)
	}
}

func TestChartNamesTheVersion(t *testing.T) {
	var chart struct{ Version, AppVersion string }
	decode(t, "helm/container-exporter/Chart.yaml", &chart)
	if want := strings.TrimSpace(read(t, "../VERSION")); chart.Version != want || chart.AppVersion != want {
		t.Errorf("VERSION is %s, and the chart has %+v", want, chart)
	}
}

func TestDockerfileNamesTheVersions(t *testing.T) {
	var promu promuConfig
	decode(t, "../.promu.yml", &promu)
	dockerfile := strings.Split(read(t, "../Dockerfile"), "\n")
	for _, want := range []string{"ARG VERSION=" + strings.TrimSpace(read(t, "../VERSION")), "ARG GO_IMAGE=golang:" + promu.Go.Version} {
		if !slices.Contains(dockerfile, want) {
			t.Errorf("the Dockerfile lacks the line %s", want)
		}
	}
}

func TestChartKnowsEveryGroup(t *testing.T) {
	var schema struct {
		Properties struct {
			Groups struct {
				PropertyNames struct{ Enum []collector.Group }
			}
		}
	}
	decode(t, "helm/container-exporter/values.schema.json", &schema)
	if got := schema.Properties.Groups.PropertyNames.Enum; !slices.Equal(got, collector.Groups()) {
		t.Errorf("values.schema.json has the groups %v, want %v", got, collector.Groups())
	}
}

func sameWords(t *testing.T, what, byMake, byPromu string) {
	t.Helper()
	if !slices.Equal(strings.Fields(byMake), strings.Fields(byPromu)) {
		t.Errorf("the %s differ:\nrelease.mk: %s\n.promu.yml: %s", what, byMake, byPromu)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decode[T any](t *testing.T, path string, into *T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(read(t, path)), into); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
}
