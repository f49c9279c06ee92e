package score

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// maxBacklog bounds the calls that a service can finish within one timeout, and so
// the cost of a scenario. Services beyond it give a limiter the most time to adapt.
const maxBacklog = 5000

// A scenario is a service, its callers, and one incident.
type scenario struct {
	seed    uint64
	family  string
	workers int
	work    time.Duration // the mean
	timeout time.Duration
	shape   shape
	silent  bool // callers set no deadline, but leave at the timeout

	usual    float64 // the load, as a share of capacity
	from, to time.Duration
	end      time.Duration

	// These hold during the incident.
	load     float64
	period   time.Duration // of waves or bursts
	burst    int           // calls
	slowdown float64
	hanging  float64 // the share of calls that hang
	released bool    // they go on when the incident ends

	unlimited bool          // there is no bottleneck
	deaf      bool          // a call waits for a worker even after its caller has left
	thrash    float64       // n calls on w workers get (w/n)^thrash of the capacity
	patience  time.Duration // when callers leave, on average, if before the timeout
	gates     int
}

// A shape draws call times with a mean of 1.
type shape struct {
	name string
	draw func(*rand.Rand) float64
}

var shapes = []shape{
	{"even", func(r *rand.Rand) float64 { return 0.75 + r.Float64()/2 }},
	{"exponential", (*rand.Rand).ExpFloat64},
	{"log-normal", func(r *rand.Rand) float64 { return math.Exp(r.NormFloat64() - 0.5) }},
	{"two kinds", func(r *rand.Rand) float64 {
		if r.IntN(10) == 0 {
			return 7 * (0.75 + r.Float64()/2)
		}
		return (0.75 + r.Float64()/2) / 3
	}},
}

// A dice draws the parameters of a scenario.
type dice struct{ *rand.Rand }

// between draws a number whose logarithm is uniform.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) overload() float64 { return d.between(1.2, 10) }

// slowdown leaves the mean call at most half of the timeout.
func (d dice) slowdown(s *scenario) float64 {
	return min(d.between(2, 20), float64(s.timeout)/float64(s.work)/2)
}

var families = []struct {
	name   string
	change func(*scenario, dice)
}{
	{"Healthy", func(*scenario, dice) {}},
	{"Lasting overload", func(s *scenario, d dice) { s.load, s.to = d.overload(), s.end }},
	{"Waves", func(s *scenario, d dice) {
		s.load, s.period = d.between(1.2, 5), scale(s.to-s.from, 1/d.between(2, 10))
		s.usual = d.between(0.05, 0.9)
	}},
	{"Bursts", func(s *scenario, d dice) {
		s.burst = 1 + int(d.between(0.2, 2)*s.capacity()*s.timeout.Seconds())
		s.period, s.usual = scale(s.to-s.from, 1/d.between(2, 5)), d.between(0.01, 0.9)
		s.load = s.usual
	}},
	{"A slower bottleneck", func(s *scenario, d dice) { s.slowdown = d.slowdown(s) }},
	{"Slower work, with no bottleneck", func(s *scenario, d dice) { s.slowdown, s.unlimited = d.slowdown(s), true }},
	{"Workers that ignore their context", func(s *scenario, d dice) {
		if s.deaf = true; d.IntN(2) == 0 {
			s.load = d.overload()
		} else {
			s.slowdown = d.slowdown(s)
		}
	}},
	{"A database that thrashes", func(s *scenario, d dice) { s.load, s.thrash = d.between(1.2, 5), d.between(0.25, 1) }},
	{"All calls hang", func(s *scenario, d dice) {
		s.hanging, s.released = 1, d.IntN(2) == 0
		s.to = s.from + scale(s.to-s.from, d.between(0.1, 1))
	}},
	{"Some calls hang", func(s *scenario, d dice) { s.hanging = d.between(0.02, 0.7) }},
	{"Callers who leave early", func(s *scenario, d dice) {
		s.load, s.patience = d.between(1.2, 5), max(scale(s.timeout, d.between(0.03, 0.3)), 2*s.work)
	}},
	{"Several gates over one bottleneck", func(s *scenario, d dice) { s.load, s.gates = d.overload(), 2+d.IntN(7) }},
}

// draw returns the scenario of a seed. Consecutive seeds take the families in turn.
func draw(seed uint64) *scenario {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	family := families[seed%uint64(len(families))]
	workers, ratio := math.Inf(1), 1.0
	for workers*ratio > maxBacklog {
		workers, ratio = math.Round(d.between(1, 500)), d.between(3, 1500)
	}
	s := &scenario{
		seed: seed, family: family.name, workers: int(workers), work: scale(time.Millisecond, d.between(1, 2000)),
		shape: shapes[d.IntN(len(shapes))], silent: d.IntN(6) == 0,
		usual: 0.3 + 0.6*d.Float64(), slowdown: 1, gates: 1,
	}
	s.timeout, s.load = scale(s.work, ratio), s.usual

	// A unit of time is a timeout, but at least 10 call times, and 50 calls.
	unit := scale(s.work, max(ratio, 10, 50/workers))
	if d.IntN(6) > 0 { // the others start with the incident
		s.from = 2 * unit
	}
	s.to = s.from + scale(unit, d.between(3, 8))
	s.end = s.to + 2*unit
	family.change(s, d)
	return s
}

func (s *scenario) capacity() float64 { return float64(s.workers) / s.work.Seconds() }

func (s *scenario) during(at time.Duration) bool { return s.from <= at && at < s.to }

func (s *scenario) loadAt(at time.Duration) float64 {
	if !s.during(at) || s.period > 0 && (at-s.from)%s.period > s.period/2 {
		return s.usual
	}
	return s.load
}

// calls returns the scenario's calls, which are the same each time.
func (s *scenario) calls() (calls []call) {
	r := rand.New(rand.NewPCG(s.seed, 2))
	add := func(at time.Duration) {
		c := call{arrives: at, leaves: at + s.timeout, size: s.shape.draw(r), gate: r.IntN(s.gates)}
		c.hangs = s.during(at) && r.Float64() < s.hanging
		if s.patience > 0 {
			c.leaves = at + min(scale(s.patience, 0.5+r.Float64()), s.timeout)
		}
		calls = append(calls, c)
	}
	peak, nextBurst := max(s.load, s.usual), s.from
	for at := time.Duration(0); at < s.end; at += scale(time.Second, r.ExpFloat64()/peak/s.capacity()) {
		for ; s.burst > 0 && nextBurst <= at && nextBurst < s.to; nextBurst += s.period {
			for range s.burst {
				add(nextBurst)
			}
		}
		if r.Float64()*peak < s.loadAt(at) {
			add(at)
		}
	}
	return calls
}

func (s *scenario) String() string {
	works := func(d time.Duration) float64 { return float64(d) / float64(s.work) }
	return fmt.Sprintf("seed %d, %s: %d workers of %v, %s; in call times, timeout %.0f (silent: %v), incident %.0f to %.0f; load %.1f to %.1f, slowdown %.1f, hanging %.2f",
		s.seed, s.family, s.workers, s.work.Round(time.Millisecond), s.shape.name, works(s.timeout), s.silent, works(s.from), works(s.to), s.usual, s.load, s.slowdown, s.hanging)
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }
