package relabel_test

import (
	"fmt"
	"log"

	"container_exporter/relabel"
)

// A new label mode is one function and one registration.
func Example() {
	compose := func(s relabel.Subject) []relabel.Label {
		return []relabel.Label{
			{Name: "name", Value: s.Name},
			{Name: "service", Value: s.Labels["com.docker.compose.service"]},
		}
	}
	modes := relabel.NewRegistry()
	if err := modes.Register(relabel.Mode{Name: "compose", Labels: compose}); err != nil {
		log.Fatal(err)
	}

	mode, _ := modes.Lookup("compose")
	fmt.Println(mode.Labels(relabel.Subject{Name: "shop-db-1", Labels: map[string]string{"com.docker.compose.service": "db"}}))
	_, err := modes.Lookup("swarm")
	fmt.Println(err)
	// Output:
	// [{name shop-db-1} {service db}]
	// unknown label mode "swarm"; the known ones are compose, kubelet, raw
}
