package containerd

import (
	"context"
	"slices"
	"sync"
	"time"

	imagesapi "github.com/containerd/containerd/api/services/images/v1"
	snapshotsapi "github.com/containerd/containerd/api/services/snapshots/v1"

	"container_exporter/internal/source/follow"
)

// imageChanged ignores a tag that no container has, of which a user could name any number.
func (s *connection) imageChanged(name follow.Image) {
	for e := range s.Entries() {
		if e.isMadeFrom(name) {
			s.Images.Mark(name)
			return
		}
	}
}

func (e *entry) isMadeFrom(name follow.Image) bool {
	return e.stored.image == name.Name && e.Namespace == name.Namespace
}

// ReadImage works out, for each container made from a tag, whether the tag has moved.
// It returns false if that must be tried again.
func (s *connection) ReadImage(ctx context.Context, name follow.Image) bool {
	users := s.usersOf(name)
	if len(users) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(inNamespace(ctx, name.Namespace), follow.ListTimeout)
	defer cancel()
	reply, err := imagesapi.NewImagesClient(s.client.conn).Get(ctx, &imagesapi.GetImageRequest{Name: name.Name})
	if err != nil && !isNotFound(err) {
		return false
	}
	image := reply.GetImage()
	target := image.GetTarget().GetDigest()
	if len(target) > maxDigest {
		return true
	}
	variants := sync.OnceValues(func() ([]variant, error) { return s.client.variants(ctx, target, 0) })

	done := true
	for _, was := range users {
		e := was.entry
		verdict := undecided // A tag that is gone points to no other image.
		if image != nil {
			verdict, err = s.compare(ctx, &was, image, variants)
			if err != nil {
				done = false
				continue
			}
		}
		if was.imageChanged == (verdict == different) && (verdict != same || was.imageDigest == target) {
			continue
		}
		var running []variant
		if verdict == same && was.configDigest == "" && was.imageDigest != target {
			running, err = variants()
			if err != nil { // Without them, any later target would count as different.
				done = false
				continue
			}
		}
		s.update(e, func() bool {
			if e.stored.image == name.Name {
				e.ImageChanged = verdict == different
				if verdict == same && e.imageDigest != target {
					e.imageDigest = target
					e.imageVariants = running
				}
			}
			return true
		})
	}
	return done
}

// imageUse is a copy of what an entry knows of its image, to read without the lock.
type imageUse struct {
	entry *entry
	origin
	createdAt     time.Time
	isRemapped    bool
	imageDigest   string
	imageVariants []variant
	imageChanged  bool
}

// usersOf returns the entries made from a tag.
func (s *connection) usersOf(name follow.Image) (users []imageUse) {
	s.Lock()
	defer s.Unlock()
	for e := range s.Entries() {
		if e.isMadeFrom(name) {
			users = append(users, imageUse{
				entry: e, origin: e.stored.origin, createdAt: e.stored.createdAt, isRemapped: e.stored.spec.Remapped,
				imageDigest: e.imageDigest, imageVariants: e.imageVariants, imageChanged: e.ImageChanged,
			})
		}
	}
	return users
}

// comparison is how an image compares with the one that a container was made from.
type comparison int

const (
	undecided comparison = iota
	same
	different
)

// compare uses the best evidence there is, since a record names only the tag.
func (s *connection) compare(ctx context.Context, e *imageUse, image *imagesapi.Image, variants func() ([]variant, error)) (comparison, error) {
	// Both may be from before the exporter started, so neither has a place on the monotonic clock.
	untouchedSinceCreation := !image.GetUpdatedAt().AsTime().After(e.createdAt)
	var matches func(variant) bool
	switch {
	case e.imageDigest == image.GetTarget().GetDigest(), e.imageDigest == "" && untouchedSinceCreation:
		return same, nil
	case e.configDigest != "":
		matches = func(v variant) bool { return v.configDigest == e.configDigest }
	case len(e.imageVariants) > 0: // A rebuild that changes nothing still makes a new index.
		matches = func(v variant) bool { return slices.Contains(e.imageVariants, v) }
	case e.imageDigest != "":
		return different, nil
	case e.snapshotKey == "" || e.isRemapped: // A remapped snapshot's parent is not the image's.
		return undecided, nil
	default:
		reply, err := snapshotsapi.NewSnapshotsClient(s.client.conn).Stat(ctx,
			&snapshotsapi.StatSnapshotRequest{Snapshotter: e.snapshotter, Key: e.snapshotKey})
		if err != nil {
			return undecided, unlessNotFound(err)
		}
		matches = func(v variant) bool { return v.chainID == reply.GetInfo().GetParent() }
	}
	all, err := variants()
	switch {
	case err != nil || len(all) == 0:
		return undecided, err
	case slices.ContainsFunc(all, matches):
		return same, nil
	default:
		return different, nil
	}
}
