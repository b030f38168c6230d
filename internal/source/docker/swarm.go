package docker

import (
	"maps"
	"time"
)

// slot counts the containers that Swarm has run on this node in one slot of a service. Each
// restart there is a new container, and Swarm keeps only the last few.
type slot struct {
	tasks   map[*entry]bool
	removed int
	emptyAt time.Time
}

// slots outlive a connection. They are keyed by the service's id and the slot's name.
type slots map[string]*slot

// slotMemory is how long an empty slot is kept: its next task may be yet to come.
const slotMemory = 10 * time.Minute

func slotKey(e *entry) (string, bool) {
	name, ok := e.SwarmSlot()
	return e.Labels["com.docker.swarm.service.id"] + "/" + name, ok
}

// earlierTasks returns how many tasks the entry's slot had before it, or 0 outside Swarm.
func (s slots) earlierTasks(e *entry) int {
	key, ok := slotKey(e)
	if !ok {
		return 0
	}
	if s[key] == nil {
		s[key] = &slot{tasks: map[*entry]bool{}}
	}
	s[key].tasks[e] = true
	earlier := s[key].removed
	for other := range s[key].tasks {
		if other.CreatedAt.Before(e.CreatedAt) {
			earlier++
		}
	}
	return earlier
}

func (s slots) remove(e *entry) {
	if key, _ := slotKey(e); s[key] != nil && s[key].tasks[e] {
		delete(s[key].tasks, e)
		s[key].removed, s[key].emptyAt = s[key].removed+1, time.Now()
		maps.DeleteFunc(s, func(_ string, slot *slot) bool { return len(slot.tasks) == 0 && time.Since(slot.emptyAt) > slotMemory })
	}
}
