package cri

import (
	"context"
	"fmt"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// listed is what a listing says of an entry. It does not say when one ended.
type listed struct {
	kind      kind
	state     node.State
	createdAt time.Time
}

// list returns all sandboxes and containers, by id.
func (s *connection) list(ctx context.Context) (map[string]listed, error) {
	all := map[string]listed{}
	addSandboxes := func(part *runtimeapi.ListPodSandboxResponse) {
		for _, sandbox := range part.GetItems() {
			all[sandbox.GetId()] = listed{kind: sandboxKind, state: sandboxState(sandbox.GetState()), createdAt: time.Unix(0, sandbox.GetCreatedAt())}
		}
	}
	addContainers := func(part *runtimeapi.ListContainersResponse) {
		for _, c := range part.GetContainers() {
			all[c.GetId()] = listed{kind: containerKind, state: containerState(c.GetState()), createdAt: time.Unix(0, c.GetCreatedAt())}
		}
	}
	if _, err := s.containers.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{}, inParts(addSandboxes)); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	if _, err := s.containers.ListContainers(ctx, &runtimeapi.ListContainersRequest{}, inParts(addContainers)); err != nil {
		return nil, fmt.Errorf("listing containers: %w", err)
	}
	return all, nil
}

// listFollowed is list without the stopped ones that are too many.
func (s *connection) listFollowed(ctx context.Context) (map[string]listed, error) {
	all, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	selection := follow.NewSelection[string](s.Session)
	for id, l := range all {
		if l.state == node.Running {
			selection.AddActive(id)
		} else {
			selection.AddStopped(s.keyOf(id), l.createdAt, id)
		}
	}
	followed := map[string]listed{}
	for _, id := range selection.Finish() {
		followed[id] = all[id]
	}
	return followed, nil
}
