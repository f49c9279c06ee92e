package incidents

import (
	"errors"
	"math"
	"time"

	"github.com/prumo/prumo/prumotest"
)

// A measure is a figure of a run that has ended. NaN, for no calls, meets no goal.
type measure func(*system) float64

func share(calls prumotest.Calls, is func(prumotest.Call) bool) float64 {
	return float64(len(calls.Where(is))) / float64(len(calls))
}

// percentile returns a percentile of the calls' times, as a multiple of unit.
func percentile(calls prumotest.Calls, p float64, unit time.Duration) float64 {
	if len(calls) == 0 {
		return math.NaN()
	}
	return float64(calls.Percentile(p)) / float64(unit)
}

// success measures the share of a stream's calls, begun during s, that succeeded.
func success(stream string, s span) measure {
	return func(sys *system) float64 { return sys.calls.Of(stream).Between(s.from, s.to).Success() }
}

func refusals(s span) measure {
	return func(sys *system) float64 {
		return share(sys.calls.Between(s.from, s.to), func(c prumotest.Call) bool { return errors.Is(c.Err, errRefused) })
	}
}

// amplification measures the attempts on inventory for each call of the unnamed streams.
func amplification(s span) measure {
	return func(sys *system) float64 {
		attempts := sys.world.Host(inventoryHost(0)).Attempts(s.from, s.to)
		return float64(attempts) / float64(len(sys.calls.Of("").Between(s.from, s.to)))
	}
}

// goodput measures the successes that ended during s, as a share of a capacity in
// calls a second.
func goodput(s span, capacity float64) measure {
	return func(sys *system) float64 { return sys.calls.Goodput(s.from, s.to) / capacity }
}

// wasted measures the share of the workers' time that went to callers who had left.
func wasted(s span) measure {
	return func(sys *system) float64 {
		var all, wasted time.Duration
		for _, j := range sys.jobs {
			if s.has(j.start) {
				all += j.took
				if j.wasted {
					wasted += j.took
				}
			}
		}
		return float64(wasted) / float64(all)
	}
}

// recovers is the goal that no call fails which begins this long after the fault.
func recovers(fault span, within time.Duration) goal {
	return atMost(within.Seconds(), seconds, "time to recover", func(sys *system) float64 {
		last := fault.to
		for _, c := range sys.calls.Failed() {
			last = max(last, c.Start)
		}
		return (last - fault.to).Seconds()
	})
}
