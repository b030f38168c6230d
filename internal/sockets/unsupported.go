package sockets

// Unsupported is the socket of a runtime whose containers the exporter cannot name.
type Unsupported struct {
	// Name is the runtime's, as its makers write it.
	Name string
	Path string
}

// FindUnsupported returns the sockets of such runtimes on this node.
func FindUnsupported(rootfs string) []Unsupported {
	var found []Unsupported
	for _, usual := range []Unsupported{
		{"CRI-O", "/run/crio/crio.sock"},
		{"Podman", "/run/podman/podman.sock"},
	} {
		if path, ok := locate(usual.Path, rootfs); ok {
			found = append(found, Unsupported{usual.Name, path})
		}
	}
	return found
}
