package prumotest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// injectedText is in every error that a fault causes.
const injectedText = "prumotest: injected fault"

// A Fault is something that goes wrong with a [Host], a [Replica] or a [Port].
type Fault struct {
	kind   faultKind
	share  float64
	delay  time.Duration
	status int
}

type faultKind string

const (
	down    faultKind = "down"
	freeze  faultKind = "frozen"
	silence faultKind = "silent"
	slow    faultKind = "slow"
	hang    faultKind = "hanging"
	fail    faultKind = "failing"
	lose    faultKind = "losing answers"
)

// Down resets the open connections, and refuses new ones with ECONNREFUSED.
// The server keeps its state. For a restart, add a new replica.
func Down() Fault { return Fault{kind: down, share: 1} }

// Freeze is a process that is paused. Connections open, but nothing passes through
// them until the fault ends. For a port it is the same as [Hang].
func Freeze() Fault { return Fault{kind: freeze, share: 1} }

// Silence is a NAT or a firewall that forgets connections. Those that are idle when
// the fault starts deliver nothing ever again, and neither end is told. Every HTTP/2
// connection counts as idle. New connections work. It does not apply to a port.
func Silence() Fault { return Fault{kind: silence, share: 1} }

// Slow adds d to the work of each call. The call keeps its worker meanwhile.
func Slow(d time.Duration) Fault { return Fault{kind: slow, share: 1, delay: d} }

// Hang makes each call wait until its caller leaves or the fault ends. A call
// that waits has no worker yet.
func Hang() Fault { return Fault{kind: hang, share: 1} }

// Errors answers each call at once with an HTTP status, and does no work. A port
// returns an error that wraps the status as a [StatusError].
func Errors(status int) Fault {
	if status < 400 || status > 599 {
		panic(fmt.Sprintf("prumotest: Errors(%d): use a status from 400 to 599", status))
	}
	return Fault{kind: fail, share: 1, status: status}
}

// LoseAnswers does each call's work, and then breaks its connection or HTTP/2
// stream in place of the answer. With a port, use [Port.Do].
func LoseAnswers() Fault { return Fault{kind: lose, share: 1} }

// Share limits the fault to a random share of the calls, from 0 to 1. For
// [Silence] it is a share of the idle connections. [Down] and [Freeze] have none.
func (f Fault) Share(share float64) Fault {
	if f.kind == down || f.kind == freeze {
		panic("prumotest: Down and Freeze cannot have a share: inject them into some of the replicas")
	}
	if !(share >= 0 && share <= 1) {
		panic(fmt.Sprintf("prumotest: Share(%v): use a number from 0 to 1", share))
	}
	f.share = share
	return f
}

// String describes the fault, as the timeline does.
func (f Fault) String() string {
	text := string(f.kind)
	switch f.kind {
	case slow:
		text += fmt.Sprint(" by ", f.delay)
	case fail:
		text += fmt.Sprint(" with ", f.status)
	}
	if f.share < 1 {
		text += fmt.Sprintf(" (%.3g%%)", 100*f.share)
	}
	return text
}

// A target is what hosts, replicas and ports have in common.
type target struct {
	world  *World
	name   string
	port   bool
	opaque bool // the world sees only its connections, or those of one of its replicas
	random *rand.Rand
	faults []scheduled

	attempts, connections []time.Duration // in order
}

type scheduled struct {
	Fault
	from, to time.Duration
}

func (w *World) newTarget(name string) target {
	return target{world: w, name: name, random: w.random(name)}
}

// Inject schedules a fault for a span of time, which may end at [Forever].
// Faults may overlap.
func (t *target) Inject(f Fault, from, to time.Duration) {
	w := t.world
	if f.kind == "" {
		panic("prumotest: the Fault is empty: make one with Down, Hang or the like")
	}
	if to <= from || to <= w.Now() {
		panic(fmt.Sprintf("prumotest: a fault from %v to %v would never happen: both are times since the world began, and it is now %v", from, to, w.Now()))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	t.mustAllow(f)
	from = max(from, w.Now())
	t.faults = append(t.faults, scheduled{f, from, to})
	w.note(from, fmt.Sprint(t.name, " is ", f))
	if to != Forever {
		w.note(to, fmt.Sprint(t.name, " is no longer ", f))
	}

	switch f.kind {
	case down:
		t.eachLinkAt(from, (*link).reset)
	case silence:
		t.eachLinkAt(from, func(l *link) {
			if (!l.awaited || l.requests.http2) && t.random.Float64() < f.share {
				l.silent = true
			}
		})
	case freeze:
		t.eachLinkAt(to, func(l *link) {
			l.wake()
			l.replica.listener.changed.Broadcast()
		})
	}
}

// clear ends the faults for the calls that arrive from now on.
func (t *target) clear() {
	t.world.mu.Lock()
	defer t.world.mu.Unlock()
	t.faults = nil
	t.world.note(t.world.Now(), t.name+" is healthy")
}

func (t *target) mustAllow(f Fault) {
	if t.port && f.kind == silence {
		panic("prumotest: Silence does not apply to a port, which has no connections: use Hang, with a Share")
	}
	if t.opaque && f.kind != down && f.kind != freeze && f.kind != silence {
		panic(fmt.Sprintf("prumotest: %s runs its own server, so it cannot be %v: have its handlers call a Port, and inject the fault there", t.name, f))
	}
}

// eachLinkAt calls f for the target's connections, oldest first, at a given time.
func (t *target) eachLinkAt(at time.Duration, f func(*link)) {
	w := t.world
	each := func() {
		for _, l := range w.linksOf(t) {
			f(l)
		}
	}
	if at <= w.Now() {
		each()
		return
	}
	w.At(at, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		each()
	})
}

func (w *World) linksOf(t *target) (links []*link) {
	for l := range w.links {
		if slices.Contains(l.targets, t) {
			links = append(links, l)
		}
	}
	slices.SortFunc(links, func(a, b *link) int { return a.number - b.number })
	return links
}

// active returns a fault of a kind that is in force, or nil.
func (t *target) active(kind faultKind, now time.Duration) *scheduled {
	for i := range t.faults {
		if f := &t.faults[i]; f.kind == kind && f.from <= now && now < f.to {
			return f
		}
	}
	return nil
}

// A fate is what will happen to one call.
type fate struct {
	hangUntil time.Duration
	status    int
	work      time.Duration
	lost      bool
}

// draw decides the fate of a call that arrives now, from the faults of t and of
// the host that it belongs to, if any.
func (t *target) draw(ws *workers, host *target) (result fate) {
	t.world.mu.Lock()
	defer t.world.mu.Unlock()
	now := t.world.Now()
	result.work = time.Duration(float64(ws.work) * (0.75 + t.random.Float64()/2))
	faults := t.faults
	if host != nil {
		faults = slices.Concat(faults, host.faults)
	}
	for _, f := range faults {
		if now < f.from || now >= f.to || t.random.Float64() >= f.share {
			continue
		}
		switch f.kind {
		case hang, freeze:
			// Timers that end together run in random order. These end in order of arrival.
			result.hangUntil = max(result.hangUntil, later(f.to, (now-f.from)/100_000))
		case fail:
			result.status = f.status
		case slow:
			result.work = later(result.work, f.delay)
		case lose:
			result.lost = true
		}
	}
	return result
}

// Attempts returns how many calls were sent to it during a span. For a host or a
// replica, those are the HTTP requests without TLS, and the connections refused.
func (t *target) Attempts(from, to time.Duration) int { return t.count(&t.attempts, from, to) }

// Connections returns how many connections were opened to the host during a span.
func (h *Host) Connections(from, to time.Duration) int { return h.count(&h.connections, from, to) }

// Connections returns how many connections were opened to the replica during a span.
func (r *Replica) Connections(from, to time.Duration) int { return r.count(&r.connections, from, to) }

func (t *target) count(times *[]time.Duration, from, to time.Duration) int {
	t.world.mu.Lock()
	defer t.world.mu.Unlock()
	first, _ := slices.BinarySearch(*times, from)
	last, _ := slices.BinarySearch(*times, to)
	return max(last-first, 0)
}
