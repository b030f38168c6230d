package node

// Store says where one of root's runtimes keeps its images, layers and volumes. Paths are the host's.
type Store struct {
	Runtime Runtime
	// Address is the runtime's socket.
	Address string
	// Root is its data directory.
	Root string
	// Driver is Docker's graph driver, or its snapshotter.
	Driver string
	// Containerd is the socket of the containerd that has Docker's images, and Namespace their place in it.
	// They are empty on a graph driver.
	Containerd, Namespace string
	// Followed has containerd's namespaces with commas between them. If it is empty, all are followed.
	Followed string
	// RunRoot and ImageRoot are the runroot and the imagestore of Podman or CRI-O. Most have no imagestore.
	RunRoot, ImageRoot string
}

// StoreFound replaces the source's store. It stays while the source is down.
type StoreFound struct {
	Store Store
}

func (e StoreFound) apply(b *batch) { b.store = e.Store }

// SetInstalledStores replaces the stores that were found without a source. Podman has none while it has only images.
func (n *Node) SetInstalledStores(stores []Store) {
	n.update(func() { n.installedStores = stores })
}

// Stores returns those that the sources have found, each once.
func (s *Snapshot) Stores() []Store { return s.stores }
