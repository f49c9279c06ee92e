package retry_test

import (
	"context"
	"errors"
	"fmt"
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
