package shed

import (
	"cmp"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

const (
	maxBudget = 24 * time.Hour        // keeps sums of budgets from overflowing
	instant   = 2 * time.Millisecond  // a call that fails this quickly may have done no work
	hurried   = 25 * time.Millisecond // too little time to judge a call by, if none was answered yet
)

// A call is what a gate knows about one use of Do, or one request.
type call struct {
	class
	bodySize    int64
	arrived     time.Duration
	budget      time.Duration // from arrived to the deadline, or an assumed one
	hasDeadline bool

	flow       *flow
	started    time.Duration
	began      reading       // if the limit is measured
	clientTime time.Duration // spent waiting for a slow client
}

// latency returns the time that the work has taken.
func (c *call) latency(now time.Duration) time.Duration { return now - c.started - c.clientTime }

// A result is what the work of a call returned.
type result int

const (
	success   result = iota
	rejection        // a status of 4xx, which may have taken as much work
	failure
)

// An outcome is what the end of a call says about the service.
type outcome int

const (
	ignored    outcome = iota // nothing
	answered                  // the work takes as long as the call ran
	unanswered                // it takes longer
	failed                    // calls do end, but a failure can take any time
	tooLate                   // nothing, since the call spent its time in the queue
)

// outcome classifies a call that has just ended, given the usual latency, or 0.
func (c *call) outcome(now, usual time.Duration, reason ending.Reason, r result) outcome {
	total, latency := now-c.arrived, c.latency(now)
	// A dependency that got the same deadline fails a little before it.
	gaveUp := reason != ending.None || r == failure && c.hasDeadline && total >= c.budget-c.budget/4
	switch {
	case reason == ending.Shutdown:
		return ignored
	case gaveUp && min(total, c.budget) < cmp.Or(usual, hurried):
		return ignored // the caller was impatient
	case gaveUp && latency < c.started-c.arrived:
		return tooLate
	case gaveUp:
		return unanswered
	case (r != success || c.clientTime > 0) && latency < max(instant, usual/4):
		return ignored // it did next to no work
	case r == failure:
		return failed
	}
	return answered
}
