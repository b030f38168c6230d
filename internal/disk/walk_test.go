package disk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

// walkAll calls afterStep, if there is one, with the walk and the count of its steps.
func walkAll(t *testing.T, dir string, stepLength time.Duration, afterStep func(*walk, int)) (uint64, error) {
	t.Helper()
	top, err := kernelfile.WorkingDir.Stat(kernelfile.NameOf(dir))
	w := walk{tree: tree{dir: dir}, filesystem: &Filesystem{Major: unix.Major(top.Device), Minor: unix.Minor(top.Device)}}
	var buffer kernelfile.Buffer
	for steps, done := 1, err != nil; !done; steps++ {
		done, err = w.step(stepLength, &buffer)
		if afterStep != nil && !done {
			afterStep(&w, steps)
		}
	}
	return w.size, err
}

func du(t *testing.T, dir string) uint64 {
	t.Helper()
	printed, err := exec.Command("du", "--summarize", "--block-size=1", dir).Output()
	check(t, err)
	size, err := strconv.ParseUint(strings.Fields(string(printed))[0], 10, 64)
	check(t, err)
	return size
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path string, size int) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, make([]byte, size), 0o644))
}

func TestMeasureEqualsDu(t *testing.T) {
	dir := t.TempDir()
	big := filepath.Join(dir, "a/b/big")
	if err := errors.Join(
		os.MkdirAll(filepath.Dir(big), 0o755), os.WriteFile(big, make([]byte, 1<<20), 0o644),
		os.Link(big, filepath.Join(dir, "again")), os.Symlink("/usr", filepath.Join(dir, "elsewhere")),
		os.WriteFile(filepath.Join(dir, "sparse"), nil, 0o644), os.Truncate(filepath.Join(dir, "sparse"), 1<<30),
	); err != nil {
		t.Fatal(err)
	}
	for i := range 1000 { // More than one read of a directory returns.
		file := filepath.Join(dir, fmt.Sprint("many/", i%3, "/", i%2), fmt.Sprint("a file with a long name, number ", i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("x"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for _, stepLength := range []time.Duration{time.Hour, 0} {
		size, err := walkAll(t, dir, stepLength, nil)
		if want := du(t, dir); err != nil || size != want {
			t.Errorf("in steps of %v, measured %d bytes (%v), and du %d", stepLength, size, err, want)
		}
	}
}

func TestMeasureRefusesAnEndlessTree(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(dir+strings.Repeat("/d", maxDepth+1), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := walkAll(t, dir, time.Hour, nil); !errors.Is(err, errTooDeep) {
		t.Errorf("got %v", err)
	}
}

func TestMoreSubdirectoriesThanMayWait(t *testing.T) {
	dir := t.TempDir()
	for i := range maxWaiting + 10 {
		writeFile(t, fmt.Sprint(dir, "/", i, "/file"), 1)
	}
	want := du(t, dir)
	for _, stepLength := range []time.Duration{time.Hour, 0} {
		if size, err := walkAll(t, dir, stepLength, nil); err != nil || size != want {
			t.Errorf("in steps of %v, measured %d bytes (%v), and du %d", stepLength, size, err, want)
		}
	}
}

// placeOf returns the directory in which a walk has paused.
func placeOf(w *walk) (path string) {
	for v := w.top; v != nil && len(v.waiting) > 0 && v.waiting[len(v.waiting)-1].isEntered; {
		v = &v.waiting[len(v.waiting)-1]
		path = filepath.Join(path, v.name.String())
	}
	return path
}

// A step of no length adds one entry, so the rename is tried at each point of the walk.
func TestRenameDuringAWalk(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		// At other times such a move misleads du too.
		onlyFromInside bool
	}{
		"in its parent":     {from: "data/a/big", to: "data/a/renamed"},
		"of a parent":       {from: "data/a", to: "data/renamed"},
		"of the only one":   {from: "data", to: "renamed"},
		"to another parent": {from: "data/a/big", to: "data/b/big", onlyFromInside: true},
	} {
		dir := t.TempDir()
		for i := range 12 {
			writeFile(t, fmt.Sprint(dir, "/data/a/big/", i%2, "/", i), 8192)
			writeFile(t, fmt.Sprint(dir, "/data/b/", i), 1)
		}
		from, to := filepath.Join(dir, c.from), filepath.Join(dir, c.to)
		want := du(t, dir)
		tried := 0
		for at, hasStep := 1, true; hasStep; at++ {
			hasStep = false
			isRenamed := false
			size, err := walkAll(t, dir, 0, func(w *walk, step int) {
				hasStep = step >= at
				if step == at && (!c.onlyFromInside || strings.HasPrefix(placeOf(w), c.from)) {
					check(t, os.Rename(from, to))
					isRenamed = true
				}
			})
			if isRenamed {
				check(t, os.Rename(to, from))
				tried++
			}
			if err != nil || size != want {
				t.Errorf("with a rename %s after step %d, measured %d bytes (%v), and du %d", name, at, size, err, want)
			}
		}
		if tried < 12 {
			t.Errorf("the rename %s was tried at only %d points", name, tried)
		}
	}
}

func TestWalkEndsThoughItsDirectoriesKeepGoing(t *testing.T) {
	dir := t.TempDir()
	fill := func() {
		for i := range 5 {
			writeFile(t, fmt.Sprint(dir, "/work/", i), 1)
		}
	}
	fill()
	_, err := walkAll(t, dir, 0, func(_ *walk, step int) {
		if step > 100 {
			t.Fatal("it does not end")
		}
		if step%3 == 0 {
			check(t, os.Rename(dir+"/work", fmt.Sprint(t.TempDir(), "/gone")))
			fill()
		}
	})
	check(t, err)
}
