//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"container_exporter/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// subject is a process that serves metrics.
type subject struct {
	// containers is how many it must name. If it is 0, that is as many as its comparison has.
	containers int
	name       string
	pid        int
	url        string
	// These are set if we started it. memoryCgroup is the directory of a cgroup that it has to itself.
	program      string
	flags        []string
	memoryCgroup string
	process      *lab.Process

	cost     cost
	scrapes  []time.Duration
	lastBody []byte
	lastAt   time.Time
}

// start runs a program that takes cAdvisor's flags, and does not wait for it to listen.
func start(t *testing.T, name, program string, flags ...string) *subject {
	t.Helper()
	return startWithin(t, math.MaxInt64, name, program, flags...)
}

// startWithin is start with a limit on memory, in bytes.
func startWithin(t *testing.T, limit int64, name, program string, flags ...string) *subject {
	t.Helper()
	address := lab.FreeAddress(t)
	ip, port, _ := net.SplitHostPort(address)
	root, limitFile := "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
	if isV2() {
		root, limitFile = "/sys/fs/cgroup", "memory.max"
	}
	s := &subject{
		name: name, url: "http://" + address + "/metrics", program: program, flags: flags, memoryCgroup: filepath.Join(root, "bench-"+port),
	}
	check(t, os.MkdirAll(s.memoryCgroup, 0o755))
	t.Cleanup(func() { _ = os.Remove(s.memoryCgroup) })
	check(t, os.WriteFile(filepath.Join(s.memoryCgroup, limitFile), strconv.AppendInt(nil, limit, 10), 0))
	script := []string{"-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, s.memoryCgroup, program, "-listen_ip", ip, "-port", port}
	s.process = lab.StartCmd(t, exec.Command("sh", append(script, flags...)...))
	s.pid = s.process.PID()
	return s
}

func isV2() bool {
	_, err := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	return err == nil
}

// tryScrape scrapes as Prometheus does: with gzip, on a connection that is kept.
func (s *subject) tryScrape() error {
	request, err := http.NewRequest(http.MethodGet, s.url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept-Encoding", "gzip")
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body := bytes.NewBuffer(s.lastBody[:0])
	if _, err := io.Copy(body, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %w", s.name, response.Status, err)
	}
	s.scrapes, s.lastBody, s.lastAt = append(s.scrapes, time.Since(began)), body.Bytes(), time.Now()
	return nil
}

func (s *subject) scrape(t *testing.T) {
	t.Helper()
	check(t, s.tryScrape())
}

// medianScrape covers the scrapes since it was last called.
func (s *subject) medianScrape() time.Duration {
	slices.Sort(s.scrapes)
	median := s.scrapes[len(s.scrapes)/2]
	s.scrapes = nil
	return median
}

// text returns the last scrape.
func (s *subject) text(t *testing.T) io.Reader {
	t.Helper()
	text, err := gzip.NewReader(bytes.NewReader(s.lastBody))
	if err != nil {
		return bytes.NewReader(s.lastBody)
	}
	return text
}

// contents counts the series of the last scrape, and finds the age of its oldest sample of a container.
func (s *subject) contents(t *testing.T) (series int, oldest time.Duration) {
	t.Helper()
	lines := bufio.NewScanner(s.text(t))
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		line := lines.Text()
		if strings.HasPrefix(line, "#") {
			continue
		}
		series++
		if fields := strings.Fields(line[strings.LastIndexByte(line, '}')+1:]); len(fields) == 2 && strings.HasPrefix(line, "container_") {
			if stamp, err := strconv.ParseInt(fields[1], 10, 64); err == nil && strings.Contains(line, "}") {
				oldest = max(oldest, s.lastAt.Sub(time.UnixMilli(stamp)))
			}
		}
	}
	check(t, lines.Err())
	return series, oldest
}

// namedSeries is that of one of the lab's containers, or of a service, which has no image.
var namedSeries = regexp.MustCompile(regexp.QuoteMeta(lab.Image) + `|name="[^"]+\.service"`)

// namedContainers counts those whose memory the last scrape has.
func (s *subject) namedContainers(t *testing.T) int {
	t.Helper()
	text, err := io.ReadAll(s.text(t))
	check(t, err)
	count := 0
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte("container_memory_working_set_bytes{")) && namedSeries.Match(line) {
			count++
		}
	}
	return count
}

// families counts those about containers in the last scrape.
func (s *subject) families(t *testing.T) int {
	t.Helper()
	text, err := io.ReadAll(s.text(t))
	check(t, err)
	return bytes.Count(text, []byte("# TYPE container_")) - bytes.Count(text, []byte("# TYPE container_exporter_"))
}

// cpu returns all the CPU time that the process has used, from its own clock.
func (s *subject) cpu(t *testing.T) time.Duration {
	t.Helper()
	cpu, err := cpuOfProcess(s.pid)
	check(t, err)
	return cpu
}

func cpuOfProcess(pid int) (time.Duration, error) {
	const schedulerClock = 2 // As clock_getcpuclockid(3) makes the id.
	return readClock(int32(^pid<<3 | schedulerClock))
}

func readClock(clock int32) (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano()), err
}

// anonymousMiB includes what is swapped out. It leaves out the pages of its program, which the kernel shares and can drop.
func (s *subject) anonymousMiB(t *testing.T) float64 {
	t.Helper()
	p, err := procfs.NewProc(s.pid)
	check(t, err)
	status, err := p.NewStatus()
	check(t, err)
	return float64(status.RssAnon+status.VmSwap) / (1 << 20)
}

// kernelMiB returns the kernel memory that is charged to it, or 0 if we did not start it.
func (s *subject) kernelMiB(t *testing.T) float64 {
	t.Helper()
	if s.memoryCgroup == "" {
		return 0
	}
	file, before := "memory.kmem.usage_in_bytes", ""
	if isV2() {
		file, before = "memory.stat", "\nkernel "
	}
	content, err := os.ReadFile(filepath.Join(s.memoryCgroup, file))
	check(t, err)
	_, figure, _ := strings.Cut(string(content), before)
	var size float64
	_, err = fmt.Sscan(figure, &size)
	check(t, err)
	return size / (1 << 20)
}

// reclaim has the kernel free what it can of the subject's memory, as it does near a limit. That is
// mostly its cache of the files that the subject opened, which would else be the next subject's for free.
func (s *subject) reclaim(t *testing.T) {
	t.Helper()
	file := "memory.force_empty"
	if isV2() {
		file = "memory.reclaim"
	}
	// v2 answers EAGAIN when it frees less than it is asked to.
	if err := os.WriteFile(filepath.Join(s.memoryCgroup, file), []byte("1T"), 0); !errors.Is(err, unix.EAGAIN) {
		check(t, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
