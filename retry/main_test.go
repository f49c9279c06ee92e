package retry_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ms  = time.Millisecond
	sec = time.Second
)

var (
	errRefused  = &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	errReset    = &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
	errNotFound = errors.New("not found")
)

func wrap(err error) error { return fmt.Errorf("wrapped: %w", err) }

func always(error) bool { return true }
func never(error) bool  { return false }

func noSleep(context.Context, time.Duration) error { return nil }

func jitter(j float64) func() float64 { return func() float64 { return j } }

// A script is an operation that returns its errors in turn, and then the last
// one forever.
type script struct {
	errs  []error
	calls int
}

func play(errs ...error) *script { return &script{errs: errs} }

func (s *script) op(context.Context) error {
	s.calls++
	return s.errs[min(s.calls, len(s.errs))-1]
}

// hang is an operation that lasts as long as its context, and then returns err.
func hang(err error) func(context.Context) error {
	return func(ctx context.Context) error {
		<-ctx.Done()
		return err
	}
}

// recordWaits makes p note its waits instead of taking them. Jitter is 1,
// unless p has its own.
func recordWaits(p *retry.Policy) *[]time.Duration {
	var waits []time.Duration
	p.Sleep = func(_ context.Context, d time.Duration) error {
		waits = append(waits, d)
		return nil
	}
	if p.Jitter == nil {
		p.Jitter = jitter(1)
	}
	return &waits
}

// almostOpen returns a Breaker that the next failure opens, if that attempt begins
// within a second. It needs the clock of synctest.
func almostOpen(t *testing.T) *retry.Breaker {
	t.Helper()
	p := retry.Policy{Attempts: 1, Breaker: retry.NewOutageBreaker(sec)}
	for range 9 {
		_ = retry.Do(t.Context(), p, func(context.Context) error { time.Sleep(200 * ms); return errRefused })
	}
	return p.Breaker
}

// gaveUp checks that err is a *retry.Error that matches every target.
func gaveUp(t *testing.T, err error, attempts int, targets ...error) retry.Error {
	t.Helper()
	e, ok := errors.AsType[*retry.Error](err)
	if !ok {
		t.Fatalf("error = %v, want a *retry.Error", err)
	}
	if e.Attempts != attempts {
		t.Errorf("Attempts = %d, want %d, in %q", e.Attempts, attempts, e)
	}
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
	return *e
}

// same reports whether got is the very error want, with nothing around it.
func same(got, want error) bool {
	return got == want //nolint:errorlint // identity is the point
}

func panicOf(f func()) (v any) {
	defer func() { v = recover() }()
	f()
	return nil
}

// hinted is another package's error with a RetryAfter method.
type hinted time.Duration

func (h hinted) Error() string             { return "slow down" }
func (h hinted) RetryAfter() time.Duration { return time.Duration(h) }

type sqlState string

func (s sqlState) Error() string    { return "SQLSTATE " + string(s) }
func (s sqlState) SQLState() string { return string(s) }
