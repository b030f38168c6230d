package containerd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/containerd/containerd/api/types/task"
	"google.golang.org/protobuf/types/known/timestamppb"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// listed is one container of a listing.
type listed struct {
	record
	task *task.Process
	// taskKnown is false if the tasks could not be listed.
	taskKnown bool
}

// addTo adds a container to a selection. Only a stopped task tells when one ended.
func (l *listed) addTo(selection *follow.Selection[listed]) {
	switch {
	case l.task == nil:
		selection.AddStopped(l.Key(), l.createdAt, *l)
	case l.task.GetStatus() != task.Status_STOPPED:
		selection.AddActive(*l)
	case l.task.GetExitedAt().GetSeconds() > 0:
		selection.AddStopped(l.Key(), l.task.GetExitedAt().AsTime(), *l)
	default:
		selection.AddStopped(l.Key(), l.createdAt, *l)
	}
}

func (s *connection) List(ctx context.Context) (apply func(), err error) {
	namespaces, err := s.namespaces(ctx)
	if err != nil {
		return nil, err
	}
	for _, wanted := range s.Namespaces {
		if !slices.Contains(namespaces, wanted) && !s.isUsers() {
			s.Logger.Warn("containerd has no such namespace yet", "namespace", wanted, "namespaces", namespaces)
		}
	}
	s.announceStore(ctx)
	selection := follow.NewSelection[listed](s.Session)
	err = s.eachRecord(ctx, namespaces, func(ctx context.Context, namespace string) func([]byte) {
		tasks, tasksErr := s.client.tasks(ctx, namespace, taskListTimeout)
		return func(encoded []byte) {
			r := s.decode(namespace, encoded)
			l := listed{record: r, task: withoutPaths(tasks[r.id]), taskKnown: tasksErr == nil}
			l.addTo(selection)
		}
	})
	if err != nil {
		return nil, err
	}
	all := map[node.Key]listed{}
	for _, l := range selection.Finish() {
		all[l.Key()] = l
	}
	return func() { s.applyList(all) }, nil
}

// withoutPaths copies the fields that are used, which all have a fixed size. Of the path of a pipe, only the root is kept.
func withoutPaths(p *task.Process) *task.Process {
	if p == nil {
		return nil
	}
	exitedAt := timestamppb.New(p.GetExitedAt().AsTime())
	kept := &task.Process{Pid: p.GetPid(), Status: p.GetStatus(), ExitStatus: p.GetExitStatus(), ExitedAt: exitedAt, Terminal: p.GetTerminal()}
	if streamsOf(p).hasPipe {
		kept.Stdout = "/"
	}
	return kept
}

// namespaces returns them all, the ignored ones too.
func (s *connection) namespaces(ctx context.Context) ([]string, error) {
	namespaces, err := s.client.namespaces(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("listing namespaces: %w", err)
	case s.isUsers() && len(namespaces) > maxUserNamespaces:
		return nil, errUsersList
	}
	return namespaces, nil
}

// eachRecord calls begin for each namespace that is followed, and its result for each encoded record there.
func (s *connection) eachRecord(ctx context.Context, namespaces []string, begin func(context.Context, string) func(encoded []byte)) error {
	if s.isUsers() { // Each of root's namespaces has that long.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, follow.ListTimeout)
		defer cancel()
	}
	count := 0
	for _, namespace := range slices.DeleteFunc(namespaces, s.ignores) {
		use := begin(ctx, namespace)
		err := s.client.records(ctx, namespace, func(encoded []byte) error {
			count++
			if s.isUsers() && count > follow.MaxUserRecords {
				return errUsersList
			}
			if s.acceptsID(string(field(encoded, fieldID))) {
				use(encoded)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("listing the containers of namespace %s: %w", namespace, err)
		}
	}
	return nil
}

func (s *connection) Changed(ctx context.Context) ([]node.Key, error) {
	changed, err := s.changedRecords(ctx)
	if err != nil {
		return nil, err
	}
	return append(changed, s.startedUnseen(ctx)...), nil
}

// version is a record's time of update.
type version struct {
	key       node.Key
	updatedAt time.Time
}

// changedRecords compares only the records' times of update. It lists no tasks, since containerd would
// ask every shim: the kernel shows a task that has started or ended.
func (s *connection) changedRecords(ctx context.Context) (changed []node.Key, err error) {
	file := s.statDatabase(ctx)
	if s.database.skipsListing(file) {
		return nil, nil
	}
	namespaces, err := s.namespaces(ctx)
	if err != nil {
		return nil, err
	}
	selection := follow.NewSelection[version](s.Session)
	err = s.eachRecord(ctx, namespaces, func(_ context.Context, namespace string) func([]byte) {
		return func(encoded []byte) {
			key := keyOf(namespace, string(field(encoded, fieldID)))
			v := version{key: key, updatedAt: decodeTime(field(encoded, fieldUpdatedAt))}
			if s.hasLiveTask(key) {
				selection.AddActive(v)
			} else {
				selection.AddStopped(key, decodeTime(field(encoded, fieldCreatedAt)), v)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	s.database.listed = file
	versions := selection.Finish()

	s.Lock()
	defer s.Unlock()
	isListed := make(map[node.Key]bool, len(versions))
	for _, v := range versions {
		isListed[v.key] = true
		if e := s.Lookup(v.key); e == nil || !v.updatedAt.Equal(e.stored.updatedAt) {
			changed = append(changed, v.key)
		}
	}
	return append(changed, s.Unlisted(func(key node.Key) bool { return isListed[key] })...), nil
}

func (s *connection) hasLiveTask(key node.Key) bool {
	s.Lock()
	defer s.Unlock()
	e := s.Lookup(key)
	return e != nil && e.LiveRun() != nil && e.State != node.Unknown
}

// startedUnseen returns the containers that were left out, and now run. A start changes no record,
// and the kernel shows only a cgroup without a name. On an error the next listing asks again.
func (s *connection) startedUnseen(ctx context.Context) (started []node.Key) {
	s.Lock()
	leftOut := s.LeftOut()
	s.Unlock()
	if leftOut == 0 {
		return nil
	}
	namespaces, _ := s.namespaces(ctx)
	for _, namespace := range slices.DeleteFunc(namespaces, s.ignores) {
		tasks, _ := s.client.tasks(ctx, namespace, follow.CallTimeout)
		s.Lock()
		for id, process := range tasks {
			if key := keyOf(namespace, id); s.Lookup(key) == nil && process.GetStatus() != task.Status_STOPPED && s.acceptsID(id) {
				started = append(started, key)
			}
		}
		s.Unlock()
		if s.isUsers() && len(started) > follow.MaxUserContainers {
			break
		}
	}
	return started
}

// applyList makes the entries agree with a listing.
func (s *connection) applyList(all map[node.Key]listed) {
	for e := range s.Entries() {
		l, isListed := all[e.Key()]
		if !s.IsNewerThanList(e.Key()) && (!isListed || !e.describedBy(l.record)) {
			s.Drop(e.Key())
		}
	}
	for key, l := range all {
		if s.IsNewerThanList(key) {
			continue
		}
		if e := s.Add(key); e != nil {
			s.setListed(e, l)
		}
	}
}

func (s *connection) setListed(e *entry, l listed) {
	e.deleted = false
	e.stale = 0
	s.setRecord(e, l.record)
	// A listing also leaves out a task whose shim fails to answer.
	isMissed := l.task == nil && e.LiveRun() != nil
	if !l.taskKnown || isMissed || !e.setTask(l.task) || e.hasUncheckedPID() {
		s.markStale(e, partTask)
	}
	if e.stored.hasCRIStatus() {
		s.markStale(e, partCRI)
	}
	s.publish(e)
}
