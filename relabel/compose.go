package relabel

// Compose is the name of the mode that labels by id, name, image, project and service.
const Compose = "compose"

// ComposeMode is not in [NewRegistry], so that a program can register its own of that name. The
// exporter offers this one unless it has.
func ComposeMode() Mode {
	return Mode{Name: Compose, AddsAllowed: true, Labels: func(s Subject) []Label {
		return withoutEmpty([]Label{{"id", s.Cgroup}, {"name", s.Name}, {"image", s.Image}, {"project", s.Project}, {"service", s.Service}})
	}}
}
