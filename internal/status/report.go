// Package status describes a node for people: it is what the page shows, and what the
// status subcommand fetches as JSON. Its strings are users' text, and unescaped.
package status

import (
	"cmp"
	"time"

	"container_exporter/internal/node"
)

// Node is the state of one node at one moment.
type Node struct {
	Time       time.Time   `json:"time"`
	Runtimes   []Runtime   `json:"runtimes"`
	Containers []Container `json:"containers"`
	Resources  []Resource  `json:"resources"`
	// Storage is nil if the group disk is off.
	Storage *Storage `json:"storage,omitempty"`
	// HealthOff is true if no container has conditions because their group is off.
	HealthOff bool `json:"health_off,omitempty"`
}

// Runtime is the state of the connection to one runtime, or to the API server.
type Runtime struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// User is set for a user's own runtime.
	User string `json:"user,omitempty"`
	Up   bool   `json:"up"`
	// Connecting is true until its first answer or failure. It is then neither up nor down.
	Connecting bool   `json:"connecting,omitempty"`
	Error      string `json:"error,omitempty"`
}

// IsDown is false while it is connecting.
func (r Runtime) IsDown() bool { return !r.Up && !r.Connecting }

// IsRoots is false for a user's own runtime, and for the API server, which runs nothing.
func (r Runtime) IsRoots() bool { return r.User == "" && r.Name != string(node.Kubernetes) }

// Container is a container that a runtime has, or that has a condition. Pods' sandboxes are
// left out. A value that is not known is nil.
type Container struct {
	// Name is "namespace/pod/container" under Kubernetes.
	Name string `json:"name"`
	// ID is its runtime's, and outlasts a change of name.
	ID        string `json:"id,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Project   string `json:"project,omitempty"`
	Service   string `json:"service,omitempty"`
	// Workload and WorkloadType are set if its series have those labels.
	Workload     string `json:"workload,omitempty"`
	WorkloadType string `json:"workload_type,omitempty"`
	// Group is "namespace/type/workload", or else its namespace, or else its project.
	Group string `json:"group,omitempty"`
	// User is set for a rootless container, whose Name is "name@user".
	User    string `json:"user,omitempty"`
	Image   string `json:"image,omitempty"`
	Runtime string `json:"runtime"`
	State   string `json:"state,omitempty"`
	// Stale is true while its runtime is down, so that only what the kernel shows of it is sure.
	Stale bool `json:"stale,omitempty"`
	// Labels are those of its series.
	Labels map[string]string `json:"labels"`

	CPUCores         *float64 `json:"cpu_cores,omitempty"`
	MemoryBytes      *uint64  `json:"memory_working_set_bytes,omitempty"`
	MemoryLimitBytes *uint64  `json:"memory_limit_bytes,omitempty"`
	Disk             *Disk    `json:"disk,omitempty"`

	CPULimitCores *float64 `json:"cpu_limit_cores,omitempty"`
	// CPUThrottledRatio is the part of its periods in which it reached its quota.
	CPUThrottledRatio *float64  `json:"cpu_throttled_ratio,omitempty"`
	Pressure          *Pressure `json:"pressure,omitempty"`
	// PIDs counts its threads, as docker stats does.
	PIDs      *uint64 `json:"pids,omitempty"`
	PIDsLimit *uint64 `json:"pids_limit,omitempty"`
	// NearestLimit is the one of its own limits of which it uses most.
	NearestLimit *Limit   `json:"nearest_limit,omitempty"`
	IO           *Traffic `json:"io,omitempty"`
	Network      *Traffic `json:"network,omitempty"`
	// NetworkIsPods is true for the one container of a pod that has the whole pod's Network.
	NetworkIsPods bool `json:"network_is_pods,omitempty"`
	// PodNetwork is the whole pod's, on each of its containers that runs.
	PodNetwork *Traffic `json:"pod_network,omitempty"`

	Restarts   int         `json:"restarts"`
	ExitCode   *int        `json:"exit_code,omitempty"`
	ExitReason string      `json:"exit_reason,omitempty"`
	ExitCause  string      `json:"exit_cause,omitempty"`
	LastRun    *Run        `json:"last_run,omitempty"`
	Conditions []Condition `json:"conditions"`
	// Endings has the last few of the last 5 minutes, the earliest first.
	Endings []Ending `json:"endings,omitempty"`
	// ChangedAt is when it was last created, started or ended, or had an OOM kill.
	ChangedAt time.Time `json:"changed_at,omitzero"`
	// TroubleRank is 1 for the one to look at first, and 0 for those that are well.
	TroubleRank int `json:"trouble_rank,omitempty"`

	// Details has in words what has no column.
	Details []Detail `json:"details,omitempty"`
}

// StateRemoved is the State of a container that its runtime no longer has.
const StateRemoved = "removed"

// ShownNetwork is its pod's traffic, or else its own.
func (c *Container) ShownNetwork() *Traffic { return cmp.Or(c.PodNetwork, c.Network) }

// LimitKind names a limit.
type LimitKind string

// The limits that a container can be near.
const (
	MemoryLimit LimitKind = "memory"
	CPULimit    LimitKind = "CPU"
	PIDsLimit   LimitKind = "PIDs"
)

// Limit is the part of a limit that a container uses.
type Limit struct {
	Kind  LimitKind `json:"kind"`
	Ratio float64   `json:"used_ratio"`
}

// Ending is the end of a run, or with the reason ProcessKilled an OOM kill that the run outlived.
type Ending struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
	Failed bool      `json:"failed,omitempty"`
}

// Detail is one line about a container, for people. Its wording may change.
type Detail struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Pressure has the parts of the time in which some of a container's threads waited.
type Pressure struct {
	CPU    *float64 `json:"cpu,omitempty"`
	Memory *float64 `json:"memory,omitempty"`
	IO     *float64 `json:"io,omitempty"`
}

// Traffic is what a container has received and sent, or read and written.
type Traffic struct {
	InBytes      uint64   `json:"in_bytes"`
	OutBytes     uint64   `json:"out_bytes"`
	InPerSecond  *float64 `json:"in_bytes_per_second,omitempty"`
	OutPerSecond *float64 `json:"out_bytes_per_second,omitempty"`
}

// HasRates is false for nil.
func (t *Traffic) HasRates() bool { return t != nil && t.InPerSecond != nil && t.OutPerSecond != nil }

// Disk is what a container's files take.
type Disk struct {
	// TotalBytes is nil while a part is yet to be measured.
	TotalBytes *uint64 `json:"total_bytes,omitempty"`
	// SharedBytes is the part in volumes that other containers have too.
	SharedBytes uint64   `json:"shared_bytes,omitempty"`
	LayerBytes  *uint64  `json:"layer_bytes,omitempty"`
	LogBytes    *uint64  `json:"log_bytes,omitempty"`
	Volumes     []Volume `json:"volumes,omitempty"`
}

// HasTotal is false for nil.
func (d *Disk) HasTotal() bool { return d != nil && d.TotalBytes != nil }

// Volume is a volume that has been measured.
type Volume struct {
	Name       string `json:"name"`
	Mountpoint string `json:"mountpoint"`
	Bytes      uint64 `json:"bytes"`
	// SharedID is set if several containers have it, and is the same on each. It holds for one report.
	SharedID int `json:"shared_id,omitempty"`
}

// Run is the last run of a container that has ended.
type Run struct {
	EndedAt         time.Time `json:"ended_at"`
	DurationSeconds *float64  `json:"duration_seconds,omitempty"`
	CPUSeconds      *float64  `json:"cpu_seconds,omitempty"`
	MemoryPeakBytes *uint64   `json:"memory_peak_bytes,omitempty"`
}

// Condition is something that holds for a container now.
type Condition struct {
	Type    string `json:"condition"`
	Reason  string `json:"reason"`
	Cause   string `json:"cause,omitempty"`
	Message string `json:"message"`
	// Device is set for the disk watermarks.
	Device string `json:"device,omitempty"`
	// Unwell is false for the conditions that are no fault.
	Unwell bool `json:"unwell"`
	// Alert is the one that it raises, once it has lasted as long as the rule asks. Exempt says why a fault raises none.
	Alert  string `json:"alert,omitempty"`
	Exempt string `json:"exempt,omitempty"`
}

// Resource is a counted resource and those who hold it.
type Resource struct {
	Name        string   `json:"name"`
	Capacity    int64    `json:"capacity"`
	Allocatable int64    `json:"allocatable"`
	Requested   int64    `json:"requested"`
	Holders     []Holder `json:"holders"`
}

// Holder is a pod or container that holds some of a resource.
type Holder struct {
	Name     string `json:"name"`
	Quantity int64  `json:"quantity"`
}
