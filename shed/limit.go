package shed

import "math"

// The limiter answers one question: how many calls at once keep the bottleneck
// busy? It sees rounds, and knows no deadline, caller or clock. Its words:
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

	room    = 2.0  // the ceiling's multiple of the level, and so its growth in a round
	slack   = 4    // calls that it adds to that, since a small level varies more
	sinking = 0.15 // the part of its excess that the ceiling loses in a round
	cut     = 2.5  // divides it when nothing is answered; also the longest step down

	margin = 0.4 // over the knee, if a queue there does no harm
	// What a call above the knee costs, if a call below it gains 1: a little
	// latency, and much more while calls go unanswered.
	queuePrice  = 0.09
	missedPrice = 0.6

	trialEvery = 10   // turnovers of a full gate
	trialStep  = 1.35 // lasts for one of them

	overreach = 6 // the ceilings that reach allows
	overbid   = 3 // the targets that utmost adds

	shortMemory = 3 // rounds
)

// A round sums up calls that started at about the same time. Times are in seconds.
type round struct {
	calls, answered float64
	time, squares   float64 // of their running times
	missedTime      float64 // the part of time that unanswered calls took
	hungTime        float64 // for which other calls held a slot, until they counted as hung
	found, seen     float64 // sums of the level that each call found, and saw on average
	full            bool    // a call took the last slot
}

func (r *round) add(s round) {
	r.calls, r.answered = r.calls+s.calls, r.answered+s.answered
	r.time, r.squares = r.time+s.time, r.squares+s.squares
	r.missedTime, r.hungTime = r.missedTime+s.missedTime, r.hungTime+s.hungTime
	r.found, r.seen = r.found+s.found, r.seen+s.seen
	r.full = r.full || s.full
}

func (r round) level() float64  { return max(r.found, r.seen) / r.calls }
func (r round) missed() float64 { return 1 - r.answered/r.calls }

// turnover returns for how much of one latency the round lasted. A few calls at a
// low level say little, so they count for less.
func (r round) turnover() float64 { return min(r.calls/max(r.level(), 8), 1) }

// A limiter is all that is known about a gate's bottleneck.
type limiter struct {
	limit  int
	reason string

	target, ceiling float64
	belief          belief
	missed          float64 // the recent share of unanswered calls
	hungShare       float64 // the recent hungTime, for each second of other calls
	sinceTrial      float64 // in turnovers
}

// The values of Stats.LimitReason, for a measured limit.
const (
	unmeasured   = "not measured yet"
	noBottleneck = "no bottleneck found"
	atBottleneck = "more calls would only queue"
	thrashes     = "more calls would lower the throughput"
	trying       = "trying a higher limit"
	noAnswers    = "no call is answered"
)

func newLimiter() limiter {
	return limiter{limit: initialLimit, reason: unmeasured, target: math.Inf(1), ceiling: initialLimit}
}

// next returns the limiter after a round.
func (l limiter) next(r round) limiter {
	if r.answered == 0 {
		// The service has collapsed, or it hangs. Fewer calls cure the first, and
		// lose nothing in the second. Neither says where the knee is.
		l.ceiling = min(l.ceiling, r.level()/cut)
		return l.because(noAnswers)
	}
	wanted := room*r.found/r.calls + slack
	l.ceiling = max(wanted, l.ceiling+(wanted-l.ceiling)*sinking)

	l.belief = l.belief.after(r)
	l.missed += (r.missed() - l.missed) / min(l.belief.rounds, shortMemory)
	l.hungShare += (min(r.hungTime/r.time, 6) - l.hungShare) / shortMemory

	knee, safe := l.belief.knee(queuePrice+missedPrice*l.missed*l.missed), l.belief.queueIsSafe()
	l.target = knee * (1 + margin*safe) * (1 + l.hungShare)      // calls that will hang need slots too
	l.target = max(l.target, r.found/r.calls*(1-r.missed())/cut) // each step down is measured

	// At one level, a low knee looks the same as slow work. Only another tells.
	if l.sinceTrial >= trialEvery {
		l.sinceTrial = 0
	}
	if r.full {
		l.sinceTrial += r.turnover()
	}
	switch {
	case l.target >= l.ceiling:
		return l.because(noBottleneck)
	case l.sinceTrial > trialEvery-1:
		l.target = max(l.target*trialStep, l.target+1)
		return l.because(trying)
	case safe == 0:
		return l.because(thrashes)
	}
	return l.because(atBottleneck)
}

func (l limiter) because(reason string) limiter {
	l.limit, l.reason = max(int(min(l.target, l.ceiling)+0.5), 1), reason
	return l
}

// withRoomFor returns the limiter after a call at some level has ended in a way
// that says nothing about the knee, but shows that calls do end.
func (l limiter) withRoomFor(level int) limiter {
	l.ceiling = max(l.ceiling, room*float64(level))
	if l.reason == noAnswers {
		l.reason = noBottleneck
	}
	return l.because(l.reason)
}

func (l *limiter) hasBottleneck() bool {
	return l.reason == atBottleneck || l.reason == thrashes || l.reason == trying
}

// reach returns the level up to which nothing but the ceiling speaks against more
// calls, or 0.
func (l *limiter) reach() int {
	if l.reason != unmeasured && l.reason != noBottleneck {
		return 0
	}
	return int(min(l.target, overreach*l.ceiling))
}

// utmost returns the limit for calls that must win a bottleneck from other gates.
// They do so with a longer queue there, as long as that does no harm.
func (l *limiter) utmost() int {
	if !l.hasBottleneck() {
		return l.limit
	}
	extra := overbid * max(l.belief.queueIsSafe(), 0.3) * max(1-4*l.missed, 0)
	return max(l.limit, int(min(l.target*(1+extra), l.ceiling)))
}
