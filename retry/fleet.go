package retry

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prumo/prumo/internal/upstream"
)

const (
	// A host that has not answered for this long, and for four times its usual
	// latency, may be behind connections that a NAT has forgotten.
	minSilence = 500 * time.Millisecond

	maxLeaves  = 20   // connections given up in a row
	leaveShare = 0.05 // and then for each success

	maxBounces = 5  // for one call; if half of the replicas are dead, 1.6% need more
	maxRun     = 50 // for all calls, with no success in between

	// A strike is a call that bounced in vain. Some are bad luck, so successes
	// forgive them. Too many mean that no replica has room. Bounces then stop until
	// the recent ones, up to maxDebt, have become a small share of the successes.
	maxStrikes  = 4
	strikeShare = 0.04
	maxDebt     = 50
	debtShare   = 0.05

	minSuccesses = 10 // before the usual latency can show that an answer was quick
)

// A fleet is what a Transport knows about the replicas behind one host. It cannot
// see or choose them. It can only make a balancer choose again, with a new
// connection or a new request.
type fleet struct {
	mu          sync.Mutex
	proto       int       // the major version of the latest response; 0 before the first
	successes   int       // up to minSuccesses
	silentSince time.Time // the first attempt since the latest response
	flushed     bool      // since that response

	leave    bool      // the next attempt is the last on its connection
	leaves   float64   // recent ones
	lastLeft time.Time // when that last happened

	run           int // bounces since the latest success
	strikes, debt float64
	stopped       bool
}

// begin notes an attempt. It says whether that attempt should be the last on its
// connection, and whether to close the idle connections first.
//
// net/http cannot be told to drop a connection that is in its pool. But it uses the
// most recent one first, and that is usually the one that has just failed.
func (f *fleet) begin(now time.Time, latency time.Duration) (leave, flush bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.silentSince.IsZero() {
		f.silentSince = now
	}
	if f.proto > 0 && now.Sub(f.silentSince) > max(minSilence, 4*latency) {
		f.silentSince, f.flushed, flush = now, true, !f.flushed // once, as other hosts share the pool
		return f.proto > 1, flush                               // an HTTP/2 connection with calls on it is not idle
	}
	if leave, f.leave = f.leave && f.leaves+1 <= maxLeaves, false; leave {
		f.leaves, f.lastLeft = f.leaves+1, now
	}
	return leave, false
}

// answered notes the response to an attempt.
func (f *fleet) answered(resp *http.Response, began time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.proto, f.silentSince, f.flushed = max(resp.ProtoMajor, 1), time.Time{}, false
	if resp.StatusCode >= http.StatusInternalServerError {
		left := resp.Close || f.proto > 1 && !began.After(f.lastLeft) // HTTP/2 calls share the connection
		f.leave = f.leave || upstream.Transient(resp.StatusCode) && !left
		return
	}
	f.successes, f.leave, f.run = min(f.successes+1, minSuccesses), false, 0
	f.leaves, f.strikes, f.debt = max(f.leaves-leaveShare, 0), max(f.strikes-strikeShare, 0), max(f.debt-debtShare, 0)
	f.stopped = f.stopped && f.debt > 0
}

func (f *fleet) speaksHTTP1() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.proto == 1
}

// bounce reports whether x did no work, and should be sent again at once in the
// hope of another replica. For a dead replica, nginx answers 502, and Envoy and
// HAProxy 503.
func (c *call) bounce(ctx context.Context, x *exchange) bool {
	if x.resp == nil && !x.final && strings.HasPrefix(x.err.Error(), cannotRetry) {
		c.bounces++
		return c.bounces <= maxBounces // as net/http would have done, but for forbidReplay
	}
	if x.status != http.StatusBadGateway && x.status != http.StatusServiceUnavailable ||
		c.Attempts != 0 || c.bounces > maxBounces || outOfTime(ctx, c.latency) {
		return false
	}
	refused, quick := isRefusal(x.resp), max(x.took, noise) < c.latency/2 && retryAfterOf(x.err) == 0
	if !refused && !quick || !c.retries(&x.outcome) {
		return false
	}
	f := c.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped || !refused && f.successes < minSuccesses {
		return false
	}
	if c.bounces, f.run = c.bounces+1, f.run+1; c.bounces > maxBounces || f.run > maxRun {
		f.strikes = min(f.strikes+1, maxStrikes)
		f.stopped = f.strikes == maxStrikes
		for range c.bounces - 1 { // they were retries after all
			c.Budget.spend(false)
		}
		return false
	}
	f.debt = min(f.debt+1, maxDebt)
	return true
}

// isRefusal reports whether resp comes from a gate, which did no work.
func isRefusal(resp *http.Response) bool {
	return resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get(upstream.RefusedHeader) != ""
}
