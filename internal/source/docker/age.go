package docker

import (
	"regexp"
	"strconv"
	"time"

	"container_exporter/internal/monotonic"
)

// exitAge matches the only word of an exit's time that a listing has, as in "Exited (3) 5 hours ago",
// "About a minute ago" or "Less than a second ago".
var exitAge = regexp.MustCompile(`^Exited \(-?\d+\) (?:(\d{1,2})|[A-Za-z ]+) ([a-z]+?)s? ago$`)

const day = 24 * time.Hour

// ageUnits are those of github.com/docker/go-units.HumanDuration.
var ageUnits = map[string]time.Duration{
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day, "month": 30 * day, "year": 365 * day,
}

// earliestEnd returns the earliest that a stopped container can have ended, for a listing that was asked for at listedAt.
func (s *summary) earliestEnd(listedAt time.Time) time.Time {
	createdAt := time.Unix(s.Created, 0)
	match := exitAge.FindStringSubmatch(s.Status)
	if match == nil || ageUnits[match[2]] == 0 {
		return createdAt
	}
	count, err := strconv.Atoi(match[1])
	if err != nil { // It is "a" or "an".
		count = 1
	}
	longestAge := time.Duration(count+1) * ageUnits[match[2]]
	return monotonic.Later(createdAt, listedAt.Add(-longestAge))
}
