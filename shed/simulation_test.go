package shed_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/shed"
)

const (
	ms      = time.Millisecond
	sec     = time.Second
	forever = time.Duration(math.MaxInt64)
)

var seed = flag.Uint64("seed", 1, "of the simulated calls")

// A job is one simulated call.
type job struct {
	at       time.Duration // of arrival
	size     float64       // a random number in [0, 1), which sets the length of the work
	timeout  time.Duration
	hidden   bool // the caller leaves at the timeout, but sets no deadline
	priority shed.Priority
	tenant   string
	op       func(context.Context) error // replaces the service's work
	label    string

	took time.Duration
	err  error
}

func (j job) succeeded() bool { return j.err == nil && j.took <= j.timeout }
func (j job) refused() bool   { return errors.Is(j.err, shed.ErrOverloaded) }

type jobs []job

// poisson returns open-loop arrivals between two times.
func poisson(stream uint64, rate float64, from, to, timeout time.Duration) jobs {
	random := rand.New(rand.NewPCG(*seed, stream<<48^uint64(from)))
	var js jobs
	for at := from; ; {
		if at += time.Duration(random.ExpFloat64() / rate * float64(sec)); at >= to {
			return js
		}
		js = append(js, job{at: at, size: random.Float64(), timeout: timeout})
	}
}

// bursts returns n calls at once, again and again.
func bursts(n int, to, every, timeout time.Duration) jobs {
	random := rand.New(rand.NewPCG(*seed, uint64(n)))
	var js jobs
	for at := time.Duration(0); at < to; at += every {
		for i := range n {
			js = append(js, job{at: at + time.Duration(i), size: random.Float64(), timeout: timeout})
		}
	}
	return js
}

func (js jobs) with(change func(*job)) jobs {
	for i := range js {
		change(&js[i])
	}
	return js
}

func (js jobs) where(keep func(job) bool) jobs {
	return slices.DeleteFunc(slices.Clone(js), func(j job) bool { return !keep(j) })
}

func (js jobs) between(from, to time.Duration) jobs {
	return js.where(func(j job) bool { return from <= j.at && j.at < to })
}

func (js jobs) labelled(label string) jobs {
	return js.where(func(j job) bool { return j.label == label })
}

// share is NaN if there are no jobs, which fails atLeast and atMost.
func (js jobs) share(of func(job) bool) float64 { return float64(len(js.where(of))) / float64(len(js)) }

// goodput returns the successes a second among the arrivals of a period.
func (js jobs) goodput(from, to time.Duration) float64 {
	return float64(len(js.between(from, to).where(job.succeeded))) / (to - from).Seconds()
}

// p99 returns that percentile of the time that the successes took, in seconds.
func (js jobs) p99() float64 {
	var took []time.Duration
	for _, j := range js.where(job.succeeded) {
		took = append(took, j.took)
	}
	if len(took) == 0 {
		return math.NaN()
	}
	slices.Sort(took)
	return took[len(took)*99/100].Seconds()
}

// A work gives the length of a job that starts at a given time.
type work func(now time.Duration, size float64) time.Duration

// about is within a quarter of mean.
func about(mean time.Duration) work {
	return func(_ time.Duration, size float64) time.Duration {
		return time.Duration(float64(mean) * (0.75 + size/2))
	}
}

func exponential(mean time.Duration) work {
	return func(_ time.Duration, size float64) time.Duration {
		return time.Duration(float64(mean) * -math.Log(1-size))
	}
}

// mixed is slow for a share of the jobs.
func mixed(quick, slow time.Duration, share float64) work {
	return func(_ time.Duration, size float64) time.Duration {
		if size < share {
			return slow
		}
		return quick
	}
}

// except is other for a period, and w outside it.
func (w work) except(from, to time.Duration, other work) work {
	return func(now time.Duration, size float64) time.Duration {
		if from <= now && now < to {
			return other(now, size)
		}
		return w(now, size)
	}
}

// A service does the jobs. With workers, jobs queue for one, and work that has
// begun runs to its end. With none, there is no bottleneck, and work stops with
// its context.
type service struct {
	workers int
	work    work
}

// run plays js in fake time, through gate unless that is nil, and returns them
// with their results.
func (s service) run(t *testing.T, gate *shed.Gate, js jobs) jobs {
	t.Helper()
	js = slices.Clone(js)
	slices.SortStableFunc(js, func(a, b job) int { return cmp.Compare(a.at, b.at) })
	synctest.Test(t, func(*testing.T) {
		start := time.Now()
		workers := make(chan struct{}, s.workers)
		var wg sync.WaitGroup
		for i := range js {
			j := &js[i]
			time.Sleep(j.at - time.Since(start))
			op := j.op
			if op == nil {
				op = func(ctx context.Context) error { return s.do(ctx, workers, start, j.size) }
			}
			wg.Go(func() { j.call(gate, op) })
		}
		wg.Wait()
	})
	return js
}

func (j *job) call(gate *shed.Gate, op func(context.Context) error) {
	ctx, cancel := context.WithCancel(shed.WithTenant(shed.WithPriority(context.Background(), j.priority), j.tenant))
	defer cancel()
	if j.hidden {
		defer time.AfterFunc(j.timeout, cancel).Stop()
	} else if j.timeout != forever {
		ctx, cancel = context.WithTimeout(ctx, j.timeout)
		defer cancel()
	}
	start := time.Now()
	if gate == nil {
		j.err = op(ctx)
	} else {
		j.err = gate.Do(ctx, op)
	}
	j.took = time.Since(start)
}

func (s service) do(ctx context.Context, workers chan struct{}, start time.Time, size float64) error {
	if s.workers == 0 {
		return sleep(ctx, s.work(time.Since(start), size))
	}
	select {
	case workers <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	time.Sleep(s.work(time.Since(start), size))
	<-workers
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func atLeast(t *testing.T, what string, got, want float64) {
	t.Helper()
	if got >= want {
		t.Logf("%s = %.4f", what, got)
	} else {
		t.Errorf("%s = %.4f, want at least %.4f", what, got, want)
	}
}

func atMost(t *testing.T, what string, got, want float64) {
	t.Helper()
	if got <= want {
		t.Logf("%s = %.4f", what, got)
	} else {
		t.Errorf("%s = %.4f, want at most %.4f", what, got, want)
	}
}
