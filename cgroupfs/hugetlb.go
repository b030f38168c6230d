package cgroupfs

import "slices"

// HugePages holds a cgroup's use of one size of huge page. Where the kernel counts reservations,
// the values include them.
type HugePages struct {
	// Size is as in the names of the files, such as "2MB".
	Size                   string
	Usage, Peak, LimitHits Value
}

// hugePages is the format of a file that exists for each size.
type hugePages func(field func(*Stats) *HugePages) parser

func (f hugePages) parserFor(size string) parser {
	return f(func(s *Stats) *HugePages {
		i := slices.IndexFunc(s.HugePages, func(h HugePages) bool { return h.Size == size })
		if i < 0 {
			i = len(s.HugePages)
			s.HugePages = append(s.HugePages, HugePages{Size: size})
		}
		return &s.HugePages[i]
	})
}

func hugeNumber(field func(*HugePages) *Value) hugePages {
	return func(of func(*Stats) *HugePages) parser {
		return number(func(s *Stats) *Value { return field(of(s)) })
	}
}

var (
	hugeUsage     = hugeNumber(func(h *HugePages) *Value { return &h.Usage })
	hugePeak      = hugeNumber(func(h *HugePages) *Value { return &h.Peak })
	hugeLimitHits = hugeNumber(func(h *HugePages) *Value { return &h.LimitHits })

	hugeEvents hugePages = func(of func(*Stats) *HugePages) parser {
		return keyed(func(key []byte, s *Stats) (*Value, uint64) {
			if string(key) == "max" {
				return &of(s).LimitHits, 1
			}
			return nil, 0
		})
	}
)
