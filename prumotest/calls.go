package prumotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Call is the result of one call of a [Load].
type Call struct {
	Load        string // its load's Name
	Start, Took time.Duration

	// Err is nil for a success. It is a [StatusError] for an HTTP status of 400 or
	// more, and [context.DeadlineExceeded] if the caller gave up.
	Err error
}

// A StatusError is an HTTP status that means failure.
type StatusError int

func (e StatusError) Error() string { return "status " + strconv.Itoa(int(e)) }

// Calls are results, in order of arrival. A share of no calls is 0, and a
// percentile of no calls is [Forever]. So an empty span fails the usual assertions.
type Calls []Call

// Where returns the calls that keep accepts.
func (cs Calls) Where(keep func(Call) bool) Calls {
	var kept Calls
	for _, c := range cs {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// Of returns the calls of the loads that have a name.
func (cs Calls) Of(load string) Calls { return cs.Where(func(c Call) bool { return c.Load == load }) }

// Between returns the calls that began during a span.
func (cs Calls) Between(from, to time.Duration) Calls {
	return cs.Where(func(c Call) bool { return from <= c.Start && c.Start < to })
}

// Succeeded returns the calls that succeeded.
func (cs Calls) Succeeded() Calls { return cs.Where(func(c Call) bool { return c.Err == nil }) }

// Failed returns the calls that failed.
func (cs Calls) Failed() Calls { return cs.Where(func(c Call) bool { return c.Err != nil }) }

// Success returns the share of the calls that succeeded, from 0 to 1.
func (cs Calls) Success() float64 { return float64(len(cs.Succeeded())) / float64(max(len(cs), 1)) }

// Goodput returns the successes a second, of those that ended during a span.
func (cs Calls) Goodput(from, to time.Duration) float64 {
	done := cs.Where(func(c Call) bool { return c.Err == nil && from <= c.Start+c.Took && c.Start+c.Took < to })
	return float64(len(done)) / max(to-from, 1).Seconds()
}

// Percentile returns the time within which p percent of the calls ended, whether
// they succeeded or not. Percentile(100) is the slowest.
func (cs Calls) Percentile(p float64) time.Duration {
	if !(p >= 1 && p <= 100) {
		panic(fmt.Sprintf("prumotest: Percentile(%v): use a number from 1 to 100, such as 99", p))
	}
	if len(cs) == 0 {
		return Forever
	}
	times := make([]time.Duration, len(cs))
	for i, c := range cs {
		times[i] = c.Took
	}
	slices.Sort(times)
	return times[int(math.Ceil(p*float64(len(times))/100))-1]
}

// String sums the calls up in one line, for a test's message.
func (cs Calls) String() string {
	if len(cs) == 0 {
		return "no calls"
	}
	text := fmt.Sprintf("%d of %d calls succeeded, p50 %v, p99 %v", len(cs.Succeeded()), len(cs), round(cs.Percentile(50)), round(cs.Percentile(99)))
	if failures := cs.failures(); failures != "" {
		text += "; " + failures
	}
	return text
}

// failures counts the most common kinds of failure.
func (cs Calls) failures() string {
	const shown = 3
	counts := map[string]int{}
	for _, c := range cs.Failed() {
		counts[kindOf(c.Err)]++
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	var parts []string
	for _, kind := range kinds[:min(shown, len(kinds))] {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[kind], kind))
	}
	if len(kinds) > shown {
		parts = append(parts, "others")
	}
	return strings.Join(parts, ", ")
}

// kindOf describes an error on one line, without the addresses that differ between calls.
func kindOf(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "timeout"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return strings.Join(strings.Fields(err.Error()), " ")
}

// round keeps about three digits.
func round(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
