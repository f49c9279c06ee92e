package prumotest

import (
	"context"
	"fmt"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// The watchdog counts its looks, and not real time, which also passes while a
	// loaded machine runs other processes.
	lookEvery = 250 * time.Millisecond

	// patience is how many looks in a row must find the same goroutines waiting.
	patience = 8

	// busyPatience applies while other goroutines of the process run. One of them
	// may hold the mutex, and release it in the end.
	busyPatience = 80

	socketAdvice = "Give the code World.Client, World.Transport or World.Dial, in place of http.Get, http.DefaultClient or a net.Dialer. " +
		"Replace a real database with a fake that calls a Port."
)

// watch returns when the world has ended, or is stuck.
func (w *World) watch(ended <-chan ending) ending {
	var (
		progress    uint64
		last        string
		looks, idle int
	)
	for {
		select {
		case end := <-ended:
			return end
		case <-time.After(lookEvery):
		}
		if now := w.progress.Load(); now != progress {
			progress, last = now, ""
			continue
		}
		inside, outside := w.goroutines()
		waiting := holdingTheClock(inside)
		if state := fmt.Sprint(waiting); len(waiting) == 0 || state != last {
			last, looks, idle = state, 0, 0
			continue
		}
		looks++
		idle++
		if slices.ContainsFunc(outside, goroutine.busy) || slices.ContainsFunc(waiting, goroutine.busy) {
			idle = 0
		}
		if idle >= patience || looks >= busyPatience {
			w.abandoned.Store(true)
			return ending{problem: w.explainStall(waiting, inside)}
		}
	}
}

// holdingTheClock returns the goroutines that wait for something outside the
// bubble. It returns none if any goroutine can still run.
func holdingTheClock(inside []goroutine) (waiting []goroutine) {
	for _, g := range inside {
		switch {
		case g.durable():
		case causeOf(g) == nil:
			return nil
		default:
			waiting = append(waiting, g)
		}
	}
	return waiting
}

// A stallCause is a kind of wait during which the clock cannot move.
type stallCause struct {
	states       []string // prefixes of a goroutine's state
	what, advice string
}

var stallCauses = []*stallCause{
	{
		[]string{"sync.Mutex", "sync.RWMutex"}, "a mutex",
		"Its holder is probably waiting for time to pass. Unlock before you sleep or call a dependency, or use a channel of size 1 as the lock.",
	},
	{
		[]string{"IO wait"}, "a real socket or pipe",
		socketAdvice,
	},
	{
		[]string{"chan ", "select", "sync.WaitGroup"}, "a channel, context or WaitGroup from outside the world",
		"Make it inside the function that you give to prumotest, and use that function's t.",
	},
	{
		[]string{"syscall"}, "a system call",
		"Replace what makes the call with a fake.",
	},
}

func causeOf(g goroutine) *stallCause {
	for _, cause := range stallCauses {
		if slices.ContainsFunc(cause.states, func(s string) bool { return strings.HasPrefix(g.state, s) }) {
			return cause
		}
	}
	return nil
}

func (w *World) explainStall(waiting, inside []goroutine) string {
	var out strings.Builder
	out.WriteString("virtual time stands still.")
	for _, cause := range stallCauses {
		group := slices.DeleteFunc(slices.Clone(waiting), func(g goroutine) bool { return causeOf(g) != cause })
		if len(group) > 0 {
			fmt.Fprintf(&out, "\nWaiting for %s:%s\n%s", cause.what, listPlaces(group), cause.advice)
		}
	}
	if others := slices.DeleteFunc(inside, func(g goroutine) bool { return !g.durable() || g.own() == nil }); len(others) > 0 {
		fmt.Fprintf(&out, "\nWaiting for time to pass, or for those above:%s", listPlaces(others))
	}
	return out.String()
}

// reportingRealDials returns a context that fails the test when a [net.Dialer] uses
// it. That finds the caller's line, which the watchdog cannot once the call is over,
// and also a dial that fails and so leaves no socket.
func (w *World) reportingRealDials(ctx context.Context) context.Context {
	var reported atomic.Bool
	report := func(address string) {
		if reported.Swap(true) {
			return
		}
		inside, _ := w.goroutines()
		g := currentGoroutine()
		for g.own() == nil { // a transport dials in a goroutine of its own
			i := slices.IndexFunc(inside, func(other goroutine) bool { return other.id == g.parent })
			if i < 0 {
				break
			}
			g = inside[i]
		}
		w.haltIfAbandoned()
		w.t.Errorf("prumotest: %s dials %s with a real socket.\n%s", g.place(), address, socketAdvice)
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart:     func(info httptrace.DNSStartInfo) { report(info.Host) },
		ConnectStart: func(_, address string) { report(address) },
	})
}

// explainDeadlock describes the panic of a bubble whose goroutines all wait for ever.
func (w *World) explainDeadlock(cause any, finished bool) ending {
	if !strings.HasPrefix(fmt.Sprint(cause), "deadlock") {
		panic(cause)
	}
	inside, _ := w.goroutines()
	if finished {
		return ending{left: listPlaces(inside)}
	}
	if own := slices.DeleteFunc(slices.Clone(inside), func(g goroutine) bool { return g.own() == nil }); len(own) > 0 {
		inside = own
	}
	return ending{problem: "the test waits for something that will never happen:" + listPlaces(inside) + "\nGive the call a timeout, or the fault an end."}
}
