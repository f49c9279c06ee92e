package idempotency

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prumo/prumo/internal/response"
)

const (
	// defaultPatience is how long a request with no deadline waits for a key or a lock.
	defaultPatience = 10 * time.Second

	// The pauses between attempts double from firstPause to lastPause.
	firstPause = 4 * time.Millisecond
	lastPause  = 128 * time.Millisecond

	// Waiting duplicates are outside every gate, so they need a bound of their own.
	// Each costs its body, and about waiterBytes for its connection and goroutine.
	maxWaitingBytes = 64 << 20
	waiterBytes     = 32 << 10
)

// execute runs the request, or returns the record of an earlier one with its key.
//
// Of the requests with one key in a process, one leads and the others wait for
// it. Only the leader uses the database.
func (c *call) execute() (earlier *record, err error) {
	patience := c.r.Context()
	if _, ok := patience.Deadline(); !ok {
		var cancel context.CancelFunc
		patience, cancel = context.WithTimeout(patience, defaultPatience)
		defer cancel()
	}
	if c.claim == nil {
		return c.transact(patience)
	}
	for {
		f, leads := c.store.flights.join(c.claim.id)
		if leads {
			return c.lead(patience, f)
		}
		if err := waitAside(patience, c, f.done); err != nil {
			return nil, err
		}
		if f.stored != nil {
			return f.stored, nil
		}
	}
}

func (c *call) lead(patience context.Context, f *flight) (earlier *record, err error) {
	defer c.store.flights.end(c.claim.id, f)
	if earlier, err = c.transact(patience); earlier != nil {
		f.stored = earlier
	} else if err == nil {
		f.stored = c.claim
	}
	return earlier, err
}

// transact tries once more if the database was unavailable. Another connection
// may work, and can tell whether a commit took place. More attempts would only add
// to the load of a database that is down.
func (c *call) transact(patience context.Context) (*record, error) {
	earlier, first := c.poll(patience)
	if !errors.Is(first, ErrUnavailable) || c.runsLeft == 0 || patience.Err() != nil {
		return earlier, first
	}
	runs := c.runsLeft
	earlier, err := c.poll(patience)
	if err != nil && c.runsLeft == runs {
		return nil, first // nothing was learnt, so a commit is still in doubt
	}
	return earlier, err
}

// poll tries the transaction until the key is free and there is no conflict, or
// patience ends. To wait in the database for a key that another replica holds would
// take a connection, and a few slow keys could then take the whole pool.
func (c *call) poll(patience context.Context) (*record, error) {
	var waitingFor error // why the last attempt had no outcome
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		if back := c.back; back != nil {
			c.back = nil
			if err := back(patience); err != nil {
				return nil, c.giveUp(fmt.Errorf("%w (%v)", ErrInFlight, err)) //nolint:errorlint // the gate's refusal would say that nothing was done
			}
		}
		runs := c.runsLeft
		earlier, err := c.store.backend.transact(c.r.Context(), c.claim, c.run)
		if err != nil && waitingFor != nil && c.runsLeft == runs && c.r.Context().Err() != nil {
			return nil, c.giveUp(waitingFor) // the time ran out during a poll
		}

		switch _, conflicts := errors.AsType[conflict](err); {
		case errors.Is(err, errClaimed):
			waitingFor = ErrInFlight
			if err := waitAside(patience, c, time.After(jitter(pause))); err != nil {
				return nil, err
			}
		case conflicts:
			waitingFor = fmt.Errorf("%w: %w", ErrUnavailable, err)
			if c.runsLeft == 0 || !receive(patience, time.After(jitter(pause))) {
				return nil, c.giveUp(waitingFor)
			}
		default:
			return earlier, err
		}
	}
}

// waitAside waits as a duplicate: with no slot in the request's gate, which other
// keys can use meanwhile.
func waitAside[T any](patience context.Context, c *call, ready <-chan T) error {
	cost := int64(len(c.body) + waiterBytes)
	defer c.store.waiting.Add(-cost)
	if total := c.store.waiting.Add(cost); total > maxWaitingBytes && total > cost {
		return ErrInFlight
	}
	if c.back == nil {
		c.back = response.StandAside(patience)
	}
	if !receive(patience, ready) {
		return c.giveUp(ErrInFlight)
	}
	return nil
}

// giveUp returns err, unless the wait ended because the request was cancelled.
func (c *call) giveUp(err error) error {
	if errors.Is(c.r.Context().Err(), context.Canceled) {
		return context.Canceled
	}
	return err
}

func receive[T any](ctx context.Context, ready <-chan T) bool {
	select {
	case <-ready:
		return true
	case <-ctx.Done():
		return false
	}
}

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// A flight is the run of the request that leads for a key.
type flight struct {
	done   chan struct{}
	stored *record // set before done is closed, unless the request failed
}

type flights struct {
	mu   sync.Mutex
	byID map[digest]*flight
}

// join returns the flight for id. If the caller leads it, it must call end.
func (fs *flights) join(id digest) (f *flight, leads bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f, ok := fs.byID[id]; ok {
		return f, false
	}
	f = &flight{done: make(chan struct{})}
	fs.byID[id] = f
	return f, true
}

func (fs *flights) end(id digest, f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.byID, id)
	close(f.done)
}
