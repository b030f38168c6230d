package docker

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// imageDetails is the answer to an image's inspect.
type imageDetails struct {
	ID, Created string
	RootFS      struct{ Layers []string }
	// Manifests is set under containerd's image store, from API 1.48.
	Manifests []struct{ Descriptor descriptor }
}

// image is what a name pointed to at one time. Its ID is empty if it pointed to nothing.
type image struct {
	imageDetails
	// equal has the ids of the other images that have the same content.
	equal []string
}

// differsFrom compares with the image that a container runs. Under containerd's store an id is the
// digest of an index, which even a rebuild that changes nothing moves: it has new attestations.
func (i *image) differsFrom(e *entry) bool {
	hasManifest := slices.ContainsFunc(i.Manifests, func(m struct{ Descriptor descriptor }) bool { return m.Descriptor.Digest == e.manifest })
	return i.ID != "" && i.ID != e.imageID && !hasManifest && !slices.Contains(i.equal, e.imageID)
}

// compareImage looks a container's image up only if no earlier answer will do.
func (s *connection) compareImage(e *entry) {
	i := s.images[e.Image]
	switch {
	case e.State != node.Running:
		e.ImageChanged = false
	case i != nil && !i.differsFrom(e):
		e.ImageChanged = false
	case i == nil || !e.ImageChanged: // The answer may be older than the container.
		s.Images.Mark(follow.Image{Name: e.Image})
	}
}

// markImages has every name in use looked up again: not all events say which one moved.
func (s *connection) markImages() {
	clear(s.images)
	marked := map[string]bool{}
	for e := range s.Entries() {
		if e.inspected && e.State == node.Running && !marked[e.Image] {
			marked[e.Image] = true
			s.Images.Mark(follow.Image{Name: e.Image})
		}
	}
}

// ReadImage works out, for each running container made from a name, whether the name has
// moved. It returns false if that must be tried again.
func (s *connection) ReadImage(ctx context.Context, name follow.Image) bool {
	users := s.usersOf(name.Name)
	details, err := s.inspectImage(ctx, name.Name)
	if err != nil {
		return false
	}
	i := &image{imageDetails: details}
	for _, was := range users {
		if !s.containerdStore || was.manifest != "" || !i.differsFrom(&was) {
			continue
		}
		// Before API 1.48 a container names no manifest, so its image is compared, if that is still there.
		old, err := s.inspectImage(ctx, was.imageID)
		if err != nil {
			return false
		}
		if old.ID == "" || old.Created == i.Created && slices.Equal(old.RootFS.Layers, i.RootFS.Layers) {
			i.equal = append(i.equal, was.imageID)
		}
	}
	s.Lock()
	defer s.Unlock()
	s.images[name.Name] = i
	for e := range users {
		if s.Has(e) {
			e.ImageChanged = e.State == node.Running && i.differsFrom(e)
			s.publish(e)
		}
	}
	return true
}

// usersOf returns the running containers made from a name, each with a copy to read without the lock.
func (s *connection) usersOf(name string) map[*entry]entry {
	s.Lock()
	defer s.Unlock()
	users := map[*entry]entry{}
	inUse := map[string]bool{}
	for e := range s.Entries() {
		inUse[e.Image] = true
		if e.inspected && e.State == node.Running && e.Image == name {
			users[e] = *e
		}
	}
	maps.DeleteFunc(s.images, func(name string, _ *image) bool { return !inUse[name] })
	return users
}

// inspectImage returns nothing for an image that is gone, or that a proxy refuses.
func (s *connection) inspectImage(ctx context.Context, name string) (imageDetails, error) {
	var query url.Values
	if s.containerdStore {
		query = url.Values{"manifests": {"1"}}
	}
	details, err := follow.Get[imageDetails](ctx, s.api, follow.CallTimeout, "/images/"+name+"/json", query)
	if errors.Is(err, follow.ErrRecord) || follow.HasStatus(err, http.StatusNotFound, http.StatusBadRequest, http.StatusForbidden) {
		return imageDetails{}, nil
	}
	return details, err
}
