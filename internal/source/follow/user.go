package follow

import (
	"fmt"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// MaxUserContainers is how many containers of one user's runtime are followed.
const MaxUserContainers = 500

// ErrTooMany is the limitation of a source that has reached [MaxUserContainers].
var ErrTooMany = fmt.Errorf("only %d containers of a user are followed; remove the stopped ones", MaxUserContainers)

// userSink marks each record as one user's, which keeps its key and its name apart from all others.
type userSink struct {
	node.Sink
	user host.User
}

func (s userSink) own(c *node.Container) *node.Container {
	owned := *c
	owned.Namespace, owned.User, owned.UID = s.user.UID.String(), s.user.Name, uint32(s.user.UID)
	return &owned
}

func (s userSink) Replace(all []*node.Container) {
	owned := make([]*node.Container, len(all))
	for i, c := range all {
		owned[i] = s.own(c)
	}
	s.Sink.Replace(owned)
}

func (s userSink) Put(c *node.Container) { s.Sink.Put(s.own(c)) }

func (s userSink) Remove(key node.Key) {
	key.Namespace = s.user.UID.String()
	s.Sink.Remove(key)
}
