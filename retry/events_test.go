package retry_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/retry"
)

func TestOnAttempt(t *testing.T) {
	const host = "http://stub.invalid:80"
	status := func(code int) error { return &retry.StatusError{Status: code} }
	for _, tt := range []struct {
		name    string
		replies []timedReply
		want    []retry.Attempt
	}{
		{"a 404", []timedReply{{after: ms, status: 404}}, []retry.Attempt{{Number: 1, Status: 404, Duration: ms}}},
		{"a 500", []timedReply{{after: ms, status: 500}}, []retry.Attempt{{Number: 1, Status: 500, Err: status(500), Duration: ms}}},
		{"retries", []timedReply{{after: ms, err: errReset}, {after: 2 * ms, status: 503}, {after: 3 * ms}}, []retry.Attempt{
			{Number: 1, Err: errReset, Duration: ms},
			{Number: 2, Status: 503, Err: status(503), Duration: 2 * ms},
			{Number: 3, Status: 200, Duration: 3 * ms},
		}},
		{"a hedge that wins", []timedReply{{after: sec}, {after: ms}}, []retry.Attempt{
			{Number: 1, Lost: true, Err: context.Canceled, Duration: 101 * ms},
			{Number: 1, Hedge: true, Status: 200, Duration: ms},
		}},
		{"a hedge that fails", []timedReply{{after: sec}, {after: ms, status: 503}}, []retry.Attempt{
			{Number: 1, Hedge: true, Status: 503, Err: status(503), Duration: ms},
			{Number: 1, Status: 200, Duration: sec},
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []retry.Attempt
				tr := &retry.Transport{Base: &timedStub{replies: tt.replies}, HedgeAfter: 100 * ms}
				tr.Policy.OnAttempt = func(_ context.Context, a retry.Attempt) { got = append(got, a) }
				_, _ = fetch(tr, newRequest(t.Context(), "", nil))
				time.Sleep(sec)

				for i := range tt.want {
					tt.want[i].Host, tt.want[i].Method = host, "GET"
				}
				sameText := cmp.Comparer(func(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) })
				if diff := cmp.Diff(tt.want, got, sameText); diff != "" {
					t.Errorf("attempts (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestOnAttemptUnderRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []retry.Attempt
		s := play(errRefused, nil)
		p := retry.Policy{OnAttempt: func(_ context.Context, a retry.Attempt) { got = append(got, a) }}
		_ = retry.Do(t.Context(), p, func(ctx context.Context) error { time.Sleep(ms); return s.op(ctx) })
		want := []retry.Attempt{{Number: 1, Err: errRefused, Duration: ms}, {Number: 2, Duration: ms}}
		if diff := cmp.Diff(want, got, cmp.Comparer(same)); diff != "" {
			t.Errorf("attempts (-want +got):\n%s", diff)
		}
	})
}

func TestOnBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []retry.BreakerEvent
		p := retry.Policy{Attempts: 1, Breaker: retry.NewOutageBreaker(sec)}
		p.OnBreaker = func(_ context.Context, e retry.BreakerEvent) { got = append(got, e) }
		for range 30 {
			_, _ = fetch(&retry.Transport{Base: newStub(reply{err: errRefused}), Policy: p}, get(t.Context(), "https://a.test"))
			time.Sleep(100 * ms)
		}
		for range 30 {
			_ = retry.Do(t.Context(), p, failWith(nil))
			time.Sleep(100 * ms)
		}
		if diff := cmp.Diff([]retry.BreakerEvent{{Host: "https://a.test:443", Open: true}, {}}, got); diff != "" {
			t.Errorf("events (-want +got):\n%s", diff)
		}
	})
}
