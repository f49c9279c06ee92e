package shed

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// A model is a service whose rounds have exactly the cost that it describes.
type model struct{ knee, base, power float64 }

func (m model) round(level float64) round {
	n, cost := max(level, 8), m.base*math.Pow(max(level/m.knee, 1), m.power)
	return round{calls: n, answered: n, time: n * cost, squares: n * cost * cost, found: n * level, seen: n * level}
}

// drive returns l after rounds in which up to demand calls want to run.
func (m model) drive(l limiter, demand, rounds int) limiter {
	for range rounds {
		r := m.round(float64(min(l.limit, demand)))
		r.full = demand >= l.limit
		l.makeRoom(min(l.limit, demand), r.time/r.calls, answered)
		l.learn(r)
	}
	return l
}

func TestLimiterFindsTheKnee(t *testing.T) {
	const overload = math.MaxInt
	for _, knee := range []float64{4, 30, 500} {
		usual := model{knee, 0.04, 1}
		tests := []struct {
			name      string
			service   model
			demand    int
			low, high float64 // in knees of the service
			found     bool
		}{
			{"a queue", usual, overload, 1, 2, true},
			{"thrashing", model{knee, 0.04, 1.7}, overload, 0.75, 1.3, true},
			{"slower workers", model{knee, 0.4, 1}, overload, 1, 2.5, true},
			{"half of the workers", model{knee / 2, 0.04, 1}, overload, 0.9, 2, true},
			{"slower work with no bottleneck", model{50 * knee, 0.4, 1}, int(5 * knee), 0.15, 0.5, false},
		}
		for _, tt := range tests {
			t.Run(fmt.Sprint(tt.name, " after a knee of ", knee), func(t *testing.T) {
				l := usual.drive(newLimiter(), int(knee/2), 30)
				l = tt.service.drive(l, tt.demand, 40)
				if got := float64(l.limit) / tt.service.knee; got < tt.low || got > tt.high || l.hasBottleneck() != tt.found {
					t.Errorf("the limit is %.2f knees (%s), want %v to %v (found: %v)", got, l.reason, tt.low, tt.high, tt.found)
				}
			})
		}
	}
}

func TestLimiterTellsThrashingFromAQueue(t *testing.T) {
	for power, want := range map[float64]string{1: atBottleneck, 1.8: thrashes} {
		service := model{16, 0.04, power}
		if l := service.drive(service.drive(newLimiter(), 8, 30), math.MaxInt, 40); l.reason != want {
			t.Errorf("with a power of %v, the reason is %q, want %q", power, l.reason, want)
		}
	}
}

func TestLimiterNoticesMoreWorkers(t *testing.T) {
	l := model{8, 0.04, 1.7}.drive(newLimiter(), 4, 30)
	l = model{8, 0.04, 1.7}.drive(l, math.MaxInt, 100)
	if l = (model{80, 0.04, 1.7}).drive(l, math.MaxInt, 100); l.limit < 60 {
		t.Errorf("limit = %d, want about 80", l.limit)
	}
}

func TestLimiterKeepsTheWaitForTheCPUShort(t *testing.T) {
	l, flat := newLimiter(), model{knee: 1e6, base: 0.3, power: 1}
	for range 40 {
		r := flat.round(float64(l.limit))
		r.cpuWait, r.cpuRoom = 0.005*r.found, 0.2*r.found // 5 ms for each running call
		l.makeRoom(l.limit, flat.base, answered)
		l.learn(r)
	}
	if l.limit != 40 || !l.hasBottleneck() {
		t.Errorf("limit = %d (%s), want 40 and a bottleneck", l.limit, l.reason)
	}
}

func TestOneQuickFirstCallShowsNoBottleneck(t *testing.T) {
	m := newMeter()
	m.end(m.begin(0), answered, 3*time.Millisecond, 3*time.Millisecond)

	// The others take 160 ms at any level, and one starts every 8 ms.
	const gap, latency = 8 * time.Millisecond, 160 * time.Millisecond
	var running []reading
	for now := gap; now < time.Second; now += gap {
		if running = append(running, m.begin(now)); now-running[0].at == latency {
			m.end(running[0], answered, latency, now)
			running = running[1:]
		}
		if m.limit < len(running) {
			t.Fatalf("after %v, the limit is %d (%s), with %d calls running", now, m.limit, m.reason, len(running))
		}
	}
}

func TestLimiterSurvivesAnyRounds(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 2)), newLimiter()
	for range 3000 {
		r := model{1, math.Pow(10, 11*random.Float64()-6), 0}.round(math.Pow(10, 5*random.Float64()))
		r.answered = math.Round(r.calls * float64(random.IntN(5)) / 4)
		r.hungTime, r.full = r.time*random.ExpFloat64(), random.IntN(2) == 0
		if l.learn(r); l.limit < 1 || l.limit > 1e6 || math.IsNaN(l.belief.thrash+l.belief.overall.mean) {
			t.Fatalf("limit = %d and base = %v after %+v", l.limit, l.belief.overall, r)
		}
	}
}
