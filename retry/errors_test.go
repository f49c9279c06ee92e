package retry_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/retry"
)

func TestErrorSaysWhatHappened(t *testing.T) {
	away := sqlState("08006")
	tests := []struct {
		policy     retry.Policy
		deadline   time.Duration
		err        error
		text       string
		retryAfter time.Duration
	}{
		{retry.Policy{}, time.Hour, away, "retry: gave up after 4 attempts (retries exhausted): SQLSTATE 08006", 4 * sec},
		{retry.Policy{}, time.Hour, hinted(sec), "retry: gave up after 4 attempts (retries exhausted): slow down", sec},
		{retry.Policy{}, time.Hour, hinted(time.Minute), "retry: gave up after 1 attempt (retries exhausted: asked to wait 1m0s, over MaxWait): slow down", time.Minute},
		{retry.Policy{BaseWait: 500 * ms}, sec, away, "retry: gave up after 2 attempts (context deadline exceeded: no time to wait 1s): SQLSTATE 08006", sec},
		{retry.Policy{BaseWait: 1234567891}, sec, away, "retry: gave up after 1 attempt (context deadline exceeded: no time to wait 1.235s): SQLSTATE 08006", 1234567891},
		{retry.Policy{}, 0, away, "retry: gave up before the first attempt (context deadline exceeded)", 0},
		{retry.Policy{Budget: retry.NewBudget(0.1, 1)}, time.Hour, away, "retry: gave up after 2 attempts (retry budget is spent): SQLSTATE 08006", sec},
	}
	for _, tt := range tests {
		t.Run(strings.TrimPrefix(tt.text, "retry: gave up "), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
				defer cancel()
				var reported []*retry.Error
				tt.policy.OnGiveUp = func(_ context.Context, e *retry.Error) { reported = append(reported, e) }
				tt.policy.Jitter = jitter(1)

				err := retry.Do(ctx, tt.policy, play(tt.err).op)
				if len(reported) != 1 || !same(err, reported[0]) {
					t.Fatalf("OnGiveUp saw %v, want just %v", reported, err)
				}
				if e := reported[0]; e.Error() != tt.text || e.RetryAfter() != tt.retryAfter {
					t.Errorf("got  %q, retry after %v\nwant %q, retry after %v", e, e.RetryAfter(), tt.text, tt.retryAfter)
				}
			})
		})
	}
}

func TestErrorUnwrap(t *testing.T) {
	e := &retry.Error{Reason: retry.ErrOpen}
	if got := e.Unwrap(); !slices.Equal(got, []error{retry.ErrOpen}) {
		t.Errorf("Unwrap() = %v, want the reason alone", got)
	}
	e.Last = wrap(sqlState("08006"))
	if got, ok := errors.AsType[sqlState](e); !ok || got != "08006" {
		t.Errorf("errors.AsType() = %v, %v, want the last error's cause", got, ok)
	}
}

func TestErrorTimeout(t *testing.T) {
	for _, tt := range []struct {
		reason, last error
		want         bool
	}{
		{context.DeadlineExceeded, nil, true},
		{context.DeadlineExceeded, errRefused, true},
		{retry.ErrExhausted, wrap(os.ErrDeadlineExceeded), true},
		{retry.ErrExhausted, errRefused, false},
		{retry.ErrOpen, nil, false},
		{context.Canceled, os.ErrDeadlineExceeded, false},
	} {
		t.Run(fmt.Sprintf("%v after %v", tt.reason, tt.last), func(t *testing.T) {
			err := &url.Error{Op: "Get", Err: &retry.Error{Reason: tt.reason, Last: tt.last}}
			if got := err.Timeout(); got != tt.want {
				t.Errorf("Timeout() = %v for %q, want %v", got, err, tt.want)
			}
		})
	}
}

func TestMarksAreTransparent(t *testing.T) {
	for name, mark := range map[string]func(error) error{
		"Transient": retry.Transient,
		"Permanent": retry.Permanent,
		"After":     func(err error) error { return retry.After(err, sec) },
		"After 0":   func(err error) error { return retry.After(err, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			if err := mark(nil); err != nil {
				t.Errorf("%s(nil) = %#v, want nil", name, err)
			}
			if err := mark(errNotFound); !errors.Is(err, errNotFound) || err.Error() != errNotFound.Error() {
				t.Errorf("%s(%q) = %q, want the same text and a match", name, errNotFound, err)
			}
		})
	}
}

func TestOtherPackagesFindTheHint(t *testing.T) {
	type hinter interface {
		error
		RetryAfter() time.Duration
	}
	for name, err := range map[string]error{
		"After":                    retry.After(errRefused, sec),
		"under Transient":          retry.Transient(hinted(sec)),
		"under Permanent":          retry.Permanent(hinted(sec)),
		"under After with no wait": retry.After(hinted(sec), 0),
	} {
		t.Run(name, func(t *testing.T) {
			if h, ok := errors.AsType[hinter](err); !ok || h.RetryAfter() != sec {
				t.Errorf("the first hint is in %#v, want one of 1s", h)
			}
		})
	}
}

// opaque shows its cause only to errors.As, as some multi-error types do.
type opaque struct{ cause error }

func (o opaque) Error() string      { return "opaque" }
func (o opaque) As(target any) bool { return errors.As(o.cause, target) }

func TestOutermostMarkDecides(t *testing.T) {
	yes, no := retry.Transient(errNotFound), retry.Permanent(errRefused)
	exhausted := &retry.Error{Reason: retry.ErrExhausted, Last: yes}
	for _, tt := range []struct {
		name string
		err  error
		want bool
	}{
		{"Transient", yes, true},
		{"Permanent", no, false},
		{"wrapped Transient", wrap(wrap(yes)), true},
		{"wrapped Permanent", wrap(wrap(no)), false},
		{"Transient over Permanent", retry.Transient(wrap(no)), true},
		{"Permanent over Transient", retry.Permanent(wrap(yes)), false},
		{"After over Permanent", retry.After(no, sec), true},
		{"Permanent over After", retry.Permanent(retry.After(errRefused, sec)), false},
		{"*Error", wrap(exhausted), false},
		{"Transient over *Error", retry.Transient(exhausted), true},
		{"Transient joined to a plain error", errors.Join(errNotFound, yes), true},
		{"Permanent joined to a transient cause", errors.Join(errReset, no), false},
		{"both, Permanent first", errors.Join(no, yes), false},
		{"both, Permanent last and deeper", fmt.Errorf("%w: %w", yes, wrap(no)), false},
		{"Transient over both", retry.Transient(errors.Join(no, yes)), true},
		{"behind an As method", opaque{yes}, true},
		{"behind an As method that finds nothing", opaque{errNotFound}, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := retry.IsTransient(tt.err); got != tt.want {
				t.Errorf("IsTransient() = %v, want %v", got, tt.want)
			}
			s := play(tt.err)
			_ = retry.Do(t.Context(), retry.Policy{Sleep: noSleep}, s.op)
			if got := s.calls > 1; got != tt.want {
				t.Errorf("retried = %v, want %v", got, tt.want)
			}
		})
	}
}

func TestErrorsAndEventsHoldNoSecretOfAURL(t *testing.T) {
	for _, address := range []string{
		"http://a.test/reserve?api_key=hunter2", "http://hunter2@a.test", "http://a.test/hooks/hunter2", "http://a.test/?q=\"hunter2\"#hunter2",
	} {
		t.Run(address, func(t *testing.T) {
			var errs []error
			p := retry.Policy{
				Sleep:     noSleep,
				OnAttempt: func(_ context.Context, a retry.Attempt) { errs = append(errs, a.Err) },
				OnRetry:   func(_ context.Context, e retry.Event) { errs = append(errs, e.Err) },
				OnGiveUp:  func(_ context.Context, e *retry.Error) { errs = append(errs, e, e.Last) },
			}
			client := &http.Client{Transport: newStub(reply{err: errRefused})}
			_ = retry.Do(t.Context(), p, func(ctx context.Context) error {
				_, err := client.Do(get(ctx, address))
				return wrap(err)
			})
			for _, err := range errs {
				if text := err.Error(); strings.Contains(text, "hunter2") || !strings.Contains(text, "http://a.test") || !errors.Is(err, errRefused) {
					t.Errorf("error %q, want the host and the cause, and no secret", text)
				}
			}
			if len(errs) != 9 {
				t.Errorf("the hooks got %d errors, want 9", len(errs))
			}
		})
	}
}
