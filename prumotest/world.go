package prumotest

import (
	"context"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Forever is the end of a span that has no end.
const Forever time.Duration = math.MaxInt64

const (
	seedVariable = "PRUMOTEST_SEED"

	// windDown is how long goroutines have to return once a world has ended.
	windDown = 10 * time.Minute
)

// A World is a network of hosts, with a virtual clock. Its methods are safe for
// concurrent use by the goroutines that the test starts.
type World struct {
	t        *testing.T
	seed     uint64
	windDown time.Duration
	began    time.Time
	ctx      context.Context // ends with the world

	progress  atomic.Uint64 // grows as the world runs, for the watchdog
	abandoned atomic.Bool   // the watchdog has failed the test
	never     chan struct{} // made outside the bubble, so waiting for it stops the clock

	// mu guards the whole world, with its hosts and connections.
	mu       sync.Mutex
	bubble   string // its name in stack traces
	hosts    map[string]*Host
	ports    map[string]*Port
	byIP     map[string]*Replica
	targets  []*target // the hosts and ports, oldest first
	links    map[*link]struct{}
	lastLink int
	loads    []*loadRun
	events   []event
	spy      *spy // nil outside a review
}

// Run calls test with a new world, inside [synctest.Test]. Make everything that
// the service needs inside test, and use the t that it is given. When test returns,
// the world stops its servers and closes its connections. A goroutine that is still
// there ten virtual minutes later fails the test.
//
// The seed is 1, or the number in the environment variable PRUMOTEST_SEED. It
// decides when calls arrive and which of them meet a fault. It does not decide the
// order of goroutines, or the service's own random numbers.
func Run(t *testing.T, test func(t *testing.T, w *World)) {
	t.Helper()
	RunSeed(t, defaultSeed(t), test)
}

// RunSeed is [Run] with a given seed.
func RunSeed(t *testing.T, seed uint64, test func(t *testing.T, w *World)) {
	t.Helper()
	w := newWorld(seed)
	end := w.run(t, test)
	if end.left != "" {
		end.problem = "goroutines were left after the world ended:" + end.left + "\nEnd each with a context, such as t.Context(), or in t.Cleanup."
	}
	if end.problem != "" {
		t.Error("prumotest: " + end.problem)
	}
	if end.problem != "" || end.failed {
		t.Logf("prumotest: the seed was %d (%s)\n%s", seed, seedVariable, w.Timeline())
		t.FailNow()
	}
}

func defaultSeed(t *testing.T) uint64 {
	t.Helper()
	text := os.Getenv(seedVariable)
	if text == "" {
		return 1
	}
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("prumotest: %s is %q: set it to a whole number that is not negative", seedVariable, text)
	}
	return seed
}

func newWorld(seed uint64) *World {
	return &World{
		seed:     seed,
		windDown: windDown,
		never:    make(chan struct{}),
		hosts:    map[string]*Host{},
		ports:    map[string]*Port{},
		byIP:     map[string]*Replica{},
		links:    map[*link]struct{}{},
	}
}

// An ending says how a world ended.
type ending struct {
	failed  bool   // the test reported a failure
	problem string // why the world could not go on
	left    string // the places of the goroutines that outlived it
}

// run keeps the calling goroutine outside the bubble, as the watchdog. Nothing can
// end a bubble that is stuck, so such a bubble is left behind.
func (w *World) run(t *testing.T, test func(*testing.T, *World)) ending {
	ended := make(chan ending, 1)
	go func() {
		var finished, failed atomic.Bool
		defer func() {
			var end ending
			if cause := recover(); cause != nil {
				end = w.explainDeadlock(cause, finished.Load())
			}
			end.failed = failed.Load()
			ended <- end
		}()
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(w.reportingRealDials(context.Background()))
			w.mu.Lock()
			w.t, w.ctx, w.began, w.bubble = t, ctx, time.Now(), currentGoroutine().bubble
			w.mu.Unlock()
			t.Cleanup(func() { // the first, so it runs after the test's own
				w.haltIfAbandoned()
				cancel()
				w.disconnect()
				time.Sleep(w.windDown)
				finished.Store(true)
				failed.Store(t.Failed())
			})
			test(t, w)
		})
	}()
	return w.watch(ended)
}

// haltIfAbandoned keeps a bubble that came unstuck from using a finished test.
func (w *World) haltIfAbandoned() {
	if w.abandoned.Load() {
		<-w.never
	}
}

func (w *World) disconnect() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.targets {
		t.faults = nil // or a loop that retries a port would not end
	}
	for _, r := range w.byIP {
		r.listener.close()
	}
	for l := range w.links {
		l.reset()
	}
}

// Seed returns the world's seed, for random numbers of the test's own.
func (w *World) Seed() uint64 { return w.seed }

// Now returns the time since the world began. To let time pass, call [time.Sleep].
func (w *World) Now() time.Duration {
	w.progress.Add(1)
	return time.Since(w.began)
}

// At calls f in a new goroutine at time t, unless the world has ended by then.
// Use it to add or stop a replica while [World.Load] runs.
func (w *World) At(t time.Duration, f func()) {
	go func() {
		if w.sleepUntil(context.Background(), t) == nil {
			f()
		}
	}()
}

// sleepUntil returns an error if ctx or the world ends before t.
func (w *World) sleepUntil(ctx context.Context, t time.Duration) error {
	// An expired timer in a select can crash the race detector inside a bubble.
	// A context's timer is not affected.
	wait := w.ctx
	if t != Forever {
		var cancel context.CancelFunc
		wait, cancel = context.WithDeadline(wait, w.began.Add(t))
		defer cancel()
	}
	select {
	case <-wait.Done():
		w.haltIfAbandoned()
		return w.ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// random returns a sequence that depends only on the seed and on name, so that
// adding a host or a load changes nothing for the others.
func (w *World) random(name string) *rand.Rand {
	h := fnv.New64a()
	h.Write([]byte(name))
	return rand.New(rand.NewPCG(w.seed, h.Sum64()))
}

// later returns t+d, where t or d may be Forever.
func later(t, d time.Duration) time.Duration {
	if d > Forever-t {
		return Forever
	}
	return t + d
}
