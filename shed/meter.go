package shed

import (
	"slices"
	"time"
)

const (
	// These keep the limiter's share of the CPU small. The second is for calls that
	// take less than worthYielding.
	minRoundTime, quickRoundTime = 2 * time.Millisecond, 50 * time.Millisecond

	minHungAge = 5 * time.Millisecond
	maxHung    = 10_000 // bounds the memory of calls that never end
)

// A meter follows the calls of a measured limit. It gives them to the limiter in the
// order in which they started, since the first to end are the quickest, and would make
// any limit look good.
//
// A call that later ones overtake by far is not in the bottleneck's queue. It is
// hung: the meter goes on without it, and it stops counting towards the limit.
type meter struct {
	limiter
	round     round // the calls that the limiter has yet to see
	lastRound time.Duration

	calls         []entry // oldest first
	dropped, next int     // calls before calls[0], and the index of the first that is in no round
	level, hung   int
	share         float64       // the integral of 1 / (level + hung), in seconds
	updated       time.Duration // when share was

	slowest, passed time.Duration // of the recent answers: the longest, and the most overtaken
	newest          time.Duration // the latest start of a call that has been answered
	lastAnswer      time.Duration // or when the gate was last empty
	lastStart       time.Duration
}

type entry struct {
	started           time.Duration
	running           bool
	outcome           outcome
	time, found, seen float64 // as in a round
}

// A reading is the state of a meter when a call began.
type reading struct {
	number, level, gone int
	share               float64
	at                  time.Duration
}

func newMeter() *meter { return &meter{limiter: newLimiter()} }

// gone returns how many calls have ended or hung.
func (m *meter) gone() int { return m.dropped + len(m.calls) - m.level }

// begin notes a call that takes a slot.
func (m *meter) begin(now time.Duration) reading {
	m.advance(now)
	m.level++
	m.calls = append(m.calls, entry{started: now, running: true})
	m.round.full = m.round.full || m.level >= m.limit
	if m.lastStart = now; m.level == 1 {
		m.lastAnswer = now
	}
	return reading{m.dropped + len(m.calls) - 1, m.level, m.gone(), m.share, now}
}

// end notes a call that gives its slot back.
func (m *meter) end(began reading, o outcome, latency, now time.Duration) {
	m.advance(now)
	if i := began.number - m.dropped; i < m.next {
		m.hung--
	} else {
		m.level--
		level := float64(began.level)
		m.calls[i] = entry{outcome: o, time: max(latency, time.Microsecond).Seconds(), found: level, seen: level}
		if m.share > began.share { // the harmonic mean, since a call makes most of its progress at low levels
			m.calls[i].seen = (now - began.at).Seconds() / (m.share - began.share)
		}
	}

	overtaken := time.Duration(-1) // the calls that started before this are hung
	if o == answered || o == failed {
		// These fade with both answers and time, so that many quick calls cannot erase them.
		faded := func(d time.Duration) time.Duration { return d - min(d/40, max(now-m.lastAnswer, 0)/3) }
		if m.slowest = max(faded(m.slowest), latency, 1); o == answered {
			m.passed = max(faded(m.passed), m.newest-began.at)
		}
		m.lastAnswer, m.newest, overtaken = now, max(m.newest, began.at), began.at-m.hungAge()
		m.makeRoom(m.gone()-began.gone, latency.Seconds(), o)
	}
	for ; m.next < len(m.calls) && (!m.calls[m.next].running || m.calls[m.next].started < overtaken); m.next++ {
		m.count(&m.calls[m.next], now)
	}
	if m.next > len(m.calls)/2 {
		m.calls, m.dropped, m.next = slices.Delete(m.calls, 0, m.next), m.dropped+m.next, 0
	}
}

// count adds a call to the round, and gives a round that is complete to the limiter.
func (m *meter) count(e *entry, now time.Duration) {
	r := &m.round
	switch {
	case e.running:
		m.level, m.hung, r.hungTime = m.level-1, m.hung+1, r.hungTime+(now-e.started).Seconds()
		return
	case e.outcome == answered:
		r.answered++
	case e.outcome != unanswered:
		return
	}
	r.calls, r.time, r.squares = r.calls+1, r.time+e.time, r.squares+e.time*e.time
	r.found, r.seen = r.found+e.found, r.seen+e.seen
	if age := now - m.lastRound; age < minRoundTime || age < quickRoundTime && r.time < r.calls*worthYielding.Seconds() {
		return
	}
	// The first few calls may be quick by chance. It takes more to show that all miss.
	if r.answered > 0 && r.calls >= max(e.found*2/5, float64(m.level)/6, float64(m.limit)/8-m.belief.rounds) || r.calls*(1-m.missed) >= max(4, float64(m.level)*2/3) {
		m.learn(*r)
		m.round, m.lastRound = round{}, now
	}
}

func (m *meter) advance(now time.Duration) {
	m.share += max(now-m.updated, 0).Seconds() / float64(max(m.level+m.hung, 1))
	m.updated = max(m.updated, now)
}

// hungAge returns by how much a call must be overtaken to count as hung.
func (m *meter) hungAge() time.Duration {
	if m.slowest == 0 {
		return time.Second
	}
	doubt := 16 * m.slowest / time.Duration(m.gone()) // the slowest of a few may be far from that of all
	return max(m.slowest*3/5+m.passed*4/5+doubt, minHungAge)
}

// wantsProbe reports whether nothing has moved for so long that one more call
// should run. If that is answered, the others are hung. Probes become rarer as the
// silence lasts.
func (m *meter) wantsProbe(now time.Duration) bool {
	silence := now - m.lastAnswer
	return min(silence, now-m.lastStart) > max(m.hungAge(), silence/10)
}
