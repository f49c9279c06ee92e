package retry

import (
	"fmt"
	"math"
	"sync"
	"time"
)

const (
	windowSeconds  = 10
	slotsPerSecond = 4
	slotLength     = time.Second / slotsPerSecond
	windowSlots    = windowSeconds * slotsPerSecond

	// epsilon lets ten tenths pay for a retry, though their sum is just below 1.
	epsilon = 1e-9
)

// A Budget is a retry budget: it limits the retries of all the callers of one
// dependency to a share of their successes. Occasional failures are retried as
// usual. In an outage the tokens run out, and each call makes only one attempt.
//
// A retry takes one token, and gets it back if it succeeds or is never made.
// With less than one token left, the loop gives up with [ErrBudget]. A first
// attempt needs no token. Any normal answer from a healthy dependency is a
// success, even an error such as "not found".
//
// Create a Budget with [NewBudget]. It is safe for concurrent use.
type Budget struct {
	ratio, burst float64

	mu      sync.Mutex
	balance float64 // negative while it owes tokens

	// The successes of the last ten seconds.
	slots     [windowSlots]int32
	current   int
	start     time.Time // of the current slot
	successes int       // the sum of the slots
}

// NewBudget returns a Budget that starts with burst tokens, and gains ratio for
// each call that succeeds without a retry. For example, NewBudget(0.1, 20) allows
// 20 failed retries at once, and then one for every ten successes.
//
// The retries that a short outage needs are in proportion to the traffic, so a
// Budget follows the traffic:
//   - It holds up to burst tokens, or what the last ten seconds earned if that is more.
//   - If the traffic has only just begun, a retry after a failed connection may
//     borrow what ten seconds at that rate would have earned.
//   - While it is empty, each refused retry costs half of ratio. So retries stop
//     when more than two thirds of the calls fail.
//
// It panics if ratio is negative or not finite, or if burst is less than 1.
func NewBudget(ratio float64, burst int) *Budget {
	if ratio < 0 || math.IsNaN(ratio) || math.IsInf(ratio, 0) {
		panic(fmt.Sprintf("retry: NewBudget: ratio is %v; want a finite number from 0 up, such as 0.1", ratio))
	}
	if burst < 1 {
		panic(fmt.Sprintf("retry: NewBudget: burst is %d; want at least 1 (for no retries, set Policy.Attempts to 1)", burst))
	}
	return &Budget{ratio: min(ratio, math.MaxUint32), burst: float64(burst), balance: float64(burst), start: time.Now()}
}

// Tokens returns the number of tokens left, for use as a metric.
func (b *Budget) Tokens() (tokens float64) {
	b.update(func() { tokens = max(b.balance, 0) })
	return tokens
}

// spend pays for a retry. A nil Budget allows every retry.
func (b *Budget) spend(connectionFailed bool) bool {
	paid := true
	b.update(func() {
		var loan float64
		if connectionFailed {
			loan = max(b.lastSecond()*windowSeconds*b.ratio-b.limit(), 0)
		}
		if paid = b.take(1, -loan); !paid {
			b.take(b.ratio/2, 0)
		}
	})
	return paid
}

// spendOnHedge pays for a hedge, which may use only the top quarter of the
// Budget and never its last token. The rest is kept for retries.
func (b *Budget) spendOnHedge() bool {
	paid := true
	b.update(func() { paid = b.take(1, max(0.75*b.limit()-1, 1)) })
	return paid
}

// credit adds what a healthy answer earns: its token back if it was paid for, and
// otherwise the ratio.
func (b *Budget) credit(paid bool) {
	b.update(func() {
		earned := 1.0
		if !paid {
			earned = b.ratio
			b.slots[b.current]++
			b.successes++
		}
		b.balance = min(b.balance+earned, b.limit())
	})
}

// take removes tokens, unless that would leave less than floor.
func (b *Budget) take(tokens, floor float64) bool {
	if b.balance-tokens < floor-epsilon {
		return false
	}
	b.balance -= tokens
	return true
}

func (b *Budget) limit() float64 { return max(b.burst, float64(b.successes)*b.ratio) }

// update forgets the successes that have left the window, and calls f under the
// lock. For a nil Budget it does nothing.
func (b *Budget) update(f func()) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	passed := time.Since(b.start).Truncate(slotLength)
	for range min(passed/slotLength, windowSlots) {
		b.current = (b.current + 1) % windowSlots
		b.successes -= int(b.slots[b.current])
		b.slots[b.current] = 0
	}
	b.start = b.start.Add(passed)
	b.balance = min(b.balance, b.limit())
	f()
}

// lastSecond returns the successes in the second before the current slot.
func (b *Budget) lastSecond() (n float64) {
	for back := 1; back <= slotsPerSecond; back++ {
		n += float64(b.slots[(b.current+windowSlots-back)%windowSlots])
	}
	return n
}
