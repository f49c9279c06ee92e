package stackbench

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/logctx"
)

type setup string

const (
	bare             setup = "bare"
	byHand           setup = "by hand"
	service          setup = "service"
	serviceAndClient setup = "service and client"
)

const timeout = time.Second

// newService writes its access lines as JSON, to a writer that costs nothing.
func newService(h http.HandlerFunc) *prumo.Service {
	app := &prumo.Service{Timeout: timeout, Linger: -1, Logger: slog.New(slog.NewJSONHandler(io.Discard, nil))}
	app.Handle("/orders", func(w http.ResponseWriter, r *http.Request) error {
		h(w, r)
		return nil
	})
	return app
}

// serve runs until the test ends.
func (s setup) serve(tb testing.TB, ln net.Listener, h http.HandlerFunc) {
	if s == service || s == serviceAndClient {
		app := newService(h)
		app.Listener = ln
		if err := app.Run(tb.Context()); err != nil {
			tb.Error(err)
		}
		return
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/orders", h)
	srv := &http.Server{Handler: mux}
	if s == byHand {
		srv.Handler = wrapByHand(mux)
	}
	context.AfterFunc(tb.Context(), func() { srv.Close() })
	_ = srv.Serve(ln)
}

// start returns a function that makes one call.
func (s setup) start(tb testing.TB, l load) func() {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { s.serve(tb, ln, l.handler) })

	pool := &http.Transport{MaxIdleConnsPerHost: l.callers} // the same for every set-up
	client := &http.Client{Transport: pool}
	if s == serviceAndClient {
		client = new(prumo.Service).Client(pool)
	}
	tb.Cleanup(func() {
		pool.CloseIdleConnections()
		serving.Wait()
	})

	// A call is made on behalf of a request, so its context has an id and a deadline.
	url, parent := "http://"+ln.Addr().String()+"/orders", logctx.WithID(context.Background(), logctx.NewID())
	return func() {
		ctx, cancel := context.WithTimeout(parent, timeout)
		defer cancel()
		req, _ := http.NewRequestWithContext(ctx, l.method, url, l.newBody())
		if (s == byHand || s == service) && !l.anonymous {
			addHeadersByHand(req)
		}
		resp, err := client.Do(req)
		if err != nil {
			tb.Error(err)
			return
		}
		defer resp.Body.Close()
		if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
			tb.Errorf("got %d and %v, want a whole 200", resp.StatusCode, err)
		}
	}
}

// A load is a number of callers, each of which calls again as soon as it can.
type load struct {
	callers      int
	method, body string
	handler      http.HandlerFunc
	anonymous    bool // a plain client sends no id and no timeout
}

func doNothing(http.ResponseWriter, *http.Request) {}

func echoJSON(w http.ResponseWriter, r *http.Request) {
	var order struct {
		Item  string `json:"item"`
		Count int    `json:"count"`
	}
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(order)
}

// watchAndGreet uses its context as a database driver does.
func watchAndGreet(w http.ResponseWriter, r *http.Request) {
	select {
	case <-r.Context().Done():
	default:
		_, _ = io.WriteString(w, "hello\n")
	}
}

func (l load) newBody() io.Reader {
	if l.body == "" {
		return nil
	}
	return strings.NewReader(l.body)
}

const callsPerRound = 2000

// A cost adds up the rounds of one set-up.
type cost struct {
	time   time.Duration
	allocs uint64
}

func (c *cost) addRound(l load, call func()) {
	var before, after runtime.MemStats
	var calls atomic.Int64
	var callers sync.WaitGroup
	runtime.ReadMemStats(&before)
	began := time.Now()
	for range l.callers {
		callers.Go(func() {
			for calls.Add(1) <= callsPerRound {
				call()
			}
		})
	}
	callers.Wait()
	c.time += time.Since(began)
	runtime.ReadMemStats(&after)
	c.allocs += after.Mallocs - before.Mallocs
}

// compare gives short rounds to each set-up in turn, so that a change in the
// machine's pace falls on all alike.
func compare(b *testing.B, ours setup, l load) {
	setups := []setup{bare, byHand, ours}
	calls, costs := map[setup]func(){}, map[setup]*cost{}
	for _, s := range setups {
		calls[s], costs[s] = s.start(b, l), new(cost)
		new(cost).addRound(l, calls[s]) // opens the connections
	}
	for b.Loop() {
		for _, s := range setups {
			costs[s].addRound(l, calls[s])
		}
	}
	n, seconds := float64(b.N*callsPerRound), costs[ours].time.Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(n/seconds, "req/s")
	b.ReportMetric(costs[bare].time.Seconds()/seconds, "of-bare")
	b.ReportMetric(costs[byHand].time.Seconds()/seconds, "of-by-hand")
	b.ReportMetric((float64(costs[ours].allocs)-float64(costs[byHand].allocs))/n, "more-allocs/req")
}

const order = `{"item":"book","count":1}`

var (
	gets      = load{callers: 16, method: http.MethodGet, handler: doNothing}
	posts     = load{callers: 16, method: http.MethodPost, body: order, handler: doNothing}
	jsonPosts = load{callers: 16, method: http.MethodPost, body: order, handler: echoJSON}
)

func compareLoads(b *testing.B, s setup) {
	b.Run("GET/callers=1", func(b *testing.B) { compare(b, s, load{callers: 1, method: http.MethodGet, handler: doNothing}) })
	b.Run("GET/callers=16", func(b *testing.B) { compare(b, s, gets) })
	b.Run("POST/callers=16", func(b *testing.B) { compare(b, s, posts) })
	b.Run("JSON/callers=16", func(b *testing.B) { compare(b, s, jsonPosts) })
}

func BenchmarkServer(b *testing.B) {
	compareLoads(b, service)
	b.Run("ContextAndNoID/callers=16", func(b *testing.B) {
		compare(b, service, load{callers: 16, method: http.MethodGet, handler: watchAndGreet, anonymous: true})
	})
}

func BenchmarkServerAndClient(b *testing.B) { compareLoads(b, serviceAndClient) }

func TestEachSetupAnswers(t *testing.T) {
	for _, s := range []setup{bare, byHand, service, serviceAndClient} {
		t.Run(string(s), func(t *testing.T) { s.start(t, jsonPosts)() })
	}
}
