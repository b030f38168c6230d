package source

import (
	"os"
	"path/filepath"
	"slices"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// instance is one runtime on this node: root's, or a user's.
type instance struct {
	follow.Socket
	user host.UID
}

// search finds the runtimes. Each is reported once, even if its socket is replaced.
type search struct {
	runtimes []Settings
	rootfs   string
	pending  []candidate
	found    []instance
}

type candidate struct {
	follow.Socket
	// given is true if the user named it, so it is reported even while it is absent.
	given bool
}

func newSearch(runtimes []Settings, rootfs string) (*search, error) {
	s := search{runtimes: runtimes, rootfs: rootfs}
	for _, runtime := range runtimes {
		given := len(runtime.Addresses) > 0
		addresses := runtime.Sockets
		if given {
			addresses = runtime.Addresses
		}
		for _, address := range addresses {
			socket := follow.Socket{Runtime: runtime.Name, Address: address, Rootfs: rootfs, AllowsTCP: runtime.AllowsTCP}
			if err := socket.Check(); err != nil {
				return nil, err
			}
			s.pending = append(s.pending, candidate{Socket: socket, given: given})
		}
	}
	return &s, nil
}

// next reports the runtimes with a socket that no earlier call has.
func (s *search) next(report func(instance)) {
	s.pending = slices.DeleteFunc(s.pending, func(c candidate) bool {
		if !c.given {
			path, ok := follow.Locate(c.Address, c.Rootfs)
			if !ok {
				return false
			}
			c.Address = path
		}
		found := instance{Socket: c.Socket}
		if s.settingsOf(found).Owns != nil { // It describes the cgroups of the user whose socket it is.
			found.user = c.OwnerOfFile()
		}
		s.add(found, report)
		return true
	})
	users := follow.Users(s.rootfs)
	for _, runtime := range s.runtimes {
		if runtime.UserSocket == "" || len(runtime.Addresses) > 0 {
			continue
		}
		for _, uid := range users {
			i := instance{Socket: follow.UserSocket(runtime.Name, uid, runtime.UserSocket, s.rootfs), user: uid}
			if s.has(i) {
				continue
			}
			if _, err := i.Stat(); err == nil {
				s.add(i, report)
			}
		}
	}
}

// hasSigns reports whether a runtime that needs no socket is installed, or has been used.
func (s *search) hasSigns() bool {
	for _, runtime := range s.runtimes {
		for _, sign := range runtime.Signs {
			if _, err := os.Lstat(filepath.Join(s.rootfs, sign)); err == nil {
				return true
			}
		}
		if runtime.UserSign == "" {
			continue
		}
		for _, uid := range follow.Users(s.rootfs) {
			if _, err := uid.Stat(s.rootfs, filepath.Join("/run/user", uid.String(), runtime.UserSign)); err == nil {
				return true
			}
		}
	}
	return false
}

// installedStores returns the stores that show without a source.
func (s *search) installedStores() (stores []node.Store) {
	for _, runtime := range s.runtimes {
		if runtime.FindStore == nil {
			continue
		}
		if store := runtime.FindStore(s.rootfs); store != (node.Store{}) {
			stores = append(stores, store)
		}
	}
	return stores
}

// needsCgroups reports whether [search.noteCgroup] can find any runtime.
func (s *search) needsCgroups() bool {
	return slices.ContainsFunc(s.runtimes, func(runtime Settings) bool { return runtime.Owns != nil })
}

// noteCgroup reports the runtime that has made a cgroup, if that needs no socket.
func (s *search) noteCgroup(c follow.Cgroup, report func(instance)) {
	for _, runtime := range s.runtimes {
		if runtime.Owns == nil || !runtime.Owns(c) {
			continue
		}
		socket := follow.Socket{Runtime: runtime.Name, Rootfs: s.rootfs}
		switch {
		case !runtime.HasSocket():
		case c.Owner == 0:
			socket.Address = runtime.Sockets[0]
		default:
			socket = follow.UserSocket(runtime.Name, c.Owner, runtime.UserSocket, s.rootfs)
		}
		s.add(instance{Socket: socket, user: c.Owner}, report)
	}
}

func (s *search) add(i instance, report func(instance)) {
	if !s.has(i) {
		s.found = append(s.found, i)
		report(i)
	}
}

func (s *search) has(i instance) bool {
	onePerUser := i.user != 0 || s.settingsOf(i).Owns != nil
	return slices.ContainsFunc(s.found, func(other instance) bool {
		return other.Runtime == i.Runtime && other.user == i.user && (onePerUser || i.SameAs(other.Socket))
	})
}

func (s *search) settingsOf(i instance) Settings { return Config{Runtimes: s.runtimes}.Of(i.Runtime) }
