package prumotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const defaultTimeout = 10 * time.Second

// errRunning marks a call that has not ended. Only a timeline can show one.
var errRunning = errors.New("still running")

// A Load is a stream of calls. It is open-loop: calls arrive at random (a Poisson
// process), whatever happens to the earlier ones. Set one of URL, Request and Do.
type Load struct {
	// Name is for [Calls.Of].
	Name string

	// URL is for calls that are all the same GET.
	URL string
	// Request returns call number n, counted from 0, such as one from
	// [net/http/httptest.NewRequest] with a full URL. Its context is not used.
	// A call succeeds if its status is below 400, and its whole body arrives.
	Request func(n int) *http.Request
	// Do makes call number n in any way. It succeeds if it returns nil in time.
	Do func(ctx context.Context, n int) error

	// Rate is the mean number of calls a second.
	Rate float64
	// RateAt replaces Rate, if the rate changes. It must depend only on t.
	RateAt func(t time.Duration) float64
	// Burst is a number of calls that come first, a microsecond apart.
	Burst int

	// From and To are the span in which calls begin. A From in the past means now.
	From, To time.Duration

	// Timeout is when a caller gives up and closes its connection. Zero means 10 s.
	Timeout time.Duration

	// Transport sends the requests. Nil means HTTP/1.1 callers that reuse their
	// connections, and never retry or follow a redirect.
	Transport http.RoundTripper
}

// Load runs the loads at the same time. It returns their calls in order of
// arrival, once every load's span is over and every call has ended or timed out.
func (w *World) Load(loads ...Load) Calls {
	runs := make([]*loadRun, len(loads))
	for i, l := range loads {
		runs[i] = w.newLoadRun(l)
	}
	var offering sync.WaitGroup
	for _, run := range runs {
		offering.Go(run.offer)
	}
	offering.Wait()
	w.haltIfAbandoned()

	w.mu.Lock()
	defer w.mu.Unlock()
	return callsOf(runs)
}

type loadRun struct {
	Load
	world   *World
	random  *rand.Rand
	callers callers
	calls   Calls
}

func (w *World) newLoadRun(l Load) *loadRun {
	if err := l.check(w.Now()); err != nil {
		panic("prumotest: Load: " + err.Error())
	}
	run := &loadRun{Load: l, world: w, callers: callers{world: w}}
	run.From = max(l.From, w.Now())
	run.Timeout = cmp.Or(l.Timeout, defaultTimeout)
	if l.Transport == nil {
		run.Transport = &run.callers
	}
	if l.Do == nil {
		run.Do = run.send
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	run.random = w.random("load " + strconv.Itoa(len(w.loads)))
	w.loads = append(w.loads, run)
	return run
}

func (l Load) check(now time.Duration) error {
	kinds := 0
	for _, set := range []bool{l.URL != "", l.Request != nil, l.Do != nil} {
		if set {
			kinds++
		}
	}
	steady := l.Rate != 0 || l.RateAt != nil
	switch {
	case kinds != 1:
		return errors.New("set exactly one of URL, Request and Do")
	case l.URL != "" && !strings.Contains(l.URL, "://"):
		return fmt.Errorf("the URL %q needs a host: use one such as http://orders/path", l.URL)
	case !steady && l.Burst == 0:
		return errors.New("set Rate, RateAt or Burst")
	case l.Rate != 0 && l.RateAt != nil:
		return errors.New("set only one of Rate and RateAt")
	case !(l.Rate >= 0 && l.Rate <= 1e9) || l.Burst < 0 || l.Timeout < 0:
		return errors.New("no number may be negative, and Rate is at most 1e9")
	case l.To == Forever:
		return errors.New("it would never return: set To to a time")
	case steady && l.To <= max(l.From, now):
		return fmt.Errorf("no call would begin from %v to %v: both are times since the world began, and it is now %v", l.From, l.To, now)
	}
	return nil
}

// arrivals yields the time of each call.
func (run *loadRun) arrivals() iter.Seq[time.Duration] {
	// A changing rate is taken to be constant for this long.
	const step = 10 * time.Millisecond
	return func(yield func(time.Duration) bool) {
		t := run.From
		for range run.Burst {
			if !yield(t) {
				return
			}
			t += time.Microsecond
		}
		due := run.random.ExpFloat64() // the next call comes when this many were expected
		for t < run.To {
			rate, until := run.Rate, run.To
			if run.RateAt != nil {
				rate, until = max(run.RateAt(t), 0), min(t.Truncate(step)+step, run.To)
			}
			if expected := rate * (until - t).Seconds(); expected <= due {
				t, due = until, due-expected
				continue
			}
			t += time.Duration(due / rate * float64(time.Second))
			if !yield(t) {
				return
			}
			due = run.random.ExpFloat64()
		}
	}
}

func (run *loadRun) offer() {
	w := run.world
	var running sync.WaitGroup
	for t := range run.arrivals() {
		time.Sleep(t - w.Now())
		if w.ctx.Err() != nil {
			return
		}
		w.mu.Lock()
		n := len(run.calls)
		run.calls = append(run.calls, Call{Load: run.Name, Start: t, Err: errRunning})
		w.mu.Unlock()
		running.Go(func() { run.call(n, t) })
	}

	ended, end := context.WithCancel(context.Background())
	go func() {
		running.Wait()
		end()
	}()
	_ = w.sleepUntil(ended, later(w.Now()+latency, run.Timeout)) // a Do may ignore its context
	_ = w.sleepUntil(context.Background(), run.To)
	run.callers.close()

	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range run.calls {
		run.finish(i, run.Timeout, nil)
	}
}

// finish records the result of call n, unless it has one. A late result is a timeout.
func (run *loadRun) finish(n int, took time.Duration, err error) {
	if took >= run.Timeout {
		took, err = run.Timeout, context.DeadlineExceeded
	}
	if c := &run.calls[n]; errors.Is(c.Err, errRunning) {
		c.Took, c.Err = took, err
	}
}

func (run *loadRun) call(n int, start time.Duration) {
	w := run.world
	ctx, cancel := context.WithTimeout(w.ctx, run.Timeout)
	defer cancel()
	err := run.Do(ctx, n)
	w.mu.Lock()
	defer w.mu.Unlock()
	run.finish(n, w.Now()-start, err)
}

func (run *loadRun) send(ctx context.Context, n int) error {
	req, err := run.request(ctx, n)
	if err != nil {
		return err
	}
	resp, err := run.Transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err
	}
	if resp.StatusCode >= http.StatusBadRequest {
		return StatusError(resp.StatusCode)
	}
	return nil
}

func (run *loadRun) request(ctx context.Context, n int) (*http.Request, error) {
	if run.Request == nil {
		return http.NewRequestWithContext(ctx, http.MethodGet, run.URL, nil)
	}
	req := run.Request(n).WithContext(ctx)
	req.RequestURI = "" // httptest sets it, and a client refuses it
	return req, nil
}

func callsOf(runs []*loadRun) (calls Calls) {
	for _, run := range runs {
		calls = append(calls, run.calls...)
	}
	slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Compare(a.Start, b.Start) })
	return calls
}
