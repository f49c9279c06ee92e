package shed

import "math"

// Up to the knee, a call has a base cost. Above it, the cost rises:
//
//	cost = base × max(level / knee, 1) ^ power
//
// The power is 1 if the other calls only wait for a worker, and more if the service
// thrashes. One round cannot tell a low knee from a high base, and chance makes
// any two rounds differ. So a belief keeps a guess for every knee, of both kinds,
// and weighs each by how well it has predicted the rounds (a Bayesian filter).

const (
	kneeCount = 48   // from 1, each a quarter above the last, up to 100,000
	thrashing = 1.65 // the power of a service that thrashes

	// The odds before any round: of thrashing, and the power of the knee by which
	// they fall, since small bottlenecks are the more common.
	thrashOdds = 0.6
	kneeTilt   = 0.45

	// The chance that the service changes within a turnover.
	baseChanges = 0.009
	kneeChanges = 0.0007

	// A base that most callers do not wait for is far less likely than a collapse.
	hopelessOdds = 0.06

	thrashPrice = 0.5  // the part of thrashing's loss that counts, so that a doubt is tested
	unsafeAt    = 0.55 // the weight of thrashing at which a queue is avoided

	modelError   = 0.015 // the relative variance of a round's cost, however long it is
	maxSpread    = 20    // the relative variance of one call, however odd the last rounds were
	spreadMemory = 40    // rounds
)

// A belief weighs guesses about a service. Its bases and knees are logarithms.
type belief struct {
	guesses [len(bottlenecks)]guess
	overall estimate // of the base, over all guesses
	call    estimate // of one call's time, in seconds
	thrash  float64  // the weight of the guesses that thrash
	rounds  float64
}

type guess struct {
	weight float64
	base   estimate // if the guess is right
}

type estimate struct{ mean, variance float64 }

// A bottleneck is what a guess assumes.
type bottleneck struct{ knee, power, odds float64 }

// bottlenecks is sorted by knee.
var bottlenecks = func() (all [2 * kneeCount]bottleneck) {
	knee := 1.0
	for i := range kneeCount {
		next := max(knee+1, math.Round(1.25*knee))
		odds := math.Log(next/knee) * math.Pow(knee, -kneeTilt) * kneeTilt / (1 + thrashOdds)
		all[2*i] = bottleneck{math.Log(knee), 1, odds}
		all[2*i+1] = bottleneck{math.Log(knee), thrashing, odds * thrashOdds}
		knee = next
	}
	return all
}()

// after returns the belief after a round that had answers.
func (b belief) after(r round) belief {
	b.learnSpread(r)
	spread := min(b.call.variance/(b.call.mean*b.call.mean), maxSpread)
	// If times are exponential, a missed call needed a whole cost more. If they are
	// even, and most calls were answered, it was nearly done.
	done := r.answered + (r.calls-r.answered)*max(1-spread, 0)*max(1-r.missed()/0.8, 0)
	cost, noise := math.Log(r.time/done), (spread+r.missed())/r.answered+modelError
	// A call in a queue waits for those that it found. Thrashing slows it for as
	// long as it runs, but a burst in which all calls cost the same speaks against it.
	found, seen := math.Log(r.found/r.calls), math.Log(r.seen/r.calls)
	patience := math.Inf(1)
	if r.missed() > 0.4 {
		patience = math.Log(0.7 * r.missedTime / (r.calls - r.answered))
	}

	var all mixture
	for i, assumed := range bottlenecks {
		level := found
		if assumed.power > 1 {
			level = (3*seen + found) / 4
		}
		implied := estimate{cost - assumed.power*max(level-assumed.knee, 0), noise}
		plausible := 1.0
		if implied.mean > patience {
			plausible = hopelessOdds
		}

		// The guess is right now if nothing has changed, or the base has, or the knee.
		var ways mixture
		if g := b.guesses[i]; b.rounds == 0 {
			ways.add(assumed.odds*plausible, implied)
		} else {
			fit, base := g.base.meet(implied)
			ways.add(g.weight*fit, base)
			ways.add(g.weight*baseChanges*r.turnover()*plausible, implied)
			fit, base = b.overall.meet(implied)
			ways.add(assumed.odds*kneeChanges*r.turnover()*fit, base)
		}
		b.guesses[i] = guess{ways.weight, ways.estimate()}
		all.add(ways.weight, ways.estimate())
	}

	b.overall, b.thrash = all.estimate(), 0
	for i, assumed := range bottlenecks {
		if b.guesses[i].weight /= all.weight; assumed.power > 1 {
			b.thrash += b.guesses[i].weight
		}
	}
	b.rounds++
	return b
}

// learnSpread looks only within rounds, so that a change of level is no spread. It
// divides only afterwards, or a round with a rare slow call would count for little.
func (b *belief) learnSpread(r round) {
	mean := r.time / r.calls
	if b.rounds == 0 {
		b.call = estimate{mean, 0.7 * mean * mean} // between even and exponential times
	}
	if memory := min(b.rounds+5, spreadMemory); r.calls > 1 {
		b.call.mean += (mean - b.call.mean) / memory
		b.call.variance += (max(r.squares-r.time*mean, 0)/(r.calls-1) - b.call.variance) / memory
	}
}

// knee returns the level up to which one more call is expected to gain more than
// it costs. It gains 1 if the knee is higher. Otherwise it costs the price, and
// what thrashing takes.
func (b *belief) knee(price float64) float64 {
	gain, i := 1.0, 0
	for ; i < len(bottlenecks)-1; i++ {
		if gain -= b.guesses[i].weight * (1 + price + thrashPrice*(bottlenecks[i].power-1)); gain <= 0 {
			break
		}
	}
	return math.Exp(bottlenecks[i].knee)
}

// queueIsSafe is 1 if the service surely does not thrash, and 0 if it more likely does.
func (b *belief) queueIsSafe() float64 { return max(1-b.thrash/unsafeAt, 0) }

// meet returns how well e predicts a measurement, and the estimate from both. It
// takes costs to have gamma distributions, since a few slow calls skew them.
func (e estimate) meet(m estimate) (fit float64, both estimate) {
	old, fresh, off := 1/e.variance, 1/m.variance, m.mean-e.mean
	shift := math.Log((old + fresh*math.Exp(off)) / (old + fresh))
	fit = math.Exp(-old*shift-fresh*(shift-off)) * math.Sqrt(old*fresh/(old+fresh))
	return max(fit, 1e-20), estimate{e.mean + shift, 1 / (old + fresh)} // no guess is ruled out for good
}

// A mixture merges weighted estimates.
type mixture struct{ weight, means, squares float64 }

func (m *mixture) add(weight float64, e estimate) {
	m.weight += weight
	m.means += weight * e.mean
	m.squares += weight * (e.mean*e.mean + e.variance)
}

func (m mixture) estimate() estimate {
	mean := m.means / m.weight
	return estimate{mean, m.squares/m.weight - mean*mean}
}
