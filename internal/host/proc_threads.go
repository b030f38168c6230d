package host

import (
	"cmp"

	"github.com/prometheus/procfs"

	"container_exporter/internal/host/kernelfile"
)

// EachThread calls visit for each thread of the processes, and returns the first error that is not
// of a thread that has ended.
func (r *ProcReader) EachThread(pids []int, visit func(procfs.Proc) error) (first error) {
	proc, err := procfs.NewFS(r.dir)
	if err != nil {
		return err
	}
	for _, pid := range pids {
		threads, err := proc.AllThreads(pid)
		first = cmp.Or(first, kernelfile.UnlessGone(err))
		for _, thread := range threads {
			first = cmp.Or(first, kernelfile.UnlessGone(visit(thread)))
		}
	}
	return first
}
