package relabel

// Compose is the name of the mode that labels by id, name, image, project and service.
const Compose = "compose"

func composeLabels(s Subject) []Label {
	return withoutEmpty([]Label{
		{Name: "id", Value: s.Cgroup},
		{Name: "name", Value: s.Name},
		{Name: "image", Value: s.Image},
		{Name: "project", Value: s.Project},
		{Name: "service", Value: s.Service},
	})
}
