package prumotest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// maxRows keeps the timeline of a long run readable.
const maxRows = 180

var trailingSpace = regexp.MustCompile(" +\n")

// An event is a note in the timeline.
type event struct {
	at   time.Duration
	text string
}

func (w *World) note(at time.Duration, text string) { w.events = append(w.events, event{at, text}) }

// Timeline returns the table that a failed test prints. It has a line for each
// second, or for several in a run of more than three minutes. A line has the calls
// that began then, the attempts at each host and port, and the faults.
func (w *World) Timeline() string {
	w.mu.Lock()
	calls, targets, events := callsOf(w.loads), slices.Clone(w.targets), slices.Clone(w.events)
	var last time.Duration
	for _, t := range targets {
		if n := len(t.attempts); n > 0 {
			last = max(last, t.attempts[n-1])
		}
	}
	w.mu.Unlock()
	if len(calls) > 0 {
		last = max(last, calls[len(calls)-1].Start)
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })

	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "time\tcalls\tok\tp99\t")
	for _, t := range targets {
		fmt.Fprintf(table, "→%s\t", t.name)
	}
	step := last.Truncate(maxRows*time.Second)/maxRows + time.Second
	for from := time.Duration(0); from <= last; from += step {
		row, p99 := calls.Between(from, from+step), "-"
		if len(row) > 0 {
			p99 = round(row.Percentile(99)).String()
		}
		fmt.Fprintf(table, "\n%v\t%d\t%d\t%s\t", from, len(row), len(row.Succeeded()), p99)
		for _, t := range targets {
			fmt.Fprintf(table, "%d\t", t.Attempts(from, from+step))
		}
		for ; len(events) > 0 && events[0].at < from+step; events = events[1:] {
			fmt.Fprintf(table, "[%s]  ", events[0].text)
		}
		if failures := row.failures(); failures != "" {
			fmt.Fprint(table, failures)
		}
	}
	fmt.Fprintln(table)
	table.Flush()
	return trailingSpace.ReplaceAllString(out.String(), "\n")
}
