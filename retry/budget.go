package retry

import (
	"fmt"
	"math"
	"sync/atomic"
)

const (
	// token is one retry in a Budget's own unit. Counting in integers makes ten
	// tenths add up to one, which as floats they do not. The small factors do the
	// same for thirds, sevenths and ninths.
	token = 9 * 7 * 1e7

	// maxTokens keeps the sum of any two amounts within an int64.
	maxTokens = 1 << 32
)

// A Budget limits the retries of all the callers of one dependency to what
// their successes have earned. Occasional failures are retried as usual, while
// in an outage the budget runs dry and each call is made only once.
//
// A retry takes one token, and gets it back if it succeeds or is never made.
// With less than one token left, the loop gives up with [ErrBudget]. A first
// attempt needs no token.
//
// Create a Budget with [NewBudget]. It is safe for concurrent use.
type Budget struct {
	reward, capacity int64
	balance          atomic.Int64
}

// NewBudget returns a Budget that starts with burst tokens, never holds more,
// and gains ratio for each call that succeeds at its first attempt. For
// example, NewBudget(0.1, 20) allows 20 failed retries at once and then one for
// every ten successes. A burst above 2³² counts as 2³².
//
// It panics if ratio is negative or not finite, or if burst is less than 1.
func NewBudget(ratio float64, burst int) *Budget {
	if ratio < 0 || math.IsNaN(ratio) || math.IsInf(ratio, 0) {
		panic(fmt.Sprintf("retry: NewBudget: ratio is %v; want a finite number from 0 up, such as 0.1", ratio))
	}
	if burst < 1 {
		panic(fmt.Sprintf("retry: NewBudget: burst is %d; want at least 1 (for no retries, set Policy.Attempts to 1)", burst))
	}
	b := &Budget{
		reward:   int64(math.Round(min(ratio, maxTokens) * token)),
		capacity: min(int64(burst), maxTokens) * token,
	}
	b.balance.Store(b.capacity)
	return b
}

// Tokens returns the number of tokens left, for use as a metric.
func (b *Budget) Tokens() float64 { return float64(b.balance.Load()) / token }

// A nil Budget allows every retry.
func (b *Budget) spend() bool { return b == nil || b.add(-token) }

func (b *Budget) refund() {
	if b != nil {
		b.add(token)
	}
}

func (b *Budget) earn() {
	if b != nil {
		b.add(b.reward)
	}
}

// add changes the balance, up to the capacity, unless that would overdraw it.
// A full Budget is only read, so healthy callers do not contend for it.
func (b *Budget) add(amount int64) bool {
	for {
		old := b.balance.Load()
		next := min(old+amount, b.capacity)
		if next < 0 {
			return false
		}
		if next == old || b.balance.CompareAndSwap(old, next) {
			return true
		}
	}
}
