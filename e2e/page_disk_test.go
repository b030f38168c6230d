package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
	"container_exporter/internal/status"
)

const (
	groupDisks = ".group [data-key=disk]"
	rowDisks   = ".container [data-key=disk]"
	// boundDir is on the file system of Docker's own files.
	boundDir = "/var/lib/docker/uploads"
)

// startSharers gives a project's two containers one volume of 30 MiB, and a pod's three one emptyDir of 20 MiB.
// It also leaves a volume of 40 MiB that no container has, and gives another container a bind mount of 10 MiB.
func startSharers(t *testing.T) {
	const container = `{name: %s, image: %q, command: [sh, -c, %q], volumeMounts: [{name: scratch, mountPath: /data}]}`
	const idle = "exec sleep 600"
	pod := fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: trio, namespace: band}
spec: {hostNetwork: true, volumes: [{name: scratch, emptyDir: {}}], containers: [%s, %s, %s]}`,
		fmt.Sprintf(container, "a", lab.Image, idle),
		fmt.Sprintf(container, "b", lab.Image, idle),
		fmt.Sprintf(container, "c", lab.Image, "head -c 20m /dev/zero >/data/file; echo written; "+idle))
	noError(t, os.WriteFile(filepath.Join(lab.StaticPodDir, "trio.yaml"), []byte(pod), 0o644))
	for _, name := range []string{"blog-db", "blog-web"} {
		lab.DockerRun(t, name, []string{"--network=none", "--label=com.docker.compose.project=blog", "--volume=posts:/data"})
	}
	lab.Docker(t, "exec", "blog-db", "sh", "-c", "head -c 30m /dev/zero >/data/file")
	noError(t, os.MkdirAll(boundDir, 0o755))
	noError(t, os.WriteFile(filepath.Join(boundDir, "file"), make([]byte, 10<<20), 0o644))
	lab.DockerRun(t, "files", []string{"--network=none", "--volume=" + boundDir + ":/data"})
	lab.Docker(t, "volume", "create", "orphan")
	noError(t, os.WriteFile("/var/lib/docker/volumes/orphan/_data/file", make([]byte, 40<<20), 0o644))
	awaitOutput(t, "written", "sh", "-c", "cut -d ' ' -f 4 /var/log/pods/band_trio*/c/0.log")
}

func testDiskViews(t *testing.T) {
	startSharers(t)
	// One that ran before may have measured the volumes while they were empty.
	exporter := lab.StartExporter(t, "--disk.measure-bind-mounts="+boundDir)

	lines := []string{
		`\ANAME .*\n\[blog\] +total .* 30 MiB +\d`,
		`blog-db +running .* 30 MiB \(30 MiB shared\) `,
		`\[band\] +total .* 20 MiB +\d.*\n(band/trio-node01/[abc] +running .* 20 MiB \(20 MiB shared\) .*\n){3}`,
		`\S+ is \d+% full: .* used, .* available\.\nSIZE +USED BY$`,
		`40 MiB +docker volumes, unused\n  40 MiB +orphan\n(.*\n)*30 MiB +docker volumes, in use$`,
		`\S+ \S+ +all else\n  10 MiB +` + boundDir + `$`,
		`The oldest size was measured at \d`,
	}
	var table string
	lab.Eventually(t, func() error {
		table, _ = lab.Try(lab.Binary(t), "status", "--sort=disk", exporter.Address) // It exits 1 if this machine's disk is full.
		for _, line := range lines {
			if !regexp.MustCompile(`(?m)^` + line).MatchString(table) {
				return fmt.Errorf("no line is like %s in\n%s", line, table)
			}
		}
		return nil
	})
	t.Log("\n" + table)

	text, _ := lab.Try(lab.Binary(t), "status", "--output=json", exporter.Address)
	var node status.Node
	noError(t, json.Unmarshal([]byte(text), &node))
	orphan := []status.NamedSize{{Name: "orphan", Bytes: uint64(du(t, "/var/lib/docker/volumes/orphan/_data"))}}
	if !slices.ContainsFunc(node.Storage.Filesystems[0].Uses, func(use status.Use) bool { return slices.Equal(use.Largest, orphan) }) {
		t.Errorf("the JSON lacks %v:\n%s", orphan, text)
	}

	b := openTab(t)
	inTab(b, chromedp.Steps(chromedp.EmulateViewport(1400, 1300), chromedp.Navigate(exporter.URL("/#sort=disk&order=descending&open=blog-db"))))
	b.expect(groupDisks, `^30 MiB \| 20 MiB \|`)
	b.expect(".facts", `shared volume posts, at /data 30 MiB`)
	b.expect("#filesystems caption", `^\S+ is \d+% full: `)
	b.expect("#filesystems tr", `docker volumes, unused 40 MiB \| orphan 40 MiB \|.* docker volumes, in use 30 MiB`)
	b.expect("#storage-age, #filesystems tr", `^The oldest size was measured at \d.* all else [^|]+ \| `+boundDir+` 10 MiB`)
	inTab(b, chromedp.SendKeys(chromedp.CSS("#filter"), "blog"))
	b.expect(groupDisks+", "+rowDisks, `^30 MiB( \| 30 MiB 30 MiB shared){2}$`)
	b.photograph("disks")
	inTab(b, chromedp.SendKeys(chromedp.CSS("#filter"), "-web"))
	b.expect(groupDisks+", "+rowDisks, `^30 MiB \| 30 MiB 30 MiB shared$`)

	checkUnmeasuredDisks(b, exporter)
}

// checkUnmeasuredDisks gives the real page a made-up node, as a real one is measured too soon.
func checkUnmeasuredDisks(b tab, exporter *lab.Exporter) {
	container := func(name string, disk status.Disk) status.Container {
		return status.Container{Name: name, Group: "shop", Disk: &disk, Conditions: []status.Condition{}, Labels: map[string]string{}}
	}
	node := status.Node{
		Time: time.Now(), Runtimes: []status.Runtime{}, Resources: []status.Resource{},
		Containers: []status.Container{container("new", status.Disk{LogBytes: new(uint64(7))}), container("old", status.Disk{TotalBytes: new(uint64(5 << 20))})},
		Storage: &status.Storage{PendingRuntimes: []string{"podman"}, Filesystems: []status.Filesystem{
			{Device: "/dev/vdb", Usage: &status.Fullness{UsedBytes: 9 << 30, AvailableBytes: 1 << 30, Ratio: 0.9}, Uses: []status.Use{
				{Runtime: "docker", Kind: "volumes", InUse: new(false), Bytes: new(uint64(8 << 30)), Largest: []status.NamedSize{{Name: hostileName, Bytes: 8 << 30}}},
				{Kind: "other", Bytes: new(uint64(1 << 30))},
			}},
			{Device: "/dev/vdc", Uses: []status.Use{{Runtime: "docker", Kind: "build_cache", InUse: new(false)}, {Kind: "other"}}},
		}},
	}
	page := servePage(b.t, exporter, func(w http.ResponseWriter, _ *http.Request) { _ = status.WriteJSON(w, node) })

	inTab(b, chromedp.Navigate(page))
	b.expect(groupDisks+", "+rowDisks, `^– \| – \| 5\.0 MiB$`)
	b.expect("#fullest, #largest-use", `^90% \| 8\.0 GiB: docker volumes, unused$`)
	b.expect("#storage :is(caption, tr, p)", `^/dev/vdb is 90% full: 9\.0 GiB used, 1\.0 GiB available\. \| `+
		`docker volumes, unused 8\.0 GiB \| <b>\\x1b\[31m\\u202e 8\.0 GiB \| all else 1\.0 GiB \| `+
		`/dev/vdc does not say how full it is\. \| docker build cache, unused not yet measured \| all else not yet measured \| Not yet measured: podman\.$`)
	inTab(b, chromedp.SendKeys(chromedp.CSS("#filter"), "old"))
	b.expect(groupDisks, `^5\.0 MiB$`)
	inTab(b, chromedp.EmulateViewport(390, 900))
	b.await(`document.documentElement.scrollWidth <= innerWidth`)
}
