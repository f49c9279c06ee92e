package prumotest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	// reviewed is the host name of the service under review.
	reviewed = "(service)"

	// recoveryTime leaves room for a circuit breaker that stays open for a minute.
	recoveryTime = 90 * time.Second

	// stormAttempts for each request are a storm beyond doubt.
	stormAttempts = 50

	// settle is how long work in the background has to end.
	settle = 30 * time.Second

	noneAwaited = "the sample request waits for no dependency: make them with Env.Serve and Env.Port"

	keyHeader = "Idempotency-Key"
)

// A review is one call of [Examine].
type review struct {
	Subject
	t    *testing.T
	seed uint64

	dependencies []dependency
	usualTime    time.Duration // of a request, while nothing is wrong

	findings []Finding // for the current question
	leak     *Finding  // the first, from any experiment
}

// A dependency is a host or a port, as a healthy service uses it.
type dependency struct {
	name     string
	port     bool
	opaque   bool
	optional bool
	awaited  bool    // a request waits for it
	perCall  float64 // attempts for each request
}

// An experiment is the service, running in a new world.
type experiment struct {
	*Env
	review  *review
	t       *testing.T
	service *Replica
	samples atomic.Int64 // how many have been used
}

// experiment starts the service, checks that it works, and calls f.
func (r *review) experiment(what string, f func(*experiment)) {
	r.t.Helper()
	w := newWorld(r.seed)
	w.spy = new(spy)
	if r.leak != nil {
		w.windDown = time.Second // a ticker that is left would make each experiment slow
	}
	known := len(r.findings)
	end := w.run(r.t, func(t *testing.T, w *World) {
		e := &experiment{review: r, t: t, Env: &Env{World: w, Log: w.spy, Logger: slog.New(slog.NewJSONHandler(w.spy, nil))}}
		e.service = w.Start(reviewed, func(ctx context.Context, l net.Listener) error {
			if r.Run != nil {
				return r.Run(ctx, e.Env, l)
			}
			return serving(&http.Server{Handler: r.Handler(ctx, e.Env), ErrorLog: slog.NewLogLogger(e.Logger.Handler(), slog.LevelError)})(ctx, l)
		})
		e.mustWork()
		f(e)
	})
	for i := known; i < len(r.findings); i++ {
		r.findings[i].Timeline = w.Timeline()
	}
	switch {
	case end.left != "" && r.leak == nil:
		r.leak = &Finding{
			Flaw: "goroutines are left", Did: what + ", and then stopped the service",
			Saw:      fmt.Sprintf("%v later, these were still there:%s", windDown, strings.ReplaceAll(end.left, "\n", "\n        ")),
			Change:   "End each goroutine when the service's or the request's context ends. Give a channel a buffer if its receiver may leave.",
			Timeline: w.Timeline(),
		}
	case end.problem != "":
		r.t.Fatalf("prumotest: the review %s, and %s", what, end.problem)
	}
	if end.failed {
		r.t.FailNow()
	}
}

// find records a finding, unless the question has one of the same flaw.
func (r *review) find(f Finding) {
	if !slices.ContainsFunc(r.findings, func(other Finding) bool { return other.Flaw == f.Flaw }) {
		r.findings = append(r.findings, f)
	}
}

// survey learns which dependencies the sample request uses, and how.
func (r *review) survey() {
	r.t.Helper()
	r.experiment("sent the usual load", func(e *experiment) {
		r.usualTime = e.mustWork().took
		from := e.Now()
		calls := e.load(r.Rate, r.timeFor(30), r.Timeout)
		if calls.Success() < 0.9 {
			e.t.Fatalf("prumotest: at %g requests a second, with nothing wrong, only %v. "+
				"Check that Subject.Request gives a new operation for each n, or lower Subject.Rate.", r.Rate, calls)
		}
		to := e.Now() + latency

		e.mu.Lock()
		for _, t := range e.targets {
			if t.name != reviewed {
				r.dependencies = append(r.dependencies, dependency{name: t.name, port: t.port, opaque: t.opaque, optional: slices.Contains(r.Optional, t.name)})
			}
		}
		e.mu.Unlock()
		for _, name := range r.Optional {
			if !slices.ContainsFunc(r.dependencies, func(d dependency) bool { return d.name == name }) {
				e.t.Fatalf("prumotest: Subject.Optional has %q, but the service made no host or port of that name", name)
			}
		}

		const pause = 50 * time.Millisecond
		for i := range r.dependencies {
			d := &r.dependencies[i]
			d.perCall = float64(e.target(*d).Attempts(from, to)) / float64(len(calls))
			time.Sleep(time.Second)
			e.inject(*d, Freeze(), r.usualTime*3/2+pause)
			x := e.send(e.next())
			d.awaited = d.perCall > 0 && (x.err != nil || x.took > r.usualTime*3/2+pause/2)
			time.Sleep(r.usualTime + pause)
		}
	})
}

// awaited returns the dependencies that a request waits for.
func (r *review) awaited() []dependency {
	return slices.DeleteFunc(slices.Clone(r.dependencies), func(d dependency) bool { return !d.awaited })
}

// patience is the time after which a request is taken to have no timeout.
func (r *review) patience() time.Duration { return max(time.Minute, r.Timeout) }

// timeFor returns how long the usual load takes to make n calls.
func (r *review) timeFor(n float64) time.Duration {
	return time.Duration(n / r.Rate * float64(time.Second))
}

// outages returns the ways in which d can fail.
func (d dependency) outages() []Fault {
	if d.opaque {
		return []Fault{Down(), Freeze()}
	}
	return []Fault{Errors(http.StatusServiceUnavailable), Down(), Hang()}
}

func (e *experiment) target(d dependency) *target {
	e.mu.Lock()
	defer e.mu.Unlock()
	if d.port {
		return &e.ports[d.name].target
	}
	return &e.hosts[d.name].target
}

// inject starts a fault now, and returns when it will end.
func (e *experiment) inject(d dependency, f Fault, length time.Duration) (end time.Duration) {
	end = later(e.Now(), length)
	e.target(d).Inject(f, e.Now(), end)
	return end
}

// slowDown makes a request spend a fifth of a second in its dependencies.
func (e *experiment) slowDown(ds []dependency) {
	for _, d := range ds {
		if !d.opaque {
			e.inject(d, Slow(time.Duration(float64(200*time.Millisecond)/max(d.perCall, 1)/float64(len(ds)))), Forever)
		}
	}
}

// fail injects a fault that the service may answer with retries. A loop that hardly
// waits would take minutes of CPU time, so the fault ends early if one shows.
// stormed reports whether it did.
func (e *experiment) fail(d dependency, f Fault, length time.Duration) (stormed func() bool) {
	t, from, used := e.target(d), e.Now(), e.samples.Load()
	end := e.inject(d, f, length)
	var lifted atomic.Bool
	go func() {
		for e.Now() < end && e.sleepUntil(e.ctx, e.Now()+100*time.Millisecond) == nil {
			if requests := e.samples.Load() - used + 1; float64(t.Attempts(from, Forever)) > stormAttempts*max(d.perCall, 1)*float64(requests) {
				lifted.Store(true)
				t.clear()
				return
			}
		}
	}()
	return lifted.Load
}

// next returns the number of a sample that has not been used.
func (e *experiment) next() int { return int(e.samples.Add(1) - 1) }

func (e *experiment) sample(n int) *http.Request {
	req := e.review.Request(n).Clone(context.Background())
	req.RequestURI, req.Host = "", cmp.Or(req.Host, "example.com")
	req.URL.Scheme, req.URL.Host = "http", e.service.listener.addr.String()
	if !idempotent(req.Method) && req.Header.Get(keyHeader) == "" {
		req.Header.Set(keyHeader, fmt.Sprintf(`"7072756d-6f74-4573-8400-%012x"`, n))
	}
	return req
}

func idempotent(method string) bool { return method != http.MethodPost && method != http.MethodPatch }

// load sends new samples for a time, starting now.
func (e *experiment) load(rate float64, length, timeout time.Duration) Calls {
	return e.Load(Load{Request: func(int) *http.Request { return e.sample(e.next()) }, Rate: rate, To: e.Now() + length, Timeout: timeout})
}

// recovers sends the usual load until it succeeds, or for recoveryTime. It returns the last calls.
func (e *experiment) recovers() (last Calls, ok bool) {
	for limit := e.Now() + recoveryTime; ; {
		late := e.Now() >= limit
		last = e.load(e.review.Rate, e.review.timeFor(20), e.review.Timeout)
		if ok = last.Success() >= 0.9; ok || late {
			return last, ok
		}
	}
}

// An exchange is one request, with its whole answer.
type exchange struct {
	header http.Header
	body   string
	err    error // as in a Call
	took   time.Duration
}

// send sends sample n on a new connection.
func (e *experiment) send(n int) (x exchange) {
	start, timeout := e.Now(), e.review.patience()
	defer func() {
		if x.took = e.Now() - start; x.took >= timeout {
			x.err = context.DeadlineExceeded
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	transport := &callers{world: e.World}
	defer transport.close()
	resp, err := transport.RoundTrip(e.sample(n).WithContext(ctx))
	if err != nil {
		return exchange{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusBadRequest {
		err = StatusError(resp.StatusCode)
	}
	return exchange{header: resp.Header, body: string(body), err: err}
}

func (e *experiment) mustWork() exchange {
	x := e.send(e.next())
	if x.err != nil {
		e.t.Fatalf("prumotest: the sample request must succeed while nothing is wrong, but it got %v: %s\n"+
			"Check Subject.Request, and that the service uses the Env's client and has all its dependencies.\nThe log:\n%s",
			x.err, excerpt(x.body), e.spy.take().log)
	}
	return x
}

func excerpt(body string) string { return fmt.Sprintf("%.200q", body) }
