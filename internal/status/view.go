package status

import "strings"

// View is what a person has chosen to see. The page has the same choices, and applies them in the browser, so that
// they still work while the exporter does not answer. testdata/views.json holds both to the same cases.
type View struct {
	Filter     string
	OnlyUnwell bool
	Order      Order
	Grouped    bool
}

// IsFiltered tells whether the view may leave containers out.
func (v View) IsFiltered() bool { return v.OnlyUnwell || strings.TrimSpace(v.Filter) != "" }

// Choose returns the containers that the view shows.
func (v View) Choose(containers []Container) []Container {
	chosen := []Container{}
	for _, c := range containers {
		if (!v.OnlyUnwell || IsUnwell(c)) && matches(&c, v.Filter) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// Group is the containers of one project, namespace or workload.
type Group struct {
	// Total has the group's name, and the sums of its members.
	Total   Container
	Members []Container
	// Size counts its containers, with those that the view leaves out.
	Size int
}

// Arrange returns the chosen containers in order, in groups that are in the order of their totals.
// Without grouping, all are in one group with no name.
func (v View) Arrange(containers []Container) (groups []Group) {
	sizes := map[string]int{}
	for i := range containers {
		sizes[v.groupOf(&containers[i])]++
	}
	chosen := v.Choose(containers)
	sortBy(chosen, v.Order, func(c *Container) *Container { return c })
	members := map[string][]Container{}
	var names []string
	for _, c := range chosen {
		name := v.groupOf(&c)
		if members[name] == nil {
			names = append(names, name)
		}
		members[name] = append(members[name], c)
	}
	for _, name := range names {
		total := totalOf(members[name])
		total.Name = name
		groups = append(groups, Group{Total: total, Members: members[name], Size: sizes[name]})
	}
	sortBy(groups, v.Order, func(g *Group) *Container { return &g.Total })
	return groups
}

// groupOf makes no groups in a ranking of trouble or of limits, where one would come between the first and the second.
func (v View) groupOf(c *Container) string {
	if !v.Grouped || v.OnlyUnwell || v.Order == ByLimit {
		return ""
	}
	return c.Group
}
