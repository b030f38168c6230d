package follow

import (
	"sync"

	"container_exporter/internal/node"
)

// outbox passes events to the node in order, from a goroutine of its own: the node reads the kernel
// for some, and its sender holds a lock. It has no goroutine while it is empty.
type outbox struct {
	mu   sync.Mutex
	sink node.Sink
	// queue has the batch that is being sent, and then those that wait.
	queue []*batch
}

type batch struct {
	events []node.Event
	// sent is closed when the node has had them. It is nil unless somebody waits for that.
	sent chan struct{}
}

func (o *outbox) setSink(sink node.Sink) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sink = sink
}

// send never blocks. No events make no batch, which would cost the node a new snapshot.
func (o *outbox) send(events ...node.Event) {
	if len(events) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, &batch{events: events})
	if len(o.queue) == 1 {
		go o.deliver()
	}
}

func (o *outbox) deliver() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		sink := o.sink
		first := o.queue[0]
		o.mu.Unlock()
		sink(first.events...)
		o.mu.Lock()
		if first.sent != nil {
			close(first.sent)
		}
		o.queue[0] = nil
		o.queue = o.queue[1:]
	}
}

// flush returns when the node has had all that was sent so far. It does not wait for later
// events, of which a busy runtime may always have some.
func (o *outbox) flush() {
	o.mu.Lock()
	if len(o.queue) == 0 {
		o.mu.Unlock()
		return
	}
	last := o.queue[len(o.queue)-1]
	if last.sent == nil {
		last.sent = make(chan struct{})
	}
	o.mu.Unlock()
	<-last.sent
}
