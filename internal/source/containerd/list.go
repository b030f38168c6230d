package containerd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/containerd/containerd/api/types/task"

	"container_exporter/inventory"
)

// listed is one container of a listing.
type listed struct {
	record
	task *task.Process
	// taskKnown is false if the tasks could not be listed.
	taskKnown bool
}

func (s *connection) List(ctx context.Context) (apply func(), err error) {
	namespaces, err := s.client.namespaces(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing namespaces: %w", err)
	}
	for _, wanted := range s.Namespaces {
		if !slices.Contains(namespaces, wanted) {
			s.Logger.Warn("containerd has no such namespace yet", "namespace", wanted, "namespaces", namespaces)
		}
	}
	all := map[inventory.Key]listed{}
	for _, namespace := range namespaces {
		if !s.follows(namespace) {
			continue
		}
		tasks, tasksErr := s.client.tasks(ctx, namespace)
		err := s.client.records(ctx, namespace, func(encoded []byte) {
			r := decodeRecord(namespace, encoded, s.Env)
			all[r.Key()] = listed{r, tasks[r.id], tasksErr == nil}
		})
		if err != nil {
			return nil, fmt.Errorf("listing the containers of namespace %s: %w", namespace, err)
		}
	}
	return func() { s.applyList(all) }, nil
}

// Changed compares only the records' times of update. It lists no tasks, since containerd would
// ask every shim: the kernel shows a task that has started or ended.
func (s *connection) Changed(ctx context.Context) (changed []inventory.Key, err error) {
	file := s.statDatabase(ctx)
	if s.database.skipsListing(file) {
		return nil, nil
	}
	namespaces, err := s.client.namespaces(ctx)
	updatedAt := map[inventory.Key]time.Time{}
	for _, namespace := range namespaces {
		if err == nil && s.follows(namespace) {
			err = s.client.records(ctx, namespace, func(encoded []byte) {
				updatedAt[keyOf(namespace, string(field(encoded, fieldID)))] = decodeTime(field(encoded, fieldUpdatedAt))
			})
		}
	}
	if err == nil {
		s.database.listed = file
	}
	s.Lock()
	defer s.Unlock()
	for key, e := range s.entries {
		if at, ok := updatedAt[key]; !ok || !at.Equal(e.updatedAt) {
			changed = append(changed, key)
		}
		delete(updatedAt, key)
	}
	return slices.AppendSeq(changed, maps.Keys(updatedAt)), err
}

// applyList makes the entries agree with a listing.
func (s *connection) applyList(all map[inventory.Key]listed) {
	for key, e := range s.entries {
		l, ok := all[key]
		switch {
		case s.IsNewerThanList(key):
			s.publish(e) // It keeps its name while it is read again.
		case !ok || !e.describedBy(l.record):
			s.drop(key)
		}
	}
	for key, l := range all {
		if s.IsNewerThanList(key) {
			continue
		}
		e := s.entry(key)
		e.deleted = false
		s.setRecord(e, l.record)
		if !l.taskKnown || !e.setTask(l.task) {
			s.markStale(e, partTask)
		}
		if e.hasCRIStatus() {
			s.markStale(e, partCRI)
		}
		s.publish(e)
	}
}
