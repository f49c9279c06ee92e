package shed

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Without the yield, each of these calls would end before the next one began,
// and the gate would never count more than one.
func TestGateSeesCallsInTheRunQueue(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	gate := &Gate{Limit: 100, MaxWait: time.Hour}
	_ = gate.Do(t.Context(), func(context.Context) error {
		time.Sleep(50 * time.Millisecond)
		return nil
	})

	const calls = 40
	var (
		wg   sync.WaitGroup
		mu   sync.Mutex
		most int
	)
	for range calls {
		wg.Go(func() {
			_ = gate.Do(t.Context(), func(context.Context) error {
				mu.Lock()
				defer mu.Unlock()
				most = max(most, gate.Stats().Running)
				return nil
			})
		})
	}
	wg.Wait()
	if most < calls/4 {
		t.Errorf("the gate counted at most %d of %d runnable calls", most, calls)
	}
}

func TestGateStopsYieldingToOtherWork(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	gate := &Gate{Limit: 1}
	_ = gate.Do(t.Context(), func(context.Context) error {
		time.Sleep(50 * time.Millisecond)
		return nil
	})

	var (
		wg    sync.WaitGroup
		turns atomic.Int64
		done  atomic.Bool
	)
	wg.Go(func() {
		for ; !done.Load(); runtime.Gosched() {
			turns.Add(1)
			for began, spent := time.Now(), time.Duration(0); spent < 5*time.Millisecond; {
				spent = time.Since(began)
			}
		}
	})
	const calls = 40
	for range calls {
		_ = gate.Do(t.Context(), func(context.Context) error { return nil })
	}
	done.Store(true)
	wg.Wait()
	if turns.Load() > calls/4 {
		t.Errorf("other work had %d turns during %d calls", turns.Load(), calls)
	}
}
