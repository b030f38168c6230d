package collector

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"container_exporter/internal/faults"
	"container_exporter/internal/quantity"
	"container_exporter/inventory"
)

// resourceScanner accounts for counted resources: the API server's, and the declared ones
// that containers hold by their labels. It works only when the inventory has changed.
type resourceScanner struct {
	enabled  bool
	declared map[string]int64
	faults   *faults.Recorder

	view      *inventory.View
	resources []resource
	requests  map[*inventory.Container][]inventory.Holding
	// reported holds the bad labels that containers have now, so that each is logged once.
	reported map[badLabel]bool
}

type badLabel struct {
	container inventory.Key
	name      string
}

func newResourceScanner(config Config, recorder *faults.Recorder) *resourceScanner {
	return &resourceScanner{enabled: config.has(Resources), declared: config.Resources, faults: recorder}
}

func (s *resourceScanner) read(r *reading) {
	if s.enabled && s.view != r.view {
		s.view = r.view
		s.account(s.readRequests())
	}
	r.resources = s.resources
}

// readRequests finds what each container asks for, and returns what is held of the declared resources.
func (s *resourceScanner) readRequests() (byLabel []inventory.Holding) {
	s.requests = map[*inventory.Container][]inventory.Holding{}
	bad := map[badLabel]bool{}
	for _, w := range s.view.Workloads() {
		c := w.Container
		requests := s.requestsByLabel(c, bad)
		byLabel = append(byLabel, requests...)
		if w.Status != nil {
			for _, node := range s.view.Resources() {
				n, isRequested := w.Status.Requests[node.Name]
				if _, isDeclared := s.declared[node.Name]; isRequested && !isDeclared {
					requests = append(requests, inventory.Holding{Resource: node.Name, Holder: c.LastingName(), Quantity: n})
				}
			}
		}
		if len(requests) > 0 {
			s.requests[c] = slices.SortedFunc(slices.Values(requests), func(a, b inventory.Holding) int {
				return strings.Compare(a.Resource, b.Resource)
			})
		}
	}
	s.reported = bad
	return byLabel
}

func (s *resourceScanner) requestsByLabel(c *inventory.Container, bad map[badLabel]bool) (requests []inventory.Holding) {
	for name := range s.declared {
		text, ok := c.Labels[name]
		if !ok {
			continue
		}
		n, err := quantity.Parse(text)
		if label := (badLabel{c.Key(), name}); err != nil && (s.reported[label] || c.State == inventory.Running) {
			if bad[label] = true; !s.reported[label] {
				s.faults.RecordEach(faults.ResourceLabel, "A container's label for a counted resource is no whole number, so it holds none",
					fmt.Errorf("container %q, label %q: %w", c.LastingName(), name, err))
			}
		}
		if err == nil && c.State == inventory.Running {
			requests = append(requests, inventory.Holding{Resource: name, Holder: c.LastingName(), Quantity: n})
		}
	}
	return requests
}

// account adds the holdings up. A declared resource hides the API server's of the same name.
func (s *resourceScanner) account(byLabel []inventory.Holding) {
	all := map[string]resource{}
	byPod, hasPods := s.view.Holdings()
	for _, node := range s.view.Resources() {
		all[node.Name] = heldBy(node, byPod, hasPods)
	}
	hasContainers := slices.ContainsFunc(s.view.Endpoints(), func(e inventory.Endpoint) bool { return e.Up }) ||
		len(s.view.Containers()) > 0
	for name, capacity := range s.declared {
		all[name] = heldBy(inventory.Resource{Name: name, Capacity: capacity, Allocatable: capacity}, byLabel, hasContainers)
	}
	s.resources = slices.SortedFunc(maps.Values(all), func(a, b resource) int { return strings.Compare(a.Name, b.Name) })
}

func heldBy(node inventory.Resource, holdings []inventory.Holding, areKnown bool) resource {
	r := resource{Resource: node, hasRequested: areKnown}
	for _, h := range holdings {
		if h.Resource == node.Name && h.Quantity > 0 {
			r.holdings = append(r.holdings, h)
			r.requested += min(h.Quantity, math.MaxInt64-r.requested)
		}
	}
	slices.SortFunc(r.holdings, func(a, b inventory.Holding) int { return strings.Compare(a.Holder, b.Holder) })
	return r
}
