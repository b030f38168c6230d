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
	// queue holds the batches that are yet to be sent, after the one that is being sent.
	queue [][]node.Event
	// emptied is closed when the queue next is empty.
	emptied chan struct{}
}

func (o *outbox) setSink(sink node.Sink) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sink = sink
}

// send never blocks.
func (o *outbox) send(batch ...node.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, batch)
	if len(o.queue) == 1 {
		o.emptied = make(chan struct{})
		go o.deliver()
	}
}

func (o *outbox) deliver() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		sink := o.sink
		batch := o.queue[0]
		o.mu.Unlock()
		sink(batch...)
		o.mu.Lock()
		o.queue[0] = nil
		o.queue = o.queue[1:]
	}
	close(o.emptied)
}

// flush returns when the node has had all that was sent so far.
func (o *outbox) flush() {
	o.mu.Lock()
	emptied := o.emptied
	o.mu.Unlock()
	if emptied != nil {
		<-emptied
	}
}
