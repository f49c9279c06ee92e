package incidents

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/prumo/prumo/prumotest"
)

// An inventory is one replica of the last service. Its database has a fixed number
// of workers. A call waits for one, first in first out, until its context ends.
// Work that has begun runs to its end.
type inventory struct {
	*system
	database  *prumotest.Port
	thrashing *thrashing
	cached    map[int]bool
	faulty    bool
}

func (sys *system) newInventory(database string, faulty bool) *inventory {
	inv := &inventory{system: sys, database: sys.world.Port(database), cached: map[int]bool{}, faulty: faulty}
	workers := cmp.Or(sys.workers, sys.size.workers)
	if sys.thrashes {
		inv.thrashing = newThrashing(workers)
	} else {
		inv.database.SetCapacity(workers, 0) // do has each call's time
	}
	if faulty && sys.hung != (span{}) {
		inv.database.Inject(prumotest.Hang(), sys.hung.from, sys.hung.to)
	}
	return inv
}

// An attempt is a request as inventory sees it.
type attempt struct {
	at     time.Duration
	route  string
	luck   float64 // uniform in [0, 1)
	spread float64 // of its time on a worker, as a multiple of the mean
}

// A job is an attempt's time on a worker.
type job struct {
	start, took time.Duration
	wasted      bool // its caller had left by the end
}

// arrive draws an attempt's random numbers. They depend only on the call and on
// how many of its attempts came before, so every setup meets the same bad luck.
func (inv *inventory) arrive(call uint64, route string) attempt {
	var nth uint64
	inv.locked(func() {
		inv.seen[call]++
		nth = inv.seen[call]
	})
	source := rand.New(rand.NewPCG(inv.world.Seed()<<16|nth, call))
	return attempt{at: inv.world.Now(), route: route, luck: source.Float64(), spread: 0.75 + source.Float64()/2}
}

func (inv *inventory) handle(w http.ResponseWriter, r *http.Request) error {
	call, err := strconv.ParseUint(r.URL.Query().Get("call"), 10, 64)
	if err != nil {
		return err
	}
	a := inv.arrive(call, r.URL.Path)
	if inv.copies {
		// The limit also hides MultiReader's WriteTo, so that w does the reading.
		rest := reader(func([]byte) (int, error) { return 0, cmp.Or(inv.do(r.Context(), a), io.EOF) })
		if _, err := io.Copy(w, io.LimitReader(io.MultiReader(bytes.NewReader(make([]byte, 1024)), rest), 1<<20)); err != nil {
			return fmt.Errorf("%w: %w", errCutShort, err)
		}
		return nil
	}
	var failure error
	if inv.status != nil {
		if status := inv.status(a); status != 0 {
			failure = statusError(status)
		}
	}
	if failure != nil && !inv.failsLate {
		return failure
	}
	return cmp.Or(inv.do(r.Context(), a), failure)
}

var errCutShort = errors.New("part of the response was sent")

type reader func([]byte) (int, error)

func (r reader) Read(p []byte) (int, error) { return r(p) }

// A statusError is a failure of inventory's own, with the status that it answers.
type statusError int

func (e statusError) Error() string { return http.StatusText(int(e)) }

// A cache has every key until it empties. Then a key comes back with its first
// call that succeeds. Each call wants a key at random.
type cache struct {
	keys    int
	empties time.Duration
	hit     time.Duration // the time of a call that finds its key
}

func (inv *inventory) do(ctx context.Context, a attempt) error {
	if inv.cache == nil {
		return inv.query(ctx, a)
	}
	key, hit := int(a.luck*float64(inv.cache.keys)), a.at < inv.cache.empties
	inv.locked(func() { hit = hit || inv.cached[key] })
	if hit {
		time.Sleep(scale(inv.cache.hit, a.spread))
		return nil
	}
	err := inv.query(ctx, a)
	if err == nil {
		inv.locked(func() { inv.cached[key] = true })
	}
	return err
}

func (inv *inventory) query(ctx context.Context, a attempt) error {
	err := inv.database.Do(ctx, func() error { return inv.onWorker(ctx, a) })
	if err != nil && inv.hung.has(a.at) && inv.hung.has(inv.world.Now()) {
		inv.locked(func() { inv.timedOut++ })
	}
	return err
}

func (inv *inventory) onWorker(ctx context.Context, a attempt) error {
	a.at = inv.world.Now()
	mean := inv.size.work
	if inv.work != nil {
		mean = inv.work(a)
	}
	j := job{start: a.at, took: scale(mean, a.spread)}
	switch {
	case mean == hangs:
		<-ctx.Done()
		return ctx.Err()
	case inv.thrashes:
		return inv.thrashing.run(ctx, j.took)
	case inv.faulty && inv.stuck.has(a.at):
		j.took += inv.stuck.to - a.at
	}
	time.Sleep(j.took)
	j.wasted = ctx.Err() != nil
	inv.locked(func() { inv.jobs = append(inv.jobs, j) })
	return ctx.Err()
}
