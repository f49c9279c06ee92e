package shed

import (
	"time"

	"github.com/prumo/prumo/internal/ending"
)

const (
	maxBudget = 24 * time.Hour       // keeps sums of budgets from overflowing
	instant   = 2 * time.Millisecond // a call that fails this quickly may have done no work
)

// A call is what a gate knows about one use of Do, or one request.
type call struct {
	arrived     time.Duration
	budget      time.Duration // from arrived to the deadline, or an assumed one
	hasDeadline bool
	bodySize    int64
	area        float64

	flow       *flow
	started    time.Duration
	level      int           // calls running when it started, itself included
	round      int           // the meter's round that it belongs to
	clientTime time.Duration // spent waiting for a slow client
}

// latency returns the time that the work has taken.
func (c *call) latency(now time.Duration) time.Duration { return now - c.started - c.clientTime }

// An outcome is what the end of a call says about the service.
type outcome int

const (
	ignored    outcome = iota // nothing
	answered                  // it did the work
	unanswered                // the work takes longer than the call ran
	tooLate                   // nothing, since the call spent its time in the queue
)

// outcome classifies a call that has just ended, given the usual latency.
func (c *call) outcome(now, usual time.Duration, reason ending.Reason, failed bool) outcome {
	// A dependency that got the same deadline fails a little before it.
	nearDeadline := c.hasDeadline && now-c.arrived >= c.budget-c.budget/4
	latency := c.latency(now)
	switch {
	case reason == ending.Shutdown:
		return ignored
	case reason == ending.None && !(failed && nearDeadline):
		if (failed || c.clientTime > 0) && latency < max(instant, usual/4) {
			return ignored // it did next to no work
		}
		return answered // other errors, such as "not found", are answers that took work
	case now-c.arrived < usual:
		return ignored // an impatient caller
	case float64(c.started-c.arrived) > float64(latency)*1:
		return tooLate
	}
	return unanswered
}
