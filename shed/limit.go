package shed

import "math"

// The limiter answers one question: how many calls at once keep the bottleneck
// busy? It sees only rounds, and knows no caller or clock. Its words:
//
//	level  how many calls run at once
//	cost   the time spent running, for each call that is answered
//	knee   the lowest level that gives the bottleneck's full rate
//
// The limit is the lower of two numbers. The target is a little above the knee,
// which a [belief] estimates. The ceiling is a little above the level in use, so
// that an overload cannot get far beyond what has been measured.

const (
	initialLimit = 64

	room, roomAtOnce = 1.2, 3.0 // the ceiling's multiples: of the level of a round, and see makeRoom
	sinking          = 0.22     // the part of its excess that the ceiling loses in a round

	swing = 0.12 // of the target, up and down, while the gate is full
)

// A round sums up calls that started at about the same time. Times are in seconds.
type round struct {
	calls, answered  float64
	time, squares    float64 // of their running times
	found, seen      float64 // sums of the level that each call found, and saw on average
	hungTime         float64 // for which other calls held a slot, until they counted as hung
	cpuWait, cpuRoom float64 // sums of the waits for the CPU, and of level × the wait that is allowed
	full             bool    // a call took the last slot
}

func (r round) missed() float64 { return 1 - r.answered/r.calls }

// turnover returns for how much of one latency the round lasted. A few calls at a
// low level say little, so they count for less.
func (r round) turnover() float64 { return min(r.calls/max(r.found/r.calls, 12), 1) }

// A limiter is all that is known about a gate's bottleneck.
type limiter struct {
	limit  int
	reason string

	target, ceiling float64
	belief          belief
	missed          float64 // the recent share of unanswered calls
	hungShare       float64 // the recent hungTime, for each second of other calls
	fullFor         float64 // in turnovers
}

// The values of Stats.LimitReason, for a measured limit.
const (
	unmeasured   = "not measured yet"
	noBottleneck = "no bottleneck found"
	atBottleneck = "more calls would only queue"
	thrashes     = "more calls would lower the throughput"
	noAnswers    = "no call is answered"
)

func newLimiter() limiter {
	return limiter{limit: initialLimit, reason: unmeasured, target: math.Inf(1), ceiling: initialLimit}
}

// learn sets the limit and its reason after a round.
func (l *limiter) learn(r round) {
	if r.answered == 0 {
		// The service has collapsed, or it hangs. Fewer calls cure the first, and
		// lose nothing in the second. Neither says where the knee is.
		l.ceiling = min(l.ceiling, max(r.found, r.seen)/r.calls/2)
		l.because(noAnswers)
		return
	}
	wanted := room*r.found/r.calls + 1
	l.ceiling = max(wanted, l.ceiling+(wanted-l.ceiling)*sinking)

	l.belief.learn(r)
	l.missed += (r.missed() - l.missed) / min(l.belief.rounds, 4)
	l.hungShare += (min(r.hungTime/r.time, 6) - l.hungShare) / 2.5
	if r.full {
		l.fullFor += r.turnover()
	}

	// A queue at the bottleneck costs little, until calls miss their deadlines in it.
	l.target = l.belief.best(0.06+l.missed, 1/(1+20*l.missed))
	l.target *= 1 + 0.9*l.hungShare                     // calls that will hang need slots too
	l.target *= 1 + swing*math.Sin(l.fullFor*math.Pi/2) // at one level, a low knee looks like slow work
	if r.cpuWait*l.target > r.cpuRoom {                 // a flood distorts the latencies, but this wait is measured
		l.target = r.cpuRoom / r.cpuWait
	}
	switch {
	case l.target >= l.ceiling:
		l.because(noBottleneck)
	case l.belief.thrash > 0.5:
		l.because(thrashes)
	default:
		l.because(atBottleneck)
	}
}

func (l *limiter) because(reason string) {
	l.limit, l.reason = max(int(min(l.target, l.ceiling)+0.5), 1), reason
}

// makeRoom raises the ceiling without waiting for a round, given how many calls went
// while one ran. After an answer, those that the base cost cannot explain were in a queue.
func (l *limiter) makeRoom(gone int, latency float64, o outcome) {
	if o == failed {
		l.ceiling = max(l.ceiling, roomAtOnce*float64(gone))
	} else if l.belief.rounds > 0 {
		l.ceiling = max(l.ceiling, roomAtOnce*float64(gone)*min(1.3*math.Exp(l.belief.overall.mean)/latency, 1))
	}
	if l.reason == noAnswers {
		l.reason = noBottleneck
	}
	l.because(l.reason)
}

func (l *limiter) hasBottleneck() bool { return l.reason == atBottleneck || l.reason == thrashes }

// utmost returns the limit for calls that must win a bottleneck from other gates.
// They do so with a longer queue there, as long as that does no harm.
func (l *limiter) utmost() int {
	extra := 4 * max(1-2*l.belief.thrash, 0.3) * max(1-4*l.missed, 0)
	return max(l.limit, int(min(l.target*(1+extra), 3*l.ceiling)))
}
