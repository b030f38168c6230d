package refresh

import "time"

// How long a source waits for its runtime.
const (
	// CallTimeout is for one call, and ListingTimeout for the list of all containers.
	CallTimeout    = 5 * time.Second
	ListingTimeout = 30 * time.Second
	// Patience is how long a listing waits for details of which none comes.
	Patience = time.Second
	// LateEvents is how long the last events of a container that is gone are waited for.
	LateEvents = time.Second
	// LateOOM is how long after an exit the event of the OOM kill that caused it may come.
	LateOOM = 5 * time.Second
)
