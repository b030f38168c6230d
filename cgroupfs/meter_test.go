package cgroupfs

import "testing"

func TestMetersShareTheLimitOfTheirTree(t *testing.T) {
	const limit = 4
	dir := writeTree(t, t.TempDir(), map[string]string{
		"cgroup.controllers": "cpu memory",
		"a/cpu.stat":         "usage_usec 1\n", "a/memory.current": "10\n", "a/memory.stat": "inactive_file 1\n",
		"b/cpu.stat": "usage_usec 2\n", "b/memory.current": "20\n", "b/memory.stat": "inactive_file 2\n",
	})
	tree := openTree(t, dir, limit)
	meters := tree.NewMeters(tree.fs)
	a := meters.Open("/a")
	b := meters.Open("/b")
	expect := func(m *Meter, cpu, workingSet uint64, held int) {
		t.Helper()
		if got := m.CPU(); got != Known(cpu) {
			t.Errorf("the CPU time is %v, want %d", got, cpu)
		}
		if got := m.WorkingSet(0); got != Known(workingSet) {
			t.Errorf("the working set is %v, want %d", got, workingSet)
		}
		if got := tree.HeldFiles(); got != held {
			t.Errorf("%d files are held, want %d", got, held)
		}
	}
	expect(a, 1000, 9, 3)
	expect(b, 2000, 18, limit)

	readAll(t, tree)
	writeTree(t, dir, map[string]string{"b/cpu.stat": "usage_usec 3\n", "b/memory.current": "30\n"})
	expect(b, 3000, 28, limit)

	a.Close()
	expect(b, 3000, 28, 3)
	b.Close()
	if held := tree.HeldFiles(); held != 0 {
		t.Errorf("%d files are held after Close", held)
	}
}
