package cri

import (
	"context"
	"errors"
	"path"
	"time"

	"container_exporter/internal/containerstorage"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// storeRetry is the pause before CRI-O is asked for its store again.
const storeRetry = time.Minute

// crioInfo is from /info, which CRI-O serves over HTTP on CRI's socket. CRI's ImageFsInfo would make it walk the store.
type crioInfo struct {
	Root      string `json:"storage_root"`
	ImageRoot string `json:"storage_image"`
}

// findStore asks until it has an answer, or ctx ends.
func (s *connection) findStore(ctx context.Context) {
	for isFirst := true; ; isFirst = false {
		store, err := s.readStore(ctx)
		if err == nil {
			s.Lock()
			s.SetStore(store)
			s.Unlock()
			return
		}
		if isFirst && ctx.Err() == nil {
			s.Logger.Warn("CRI-O does not say where its store is, so its images are not counted",
				"address", s.socket.Address, "err", err, "remedy", "check that the socket is CRI-O's own: crio status info")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(storeRetry):
		}
	}
}

func (s *connection) readStore(ctx context.Context) (node.Store, error) {
	info, err := follow.Get[crioInfo](ctx, follow.NewREST(s.socket, s.Options, false), follow.CallTimeout, "/info", nil)
	if err != nil {
		return node.Store{}, err
	}
	if !path.IsAbs(info.Root) {
		return node.Store{}, errors.New("its answer has no storage_root")
	}
	store := containerstorage.Configured(s.runtime, s.Paths.Rootfs) // The answer lacks the run root.
	store.Root = containerstorage.Resolve(s.Paths.Rootfs, info.Root)
	store.ImageRoot = containerstorage.Resolve(s.Paths.Rootfs, info.ImageRoot)
	return store, nil
}
