package cgroupfs

import (
	"maps"
	"testing"
)

// perVariant is the format of a file whose name has a variable part.
type perVariant func(variant string) parser

func (f perVariant) parserFor(variant string) parser { return f(variant) }

func TestFilesWithVariableNames(t *testing.T) {
	const late Parts = 1 << 40
	tree := openTree(t, writeTree(t, t.TempDir(), map[string]string{
		"cgroup.controllers": "memory", "a/hugetlb.2MB.current": "2", "a/hugetlb.1GB.current": "1", "a/hugetlb.1GB.max": "9", "b/hugetlb.2MB.current": "0",
	}), 10)
	got := map[string]string{}
	tree.files = tree.fs.bindFiles(nil, []file{{Memory, "hugetlb.*.current", late, perVariant(func(size string) parser {
		return func(content []byte, _ *Stats) bool { got[size] += string(content); return true }
	}), always}})
	readAll(t, tree)
	if want := map[string]string{"1GB": "1", "2MB": "20"}; !maps.Equal(got, want) {
		t.Errorf("read %v, want %v", got, want)
	}
}
