package retry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/retry"
)

func TestRetry(t *testing.T) {
	serialization := func(err error) bool { return errors.Is(err, sqlState("40001")) }
	tests := []struct {
		name   string
		policy retry.Policy
		errs   []error
		calls  int
		waits  []time.Duration
		reason error // nil means that the last call's result comes back as it is
	}{
		{name: "success at once", errs: []error{nil}, calls: 1},
		{name: "two refusals, then success", errs: []error{errRefused, errRefused, nil}, calls: 3, waits: []time.Duration{500 * ms, sec}},
		{name: "other errors are not retried", errs: []error{errNotFound}, calls: 1},
		{name: "another error after a retry", errs: []error{errRefused, errNotFound}, calls: 2, waits: []time.Duration{500 * ms}},
		{name: "another error on the last attempt", policy: retry.Policy{Attempts: 1}, errs: []error{errNotFound}, calls: 1},
		{name: "four attempts by default", errs: []error{errRefused}, calls: 4, waits: []time.Duration{500 * ms, sec, 2 * sec}, reason: retry.ErrExhausted},
		{name: "one attempt", policy: retry.Policy{Attempts: 1}, errs: []error{errRefused}, calls: 1, reason: retry.ErrExhausted},
		{name: "success on the last attempt", policy: retry.Policy{Attempts: 2}, errs: []error{errRefused, nil}, calls: 2, waits: []time.Duration{500 * ms}},
		{name: "a cancellation that is not the caller's", errs: []error{context.Canceled}, calls: 1},
		{name: "Retryable adds", policy: retry.Policy{Retryable: serialization}, errs: []error{sqlState("40001"), nil}, calls: 2, waits: []time.Duration{500 * ms}},
		{name: "Retryable refuses a commit that timed out", policy: retry.Policy{Retryable: serialization}, errs: []error{os.ErrDeadlineExceeded}, calls: 1},
		{name: "Retryable refuses a foreign hint", policy: retry.Policy{Retryable: never}, errs: []error{hinted(sec)}, calls: 1},
		{name: "Transient overrules Retryable", policy: retry.Policy{Retryable: never}, errs: []error{wrap(retry.Transient(errNotFound)), nil}, calls: 2, waits: []time.Duration{500 * ms}},
		{name: "After overrules Retryable", policy: retry.Policy{Retryable: never}, errs: []error{retry.After(errNotFound, 5*sec), nil}, calls: 2, waits: []time.Duration{6 * sec}},
		{name: "Permanent overrules Retryable", policy: retry.Policy{Retryable: always}, errs: []error{wrap(retry.Permanent(errRefused))}, calls: 1},
		{name: "a hint above MaxWait", errs: []error{retry.After(errRefused, 30*sec+1)}, calls: 1, reason: retry.ErrExhausted},
	}
	for _, tt := range tests {
		// With a timeout or without, the first attempt takes a path of its own.
		for _, timeout := range []time.Duration{0, time.Hour} {
			t.Run(tt.name+"/"+timeout.String(), func(t *testing.T) {
				p, s := tt.policy, play(tt.errs...)
				p.AttemptTimeout = timeout
				waits := recordWaits(&p)
				got, err := retry.Retry(t.Context(), p, func(ctx context.Context) (string, error) { return "ok", s.op(ctx) })

				last, want := tt.errs[len(tt.errs)-1], ""
				if last == nil {
					want = "ok"
				}
				if got != want || s.calls != tt.calls {
					t.Errorf("Retry() = %q after %d calls, want %q after %d", got, s.calls, want, tt.calls)
				}
				if tt.reason != nil {
					if e := gaveUp(t, err, tt.calls, tt.reason, last); !same(e.Reason, tt.reason) || !same(e.Last, last) {
						t.Errorf("Reason, Last = %v, %v, want exactly %v, %v", e.Reason, e.Last, tt.reason, last)
					}
				} else if !same(err, last) {
					t.Errorf("error = %v, want exactly %v", err, last)
				}
				if diff := cmp.Diff(tt.waits, *waits); diff != "" {
					t.Errorf("waits (-want +got):\n%s", diff)
				}
			})
		}
	}
}

func TestNestedLoopsDoNotMultiply(t *testing.T) {
	for _, tt := range []struct {
		name      string
		between   func(error) error
		retryable func(error) bool
		calls     int
	}{
		{"wrapped", wrap, nil, 4},
		{"joined", func(err error) error { return errors.Join(errReset, err) }, nil, 4},
		{"whatever Retryable says", wrap, always, 4},
		{"unless Transient opts in", retry.Transient, nil, 64},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := play(errRefused)
			p := retry.Policy{Sleep: noSleep, Retryable: tt.retryable}
			layer := func(op func(context.Context) error) func(context.Context) error {
				return func(ctx context.Context) error { return tt.between(retry.Do(ctx, p, op)) }
			}
			gaveUp(t, layer(layer(layer(s.op)))(t.Context()), 4, retry.ErrExhausted, errRefused)
			if s.calls != tt.calls {
				t.Errorf("%d calls, want %d", s.calls, tt.calls)
			}
		})
	}
}

func TestAttemptTimeout(t *testing.T) {
	for _, tt := range []struct {
		name      string
		retryable func(error) bool
		op        func(context.Context) error
		calls     int
	}{
		{"any error is retried", nil, hang(errNotFound), 4},
		{"a cancellation is retried", nil, hang(context.Canceled), 4},
		{"an error just before the context ends is retried", nil, func(context.Context) error { time.Sleep(sec); return errNotFound }, 4},
		{"a Permanent error is not retried", nil, hang(retry.Permanent(errNotFound)), 1},
		{"an error that Retryable refuses is not retried", never, hang(context.DeadlineExceeded), 1},
		{"a late success is a success", nil, hang(nil), 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, calls := time.Now(), 0
				var last error
				p := retry.Policy{AttemptTimeout: sec, Retryable: tt.retryable, Sleep: noSleep}
				err := retry.Do(t.Context(), p, func(ctx context.Context) error {
					calls++
					last = tt.op(ctx)
					return last
				})
				if took := time.Since(start); calls != tt.calls || took != time.Duration(calls)*sec || !errors.Is(err, last) {
					t.Errorf("Do() = %v after %d calls in %v, want %v after %d calls of 1s", err, calls, took, last, tt.calls)
				}
				if calls > 1 && !os.IsTimeout(err) {
					t.Errorf("Timeout() = false for %q, want true", err)
				}
			})
		})
	}
}

func TestAttemptContextEndsWithTheAttempt(t *testing.T) {
	type key struct{}
	parent := context.WithValue(t.Context(), key{}, "kept")
	for name, op := range map[string]func() error{
		"success": func() error { return nil },
		"failure": func() error { return errNotFound },
		"panic":   func() error { panic("boom") },
	} {
		t.Run(name, func(t *testing.T) {
			var seen context.Context
			v := panicOf(func() {
				_ = retry.Do(parent, retry.Policy{AttemptTimeout: time.Hour}, func(ctx context.Context) error {
					seen = ctx
					return op()
				})
			})
			if (v == "boom") != (name == "panic") || seen.Err() == nil || seen.Value(key{}) != "kept" {
				t.Errorf("panic = %v, context's Err = %v, Value = %v; want an ended child of the caller's", v, seen.Err(), seen.Value(key{}))
			}
		})
	}
}

func TestSuccessDoesNotAllocate(t *testing.T) {
	ctx := t.Context()
	for name, p := range map[string]retry.Policy{
		"zero policy":             {},
		"outage breaker and hook": {Breaker: retry.NewOutageBreaker(sec), OnAttempt: func(context.Context, retry.Attempt) {}},
		"budget and breaker":      {Budget: retry.NewBudget(0.1, 20), Breaker: retry.NewOutageBreaker(sec)},
	} {
		t.Run(name, func(t *testing.T) {
			allocs := testing.AllocsPerRun(100, func() {
				n := 0 // captured, so it would be allocated if op escaped
				_, _ = retry.Retry(ctx, p, func(context.Context) (int, error) { n++; return n, nil })
				_ = retry.Do(ctx, p, func(context.Context) error { n++; return nil })
			})
			if allocs != 0 {
				t.Errorf("%v allocations, want 0", allocs)
			}
		})
	}
}

func TestInnerLoopThatOutlastsAttemptTimeoutIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		err := retry.Do(t.Context(), retry.Policy{AttemptTimeout: sec}, func(ctx context.Context) error {
			calls++
			return retry.Do(ctx, retry.Policy{}, hang(errReset))
		})
		if gaveUp(t, err, 1, context.DeadlineExceeded, errReset); calls != 1 {
			t.Errorf("%d calls, want 1", calls)
		}
	})
}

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
