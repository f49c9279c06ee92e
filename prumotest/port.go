package prumotest

import (
	"cmp"
	"container/list"
	"context"
	"fmt"
	"net"
	"time"
)

// A Port stands for a dependency that is not HTTP, such as a database or a queue.
// Its fake calls [Port.Call] or [Port.Do] in each method, and so gets the faults
// and the capacity that the test sets.
type Port struct {
	target
	workers
}

// Port returns the port of a name, which it makes if it is new.
func (w *World) Port(name string) *Port {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.ports[name]
	if p == nil {
		p = &Port{target: w.newTarget(name)}
		p.port, w.ports[name] = true, p
		w.targets = append(w.targets, &p.target)
	}
	return p
}

// SetCapacity gives the port a number of workers, like a pool of connections. Each
// takes work for a call, give or take a quarter, so it serves workers/work calls a
// second. Zero workers is no limit. It may be called again at any time.
//
// Calls wait for a worker in order of arrival, until their context ends. Work that
// has begun keeps its worker to the end, even if its caller has left.
func (p *Port) SetCapacity(workers int, work time.Duration) { p.resize(p.world, workers, work) }

// Call is one round trip, of 100 µs if nothing is set. It returns the error of a
// fault, or that of ctx as soon as ctx ends. Hold no mutex while you call it.
func (p *Port) Call(ctx context.Context) error { return p.call(ctx, func() error { return nil }) }

// Do is [Port.Call] for a call that has an effect. It runs op on a worker, at the
// end of the work, and returns op's error. op does not run if the call has failed
// by then. Under [LoseAnswers] it runs, and Do returns ECONNRESET.
func (p *Port) Do(ctx context.Context, op func() error) error {
	return p.call(ctx, func() error {
		err := op()
		if err == nil && p.world.spy.done(p.name) {
			return p.fail("read", errReset)
		}
		return err
	})
}

func (p *Port) call(ctx context.Context, op func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := p.world
	w.mu.Lock()
	p.attempts = append(p.attempts, w.Now())
	w.mu.Unlock()
	time.Sleep(latency)
	if p.isDown() {
		return p.fail("dial", errRefused)
	}

	f := p.draw(&p.workers, nil)
	if f.hangUntil > 0 {
		if err := w.sleepUntil(ctx, f.hangUntil); err != nil {
			return err
		}
	}
	if f.status != 0 {
		return fmt.Errorf("%s at %s: %w", injectedText, p.name, StatusError(f.status))
	}
	if err := p.acquire(ctx, w); err != nil {
		return err
	}
	if f.work > 0 {
		end := later(w.Now(), f.work)
		if err := w.sleepUntil(ctx, end); err != nil {
			w.At(end, func() { p.release(w) })
			return err
		}
	}
	defer p.release(w)
	if p.isDown() {
		return p.fail("read", errReset)
	}
	if err := op(); !f.lost {
		return err
	}
	return p.fail("read", errReset)
}

func (p *Port) isDown() bool {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	return p.active(down, p.world.Now()) != nil
}

func (p *Port) fail(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: hostAddr(p.name), Err: err}
}

// workers are a semaphore that serves in order of arrival, and can change size.
type workers struct {
	limit, busy int
	work        time.Duration
	queue       list.List // of chan struct{}, closed when its call has a worker
}

func (ws *workers) resize(w *World, limit int, work time.Duration) {
	if limit < 0 || work < 0 {
		panic(fmt.Sprintf("prumotest: SetCapacity(%d, %v): neither may be negative", limit, work))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	ws.limit, ws.work = limit, work
	ws.admit()
}

func (ws *workers) free() bool { return ws.limit == 0 || ws.busy < ws.limit }

func (ws *workers) admit() {
	for ws.free() && ws.queue.Len() > 0 {
		ws.busy++
		close(ws.queue.Remove(ws.queue.Front()).(chan struct{}))
	}
}

func (ws *workers) acquire(ctx context.Context, w *World) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ws.free() {
		ws.busy++
		return nil
	}
	admitted := make(chan struct{})
	place := ws.queue.PushBack(admitted)
	w.mu.Unlock()
	select {
	case <-admitted:
	case <-ctx.Done():
	case <-w.ctx.Done():
	}
	w.mu.Lock()
	select {
	case <-admitted:
		return nil
	default:
		ws.queue.Remove(place)
		return cmp.Or(ctx.Err(), w.ctx.Err())
	}
}

func (ws *workers) release(w *World) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ws.busy--
	ws.admit()
}
