package cgroupfs

import (
	"bytes"
	"os"
	"slices"

	"container_exporter/internal/host/kernelfile"
)

const numaFile = "memory.numa_stat"

// PageKind is what pages of memory hold.
type PageKind string

// The kinds of page that are counted for each NUMA node.
const (
	FilePages        PageKind = "file"
	AnonPages        PageKind = "anon"
	UnevictablePages PageKind = "unevictable"
)

var pageKinds = [...]PageKind{FilePages, AnonPages, UnevictablePages}

// NodePages counts a cgroup's pages of one kind on one NUMA node.
type NodePages struct {
	Node uint64
	Kind PageKind
	// Hierarchical is true if it includes the cgroups below, as each count of v2 does.
	Hierarchical bool
	Pages        uint64
}

// parseV1NUMA parses lines in pages:
//
//	hierarchical_file=30 N0=20 N1=10
func parseV1NUMA(content []byte, s *Stats) bool { return parseNUMA(content, s, 1, false) }

// parseV2NUMA parses lines in bytes:
//
//	file N0=81920 N1=40960
func parseV2NUMA(content []byte, s *Stats) bool {
	return parseNUMA(content, s, uint64(os.Getpagesize()), true)
}

func parseNUMA(content []byte, s *Stats, perPage uint64, allHierarchical bool) bool {
	for line := range bytes.Lines(content) {
		key, rest := kernelfile.Field(line)
		key, _, _ = bytes.Cut(key, []byte("="))
		key, hierarchical := bytes.CutPrefix(key, []byte("hierarchical_"))
		kind := slices.Index(pageKinds[:], PageKind(key))
		if kind < 0 {
			continue
		}
		for word := range bytes.FieldsSeq(rest) {
			name, digits, _ := bytes.Cut(bytes.TrimPrefix(word, []byte("N")), []byte("="))
			node, hasNode := kernelfile.Uint(name)
			count, hasCount := kernelfile.Uint(digits)
			if !hasNode || !hasCount {
				return false
			}
			s.NUMA = append(s.NUMA, NodePages{Node: node, Kind: pageKinds[kind], Hierarchical: hierarchical || allHierarchical, Pages: count / perPage})
		}
	}
	return true
}
