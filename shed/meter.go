package shed

import (
	"math"
	"slices"
	"time"
)

const (
	minRound = 8                     // calls
	minHung  = 50 * time.Millisecond // a pause of the process can last this long
	maxHung  = 10_000                // bounds the memory of calls that never end
)

// A meter groups the calls of a measured limit in rounds, by when they start. It
// hands a round to the limiter once all its calls have ended, since the first to
// end are the quickest, and would make any limit look good.
//
// A call that later ones overtake by far is not in the bottleneck's queue. It is
// hung: its round goes on without it, and it stops counting towards the limit.
type meter struct {
	limiter
	rounds []openRound // oldest first
	first  int         // the number of rounds[0]; the calls of earlier ones are hung
	hung   int

	recent, mean, square float64       // moving averages of the answers' latency, in seconds
	answers              float64       // that they have seen, up to their memory
	lastAnswer           time.Duration // or when the gate was last empty
	lastStart            time.Duration
	area                 float64
	level                int
	updated              time.Duration
}

type openRound struct {
	round
	started, running int
	stale            bool
	lastStart        time.Duration
}

func newMeter() *meter { return &meter{limiter: newLimiter()} }

// begin adds c to a round.
func (m *meter) begin(c *call, now time.Duration) {
	m.advance(now)
	m.level++
	c.area = m.area
	limit, last := m.limit(), len(m.rounds)-1
	if last < 0 || m.rounds[last].isComplete() || m.rounds[last].stale || now-m.lastStart > m.hungAge() && m.rounds[last].running > 0 && c.level > limit {
		m.rounds = append(m.rounds, openRound{round: round{limit: limit}})
		last++
	}
	r := &m.rounds[last]
	r.started++
	r.limit = limit
	r.running++
	r.peak = max(r.peak, c.level)
	c.round, r.lastStart, m.lastStart = m.first+last, now, now
	if c.level == 1 {
		m.lastAnswer = now
	}
}

func (r *openRound) isComplete() bool { return r.started >= max(int(minRound), r.peak/int(4)) }

// end takes c out of its round, and closes the rounds that are over.
func (m *meter) end(c *call, o outcome, now time.Duration) {
	latency := c.latency(now).Seconds()
	m.advance(now)
	if c.round < m.first {
		m.hung--
	} else {
		r := &m.rounds[c.round-m.first]
		r.running--
		m.level--
		if o == answered || o == unanswered {
			seen := float64(c.level)
			if latency > 0 {
				seen = (m.area - c.area) / latency
			}
			r.add(float64(c.level), seen, latency, o == answered)
		}
	}
	overtaken := time.Duration(math.MinInt64)
	if o == answered {
		m.answers = min(m.answers+1, 64)
		m.mean += (latency - m.mean) / m.answers
		m.square += (latency*latency - m.square) / m.answers
		m.lastAnswer = now
		m.recent += (latency - m.recent) / min(m.answers, 16)
		m.quick(c.level, m.recent)
		if c.round > m.first {
			overtaken = c.started - m.hungAge()
		}
	}

	over := 0
	for ; over < len(m.rounds); over++ {
		r := &m.rounds[over]
		if r.running > 0 && r.lastStart >= overtaken || over == len(m.rounds)-1 && !r.isComplete() {
			break
		}
		m.level -= r.running
		if m.hung += r.running; r.calls > 0 && !r.stale {
			m.next(r.round)
		}
	}
	if over > 0 {
		m.rounds, m.first = slices.Delete(m.rounds, 0, over), m.first+over
	}
}

// hungAge returns by how much a call must be overtaken to count as hung.
func (m *meter) hungAge() time.Duration {
	deviation := math.Sqrt(max(m.square-m.mean*m.mean, 0))
	return max(time.Duration(2*(m.mean+2*deviation)*float64(time.Second)), minHung)
}

// wantsProbe reports whether nothing has moved for so long that one more call
// should run. If that is answered, the others are hung.
func (m *meter) wantsProbe(now time.Duration) bool {
	silence := now - m.lastAnswer
	return min(silence, now-m.lastStart) > max(m.hungAge(), silence/8)
}

func (m *meter) advance(now time.Duration) {
	if now > m.updated {
		m.area += float64(m.level) * (now - m.updated).Seconds()
		m.updated = now
	}
}
