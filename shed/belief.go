package shed

import "math"

// Up to the knee, a call has a base cost. Above it, the cost rises:
//
//	cost = base × max(level / knee, 1) ^ power
//
// The power is 1 if the other calls only wait for a worker, and more if the service
// thrashes. One round cannot tell a low knee from a high base, and chance makes
// any two rounds differ. So a belief keeps a guess for every knee, of three kinds,
// and weighs each by how well it has predicted the rounds (a Bayesian filter).

const (
	kneeCount = 48   // from 1, each a quarter above the last, up to 100,000
	kneeTilt  = 0.33 // the power of the knee by which its odds fall, as small ones are more common
	thrashing = 1.8  // the power of a service that thrashes

	// Within a turnover: the chances of a sudden change, and the variance of a gradual one.
	baseChanges, kneeChanges, drift = 0.05, 0.0003, 0.004

	modelError   = 0.015 // the relative variance of a round's cost, however long it is
	spreadMemory = 16    // rounds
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
type bottleneck struct {
	knee, power, odds float64
	inOrder           bool // a call waits only for those that it found, and later ones do not slow it
}

// bottlenecks is sorted by knee.
var bottlenecks = func() (all [3 * kneeCount]bottleneck) {
	for i, knee := 0, 1.0; i < len(all); i += 3 {
		next := max(knee+1, math.Round(1.25*knee))
		odds := math.Log(next/knee) * math.Pow(knee, -kneeTilt) * kneeTilt
		all[i] = bottleneck{math.Log(knee), 1, odds * 0.45, true}
		all[i+1] = bottleneck{math.Log(knee), 1, odds * 0.3, false}
		all[i+2] = bottleneck{math.Log(knee), thrashing, odds * 0.25, false}
		knee = next
	}
	return all
}()

// learn takes in a round that had answers.
func (b *belief) learn(r round) {
	cost, noise := math.Log(r.time/r.answered), (b.spread(r)+r.missed())/r.answered+modelError
	found, seen, turnover := math.Log(r.found/r.calls), math.Log(r.seen/r.calls), r.turnover()

	var all mixture
	for i, assumed := range bottlenecks {
		level := seen
		if assumed.inOrder {
			level = found
		}
		implied := estimate{cost - assumed.power*max(level-assumed.knee, 0), noise}
		// Work that few callers wait for is less likely than a collapse.
		plausible := min(1.3*r.time/r.calls/math.Exp(implied.mean), 1)

		// The guess is right now if it was, or the knee has moved to it; with the old base, or a new one.
		var before, now mixture
		if g := b.guesses[i]; b.rounds == 0 {
			now.add(assumed.odds*plausible, implied)
		} else {
			g.base.variance += drift * turnover
			before.add(g.weight, g.base)
			before.add(assumed.odds*kneeChanges*turnover, b.overall)
			fit, base := before.estimate().meet(implied)
			now.add(before.weight*fit, base)
			now.add(before.weight*baseChanges*turnover*plausible, implied)
		}
		b.guesses[i] = guess{now.weight, now.estimate()}
		if !r.full { // far above the knee, calls would pile up until the gate was full
			b.guesses[i].weight *= 1 - 0.3*turnover*min(max(found-assumed.knee-0.2, 0), 1)
		}
		all.add(b.guesses[i].weight, b.guesses[i].base)
	}

	b.overall, b.thrash, b.rounds = all.estimate(), 0, b.rounds+1
	for i, assumed := range bottlenecks {
		if b.guesses[i].weight /= all.weight; assumed.power > 1 {
			b.thrash += b.guesses[i].weight
		}
	}
}

// spread returns the relative variance of a call's time. It looks only within rounds,
// so that a change of level is no spread. It divides only afterwards, or a round with
// a rare slow call would count for little.
func (b *belief) spread(r round) float64 {
	mean := r.time / r.calls
	if b.rounds == 0 {
		b.call = estimate{mean, mean * mean} // as for exponential times
	}
	if memory := min(b.rounds+5, spreadMemory); r.calls > 1 {
		b.call.mean += (mean - b.call.mean) / memory
		b.call.variance += (max(r.squares-r.time*mean, 0)/(r.calls-1) - b.call.variance) / memory
	}
	return b.call.variance / (b.call.mean * b.call.mean)
}

// best returns the level up to which one more call is expected to gain more than it
// costs. Below a knee it gains 1. Above it, it costs the price, and what thrashing
// takes. One turns into the other over a width, as calls of uneven length make it do.
func (b *belief) best(price, width float64) float64 {
	low, high := 0.0, bottlenecks[len(bottlenecks)-1].knee
	for high-low > 0.03 {
		mid, gain := (low+high)/2, 0.0
		for i := range bottlenecks {
			above := min(max(0.5+(mid-bottlenecks[i].knee)/width, 0), 1)
			gain += b.guesses[i].weight * (1 - above*(price+bottlenecks[i].power))
		}
		if gain > 0 {
			low = mid
		} else {
			high = mid
		}
	}
	return math.Exp(low)
}

// meet returns how well e predicts a measurement, and the estimate from both. It
// takes costs to have gamma distributions, since a few slow calls skew them.
func (e estimate) meet(m estimate) (fit float64, both estimate) {
	old, fresh, off := 1/e.variance, 1/m.variance, m.mean-e.mean
	shift := math.Log((old + fresh*math.Exp(off)) / (old + fresh))
	fit = math.Exp(-old*shift-fresh*(shift-off)) * math.Sqrt(old*fresh/(old+fresh))
	return fit, estimate{e.mean + shift, 1 / (old + fresh)}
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
