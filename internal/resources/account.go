package resources

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"container_exporter/internal/faults"
	"container_exporter/internal/node"
)

// Resource is a counted resource of the node, and who holds it.
type Resource struct {
	node.Resource
	// HasRequested is false while the holders are not known.
	Requested    int64
	HasRequested bool
	Holdings     []node.Holding
}

// Account is the state of the counted resources in one snapshot. It is immutable.
type Account struct {
	Resources []Resource
	Requests  map[*node.Container][]node.Holding
}

// Accountant sums the counted resources from the API server, and those declared by flag, which
// containers request by label. It is not safe for concurrent use.
type Accountant struct {
	declared map[string]int64
	faults   *faults.Recorder

	snapshot *node.Snapshot
	last     Account
	// reported holds the bad labels that containers have now, so that each is logged once.
	reported map[badLabel]bool
}

type badLabel struct {
	container node.Key
	name      string
}

// NewAccountant takes the capacity of each declared resource.
func NewAccountant(declared map[string]int64, recorder *faults.Recorder) *Accountant {
	return &Accountant{declared: declared, faults: recorder}
}

// Account returns the state for a snapshot. It caches the result for the last one.
func (s *Accountant) Account(snapshot *node.Snapshot) Account {
	if s.snapshot != snapshot {
		s.snapshot = snapshot
		s.sum(s.readRequests())
	}
	return s.last
}

// readRequests records each container's requests, and returns the holdings of declared resources.
func (s *Accountant) readRequests() (byLabel []node.Holding) {
	s.last.Requests = map[*node.Container][]node.Holding{}
	bad := map[badLabel]bool{}
	for _, c := range s.snapshot.Current() {
		requests := s.requestsByLabel(c, bad)
		byLabel = append(byLabel, requests...)
		if c.Status != nil {
			for _, counted := range s.snapshot.Resources() {
				n, isRequested := c.Status.Requests[counted.Name]
				if _, isDeclared := s.declared[counted.Name]; isRequested && !isDeclared {
					requests = append(requests, node.Holding{Resource: counted.Name, Holder: c.LastingName(), Quantity: n})
				}
			}
		}
		if len(requests) > 0 {
			s.last.Requests[c] = slices.SortedFunc(slices.Values(requests), func(a, b node.Holding) int {
				return strings.Compare(a.Resource, b.Resource)
			})
		}
	}
	s.reported = bad
	return byLabel
}

func (s *Accountant) requestsByLabel(c *node.Container, bad map[badLabel]bool) (requests []node.Holding) {
	for name := range s.declared {
		text, ok := c.Labels[name]
		if !ok {
			continue
		}
		n, err := ParseQuantity(text)
		label := badLabel{container: c.Key(), name: name}
		if err != nil && (s.reported[label] || c.State == node.Running) {
			bad[label] = true
			if !s.reported[label] {
				s.faults.RecordEach(faults.ResourceLabel, "A container's label for a counted resource is no whole number, so it holds none",
					fmt.Errorf("container %q, label %q: %w", c.LastingName(), name, err))
			}
		}
		if err == nil && c.State == node.Running {
			requests = append(requests, node.Holding{Resource: name, Holder: c.LastingName(), Quantity: n})
		}
	}
	return requests
}

// sum totals the holdings. A declared resource overrides one of the same name from the API server.
func (s *Accountant) sum(byLabel []node.Holding) {
	all := map[string]Resource{}
	byPod, hasPods := s.snapshot.Holdings()
	for _, counted := range s.snapshot.Resources() {
		all[counted.Name] = heldBy(counted, byPod, hasPods)
	}
	hasContainers := slices.ContainsFunc(s.snapshot.Endpoints(), func(e node.Endpoint) bool { return e.Up && e.IsRuntime() }) ||
		len(s.snapshot.Containers()) > 0
	for name, capacity := range s.declared {
		all[name] = heldBy(node.Resource{Name: name, Capacity: capacity, Allocatable: capacity}, byLabel, hasContainers)
	}
	s.last.Resources = slices.SortedFunc(maps.Values(all), func(a, b Resource) int { return strings.Compare(a.Name, b.Name) })
}

func heldBy(counted node.Resource, holdings []node.Holding, areKnown bool) Resource {
	r := Resource{Resource: counted, HasRequested: areKnown}
	for _, h := range holdings {
		if h.Resource == counted.Name && h.Quantity > 0 {
			r.Holdings = append(r.Holdings, h)
			r.Requested += min(h.Quantity, math.MaxInt64-r.Requested)
		}
	}
	slices.SortFunc(r.Holdings, func(a, b node.Holding) int { return strings.Compare(a.Holder, b.Holder) })
	return r
}
