package cgroupfs

import (
	"unique"

	"container_exporter/internal/host/kernelfile"
)

// constant is what was read from a file that only a write can change. Most cgroups have the same few.
type constant = unique.Handle[outcome]

type outcome struct {
	content string
	// absence is the error for a file that the cgroup does not have.
	absence error
}

// constant reads such a file once after each event in its directory, and never holds it open.
func (r *Reader) constant(c *Cgroup, i int) ([]byte, error) {
	if c.constants == nil {
		c.constants = make([]constant, len(r.tree.files))
	}
	if c.constants[i] == (constant{}) {
		r.tree.closeFile(c, i) // It is held if the directory had no watch at first.
		content, err := r.once(c, &r.tree.files[i], kernelfile.Whole)
		if err != nil && !isAbsent(err) {
			return nil, err
		}
		c.constants[i] = unique.Make(outcome{content: string(content), absence: err})
	}
	known := c.constants[i].Value()
	r.text = append(r.text[:0], known.content...)
	return r.text, known.absence
}
