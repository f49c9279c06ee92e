package retry_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/retry"
)

func TestNewTransportBase(t *testing.T) {
	standard := http.DefaultTransport
	defer func() { http.DefaultTransport = standard }()

	t.Run("nil is a tuned clone of the default", func(t *testing.T) {
		pool := retry.NewTransport(nil).Base.(*http.Transport)
		if pool == standard || pool.Proxy == nil || pool.MaxIdleConnsPerHost < 100 || pool.MaxIdleConns < pool.MaxIdleConnsPerHost || pool.HTTP2.SendPingTimeout == 0 {
			t.Errorf("Base = %+v, want a clone with more idle connections and pings", pool)
		}
		if original := standard.(*http.Transport); original.MaxIdleConnsPerHost != 0 || original.HTTP2 != nil && original.HTTP2.SendPingTimeout != 0 {
			t.Error("http.DefaultTransport was changed")
		}
	})
	t.Run("the program's own settings are kept", func(t *testing.T) {
		http.DefaultTransport = &http.Transport{MaxIdleConnsPerHost: 7, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Hour}}
		if pool := retry.NewTransport(nil).Base.(*http.Transport); pool.MaxIdleConnsPerHost != 7 || pool.MaxIdleConns != 0 || pool.HTTP2.SendPingTimeout != time.Hour {
			t.Errorf("Base = %+v, want the limits and the ping of the default", pool)
		}
	})
	t.Run("a default of another type is used as it is", func(t *testing.T) {
		http.DefaultTransport = roundTripFunc(alwaysOK)
		http.DefaultTransport = retry.NewTransport(nil) // must not end up calling itself
		if status, err := fetch(http.DefaultTransport, newRequest(t.Context(), "GET", nil)); status != 200 {
			t.Errorf("fetch() = %d, %v, want 200", status, err)
		}
	})
}

func TestNewTransportGoesByTheStatusOfAProxy(t *testing.T) {
	for status, attempts := range map[string]int32{"503 Too many open connections": 4, "502": 4, "403 Denied": 1} {
		t.Run(status, func(t *testing.T) {
			var connects atomic.Int32
			proxy, _ := serve(t, false, func(w http.ResponseWriter, _ *http.Request) {
				connects.Add(1)
				conn, _, _ := http.NewResponseController(w).Hijack()
				_, _ = io.WriteString(conn, "HTTP/1.1 "+status+"\r\n\r\n")
				conn.Close()
			})
			tr := retry.NewTransport(nil)
			tr.Policy.Sleep = noSleep
			tr.Base.(*http.Transport).Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://behind.invalid/", nil)
			if _, err := fetch(tr, req); err == nil || connects.Load() != attempts {
				t.Errorf("fetch() = %v after %d attempts, want an error after %d", err, connects.Load(), attempts)
			}
		})
	}
}

// offer makes calls at a steady rate, and returns how many failed.
func offer(rt http.RoundTripper, rate int, length, timeout time.Duration) int64 {
	var wg sync.WaitGroup
	var failed atomic.Int64
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(sec / time.Duration(rate)) {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			if status, _ := fetch(rt, newRequest(ctx, "GET", nil)); status != http.StatusOK {
				failed.Add(1)
			}
		})
	}
	wg.Wait()
	return failed.Load()
}

// downBetween is a Base that refuses connections for a time, and counts them.
func downBetween(from, to time.Duration, refused *atomic.Int64) roundTripFunc {
	start := time.Now()
	return func(*http.Request) (*http.Response, error) {
		if at := time.Since(start); from <= at && at < to {
			refused.Add(1)
			return nil, errRefused
		}
		time.Sleep(5 * ms)
		return response(http.StatusOK), nil
	}
}

func TestNewTransportHidesAShortOutage(t *testing.T) {
	for _, tt := range []struct {
		rate         int
		timeout, age time.Duration // age is that of the client, when the outage begins
	}{{1, 30 * sec, 2 * sec}, {200, 150 * ms, 0}, {200, sec, 2 * sec}, {2000, sec, 600 * ms}, {5000, 250 * ms, 260 * ms}} {
		t.Run(fmt.Sprintf("%d calls a second of %v, after %v", tt.rate, tt.timeout, tt.age), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var refused atomic.Int64
				tr := retry.NewTransport(downBetween(tt.age, tt.age+100*ms, &refused))
				if failed := offer(tr, tt.rate, tt.age+200*ms, tt.timeout); failed != 0 || refused.Load() == 0 {
					t.Errorf("%d calls failed after %d refusals, want none after some", failed, refused.Load())
				}
			})
		})
	}
}

func TestNewTransportBorrowsOnlyForFailedConnections(t *testing.T) {
	for _, tt := range []struct {
		name    string
		failure reply
		retries int
	}{
		{"refused", reply{err: errRefused}, 400},
		{"503", unavailable, 90},
		{"timeout", reply{err: context.DeadlineExceeded}, 90},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := retry.NewTransport(roundTripFunc(alwaysOK))
				offer(tr, 400, sec, sec)
				s := newStub(tt.failure)
				tr.Base, tr.Policy.Sleep = s, noSleep
				const calls = 500
				for range calls {
					_, _ = fetch(tr, newRequest(t.Context(), "GET", nil))
				}
				if got := len(s.sent) - calls; got > tt.retries || got < tt.retries*9/10 {
					t.Errorf("%d retries, want about %d", got, tt.retries)
				}
				if got := tr.Hosts.Get("http://stub.invalid:80").Budget.Tokens(); got < 0 || got >= 1 {
					t.Errorf("Tokens() = %v, want a fraction of a token at most", got)
				}
			})
		})
	}
}

func TestNewTransportRetriesOnlyWhileThatHelps(t *testing.T) {
	for _, tt := range []struct{ failing, leastSuccess, mostAttempts float64 }{{0.2, 0.99, 1.3}, {0.4, 0.65, 1.2}, {0.8, 0.19, 1.005}} {
		t.Run(fmt.Sprint(100*tt.failing, "% fail"), func(t *testing.T) {
			const calls = 5000
			var attempts, successes float64
			rng := rand.New(rand.NewPCG(1, 2))
			tr := retry.NewTransport(roundTripFunc(func(*http.Request) (*http.Response, error) {
				if attempts++; rng.Float64() < tt.failing {
					return response(http.StatusServiceUnavailable), nil
				}
				successes++
				return response(http.StatusOK), nil
			}))
			tr.Policy.Sleep = noSleep
			for range 2 { // the first round uses up the starting tokens
				attempts, successes = 0, 0
				for range calls {
					_, _ = fetch(tr, newRequest(t.Context(), "GET", nil))
				}
			}
			if successes/calls < tt.leastSuccess || attempts/calls > tt.mostAttempts {
				t.Errorf("%v succeed with %v attempts a call, want at least %v with at most %v", successes/calls, attempts/calls, tt.leastSuccess, tt.mostAttempts)
			}
		})
	}
}

func TestNewTransportSparesAHostInALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rate = 160
		var refused atomic.Int64
		tr := retry.NewTransport(downBetween(10*sec, 30*sec, &refused))
		offer(tr, rate, 30500*ms, sec)
		if got := float64(refused.Load()) / (20 * rate); got > 0.15 {
			t.Errorf("%.2f attempts for each call, want at most 0.15", got)
		}
		if failed := offer(tr, rate, sec, sec); failed != 0 {
			t.Errorf("%d calls failed half a second after the outage, want none", failed)
		}
	})
}

func TestNewTransportBudgetFollowsTheTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := retry.NewTransport(roundTripFunc(alwaysOK))
		check := func(when string, least, most float64) {
			t.Helper()
			if got := slices.Collect(tr.Hosts.All())[0].Budget.Tokens(); got < least || got > most {
				t.Errorf("%s: Tokens() = %v, want from %v to %v", when, got, least, most)
			}
		}
		offer(tr, 10, 20*sec, sec)
		check("at 10 calls a second", 90, 90)
		offer(tr, 400, 15*sec, sec)
		check("at 400 calls a second", 360, 400)
		time.Sleep(11 * sec)
		check("after a pause", 90, 90)
	})
}

func TestNewTransportMakesNoRetryThatCannotFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &timedStub{replies: []timedReply{{after: 200 * ms}, {after: 900 * ms, status: 504}}}
		tr := retry.NewTransport(s)
		_, _ = fetch(tr, newRequest(t.Context(), "GET", nil))
		if offer(tr, 1, sec, sec); len(s.contexts) != 2 {
			t.Errorf("%d attempts with 100ms left for 200ms of work, want 1", len(s.contexts)-1)
		}
	})
}

func TestNewTransportFitsItsWaitsToTheDeadline(t *testing.T) {
	const latency = 10 * ms
	for _, tt := range []struct {
		name       string
		deadline   time.Duration
		baseWait   time.Duration
		retryAfter string
		want       []time.Duration
	}{
		{name: "a long deadline", deadline: time.Minute, want: []time.Duration{70 * ms, 140 * ms, 280 * ms}},
		{name: "a short deadline", deadline: 90 * ms, want: []time.Duration{40 * ms, 20 * ms, 10 * ms}},
		{name: "no time for an answer", deadline: latency},
		{name: "a Retry-After", deadline: 900 * ms, retryAfter: "1"},
		{name: "the user's BaseWait", deadline: 90 * ms, baseWait: 100 * ms},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := retry.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
					time.Sleep(latency)
					return alwaysOK(req)
				}))
				_, _ = fetch(tr, newRequest(t.Context(), "GET", nil))

				var waits []time.Duration
				tr.Base, tr.Policy.Jitter = newStub(reply{status: 503, retryAfter: tt.retryAfter}), jitter(1)
				tr.Policy.OnRetry = func(_ context.Context, e retry.Event) { waits = append(waits, e.Wait) }
				if tt.baseWait > 0 {
					tr.Policy.BaseWait = tt.baseWait
				}
				ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
				defer cancel()
				if status, _ := fetch(tr, newRequest(ctx, "GET", nil)); status != 503 || !slices.Equal(waits, tt.want) {
					t.Errorf("status %d after waits of %v, want 503 after %v", status, waits, tt.want)
				}
			})
		})
	}
}

func TestZeroTransportIsTheRecommendedOne(t *testing.T) {
	attemptsOf := func(build func(http.RoundTripper) *retry.Transport) (attempts int64) {
		synctest.Test(t, func(*testing.T) {
			var refused atomic.Int64
			tr := build(downBetween(0, time.Hour, &refused))
			tr.Policy.Jitter = jitter(1)
			offer(tr, 199, 10*sec, sec)
			attempts = refused.Load()
		})
		return attempts
	}
	zero := attemptsOf(func(base http.RoundTripper) *retry.Transport { return &retry.Transport{Base: base} })
	if want := attemptsOf(retry.NewTransport); zero != want || zero > 400 {
		t.Errorf("2,000 calls to a dead host made %d attempts, want %d as with NewTransport, and 400 at most", zero, want)
	}
}

func TestBudgetAndBreakerOfThePolicyAreUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := retry.NewTransport(newStub(reply{err: errRefused}))
		tr.Policy.Budget = retry.NewBudget(0, 1)
		_, err := fetch(tr, newRequest(t.Context(), "GET", nil))
		gaveUp(t, err, 2, retry.ErrBudget)

		tr.Policy.Breaker = almostOpen(t)
		_, err = fetch(tr, newRequest(t.Context(), "GET", nil))
		gaveUp(t, err, 1, retry.ErrOpen)
	})
}

func TestOnlyDefaultWaitsShrinkToFitADeadline(t *testing.T) {
	for _, tt := range []struct {
		name     string
		policy   retry.Policy
		attempts int
	}{
		{"the zero Policy", retry.Policy{}, 4},
		{"that of NewTransport", retry.NewTransport(nil).Policy, 4},
		{"a BaseWait", retry.Policy{BaseWait: 70 * ms}, 1},
		{"a Backoff", retry.Policy{Backoff: func(int) time.Duration { return 70 * ms }}, 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 60*ms)
				defer cancel()
				tt.policy.Jitter = jitter(1)
				gaveUp(t, retry.Do(ctx, tt.policy, failWith(errRefused)), tt.attempts)
			})
		})
	}
}

func TestForwardedTimeoutIsNeverLongerThanTheTimeLeft(t *testing.T) {
	for asked, want := range map[string]string{"300": "300", "60000": "1000", "soon": "1000", "-5": "1000"} {
		t.Run(asked, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), sec)
				defer cancel()
				req := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://a.test/", nil)
				req.Header.Set("X-Request-Timeout-Ms", asked)
				var got []string
				_, _ = fetch(&retry.Transport{Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
					got = req.Header.Values("X-Request-Timeout-Ms")
					return alwaysOK(req)
				})}, req)
				if !slices.Equal(got, []string{want}) {
					t.Errorf("the header is %q, want %s", got, want)
				}
			})
		})
	}
}

func TestA504ThatUsedUpTheTimeIsNotRetried(t *testing.T) {
	for _, tt := range []struct {
		took time.Duration
		want int // attempts
	}{{980 * ms, 1}, {900 * ms, 1}, {600 * ms, 2}} {
		t.Run(tt.took.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := retry.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
					time.Sleep(ms)
					return alwaysOK(req)
				}))
				_, _ = fetch(tr, newRequest(t.Context(), "GET", nil))

				attempts := 0
				tr.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
					if attempts++; attempts > 1 {
						return alwaysOK(req)
					}
					time.Sleep(tt.took)
					return &http.Response{StatusCode: http.StatusGatewayTimeout, Body: http.NoBody, Request: req}, nil
				})
				ctx, cancel := context.WithTimeout(t.Context(), sec)
				defer cancel()
				if _, _ = fetch(tr, newRequest(ctx, "GET", nil)); attempts != tt.want {
					t.Errorf("made %d attempts, want %d", attempts, tt.want)
				}
			})
		})
	}
}
