package shed

import (
	"slices"
	"time"
)

const (
	// A round has this many calls, or this part of the level if that is more.
	minRound  = 4
	roundPart = 3
	// These keep the limiter's share of the CPU small. The second is for calls that
	// take less than worthYielding.
	minRoundTime   = 2 * time.Millisecond
	quickRoundTime = 50 * time.Millisecond

	slowestMemory = 40  // answers, for which the slowest counts
	fewAnswers    = 16  // the slowest of so few may be far from the slowest of all
	hungFactor    = 0.8 // of the slowest, by which a hung call was overtaken
	minHungAge    = 5 * time.Millisecond
	maxHung       = 10_000 // bounds the memory of calls that never end
)

// A meter follows the calls of a measured limit, in batches by when they start. It
// passes a batch on to the limiter once all its calls have ended, since the first
// to end are the quickest, and would make any limit look good.
//
// A call that later ones overtake by far is not in the bottleneck's queue. It is
// hung: its batch goes on without it, and it stops counting towards the limit.
type meter struct {
	limiter
	round     round // the batches that the limiter has yet to see
	lastRound time.Duration

	batches []batch // oldest first
	first   int     // the number of batches[0]; the calls of earlier ones are hung
	level   int     // calls in the batches
	hung    int

	area    float64 // under the level, in seconds
	updated time.Duration

	answers    float64
	slowest    time.Duration // of the recent ones
	lastAnswer time.Duration // or when the gate was last empty
	lastStart  time.Duration
}

type batch struct {
	round
	started, running int
	opened, latest   time.Duration // when its first and last calls started
}

// A reading is the state of a meter when a call began.
type reading struct {
	batch, level int
	area         float64
	at           time.Duration
}

func newMeter() *meter { return &meter{limiter: newLimiter()} }

// begin notes a call that takes a slot.
func (m *meter) begin(now time.Duration) reading {
	m.changeLevel(+1, now)
	if len(m.batches) == 0 || m.isClosed(len(m.batches)-1, now) {
		m.batches = append(m.batches, batch{opened: now})
	}
	last := len(m.batches) - 1
	b := &m.batches[last]
	b.started++
	b.running++
	b.full = b.full || m.level >= m.limit
	if b.latest, m.lastStart = now, now; m.level == 1 {
		m.lastAnswer = now
	}
	return reading{m.first + last, m.level, m.area, now}
}

// end notes a call that gives its slot back.
func (m *meter) end(began reading, o outcome, latency, now time.Duration) {
	if began.batch < m.first {
		m.hung--
	} else {
		m.changeLevel(-1, now)
		b := &m.batches[began.batch-m.first]
		// A call that had less time than answers take proves nothing. It may have lost
		// its time in the queue of another gate.
		if b.running--; o == answered || o == unanswered && latency >= m.slowest*3/4 {
			b.add(m.measure(began, o, latency, now))
		}
	}
	overtaken := time.Duration(-1) // the calls that started before this are hung
	if o == answered || o == failed {
		// It fades with both answers and time, so that many quick calls cannot erase it.
		m.slowest = max(m.slowest-min(m.slowest/slowestMemory, (now-m.lastAnswer)/5), latency)
		m.answers++
		m.lastAnswer, overtaken = now, began.at-m.hungAge()
	}
	if o == failed || o == answered && m.reason == noAnswers {
		m.limiter = m.withRoomFor(began.level)
	}

	over := 0
	for ; over < len(m.batches) && m.isClosed(over, now); over++ {
		b := &m.batches[over]
		if b.running > 0 && b.latest >= overtaken {
			break
		}
		m.changeLevel(-b.running, now)
		m.hung += b.running
		b.hungTime = float64(b.running) * (now - b.latest).Seconds()
		m.report(b.round, now)
	}
	if over > 0 {
		m.batches, m.first = slices.Delete(m.batches, 0, over), m.first+over
	}
}

// measure returns a round of one call.
func (m *meter) measure(began reading, o outcome, latency, now time.Duration) round {
	t, level := max(latency, time.Microsecond).Seconds(), float64(began.level)
	r := round{calls: 1, answered: 1, time: t, squares: t * t, found: level, seen: level}
	if now > began.at {
		r.seen = max((m.area-began.area)/(now-began.at).Seconds(), 1)
	}
	if o == unanswered {
		r.answered, r.missedTime = 0, t
	}
	return r
}

func (m *meter) report(batch round, now time.Duration) {
	r := &m.round
	r.add(batch)
	if age := now - m.lastRound; age < minRoundTime || age < quickRoundTime && r.time < r.calls*worthYielding.Seconds() {
		return
	}
	// Where many calls miss anyway, it takes more of them to show that all do.
	enough := max(minRound, r.found/max(r.calls, 1)/roundPart)
	if r.answered > 0 && r.calls >= enough || r.calls*(1-m.missed) >= enough {
		m.limiter = m.next(*r)
		m.round, m.lastRound = round{}, now
	}
}

// isClosed reports whether a batch takes no more calls. One that stayed open for
// long would delay finding the hung ones.
func (m *meter) isClosed(i int, now time.Duration) bool {
	b := &m.batches[i]
	return i < len(m.batches)-1 || b.started >= max(minRound, m.level/roundPart) || now-b.opened > m.hungAge()/3
}

func (m *meter) changeLevel(by int, now time.Duration) {
	if now > m.updated {
		m.area, m.updated = m.area+float64(m.level)*(now-m.updated).Seconds(), now
	}
	m.level += by
}

// hungAge returns by how much a call must be overtaken to count as hung.
func (m *meter) hungAge() time.Duration {
	if m.answers == 0 {
		return time.Second
	}
	return max(time.Duration((hungFactor+fewAnswers/m.answers)*float64(m.slowest)), minHungAge)
}

// wantsProbe reports whether nothing has moved for so long that one more call
// should run. If that is answered, the others are hung. Probes become rarer as the
// silence lasts.
func (m *meter) wantsProbe(now time.Duration) bool {
	silence := now - m.lastAnswer
	return min(silence, now-m.lastStart) > max(m.hungAge(), silence/12)
}
