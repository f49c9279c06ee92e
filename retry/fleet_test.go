package retry_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/retry"
)

const work = 100 * ms

// gated is a replica that refuses, as a gate does, what its workers cannot take.
func gated(workers int) http.Handler {
	slots := make(chan struct{}, workers)
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case slots <- struct{}{}:
			time.Sleep(work)
			<-slots
		default:
			w.Header().Set("X-Request-Refused", "1")
			w.Header().Set("Retry-After", "1")
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
		}
	})
}

// serveFleet serves six replicas.
func serveFleet(w *prumotest.World, perRequest bool, workers int) *prumotest.Host {
	for range 6 {
		w.Serve("stock", gated(workers))
	}
	w.Host("stock").Balance(prumotest.Balancer{PerRequest: perRequest, Random: true, Notice: time.Hour})
	return w.Host("stock")
}

func TestCallsFindTheGoodReplicas(t *testing.T) {
	const onset, end = 3 * sec, 13 * sec
	first := func(n int, f prumotest.Fault) func(*prumotest.World, *prumotest.Host) {
		return func(_ *prumotest.World, h *prumotest.Host) {
			for _, r := range h.Replicas()[:n] {
				r.Inject(f, onset, prumotest.Forever)
			}
		}
	}
	full := func(w *prumotest.World, _ *prumotest.Host) { w.Serve("stock", gated(0)) }
	for _, tt := range []struct {
		name, method string
		perRequest   bool
		http2        bool
		fault        func(*prumotest.World, *prumotest.Host)
		want         float64
	}{
		{"L7, one refuses", "GET", true, false, full, 0.99},
		{"L7, half are dead", "PUT", true, false, first(3, prumotest.Down()), 0.97},
		{"L7, half answer 503 at once", "GET", true, false, first(3, prumotest.Errors(503)), 0.97},
		{"L4, POSTs, half answer 503", "POST", false, false, first(3, prumotest.Errors(503)), 0.9},
		{"L4, POSTs over HTTP/2, all but one answer 503", "POST", false, true, first(5, prumotest.Errors(503)), 0.9},
	} {
		t.Run(tt.name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				host := serveFleet(w, tt.perRequest, 100)
				tt.fault(w, host)
				calls := w.Load(prumotest.Load{Rate: 80, To: end, Timeout: sec, Transport: ownPool(w, tt.http2), Request: func(int) *http.Request {
					req, _ := http.NewRequestWithContext(t.Context(), tt.method, "http://stock/", strings.NewReader("x"))
					return req
				}}).Between(onset, end)
				if calls.Success() < tt.want {
					t.Errorf("%v, want %v to succeed", calls, tt.want)
				}
				if attempts := host.Attempts(onset, end); tt.method == "POST" && attempts > len(calls)+2 { // the spans differ by a round trip
					t.Errorf("%d POSTs were sent %d times", len(calls), attempts)
				}
			})
		})
	}
}

func TestOverloadedFleetGetsFewExtraAttempts(t *testing.T) {
	const workers, length = 2, 15 * sec
	for _, load := range []float64{1.3, 2, 4} {
		for _, timeout := range []time.Duration{sec, 10 * sec} {
			t.Run(fmt.Sprint(load, " ", timeout), func(t *testing.T) {
				prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
					replica := make([]http.Handler, 6)
					for i := range replica {
						replica[i] = gated(workers)
					}
					var attempts atomic.Int64
					tr := retry.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
						w := httptest.NewRecorder()
						replica[attempts.Add(1)%6].ServeHTTP(w, req)
						return w.Result(), nil
					}))
					calls := w.Load(prumotest.Load{URL: "http://stock/", Rate: load * 6 * workers / work.Seconds(), To: length, Timeout: timeout, Transport: tr})
					if got := float64(attempts.Load()) / float64(len(calls)); got > 1.2 || calls.Success() < 0.7/load {
						t.Errorf("%.2f attempts for each of %v, want 1.2 at most, and the workers kept busy", got, calls)
					}
				})
			})
		}
	}
}

func TestRouteThatHangsDoesNotStopARareOne(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		w.Serve("stock", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v1/prices" {
				<-r.Context().Done()
			}
		}))
		tr := retry.NewTransport(w.Transport())
		busy := func(n int) *http.Request { return get(t.Context(), fmt.Sprint("http://stock/v1/stock/", n)) }
		calls := w.Load(
			prumotest.Load{Name: "busy", Request: busy, Rate: 30, To: time.Minute, Timeout: 200 * ms, Transport: tr},
			prumotest.Load{Name: "rare", URL: "http://stock/v1/prices", Rate: 0.3, To: time.Minute, Timeout: 200 * ms, Transport: tr},
		)
		if rare, busy := calls.Of("rare"), calls.Of("busy"); rare.Success() < 1 || busy.Percentile(20) > 0 {
			t.Errorf("rare: %v; busy: %v; want all of the first to succeed, and many of the second to fail fast", rare, busy)
		}
	})
}

func TestAttemptsThatAreSetAreExact(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		w.Serve("stub.invalid", gated(0))
		tr := &retry.Transport{Base: w.Transport(), Policy: retry.Policy{Attempts: 2}}
		if status, _ := fetch(tr, newRequest(t.Context(), "GET", nil)); status != 503 || w.Host("stub.invalid").Attempts(0, prumotest.Forever) != 2 {
			t.Errorf("status %d after %d attempts, want 503 after 2", status, w.Host("stub.invalid").Attempts(0, prumotest.Forever))
		}
	})
}

func TestSilentConnectionsAreReplaced(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for _, timeout := range []time.Duration{sec, time.Minute} {
			t.Run(fmt.Sprint("HTTP/2 ", http2, " ", timeout), func(t *testing.T) {
				prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
					serveFleet(w, false, 100).Inject(prumotest.Silence(), 10*sec, prumotest.Forever)
					tr := retry.NewTransport(ownPool(w, http2).Base)
					tr.Base = roundTripFunc(tr.Base.RoundTrip) // a layer that has no CloseIdleConnections
					w.Load(prumotest.Load{URL: "http://stock/", Burst: 40, Rate: 1, To: sec, Transport: tr})
					calls := w.Load(prumotest.Load{URL: "http://stock/", Rate: 1, From: 20 * sec, To: 80 * sec, Timeout: timeout, Transport: tr})
					if failed := calls.Failed(); len(failed) == 0 || len(failed) > 8 || calls.Between(40*sec, 80*sec).Success() < 1 {
						t.Errorf("%v, want only the first few to fail", calls)
					}
				})
			})
		}
	}
}

func TestHostThatHangsCostsTheOthersTheirConnectionsOnce(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		w.Serve("hangs", nil).Inject(prumotest.Hang(), 5*sec, prumotest.Forever)
		w.Serve("works", nil)
		tr := ownPool(w, false)
		w.Load(
			prumotest.Load{URL: "http://hangs/", Rate: 10, To: 30 * sec, Timeout: sec, Transport: tr},
			prumotest.Load{URL: "http://works/", Rate: 10, To: 30 * sec, Transport: tr},
		)
		if n := w.Host("works").Connections(5*sec, 30*sec); n > 4 {
			t.Errorf("the other host got %d new connections, want a few at most", n)
		}
	})
}

func TestRetiringAConnectionCutsNothingOff(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP/2 ", http2), func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				w.Serve("stock", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					switch r.URL.Path {
					case "/stream":
						_ = http.NewResponseController(w).Flush()
						time.Sleep(5 * sec)
					case "/slow": // looks like silence
						time.Sleep(3 * sec)
					default:
						w.WriteHeader(http.StatusServiceUnavailable)
					}
				}))
				tr := ownPool(w, http2)
				post := func(path string) func(context.Context, int) error {
					return func(ctx context.Context, _ int) error {
						req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://stock"+path, strings.NewReader("x"))
						_, err := fetch(tr, req)
						return err
					}
				}
				calls := w.Load(
					prumotest.Load{Do: post("/stream"), Rate: 0.5, To: time.Minute},
					prumotest.Load{Do: post("/slow"), Rate: 2, To: time.Minute},
					prumotest.Load{Do: post("/fails"), Rate: 1, To: time.Minute},
				)
				if n := w.Host("stock").Connections(10*sec, time.Minute); calls.Success() < 1 || n < 4 {
					t.Errorf("%v on %d new connections, want no error though connections are retired", calls, n)
				}
			})
		})
	}
}

func TestUpgradeIsNeverTheLastRequestOnItsConnection(t *testing.T) {
	var closes []bool
	tr := &retry.Transport{Policy: retry.Policy{Attempts: 1}, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
		closes = append(closes, req.Close)
		return response(http.StatusServiceUnavailable), nil
	})}
	for _, upgrade := range []string{"", "websocket", ""} {
		req := newRequest(t.Context(), "GET", nil)
		req.Header.Set("Upgrade", upgrade)
		_, _ = fetch(tr, req)
	}
	if !slices.Equal(closes, []bool{false, false, true}) {
		t.Errorf("Close = %v, want it only on the last request", closes)
	}
}
