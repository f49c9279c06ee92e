package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/retry"
)

const forever = time.Duration(math.MaxInt64)

func TestWaits(t *testing.T) {
	type waits = []time.Duration
	constant := func(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }
	tests := []struct {
		name   string
		policy retry.Policy
		err    error
		want   waits
	}{
		{"jitter 0 halves", retry.Policy{Jitter: jitter(0)}, errRefused, waits{250 * ms, 500 * ms}},
		{"jitter 0.5", retry.Policy{Jitter: jitter(0.5)}, errRefused, waits{375 * ms, 750 * ms}},
		{"jitter NaN", retry.Policy{Jitter: jitter(math.NaN())}, errRefused, waits{250 * ms}},
		{"jitter below 0", retry.Policy{Jitter: jitter(-3)}, errRefused, waits{250 * ms}},
		{"jitter above 1", retry.Policy{Jitter: jitter(math.Inf(1))}, hinted(5 * sec), waits{6 * sec}},
		{"doubling up to MaxWait", retry.Policy{BaseWait: 3, MaxWait: 13}, errRefused, waits{3, 6, 12, 13, 13}},
		{"the cap comes before jitter", retry.Policy{BaseWait: time.Hour, Jitter: jitter(0)}, errRefused, waits{15 * sec}},
		{"the longest waits", retry.Policy{BaseWait: 1 << 62, MaxWait: forever}, errRefused, waits{1 << 62, forever, forever}},
		{"Backoff", retry.Policy{Backoff: func(n int) time.Duration { return time.Duration(n) * 12 * sec }}, errRefused, waits{12 * sec, 24 * sec, 30 * sec}},
		{"Backoff with jitter", retry.Policy{Backoff: constant(sec), Jitter: jitter(0)}, errRefused, waits{500 * ms}},
		{"negative Backoff", retry.Policy{Backoff: constant(-sec)}, errRefused, waits{0}},

		{"hint at its least", retry.Policy{Jitter: jitter(0)}, retry.After(errRefused, 3*sec), waits{3 * sec}},
		{"hint at its most", retry.Policy{}, retry.After(errRefused, 3*sec), waits{3600 * ms}},
		{"backoff overtakes the hint", retry.Policy{}, hinted(sec), waits{1200 * ms, 1200 * ms, 2 * sec}},
		{"hint of MaxWait", retry.Policy{}, hinted(30 * sec), waits{30 * sec}},
		{"the longest hint", retry.Policy{MaxWait: forever}, hinted(forever - 1), waits{forever}},
		{"zero hint", retry.Policy{}, retry.After(errNotFound, 0), waits{500 * ms}},
		{"negative hint", retry.Policy{}, retry.Transient(hinted(-sec)), waits{500 * ms}},
		{"hint under a mark", retry.Policy{}, retry.Transient(wrap(hinted(5 * sec))), waits{6 * sec}},
		{"hint behind an empty one", retry.Policy{}, errors.Join(hinted(0), hinted(5*sec)), waits{6 * sec}},
		{"the outer hint wins", retry.Policy{}, retry.After(hinted(time.Hour), 5*sec), waits{6 * sec}},
		{"the longest of joined hints", retry.Policy{}, errors.Join(hinted(sec), hinted(10*sec), hinted(5*sec)), waits{12 * sec}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			p := tt.policy
			p.Attempts = len(tt.want) + 1
			got := recordWaits(&p)
			gaveUp(t, retry.Do(t.Context(), p, play(tt.err).op), p.Attempts, retry.ErrExhausted)
			if diff := cmp.Diff(tt.want, *got); diff != "" {
				t.Errorf("waits (-want +got):\n%s", diff)
			}
		})
	}
}

func TestLateWaitsStayNearTheCapAndSpread(t *testing.T) {
	var waits []time.Duration
	p := retry.Policy{Attempts: 2000, Sleep: noSleep, OnRetry: func(_ context.Context, e retry.Event) { waits = append(waits, e.Wait) }}
	gaveUp(t, retry.Do(t.Context(), p, play(errRefused).op), 2000)

	least, most := forever, time.Duration(0)
	for _, w := range waits[6:] {
		least, most = min(least, w), max(most, w)
	}
	if least < 15*sec || least > 16*sec || most < 29*sec || most > 30*sec {
		t.Errorf("late waits range from %v to %v, want all of 15s to 30s and no more", least, most)
	}
}

func TestNegativeFieldIsInvalid(t *testing.T) {
	for field, p := range map[string]retry.Policy{
		"Attempts":       {Attempts: -1},
		"BaseWait":       {BaseWait: -1},
		"MaxWait":        {MaxWait: -1},
		"AttemptTimeout": {AttemptTimeout: -1},
	} {
		t.Run(field, func(t *testing.T) {
			s := play(nil)
			err := retry.Do(t.Context(), p, s.op)
			if !errors.Is(err, retry.ErrInvalidPolicy) || !strings.Contains(err.Error(), field) || s.calls != 0 {
				t.Errorf("Do() = %v after %d calls, want ErrInvalidPolicy naming %s, and no call", err, s.calls, field)
			}
		})
	}
}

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
