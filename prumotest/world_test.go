package prumotest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/prumotest"
)

const (
	second  = time.Second
	ms      = time.Millisecond
	forever = prumotest.Forever
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance {
		t.Errorf("%s = %.4g, want %.4g ± %.2g", what, got, want, tolerance)
	}
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= 400 {
		err = prumotest.StatusError(resp.StatusCode)
	}
	return string(body), err
}

func text(s string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, s) }
}

// A dependency is something that takes faults, with a load that calls it.
type dependency interface {
	Inject(f prumotest.Fault, from, to time.Duration)
	Attempts(from, to time.Duration) int
}

var dependencyKinds = map[string]func(w *prumotest.World, effect func()) (dependency, prumotest.Load){
	"replica": func(w *prumotest.World, effect func()) (dependency, prumotest.Load) {
		return w.Serve("stock", effectful(effect)), prumotest.Load{URL: "http://stock/"}
	},
	"host, with POSTs": func(w *prumotest.World, effect func()) (dependency, prumotest.Load) {
		w.Serve("stock", effectful(effect))
		w.Serve("stock", effectful(effect))
		return w.Host("stock"), prumotest.Load{Transport: w.Transport(), Request: func(int) *http.Request {
			return httptest.NewRequest(http.MethodPost, "https://stock/", strings.NewReader("{}"))
		}}
	},
	"HTTP2": func(w *prumotest.World, effect func()) (dependency, prumotest.Load) {
		return w.Serve("stock", effectful(effect)), prumotest.Load{URL: "http://stock/", Transport: w.TransportHTTP2()}
	},
	"L7 host": func(w *prumotest.World, effect func()) (dependency, prumotest.Load) {
		w.Host("stock").Balance(prumotest.Balancer{PerRequest: true})
		w.Serve("stock", effectful(effect))
		return w.Host("stock"), prumotest.Load{Request: func(int) *http.Request {
			return httptest.NewRequest(http.MethodPost, "http://stock/", nil)
		}}
	},
	"port": func(w *prumotest.World, effect func()) (dependency, prumotest.Load) {
		port := w.Port("database")
		return port, prumotest.Load{Do: func(ctx context.Context, _ int) error {
			return port.Do(ctx, func() error { effect(); return nil })
		}}
	},
}

func effectful(effect func()) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) { effect() }
}

func TestFaultsStartAndEnd(t *testing.T) {
	is := func(target error) func(prumotest.Call) bool {
		return func(c prumotest.Call) bool { return errors.Is(c.Err, target) }
	}
	faults := []struct {
		fault   prumotest.Fault
		want    func(prumotest.Call) bool
		effects bool
	}{
		{prumotest.Down(), is(syscall.ECONNREFUSED), false},
		{prumotest.Freeze(), is(context.DeadlineExceeded), false},
		{prumotest.Hang(), is(context.DeadlineExceeded), false},
		{prumotest.Errors(503), is(prumotest.StatusError(503)), false},
		{prumotest.Slow(200 * ms), func(c prumotest.Call) bool { return c.Err == nil && c.Took > 200*ms && c.Took < 202*ms }, true},
		{prumotest.LoseAnswers(), func(c prumotest.Call) bool { return c.Err != nil && c.Took < 2*ms }, true},
	}
	for kind, start := range dependencyKinds {
		for _, tt := range faults {
			t.Run(fmt.Sprint(kind, " ", tt.fault), func(t *testing.T) {
				prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
					var effects atomic.Int64
					target, load := start(w, func() {
						if now := w.Now(); now > 1500*ms && now < 2500*ms {
							effects.Add(1)
						}
					})
					target.Inject(tt.fault, second, 3*second)
					load.Rate, load.To, load.Timeout = 20, 4*second, 500*ms
					calls := w.Load(load)

					during := calls.Between(second, 2400*ms)
					if len(during) == 0 || len(during.Where(tt.want)) != len(during) {
						t.Errorf("during the fault: %v", during)
					}
					if got := effects.Load() > 0; got != tt.effects {
						t.Errorf("work was done: %v, want %v", got, tt.effects)
					}
					if before, after := calls.Between(0, 990*ms), calls.Between(3*second, forever); before.Success() < 1 || after.Success() < 1 {
						t.Errorf("before: %v; after: %v", before, after)
					}
					near(t, "attempts", float64(target.Attempts(0, forever)), float64(len(calls)), 2)
				})
			})
		}
	}
}

func TestShareAndCapacity(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		port := w.Port("database")
		call := func(ctx context.Context, _ int) error { return port.Call(ctx) }
		port.Inject(prumotest.Errors(500).Share(0.2), 0, 10*second)
		near(t, "success", w.Load(prumotest.Load{Do: call, Rate: 300, To: 10 * second}).Success(), 0.8, 0.04)

		port.SetCapacity(4, 100*ms)
		stock := w.Serve("stock", nil)
		stock.SetCapacity(2, 100*ms)
		calls := w.Load(
			prumotest.Load{Name: "port", Do: call, Rate: 80, To: 15 * second, Timeout: time.Minute},
			prumotest.Load{Name: "http", URL: "http://stock", Rate: 40, To: 15 * second, Timeout: time.Minute},
		)
		near(t, "the port's goodput", calls.Of("port").Goodput(11*second, 15*second), 40, 3)
		near(t, "the replica's goodput", calls.Of("http").Goodput(11*second, 15*second), 20, 2)

		// In a long queue, work begins when its caller is about to leave.
		late := w.Load(prumotest.Load{Do: call, Rate: 400, From: 40 * second, To: 45 * second, Timeout: second})
		near(t, "goodput in overload", late.Goodput(43*second, 45*second), 0, 4)
	})
}

func TestBalancers(t *testing.T) {
	for _, b := range []prumotest.Balancer{{}, {Random: true}, {PerRequest: true}, {PerRequest: true, Random: true}} {
		t.Run(fmt.Sprintf("%+v", b), func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				b.Notice = 2 * second
				host := w.Host("stock")
				host.Balance(b)
				w.Serve("stock", nil).Inject(prumotest.Down(), second, forever)
				w.Serve("stock", nil)
				w.At(4*second, func() { w.Serve("stock", nil) })
				transport := w.Transport()
				transport.DisableKeepAlives = true
				calls := w.Load(prumotest.Load{URL: "http://stock", Rate: 100, To: 6 * second, Transport: transport})

				near(t, "success before it notices", calls.Between(second, 3*second).Success(), 0.5, 0.17)
				near(t, "success afterwards", calls.Between(3*second, forever).Success(), 1, 0)
				near(t, "the new replica's share", float64(host.Replicas()[2].Attempts(0, forever))/float64(host.Attempts(4*second, forever)), 0.5, 0.17)
				want := error(syscall.ECONNREFUSED)
				if b.PerRequest {
					want = prumotest.StatusError(http.StatusBadGateway)
				}
				if err := calls.Between(2*second, forever).Failed()[0].Err; !errors.Is(err, want) {
					t.Errorf("a call failed with %v, want %v", err, want)
				}
			})
		})
	}
}

func TestOnlyAnL7BalancerMovesAnOpenConnection(t *testing.T) {
	for perRequest, want := range map[bool]string{false: "aaaa", true: "abab"} {
		t.Run(fmt.Sprint(perRequest), func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				w.Host("stock").Balance(prumotest.Balancer{PerRequest: perRequest})
				w.Serve("stock", text("a"))
				w.Serve("stock", text("b"))
				client, got := &http.Client{Transport: w.TransportHTTP2()}, ""
				for range 4 {
					body, _ := get(t.Context(), client, "http://stock")
					got += body
				}
				if n := w.Host("stock").Connections(0, forever); got != want || n != 1 {
					t.Errorf("got %q over %d connections, want %q over 1", got, n, want)
				}
			})
		})
	}
}

func TestSilenceTakesOnlyIdleConnections(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		stock := w.Serve("stock", nil)
		stock.SetCapacity(0, 100*ms)
		transport := w.Transport()
		w.Load(prumotest.Load{URL: "http://stock", Burst: 5, Transport: transport})
		stock.Inject(prumotest.Silence(), second+10*ms, forever)
		busy := w.Load(prumotest.Load{URL: "http://stock", Burst: 2, From: second, Transport: transport})
		after := w.Load(prumotest.Load{URL: "http://stock", Burst: 8, Transport: transport})
		if busy.Success() < 1 || len(after.Failed()) != 3 {
			t.Errorf("busy: %v; after: %v, want 3 failures", busy, after)
		}
	})
}

func TestAServiceThatRunsItself(t *testing.T) {
	errStopped := errors.New("stopped")
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		abrupt := w.Start("abrupt", func(ctx context.Context, l net.Listener) error {
			go func() { _ = http.Serve(l, effectful(func() { time.Sleep(second) })) }()
			<-ctx.Done()
			return errStopped
		})
		graceful := w.Serve("graceful", effectful(func() { time.Sleep(second) }))
		w.At(500*ms, func() {
			if err := abrupt.Stop(); !errors.Is(err, errStopped) {
				t.Errorf("Stop = %v, want %v", err, errStopped)
			}
			if err := graceful.Stop(); err != nil {
				t.Errorf("Stop = %v, want nil", err)
			}
		})
		calls := w.Load(prumotest.Load{Name: "abrupt", URL: "http://abrupt", Burst: 3}, prumotest.Load{URL: "http://graceful", Burst: 3})
		if calls.Of("abrupt").Success() != 0 || calls.Of("").Success() != 1 {
			t.Errorf("abrupt: %v; graceful: %v", calls.Of("abrupt"), calls.Of(""))
		}

		deaf := w.Start("deaf", func(context.Context, net.Listener) error { time.Sleep(time.Minute); return nil })
		if err := deaf.Stop(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Errorf("Stop = %v, want it killed", err)
		}
	})
}

func TestTheSeedDecidesArrivalsAndFaults(t *testing.T) {
	run := func(seed uint64) (lines []string) {
		prumotest.RunSeed(t, seed, func(_ *testing.T, w *prumotest.World) {
			for range 2 {
				w.Serve("stock", nil).SetCapacity(2, 20*ms)
			}
			w.Host("stock").Balance(prumotest.Balancer{Random: true})
			w.Host("stock").Inject(prumotest.Errors(503).Share(0.3), 0, forever)
			w.Host("stock").Inject(prumotest.Hang().Share(0.3), second, 2*second)
			for _, c := range w.Load(prumotest.Load{URL: "http://stock", Rate: 40, To: 3 * second}, prumotest.Load{URL: "http://stock", Rate: 20, To: second}) {
				lines = append(lines, fmt.Sprint(c))
			}
		})
		return lines
	}
	if diff := cmp.Diff(run(7), run(7)); diff != "" {
		t.Errorf("two runs of one seed differ:\n%s", diff)
	}
	if cmp.Equal(run(7), run(8)) {
		t.Error("two seeds gave the same calls")
	}
}

func TestARateThatChanges(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		calls := w.Load(prumotest.Load{
			Do:     func(context.Context, int) error { return nil },
			RateAt: func(t time.Duration) float64 { return []float64{100, 0, 1000}[t/(5*second)] },
			To:     15 * second,
		})
		near(t, "the first rate", calls.Goodput(0, 5*second), 100, 22)
		near(t, "the second", calls.Goodput(5*second, 10*second), 0, 0)
		near(t, "the third", calls.Goodput(10*second, 15*second), 1000, 70)
	})
}

func TestACallThatIgnoresItsContextTimesOut(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		calls := w.Load(prumotest.Load{Do: func(context.Context, int) error { time.Sleep(time.Minute); return nil }, Burst: 2, Timeout: second})
		if got, want := calls.String(), "0 of 2 calls succeeded, p50 1s, p99 1s; 2 × timeout"; got != want || w.Now() > 2*second {
			t.Errorf("at %v: %q, want %q", w.Now(), got, want)
		}
	})
}

func TestMemoryGrowsOnlyWithTheResults(t *testing.T) {
	heap := func() float64 {
		runtime.GC()
		runtime.GC() // empties the sync.Pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		w.ServeServer("stock", &http.Server{IdleTimeout: time.Hour, ReadTimeout: time.Hour})
		w.Host("stock").Inject(prumotest.Hang().Share(0.2), 0, forever)
		transport := w.Transport()
		transport.DisableKeepAlives = true
		load := func(to time.Duration) int {
			return len(w.Load(prumotest.Load{URL: "http://stock", Rate: 100, To: to, Timeout: 100 * ms, Transport: transport}))
		}
		load(2 * second)
		before := heap()
		calls := load(22 * second)
		// A result takes 48 bytes, and a connection more than 1,000.
		if each := (heap() - before) / float64(calls); each > 300 {
			t.Errorf("each call left %.0f bytes behind", each)
		}
	})
}
