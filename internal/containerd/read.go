package containerd

import (
	"context"
	"time"

	"container_exporter/internal/refresh"
	"container_exporter/inventory"
)

// refreshContainer reads the stale parts of an entry. It returns false if some remain.
func (s *session) refreshContainer(ctx context.Context, key inventory.Key) bool {
	s.mu.Lock()
	e := s.entries[key]
	s.mu.Unlock()
	if e == nil {
		return true
	}
	refresh := func(part parts, read func(context.Context, *entry, inventory.Key) bool) bool {
		if !s.claim(e, part) || read(ctx, e, key) {
			return true
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		e.stale |= part
		return false
	}
	if !refresh(partRecord, s.refreshRecord) {
		return false
	}
	taskDone := refresh(partTask, s.refreshTask)
	return refresh(partCRI, s.refreshCRI) && taskDone
}

// claim tells whether a part needs reading, and takes it as read.
func (s *session) claim(e *entry, part parts) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	stale := e.stale&part != 0
	e.stale &^= part
	return stale && s.entries[e.Key()] == e && (part != partCRI || e.hasCRIStatus())
}

// update applies what a call returned and publishes it, unless the entry was dropped
// meanwhile. It returns what apply does: whether the call need not be made again.
func (s *session) update(key inventory.Key, e *entry, apply func() (done bool)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[key] != e {
		return true
	}
	done := apply()
	if s.entries[key] == e {
		s.publish(e)
	}
	return done
}

func (s *session) refreshRecord(ctx context.Context, e *entry, key inventory.Key) bool {
	encoded, err := s.client.record(ctx, key)
	if err != nil && !isNotFound(err) {
		return false
	}
	r := s.decode(key.Namespace, encoded)
	return s.update(key, e, func() bool {
		if err == nil && e.describedBy(r) && !e.deleted {
			s.setRecord(e, r)
			return true
		}
		if e.missingSince.IsZero() {
			e.missingSince = time.Now()
		}
		if (e.described || e.announced) && time.Since(e.missingSince) < refresh.LateEvents {
			return false
		}
		s.drop(key)
		if err == nil {
			s.touch(key) // Another container has its id now.
		}
		return true
	})
}

// describedBy tells whether r is this container's record, and not a namesake's.
func (e *entry) describedBy(r record) bool {
	return !e.described || e.createdAt.Equal(r.createdAt)
}

func (s *session) setRecord(e *entry, r record) {
	if e.tag != r.tag {
		e.imageDigest, e.imageChanged = "", false
	}
	e.record, e.described, e.missingSince = r, true, time.Time{}
	if r.tag != "" {
		s.images.Mark(imageName{r.namespace, r.tag})
	}
}

func (s *session) refreshTask(ctx context.Context, e *entry, key inventory.Key) bool {
	s.mu.Lock()
	before := e.taskEvents
	s.mu.Unlock()
	process, err := s.client.task(ctx, key)
	return err == nil && s.update(key, e, func() bool { return e.taskEvents == before && e.setTask(process) })
}
