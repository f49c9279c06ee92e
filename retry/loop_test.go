package retry_test

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/retry"
)

var errShutdown = errors.New("shutting down")

func TestContextEnds(t *testing.T) {
	cancelAfter := func(d time.Duration) func(context.Context) (context.Context, func()) {
		return func(ctx context.Context) (context.Context, func()) {
			ctx, cancel := context.WithCancelCause(ctx)
			timer := time.AfterFunc(d, func() { cancel(errShutdown) })
			synctest.Wait()
			return ctx, func() { timer.Stop() }
		}
	}
	deadlineAfter := func(d time.Duration) func(context.Context) (context.Context, func()) {
		return func(ctx context.Context) (context.Context, func()) {
			return context.WithTimeoutCause(ctx, d, errShutdown)
		}
	}
	tests := []struct {
		name     string
		ctx      func(context.Context) (context.Context, func())
		policy   retry.Policy
		op       func(context.Context) error
		attempts int
		took     time.Duration
		last     error
	}{
		{name: "cancelled beforehand", ctx: cancelAfter(0), op: hang(errRefused)},
		{name: "expired beforehand", ctx: deadlineAfter(-1), op: hang(errRefused)},
		{name: "cancelled in a wait", ctx: cancelAfter(100 * ms), op: play(errRefused).op, attempts: 1, took: 100 * ms, last: errRefused},
		{name: "cancelled in a hinted wait", ctx: cancelAfter(sec), op: play(hinted(5 * sec)).op, attempts: 1, took: sec, last: hinted(5 * sec)},
		{name: "cancelled in a call", ctx: cancelAfter(sec), op: hang(errNotFound), attempts: 1, took: sec, last: errNotFound},
		{name: "expired in a call", ctx: deadlineAfter(sec), op: hang(errNotFound), attempts: 1, took: sec, last: errNotFound},
		{name: "expired in the last call", ctx: deadlineAfter(sec), policy: retry.Policy{Attempts: 1}, op: hang(errReset), attempts: 1, took: sec, last: errReset},
		{name: "expired before AttemptTimeout", ctx: deadlineAfter(sec), policy: retry.Policy{AttemptTimeout: time.Hour}, op: hang(errReset), attempts: 1, took: sec, last: errReset},
		{
			name: "cancelled in a Sleep that does not notice", ctx: cancelAfter(100 * ms),
			policy: retry.Policy{Sleep: func(context.Context, time.Duration) error { time.Sleep(sec); return nil }},
			op:     play(errRefused).op, attempts: 1, took: sec, last: errRefused,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := tt.ctx(t.Context())
				defer stop()
				start, calls := time.Now(), 0
				err := retry.Do(ctx, tt.policy, func(ctx context.Context) error { calls++; return tt.op(ctx) })

				e := gaveUp(t, err, tt.attempts, ctx.Err(), errShutdown)
				if took := time.Since(start); took != tt.took || calls != tt.attempts {
					t.Errorf("%d calls in %v, want %d in %v", calls, took, tt.attempts, tt.took)
				}
				if !same(e.Last, tt.last) || e.RetryAfter() != 0 {
					t.Errorf("Last, RetryAfter() = %v, %v, want %v, 0", e.Last, e.RetryAfter(), tt.last)
				}
			})
		})
	}
}

// lagging is a context whose deadline has passed but whose timer has yet to run.
type lagging struct{ context.Context }

func (lagging) Deadline() (time.Time, bool) { return time.Now(), true }

func TestDeadlineIsSeenBeforeTheContextReportsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Breaker: almostOpen(t)}
		err := retry.Do(lagging{t.Context()}, p, func(context.Context) error { time.Sleep(sec); return errNotFound })
		if e := gaveUp(t, err, 1, context.DeadlineExceeded, errNotFound); e.RetryAfter() != 0 || !p.Breaker.Open() {
			t.Errorf("RetryAfter(), Open() = %v, %v, want 0, true", e.RetryAfter(), p.Breaker.Open())
		}
	})
}

// gRPC enforces a deadline by cancelling the context.
func TestCancellationAtTheDeadlineIsATimeout(t *testing.T) {
	for name, cause := range map[string]error{"with no cause": nil, "with a cause": wrap(context.Canceled)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancelCause(t.Context())
				p := retry.Policy{Breaker: almostOpen(t)}
				err := retry.Do(lagging{ctx}, p, func(context.Context) error { time.Sleep(sec); cancel(cause); return ctx.Err() })
				if e := gaveUp(t, err, 1, context.DeadlineExceeded); !e.Timeout() || !p.Breaker.Open() {
					t.Errorf("Timeout(), Open() = %v, %v, want true, true", e.Timeout(), p.Breaker.Open())
				}
			})
		})
	}
}

func TestWaitThatReachesTheDeadlineIsNotSlept(t *testing.T) {
	for _, tt := range []struct {
		deadline, took, retryAfter time.Duration
		attempts                   int
	}{
		{deadline: 2 * sec, attempts: 1, retryAfter: 10 * sec},
		{deadline: 10 * sec, attempts: 1, retryAfter: 10 * sec},
		{deadline: 10*sec + 1, attempts: 2, took: 10 * sec, retryAfter: 20 * sec},
	} {
		t.Run("deadline in "+tt.deadline.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
				defer cancel()
				start := time.Now()
				err := retry.Do(ctx, retry.Policy{BaseWait: 10 * sec, Jitter: jitter(1)}, play(errRefused).op)
				e := gaveUp(t, err, tt.attempts, context.DeadlineExceeded, errRefused)
				if took := time.Since(start); took != tt.took || e.RetryAfter() != tt.retryAfter {
					t.Errorf("took %v, RetryAfter() = %v; want %v, %v", took, e.RetryAfter(), tt.took, tt.retryAfter)
				}
			})
		})
	}
}

func TestSleepErrorEndsTheLoop(t *testing.T) {
	p := retry.Policy{Jitter: jitter(1), Sleep: func(context.Context, time.Duration) error { return errShutdown }}
	for last, want := range map[error]time.Duration{errRefused: 500 * ms, hinted(5 * sec): 5 * sec} {
		t.Run("after "+last.Error(), func(t *testing.T) {
			if e := gaveUp(t, retry.Do(t.Context(), p, play(last).op), 1, errShutdown, last); e.RetryAfter() != want {
				t.Errorf("RetryAfter() = %v, want %v", e.RetryAfter(), want)
			}
		})
	}
}

func TestHooks(t *testing.T) {
	for _, tt := range []struct {
		name string
		errs []error
		want []string
	}{
		{"success", []error{nil}, nil},
		{"an error that is not retried", []error{errNotFound}, nil},
		{"recovery", []error{sqlState("08001"), nil}, []string{"retry {1 SQLSTATE 08001 500ms}", "sleep 500ms"}},
		{"exhaustion", []error{sqlState("08001"), sqlState("08002"), sqlState("08003")}, []string{
			"retry {1 SQLSTATE 08001 500ms}", "sleep 500ms",
			"retry {2 SQLSTATE 08002 1s}", "sleep 1s",
			"give up 3 SQLSTATE 08003",
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			note := func(ctx context.Context, args ...any) {
				if ctx != t.Context() {
					t.Errorf("%v: the context is not the caller's", args)
				}
				got = append(got, fmt.Sprint(args...))
			}
			p := retry.Policy{
				Attempts: 3, AttemptTimeout: time.Hour, Jitter: jitter(1),
				OnRetry:  func(ctx context.Context, e retry.Event) { note(ctx, "retry ", e) },
				OnGiveUp: func(ctx context.Context, e *retry.Error) { note(ctx, "give up ", e.Attempts, " ", e.Last) },
				Sleep:    func(ctx context.Context, d time.Duration) error { note(ctx, "sleep ", d); return nil },
			}
			_ = retry.Do(t.Context(), p, play(tt.errs...).op)
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("hooks (-want +got):\n%s", diff)
			}
		})
	}
}

func TestWaitsPassOnAFakeClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := retry.Do(t.Context(), retry.Policy{}, func(context.Context) error { return syscall.ECONNREFUSED })
		if took := time.Since(start); took < 1750*time.Millisecond || took > 3500*time.Millisecond {
			t.Errorf("Do() = %v after %v, want three waits of 1.75s to 3.5s in all", err, took)
		}
	})
}
