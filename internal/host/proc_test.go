package host

import (
	"net"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

const netDev = `Inter-|   Receive                                                |  Transmit
 face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets errs drop fifo colls carrier compressed
    lo: 1 1 0 0 0 0 0 0 1 1 0 0 0 0 0 0
 long0:1 2 3 4 0 0 0 0 5 6 7 8 0 0 0 0
veth12: 1 1 0 0 0 0 0 0 1 1 0 0 0 0 0 0
  eth1: 1 2
`

func TestParseNetDev(t *testing.T) {
	got, wellFormed := parseNetDev([]byte(netDev), []Interface{{Name: "stale"}, {Name: "staler"}}, func(name string) bool { return name != "veth12" })
	if want := []Interface{{"long0", Traffic{1, 2, 3, 4}, Traffic{5, 6, 7, 8}}}; wellFormed || !slices.Equal(got, want) {
		t.Errorf("got %v, well-formed: %v", got, wellFormed)
	}
}

func FuzzParseNetDev(f *testing.F) {
	f.Add([]byte(netDev + netDev))
	f.Fuzz(func(t *testing.T, content []byte) {
		interfaces, _ := parseNetDev(content, nil, func(string) bool { return true })
		seen := map[string]bool{"": true}
		for _, i := range interfaces {
			if seen[i.Name] {
				t.Errorf("%q is empty or comes twice", i.Name)
			}
			seen[i.Name] = true
		}
	})
}

func TestCountOpenFiles(t *testing.T) {
	const gone = 1 << 30
	count := func() OpenFiles {
		n, err := NewProcReader("/proc").CountOpenFiles(t.Context(), []int{gone, os.Getpid()})
		if err != nil || !n.HasSockets {
			t.Fatal(n, err)
		}
		return n
	}
	listen := func() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
	}
	listen() // The first also opens the poller's files.
	before := count()
	listen()
	file, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if after := count(); after.Files != before.Files+2 || after.Sockets != before.Sockets+1 {
		t.Errorf("counted %+v, and then %+v", before, after)
	}
}

func TestMember(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"self/cgroup": {Data: []byte("0::/\n")},
		"1/cgroup":    {Data: []byte("0::/\n")},
		"2/cgroup":    {Data: []byte("0::/../../default/web/init.scope\n")},
		"3/cgroup":    {Data: []byte("4:memory:/default/web\n0::/system.slice\n")},
		"4/cgroup":    {Data: []byte("0::/default/web2\n")},
		"5/cgroup":    {Data: []byte("1:name=x/web/:/other\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	for pid, want := range map[int]bool{1: true, 2: true, 3: true, 4: false, 5: false, 6: false} {
		if got := NewProcReader(dir).Member(pid, "/default/web") != nil; got != want {
			t.Errorf("process %d is a member: %v", pid, got)
		}
	}
}
