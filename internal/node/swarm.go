package node

import "strings"

// The labels by which Swarm tells the tasks of one slot apart.
const (
	LabelSwarmTaskID   = "com.docker.swarm.task.id"
	LabelSwarmTaskName = "com.docker.swarm.task.name"
)

// SwarmSlot returns "service.slot" if the container is a task of a Swarm service.
func (c *Container) SwarmSlot() (string, bool) {
	id := c.Labels[LabelSwarmTaskID]
	slot, ok := strings.CutSuffix(c.Labels[LabelSwarmTaskName], "."+id)
	return slot, ok && id != ""
}
