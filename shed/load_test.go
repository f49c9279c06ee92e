package shed_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prumo/prumo/shed"
)

// These tests check what the documentation promises. bench/score judges the limit.

// A size is a service, and the timeout of its callers.
type size struct {
	workers       int
	work, timeout time.Duration
}

func (s size) String() string {
	return fmt.Sprintf("%d workers of %v within %v", s.workers, s.work, s.timeout)
}
func (s size) capacity() float64 { return float64(s.workers) / s.work.Seconds() }
func (s size) service() service  { return service{workers: s.workers, work: about(s.work)} }

// load returns arrivals at a multiple of capacity, between two times in timeouts.
func (s size) load(multiple float64, from, to int) jobs {
	return poisson(uint64(100*multiple), multiple*s.capacity(), s.at(from), s.at(to), s.timeout)
}

func (s size) at(timeouts int) time.Duration { return time.Duration(timeouts) * s.timeout }

var (
	medium = size{8, 40 * ms, sec}
	sizes  = []size{medium, {3, 600 * ms, 30 * sec}}
)

func eachSize(t *testing.T, test func(*testing.T, size)) {
	for _, s := range sizes {
		t.Run(s.String(), func(t *testing.T) { test(t, s) })
	}
}

func TestOverloadKeepsGoodputAndLatency(t *testing.T) {
	for _, limit := range []int{0, 8} {
		t.Run(fmt.Sprint("Limit ", limit), func(t *testing.T) {
			eachSize(t, func(t *testing.T, s size) {
				gate := &shed.Gate{Limit: limit}
				got := s.service().run(t, gate, slices.Concat(s.load(0.8, 0, 2), s.load(3, 2, 10)))
				atLeast(t, "goodput", got.goodput(s.at(2), s.at(10))/s.capacity(), 0.95)
				lasting := got.between(s.at(7), s.at(9))
				atMost(t, "p99, in timeouts", lasting.p99()/s.timeout.Seconds(), 0.4)
				atMost(t, "slow refusals", lasting.share(func(j job) bool { return j.refused() && j.took > s.timeout/4 }), 0.01)
				atLeast(t, "refusals of a standing queue", float64(gate.Stats().Refusals.StandingQueue), 1)
			})
		})
	}
}

func TestCallersWhoLeaveEarlyGetAnswers(t *testing.T) {
	js := poisson(1, 400, 0, 8*sec, 300*ms).with(func(j *job) { j.hidden = true })
	got := medium.service().run(t, new(shed.Gate), js)
	atLeast(t, "goodput", got.goodput(4*sec, 8*sec)/medium.capacity(), 0.9)
}

func TestHangFailsFast(t *testing.T) {
	eachSize(t, func(t *testing.T, s size) {
		hung := service{work: about(s.work).except(s.at(2), s.at(10), about(time.Hour))}
		got := hung.run(t, new(shed.Gate), s.load(0.8, 0, 14))
		quick := func(j job) bool { return j.refused() && j.took < s.timeout/20 }
		atLeast(t, "quick refusals", got.between(s.at(5), s.at(10)).share(quick), 0.9)
		atLeast(t, "successes afterwards", got.between(s.at(12), forever).share(job.succeeded), 1)
	})
}

func TestTenantsShareAnOverload(t *testing.T) {
	eachSize(t, func(t *testing.T, s size) {
		js := s.load(0.5, 0, 8)
		for i := range js {
			js[i].tenant, js[i].label = fmt.Sprint(i%19), "small"
		}
		js = slices.Concat(js, s.load(4, 2, 8).with(func(j *job) { j.tenant = "large" }))
		got := s.service().run(t, new(shed.Gate), js)
		atLeast(t, "successes of the small tenants", got.labelled("small").share(job.succeeded), 0.97)
		atLeast(t, "goodput", got.goodput(s.at(2), s.at(8))/s.capacity(), 0.95)
	})
}

func TestPrioritiesUnderOverload(t *testing.T) {
	eachSize(t, func(t *testing.T, s size) {
		js := s.load(3, 0, 12)
		for i := range js {
			js[i].priority = []shed.Priority{shed.Low, shed.Normal, shed.High, shed.Low, shed.Normal}[i%5]
		}
		got := s.service().run(t, new(shed.Gate), js)
		succeeded := func(p shed.Priority) float64 {
			return got.where(func(j job) bool { return j.priority == p }).share(job.succeeded)
		}
		atLeast(t, "High", succeeded(shed.High), 0.9)
		atMost(t, "Low, for each Normal", succeeded(shed.Low)/succeeded(shed.Normal), 0.2)
	})
}

func TestNoWorseThanNoGate(t *testing.T) {
	steady := func(rate float64) jobs { return poisson(1, rate, 0, 8*sec, sec) }
	warm := func(w work) service { return service{work: w.except(0, 2*sec, about(20*ms))} }
	tests := []struct {
		name    string
		service service
		jobs    jobs
	}{
		{"one call a second", medium.service(), poisson(1, 1, 0, 100*sec, sec)},
		{"load near capacity", medium.service(), steady(180)},
		{"bursts that just fit the deadline", medium.service(), bursts(170, 9*sec, 3*sec, sec)},
		{"wide bursts with no bottleneck", service{work: about(200 * ms)}, bursts(1000, 6*sec, 3*sec, sec)},
		{"a cold start with slow work", service{work: about(600 * ms)}, steady(200)},
		{"work that becomes far slower", warm(about(300 * ms)), steady(200)},
		{"uneven work", service{workers: 32, work: exponential(80 * ms)}, steady(300)},
		{"work of two kinds", service{workers: 32, work: mixed(5*ms, 200*ms, 0.1)}, steady(500)},
		{"most calls hang", warm(mixed(20*ms, time.Hour, 0.6)), steady(300)},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			without := tt.service.run(t, nil, tt.jobs).share(job.succeeded)
			atLeast(t, "successes", tt.service.run(t, new(shed.Gate), tt.jobs).share(job.succeeded), without-0.05)
		})
	}
}

// nuisances are calls that say nothing about the service.
var nuisances = []struct {
	name   string
	change func(*job)
}{
	{"tiny deadlines", func(j *job) { j.timeout = 5 * ms }},
	{"tiny deadlines that the work ignores", func(j *job) {
		j.timeout = 5 * ms
		j.op = func(context.Context) error { return sleep(context.Background(), 300*ms) }
	}},
	{"callers who leave at once", func(j *job) { j.timeout, j.hidden = 5*ms, true }},
	{"work that fails at once", func(j *job) { j.op = func(context.Context) error { return errors.ErrUnsupported } }},
}

func TestNuisancesDoNotMoveTheLimit(t *testing.T) {
	for _, n := range nuisances {
		t.Run(n.name, func(t *testing.T) {
			want, gate := new(shed.Gate).Stats().Limit, new(shed.Gate)
			service{work: about(40 * ms)}.run(t, gate, poisson(1, 500, 0, sec, sec).with(n.change))
			if got := gate.Stats().Limit; got != want {
				t.Errorf("Limit = %d, want %d", got, want)
			}
		})
	}
}

func TestNuisancesDoNotUseUpTheLimit(t *testing.T) {
	for _, n := range nuisances {
		t.Run(n.name, func(t *testing.T) {
			others := poisson(1, 200, 0, 4*sec, sec).with(func(j *job) { j.label = "others" })
			js := slices.Concat(others, poisson(2, 500, 0, 4*sec, sec).with(n.change))
			got := service{work: about(100 * ms)}.run(t, new(shed.Gate), js).labelled("others")
			atLeast(t, "successes", got.share(job.succeeded), 0.99)
		})
	}
}

func TestErrorsThatTakeWorkGetRoom(t *testing.T) {
	notFound := func(ctx context.Context) error { return errors.Join(sleep(ctx, 200*ms), errors.ErrUnsupported) }
	got := service{}.run(t, new(shed.Gate), poisson(1, 1000, 0, 2*sec, sec).with(func(j *job) { j.op = notFound }))
	atMost(t, "refused", got.share(job.refused), 0)
}

func TestCallsThatNeverEndDoNotHoldTheGate(t *testing.T) {
	stuck := bursts(64, 1, 1, forever).with(func(j *job) {
		j.op = func(ctx context.Context) error { return sleep(ctx, time.Hour) }
	})
	got := medium.service().run(t, new(shed.Gate), slices.Concat(stuck, medium.load(0.5, 1, 6)))
	atLeast(t, "successes", got.between(3*sec, forever).share(job.succeeded), 1)
}

// A pool gives a free worker to any waiter, as database/sql does with a connection.
type pool struct {
	mu         sync.Mutex
	random     *rand.Rand
	free       int
	waiters    []chan struct{}
	calls, sum int // of the waiters that each call found
}

func (p *pool) do(work time.Duration) {
	turn := make(chan struct{})
	p.change(func() {
		p.calls, p.sum = p.calls+1, p.sum+len(p.waiters)
		p.waiters = append(p.waiters, turn)
	})
	<-turn
	time.Sleep(work)
	p.change(func() { p.free++ })
}

func (p *pool) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f(); p.free > 0 && len(p.waiters) > 0 {
		i := p.random.IntN(len(p.waiters))
		close(p.waiters[i])
		p.free, p.waiters = p.free-1, slices.Delete(p.waiters, i, i+1)
	}
}

func TestQueueInAPoolThatServesAtRandom(t *testing.T) {
	const runs, workers = 8, 8
	for _, tt := range []struct {
		name string
		work work
		most float64
	}{
		{"steady work", about(40 * ms), 6},
		// The first round is seconds late. Until then, the ceiling must not rise.
		{"slow first calls", about(40*ms).except(0, 100*ms, about(200*ms)), 75},
	} {
		t.Run(tt.name, func(t *testing.T) {
			waiting := 0.0
			for run := range uint64(runs) {
				p := &pool{random: rand.New(rand.NewPCG(*seed, run)), free: workers}
				service{}.run(t, new(shed.Gate), poisson(run, 600, 0, 5*sec, 5*sec).with(func(j *job) {
					work := tt.work(j.at, j.size)
					j.op = func(context.Context) error { p.do(work); return nil }
				}))
				waiting += float64(p.sum) / float64(p.calls) / runs
			}
			atMost(t, "calls waiting in the pool, for each worker", waiting/workers, tt.most)
		})
	}
}
