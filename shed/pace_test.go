package shed_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/shed"
)

// A flood sends requests to a full gate, over a pool of connections.
type flood struct {
	sync.WaitGroup
	handler http.Handler
	sent    atomic.Int64

	mu      sync.Mutex
	idle    []int
	conns   int
	slowest time.Duration
}

func runFlood(t *testing.T, test func(*testing.T, *flood)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // the pace is for each core
	synctest.Test(t, func(t *testing.T) {
		gate := &shed.Gate{Limit: 1, MaxWait: time.Nanosecond, Refuse: func(http.ResponseWriter, *http.Request, error) {}}
		defer fill(gate)()
		time.Sleep(2 * sec)
		test(t, &flood{handler: gate.Wrap(http.NotFoundHandler())})
	})
}

// send takes the connection that was used last, or opens one.
func (f *flood) send(roundTrip, timeout time.Duration) {
	f.mu.Lock()
	conn := f.conns
	if last := len(f.idle) - 1; last >= 0 {
		conn, f.idle = f.idle[last], f.idle[:last]
	} else {
		f.conns++
	}
	f.mu.Unlock()

	time.Sleep(roundTrip)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	began := time.Now()
	f.handler.ServeHTTP(httptest.NewRecorder(), (&http.Request{RemoteAddr: fmt.Sprint(conn)}).WithContext(ctx))
	f.sent.Add(1)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.idle, f.slowest = append(f.idle, conn), max(f.slowest, time.Since(began))
}

func TestRefusalsArePacedForClientsThatComeStraightBack(t *testing.T) {
	for _, tt := range []struct {
		name         string
		first, later int // clients
		timeout      time.Duration
		perSecond    float64
	}{
		{"one client, which is no burden", 1, 0, time.Minute, 1000},
		{"many clients", 300, 0, time.Minute, 500},
		{"more clients join", 5, 10, time.Minute, 500},
		{"a short timeout", 300, 0, 400 * ms, 1000},
	} {
		t.Run(tt.name, func(t *testing.T) {
			runFlood(t, func(t *testing.T, f *flood) {
				end := time.Now().Add(5 * sec)
				for _, clients := range []int{tt.first, tt.later} {
					for range clients {
						f.Go(func() {
							for time.Now().Before(end) {
								f.send(ms, tt.timeout)
							}
						})
					}
					time.Sleep(2 * sec)
				}
				before := f.sent.Load()
				time.Sleep(sec)
				atMost(t, "refusals in the last second", float64(f.sent.Load()-before), 1.1*tt.perSecond)
				f.Wait()
				atMost(t, "the slowest, in timeouts", f.slowest.Seconds()/tt.timeout.Seconds(), 0.75)
			})
		})
	}
}

func TestPacingDoesNotPileUpConnections(t *testing.T) {
	runFlood(t, func(t *testing.T, f *flood) {
		const inFlight = 100 // if no refusal is held
		for range 20_000 {
			f.Go(func() { f.send(20*ms, time.Minute) })
			time.Sleep(20 * ms / inFlight)
		}
		f.Wait()
		// The pacer tries twice in this time, and sees new connections a round trip late.
		atMost(t, "connections", float64(f.conns), 3*inFlight)
		atMost(t, "the longest hold, in seconds", f.slowest.Seconds(), 0.1)
	})
}

func TestRefusalsAreNotHeldForClientsThatObey(t *testing.T) {
	runFlood(t, func(t *testing.T, f *flood) {
		for client := range 1000 {
			f.Go(func() {
				for range 4 {
					began := time.Now()
					f.handler.ServeHTTP(httptest.NewRecorder(), &http.Request{RemoteAddr: fmt.Sprint(client)})
					if held := time.Since(began); held > 0 {
						t.Errorf("a refusal was held for %v", held)
					}
					time.Sleep(sec)
				}
			})
			time.Sleep(ms)
		}
		f.Wait()
	})
}
