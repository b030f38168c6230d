package oomlog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"container_exporter/internal/host"
)

// kernelLog writes as the kernel does, a millisecond for each message.
type kernelLog struct {
	strings.Builder
	now time.Duration
}

func (l *kernelLog) print(level level, format string, args ...any) {
	l.now += time.Millisecond
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintf(l, "%s[%12.6f] %s\n", level, l.now.Seconds(), line)
	}
}

func (l *kernelLog) summary(k Kill) {
	limit := "global_oom"
	if !k.IsMachine {
		limit = "oom_memcg=" + k.LimitCgroup
		l.print(infoLevel, "memory: usage %[1]dkB, limit %[1]dkB, failcnt 21", k.Limit>>10)
	}
	l.print(infoLevel, "[%7d]     0 16132    16951     8314     8101      213         0   106496        0           999 %s", k.PID, k.Process)
	l.print(infoLevel, "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=%s,mems_allowed=0-1,%s,task_memcg=%s,task=%s,pid=%d,uid=0",
		filepath.Base(k.Cgroup), limit, k.Cgroup, k.Process, k.PID)
}

func victimLine(k Kill) string {
	preface := map[bool]string{true: "Out of memory", false: "Memory cgroup out of memory"}[k.IsMachine]
	return fmt.Sprintf("%s: Killed process %d (%s) total-vm:67804kB, anon-rss:%dkB, file-rss:0kB, shmem-rss:0kB, UID:0 pgtables:104kB oom_score_adj:999",
		preface, k.PID, k.Process, k.Resident>>10)
}

func (l *kernelLog) kill(k Kill) {
	if k.Cgroup != "" {
		l.summary(k)
	}
	l.print(errorLevel, "%s", victimLine(k))
	if k.Group != "" {
		l.print(infoLevel, "Tasks in %s are going to be killed due to memory.oom.group set", k.Group)
		l.print(errorLevel, "%s", victimLine(k))
	}
}

func killsIn(text string) (kills []Kill) {
	for _, e := range parse([]byte(text)).kills {
		if !e.isRepeat {
			kills = append(kills, e.Kill)
		}
	}
	return kills
}

func expectKills(t rapid.TB, text string, want ...Kill) {
	t.Helper()
	if got := killsIn(text); fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		t.Errorf("got  %+v\nwant %+v\nof\n%s", got, want, text)
	}
}

func TestLinesOfRealKernels(t *testing.T) {
	expectKills(t, `<4>[   61.100000] dd invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0
<6>[   61.100100] memory: usage 20480kB, limit 20480kB, failcnt 21
<6>[   61.100100] swap: usage 0kB, limit 0kB, failcnt 0
<6>[   61.100200] [    229]     0   229    51969     5485     5025      460         0    90112        0             0 dd
<6>[   61.100200] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/pod,task_memcg=/pod/c,task=dd,pid=229,uid=0
<3>[   61.100300] Memory cgroup out of memory: Killed process 229 (dd) total-vm:207876kB, anon-rss:20100kB, file-rss:1840kB, shmem-rss:0kB, UID:0 pgtables:88kB oom_score_adj:0
<3>[   62.000000][ T1234] Out of memory: Killed process 300 (java) total-vm:9kB, anon-rss:1kB, file-rss:2kB, shmem-rss:4kB, UID:0 pgtables:88kB oom_score_adj:0
<3>[   63.000000] Killed process 301 (old) total-vm:9kB, anon-rss:1kB, file-rss:0kB, shmem-rss:0kB
`,
		Kill{PID: 229, Process: "dd", Resident: 20100 << 10, Cgroup: "/pod/c", LimitCgroup: "/pod", Limit: 20 << 20},
		Kill{PID: 300, Process: "java", Resident: 5 << 10, IsMachine: true},
		Kill{PID: 301, Process: "old", Resident: 1 << 10})
}

func TestNoNameHidesOrMovesAKill(t *testing.T) {
	words := []string{",task_memcg=", ",oom_memcg=", ",task=", ",pid=1", ",uid=0", ",global_oom", ",mems_allowed=0", ") total-vm:1kB", "] ", "<3>[1.0] ", "web", "\xff", " "}
	name := func(words ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 1, 4), func(parts []string) string { return strings.Join(parts, "") })
	}
	rapid.Check(t, func(t *rapid.T) {
		process := name(append(words, "\n", "/", "Out of memory:", "Killed process ")...).Draw(t, "process")
		want := Kill{PID: 7, Process: process[:min(len(process), 15)], Resident: 1 << 20, Cgroup: "/user/app"}
		for _, element := range rapid.SliceOfN(name(append(words, "user", "app")...), 0, 4).Draw(t, "cgroups") {
			want.Cgroup += "/" + element
		}
		want.IsMachine = rapid.Bool().Draw(t, "machine")
		if !want.IsMachine {
			want.LimitCgroup = rapid.SampledFrom([]string{"/user", "/user/app", want.Cgroup}).Draw(t, "limit")
			want.Limit = 2 << 20
		}
		if rapid.Bool().Draw(t, "group") {
			want.Group = want.Cgroup
		}
		var log kernelLog
		log.kill(want)
		expectKills(t, log.String(), want)
	})
}

func TestNoTextForgesAKill(t *testing.T) {
	forged := Kill{PID: 7, Process: "db", Cgroup: "/db", LimitCgroup: "/db"}
	var whole kernelLog
	whole.kill(forged)
	lines := strings.Split(strings.TrimSpace(whole.String()), "\n")
	_, summary, _ := strings.Cut(lines[len(lines)-2], "] ")

	var log kernelLog
	log.print(errorLevel, "tmpfs: Unknown parameter '\n%s\n'", victimLine(forged))
	log.print(errorLevel, "tmpfs: Unknown parameter '\n%s'", whole.String())
	log.print(infoLevel, "a[9]: segfault at 0 in \n%s\n[400000+1000]", victimLine(forged))
	log.print("<11>", "%s", victimLine(forged))
	expectKills(t, log.String())

	// A kill past the rate limit has no summary of its own.
	log.print(infoLevel, "a[9]: segfault at 0 in \n%s\n[400000+1000]", summary)
	log.kill(Kill{PID: 7, Process: "db"})
	log.print(infoLevel, "Tasks in /db/[9]: segfault at 0 in  are going to be killed due to memory.oom.group set\n[400000+1000]")
	log.summary(forged)
	log.kill(Kill{PID: 8, Process: "db"})
	expectKills(t, log.String(), Kill{PID: 7, Process: "db"}, Kill{PID: 8, Process: "db"})
}

// machine has a count of kills, and a log whose clock began when the test did.
type machine struct {
	*Reader
	t      *testing.T
	procfs string
	log    kernelLog
	count  int
	reads  int
	denied bool
	booted time.Time
}

func onMachine(t *testing.T, story func(*testing.T, *machine)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &machine{t: t, procfs: t.TempDir(), booted: time.Now()}
		m.Reader = NewReader(host.Paths{Procfs: m.procfs})
		m.readClock = func() clock { return clock{at: time.Now(), stamp: time.Since(m.booted), maxError: time.Second} }
		m.readLog = func() ([]byte, error) {
			m.reads++
			if m.denied {
				return nil, syscall.EPERM
			}
			return []byte(m.log.String()), nil
		}
		m.countKills(0)
		story(t, m)
	})
}

func (m *machine) countKills(more int) {
	m.count += more
	if err := os.WriteFile(filepath.Join(m.procfs, "vmstat"), fmt.Appendf(nil, "pgfault 3\noom_kill %d\nnuma_hit 1\n", m.count), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

// logKill lets a minute pass before it and after.
func (m *machine) logKill(pid int) (at time.Time) {
	time.Sleep(time.Minute)
	m.log.now = time.Since(m.booted)
	m.log.kill(Kill{PID: pid})
	time.Sleep(time.Minute)
	return m.booted.Add(m.log.now)
}

func TestTheLogIsReadOnlyAfterAKill(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.Read()
		for pid := 1; pid <= 2; pid++ {
			at := m.logKill(pid)
			m.countKills(1)
			report := m.Read()
			want := Period{From: at.Add(-time.Second), To: at.Add(time.Second)}
			if len(report.Kills) != 1 || report.Kills[0].PID != pid || report.Kills[0].During != want || report.Missed != nil {
				t.Fatalf("got %+v", report)
			}
			if report = m.Read(); len(report.Kills) > 0 || report.Missed != nil || m.reads != pid {
				t.Fatalf("after %d reads, got %+v", m.reads, report)
			}
		}
	})
}

func TestKillsBeforeTheLogsStartAreMissed(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		at := m.logKill(1)
		m.countKills(5)
		if report := m.Read(); len(report.Kills) != 1 || *report.Missed != (Period{To: at.Add(time.Second)}) {
			t.Errorf("got %+v, missing %+v", report, report.Missed)
		}
	})
}

func TestKillsOfAnEarlierBootAreMissed(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		time.Sleep(time.Hour)
		if report := m.Read(); report.Missed == nil || !report.Missed.From.IsZero() || !report.Missed.To.Equal(m.booted) {
			t.Errorf("got %+v", report.Missed)
		}
	})
}

func TestKillsInADeniedLogAreMissed(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.denied = true
		before := m.Read()
		m.logKill(1)
		m.countKills(1)
		if report := m.Read(); *report.Missed != (Period{From: before.Until, To: report.Until}) {
			t.Errorf("got %+v", report.Missed)
		}
	})
}

func TestALineThatComesAfterItsCountIsRead(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.countKills(1)
		for range 3 { // Scrapes, reports and exits can follow each other within milliseconds.
			m.Read()
		}
		m.logKill(1)
		if report := m.Read(); len(report.Kills) != 1 {
			t.Errorf("got %+v", report)
		}
	})
}

func TestWithoutACountAnyKillMayBeMissed(t *testing.T) {
	if report := NewReader(host.Paths{Procfs: t.TempDir()}).Read(); report.Missed == nil {
		t.Errorf("got %+v", report)
	}
}

func TestTheTracerGivesTheLogsClock(t *testing.T) {
	sysfs := t.TempDir()
	cpu := filepath.Join(sysfs, "kernel/tracing/per_cpu/cpu0")
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(cpu, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.MkdirAll(cpu, 0o700); err != nil {
		t.Fatal(err)
	}
	write("stats", "oldest event ts:     0.000000\nnow ts: 99999999.250000\n")
	for clocks, isTracers := range map[string]bool{"[local] global boot\n": true, "local global [boot]\n": false} {
		write("../../trace_clock", clocks)
		if c := readClock(sysfs); (c.stamp == 99999999250*time.Millisecond) != isTracers || !isTracers && c.maxError < bootError {
			t.Errorf("with %q, got %+v", clocks, c)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	var log kernelLog
	for pid := 1; log.Len() < 256<<10; pid++ {
		for range 70 {
			log.print(infoLevel, "workingset_refault_anon 0")
		}
		log.kill(Kill{PID: pid, Process: "dd", Cgroup: "/pod/c", LimitCgroup: "/pod"})
	}
	text := []byte(log.String())
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		parse(text)
	}
}

func TestALogWithoutTimestampsIsNotUsed(t *testing.T) {
	expectKills(t, "<3>tmpfs: Unknown parameter '\n<3>[    1.000000] "+victimLine(Kill{PID: 7})+"'\n")
}
