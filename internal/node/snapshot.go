package node

import (
	"path"
	"slices"
	"strings"
	"time"
)

// Snapshot is the node at one moment. It never changes, and neither may what it returns.
type Snapshot struct {
	validity   *validity
	endpoints  []Endpoint
	containers []*Container
	services   []*Service
	current    []*Container
	ended      []*Run
	resources  []Resource
	stores     []Store
	// holdings is nil while no source knows them.
	holdings []Holding

	// listedAt has, for each endpoint, when its last complete listing began.
	listedAt []time.Time
	// Labels that a person has set can give several pods one UID, or none. podsByUID has one of them.
	pods      map[PodName]*Pod
	podsByUID map[string]*Pod
	// byLeaf finds containers by the last element of their cgroup's path.
	byLeaf map[string][]*Container
	// namespaces holds the cgroups that containerd makes for its namespaces.
	namespaces map[string]bool
	// hiddenUnits holds the cgroups of the named units that have containers.
	hiddenUnits map[string]bool
}

// Endpoints returns the state of each source.
func (s *Snapshot) Endpoints() []Endpoint { return s.endpoints }

// Containers returns those that the runtimes have, the latest first.
func (s *Snapshot) Containers() []*Container { return s.containers }

// Services returns the node's services. A pod's sandbox is none.
func (s *Snapshot) Services() []*Service { return s.services }

// Current returns the containers that stand for the services, the latest first. Of those that have exited, it has the last [MaxEnded].
func (s *Snapshot) Current() []*Container { return s.current }

// Ended returns the last [MaxEnded] runs that had a cgroup and ended within [Afterlife].
func (s *Snapshot) Ended() []*Run { return s.ended }

// Resources returns the counted resources of the node.
func (s *Snapshot) Resources() []Resource { return s.resources }

// Holdings returns what is held of the counted resources, and whether that is known.
func (s *Snapshot) Holdings() ([]Holding, bool) { return s.holdings, s.holdings != nil }

// PodOf returns the pod that a record's labels name, or nil.
func (s *Snapshot) PodOf(record *Record) *Pod {
	name, ok := record.KubernetesPod()
	if !ok {
		return nil
	}
	return s.pods[name]
}

// ByCgroup returns the container whose own cgroup has that path, or nil. Of several,
// it prefers root's to a user's, then one that runs, and then the latest.
func (s *Snapshot) ByCgroup(cgroup string) *Container {
	var found *Container
	for _, c := range s.byLeaf[path.Base(cgroup)] {
		if c.HasCgroup(cgroup) && (found == nil || c.precedence() > found.precedence()) {
			found = c
		}
	}
	return found
}

func (c *Container) precedence() (rank int) {
	if c.User == "" {
		rank += 2
	}
	if c.State == Running {
		rank++
	}
	return rank
}

// podByCgroup returns the pod whose own cgroup has that path, or nil.
func (s *Snapshot) podByCgroup(cgroup string) *Pod {
	uid, ok := podUID(cgroup)
	if !ok {
		return nil
	}
	return s.podsByUID[uid]
}

// expects tells whether a runtime is likely to name a new cgroup soon: one may answer, and
// the path looks like that of a container, a pod or a named unit.
func (s *Snapshot) expects(cgroup string) bool {
	// Until containerd has listed its namespaces, any "/NAME/ID" may be a container.
	mayBeNamespaced := strings.Count(cgroup, "/") == 2 && path.Ext(path.Dir(cgroup)) == ""
	looksSo := isContainerOrPod(cgroup) || s.namespaces[path.Dir(cgroup)]
	mayBeUnit := !s.hiddenUnits[cgroup] && path.Ext(path.Dir(cgroup)) == ".slice" && !strings.Contains(path.Dir(cgroup), ".service/")
	return slices.ContainsFunc(s.endpoints, func(e Endpoint) bool {
		if e.Runtime == Systemd {
			return e.mayAnswer() && mayBeUnit && e.Units.Match(path.Base(cgroup))
		}
		return e.mayAnswer() && (looksSo || mayBeNamespaced && e.Runtime == Containerd && e.User == "" && !e.Up)
	})
}

// hasAskedSince tells whether each runtime that may know a cgroup has given a listing that began after t.
func (s *Snapshot) hasAskedSince(t time.Time, cgroup string) bool {
	for i, e := range s.endpoints {
		// A user's slow runtime must not hold back the cgroups of others.
		isForeign := e.User != "" && !strings.HasPrefix(cgroup, e.CgroupRoot+"/")
		if e.mayAnswer() && !isForeign && (!e.Up || s.listedAt[i].Before(t)) {
			return false
		}
	}
	return true
}
