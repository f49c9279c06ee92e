package prumotest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const noneAwaited = "the sample request waits for no dependency: make them with Env.Serve and Env.Port"

func (r *review) askOutages() (notAsked string) {
	notAsked = "the sample request uses no dependency: make them with Env.Serve and Env.Port"
	for _, d := range r.dependencies {
		if d.perCall == 0 {
			continue
		}
		notAsked = ""
		for _, f := range d.outages() {
			did := fmt.Sprintf("sent %g requests a second while %s was %v", r.Rate, d.name, f)
			r.experiment(did, func(e *experiment) { e.outage(d, f, did) })
		}
	}
	return notAsked
}

func (e *experiment) outage(d dependency, f Fault, did string) {
	r := e.review
	// Only the second half is judged for retries: a budget or a breaker needs some failures first.
	length, patience := max(r.timeFor(200), 10*time.Second), max(longestWait, r.Timeout)
	half, whole := e.Now()+length/2, e.Now()+length
	end := e.inject(d, f, length+patience+time.Second)
	calls := e.load(r.Rate, length, patience)

	if hung := calls.Where(func(c Call) bool { return errors.Is(c.Err, context.DeadlineExceeded) }); len(hung) > 0 {
		r.find(Finding{
			Flaw: "no timeout", Did: did,
			Saw:    fmt.Sprintf("%d of %d had no answer after %v", len(hung), len(calls), patience),
			Change: fmt.Sprintf("Give each request a deadline, and pass its context to every call to %s.", d.name),
		})
	}
	if hidden := calls.Succeeded(); d.awaited && !d.optional && len(hidden) > 0 {
		r.find(Finding{
			Flaw: "a success hides the failure", Did: did,
			Saw: fmt.Sprintf("%d of %d were answered with a success", len(hidden), len(calls)),
			Change: fmt.Sprintf("Check the error and the status of each call, and answer 502, 503 or 504: a handler that only returns sends a 200. "+
				"If the service can do without %s, list it in Subject.Optional.", d.name),
		})
	}
	perCall := float64(e.target(d).Attempts(half, whole)) / float64(len(calls.Between(half, whole)))
	if d.awaited && perCall > 2.3*d.perCall {
		r.find(Finding{
			Flaw: "a retry storm", Did: did,
			Saw:    fmt.Sprintf("it got %.1f attempts for each request, against %.1f while it was healthy", perCall, d.perCall),
			Change: "Stop retrying while most calls fail, with a retry budget or a circuit breaker. Backoff alone only delays the extra load.",
		})
	}

	time.Sleep(end - e.Now())
	if last, ok := e.recovers(); !ok {
		r.find(Finding{
			Flaw: "no recovery", Did: did + ", and then ended the fault",
			Saw:    fmt.Sprintf("%v later, %v", recoveryTime, last),
			Change: "Look for what a failure leaves behind: a breaker that never probes, a cached error, or a slot or connection that is not released.",
		})
	}
}

func (r *review) askRepeats() (notAsked string) {
	method := r.Request(0).Method
	if slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions}, method) {
		return "the sample request only reads"
	}
	once := 0
	r.experiment("sent one request", func(e *experiment) { once = e.effectsOf(func(n int) { e.send(n, longestWait) }) })
	if once == 0 {
		return "the sample request has no effect that the review can see: use Port.Do, or set Env.Effects"
	}
	try := func(did, change string, act func(e *experiment, n int)) {
		r.experiment(did, func(e *experiment) {
			if got := e.effectsOf(func(n int) { act(e, n) }); got > once {
				r.find(Finding{
					Flaw: "the effect happens twice", Did: did,
					Saw:    fmt.Sprintf("%d effects, where one request has %d", got, once),
					Change: change + " If these are not effects, count the real ones with Env.Effects.",
				})
			}
		})
	}

	try("sent a request again, as a caller does whose answer was lost",
		"Store the Idempotency-Key with the result, and answer a repeat from there.",
		func(e *experiment, n int) {
			e.send(n, longestWait)
			time.Sleep(time.Second)
			e.send(n, longestWait)
		})
	try("sent a request again while its first copy was in progress",
		"Claim the Idempotency-Key before the work begins, and have a repeat wait for the first copy or get a 409.",
		func(e *experiment, n int) {
			e.slowDown(r.awaited())
			var first sync.WaitGroup
			first.Go(func() { e.send(n, longestWait) })
			time.Sleep(latency / 2)
			e.send(n, longestWait)
			first.Wait()
		})
	for _, d := range r.awaited() {
		if d.opaque {
			continue
		}
		did, change := "lost an answer of "+d.name+" after its work was done", "Do not retry a write whose outcome is unknown, unless a key makes that safe."
		if !d.port {
			// A port's own transaction may cover the key, which a fake cannot show. A host's cannot.
			did, change = did+", and repeated the request if it failed", "Send "+d.name+" an Idempotency-Key that is derived from the caller's."
		}
		try(did, change, func(e *experiment, n int) {
			e.spy.record(func() { e.spy.loseAt = d.name })
			if e.send(n, longestWait).err != nil && !d.port {
				time.Sleep(time.Second)
				e.send(n, longestWait)
			}
		})
	}
	return ""
}

// effectsOf returns the effects of what act does with a new sample, also those in the background.
func (e *experiment) effectsOf(act func(n int)) int {
	const settle = 30 * time.Second
	method := e.review.Request(0).Method
	count := func() (n int) {
		time.Sleep(settle)
		if e.Effects != nil {
			return e.Effects()
		}
		e.spy.record(func() {
			// A PUT or a DELETE may rightly write the same thing again.
			if n = e.spy.hostEffects; !idempotent(method) {
				n += e.spy.portEffects
			}
		})
		return n
	}
	before := count()
	act(e.next())
	return count() - before
}

// slowDown makes a request spend a fifth of a second in its dependencies.
func (e *experiment) slowDown(ds []dependency) {
	for _, d := range ds {
		if !d.opaque {
			e.inject(d, Slow(time.Duration(float64(200*time.Millisecond)/max(d.perCall, 1)/float64(len(ds)))), Forever)
		}
	}
}

func (r *review) askFailures() (notAsked string) {
	if len(r.awaited()) == 0 {
		return noneAwaited
	}
	notAsked = "no fault of a dependency made the sample request fail with a status"
	for _, d := range r.awaited() {
		for _, f := range d.outages() {
			did := fmt.Sprintf("sent a request while %s was %v", d.name, f)
			r.experiment(did, func(e *experiment) {
				e.inject(d, f, 3*longestWait)
				first, second := e.failOnce(), e.failOnce()
				if first.header == nil || second.header == nil || first.err == nil || second.err == nil {
					return // the question on outages reports these
				}
				notAsked = ""
				if saw := missingID(first, second, d.name); saw != "" {
					r.find(Finding{
						Flaw: "no id joins the response, the log and the outgoing calls", Did: did, Saw: saw,
						Change: "Give each request an id. Put it in a response header, in every log line, and in a header of each outgoing call.",
					})
				}
				if text := internalText(first.body+second.body, d.name); text != "" {
					r.find(Finding{
						Flaw: "internal text in the body", Did: did,
						Saw:    fmt.Sprintf("the body has %q: %s", text, excerpt(first.body)),
						Change: "Log the error, and answer with a fixed message and the request's id.",
					})
				}
			})
		}
	}
	return notAsked
}

// A failure is a request, with what it left behind.
type failure struct {
	exchange
	traces
}

func (e *experiment) failOnce() failure {
	e.spy.take()
	x := e.send(e.next(), longestWait)
	time.Sleep(time.Second) // for a log that is written late
	return failure{x, e.spy.take()}
}

var word = regexp.MustCompile(`[\w-]+`)

// missingID says where f's id is missing, or returns "". An id is any word of f's
// response that is not in another's.
func missingID(f, other failure, host string) string {
	others := word.FindAllString(other.response(), -1)
	var ids []string
	for _, w := range word.FindAllString(f.response(), -1) {
		if !slices.Contains(others, w) {
			ids = append(ids, w)
			// A traceparent holds a trace id, which logs and outgoing calls share.
			ids = append(ids, slices.DeleteFunc(strings.Split(w, "-"), func(part string) bool { return len(part) < 32 })...)
		}
	}
	if len(ids) == 0 {
		return "the responses to two requests have nothing that tells them apart: " + excerpt(f.body)
	}
	if len(f.log) == 0 {
		return "nothing was written to Env.Log or Env.Logger"
	}
	logged := wordsIn(string(f.log), ids)
	if len(logged) == 0 {
		return fmt.Sprintf("the response has %q, but the log does not: %s", ids[0], excerpt(string(f.log)))
	}
	for _, header := range f.headers[host] {
		if len(wordsIn(headerText(header), logged)) > 0 {
			return ""
		}
	}
	if len(f.headers[host]) == 0 {
		return ""
	}
	return fmt.Sprintf("the response and the log have %q, but no header of the call to %s does", logged[0], host)
}

// wordsIn returns the words that text has. A short one must not be part of a longer one.
func wordsIn(text string, words []string) []string {
	whole := word.FindAllString(text, -1)
	return slices.DeleteFunc(slices.Clone(words), func(w string) bool {
		return !slices.Contains(whole, w) && (len(w) < 8 || !strings.Contains(text, w))
	})
}

func (f failure) response() string {
	header := f.header.Clone()
	for _, name := range []string{"Date", "Content-Length", "Retry-After"} {
		header.Del(name)
	}
	return headerText(header) + f.body
}

func headerText(h http.Header) string {
	var text strings.Builder
	_ = h.Write(&text) // a Builder cannot fail
	return text.String()
}

// internalText returns the part of body that comes from an error or a stack trace.
func internalText(body, host string) string {
	for _, text := range []string{injectedText, "connection refused", "connection reset", "dial tcp", "context deadline exceeded", "://" + host + "/", "://" + host + ":", ".go:"} {
		if strings.Contains(body, text) {
			return text
		}
	}
	return ""
}

func (r *review) askOverload() (notAsked string) {
	notAsked = "all of that load succeeded. CPU time costs nothing in a world, so a service needs a dependency with a capacity below ten times Subject.Rate"
	bottlenecks := slices.DeleteFunc(r.awaited(), func(d dependency) bool { return d.opaque })
	if len(bottlenecks) == 0 {
		bottlenecks = []dependency{{}} // the service may have one of its own
	}
	for _, d := range bottlenecks {
		r.experiment("sent ten times the load", func(e *experiment) {
			did := fmt.Sprintf("raised the load from %g to %g requests a second, from callers who wait %v", r.Rate, 10*r.Rate, r.Timeout)
			if e.limit(d) {
				did += fmt.Sprintf(", while %s could serve %g", d.name, 2*r.Rate)
			}
			if e.overload(did) {
				notAsked = ""
			}
		})
	}
	return notAsked
}

// limit gives d the capacity for twice the usual load, unless it has one of its own.
func (e *experiment) limit(d dependency) bool {
	var pools []*workers
	e.mu.Lock()
	defer e.mu.Unlock()
	if d.port {
		pools = append(pools, &e.ports[d.name].workers)
	} else if h := e.hosts[d.name]; h != nil {
		for _, replica := range h.replicas {
			pools = append(pools, &replica.workers)
		}
	}
	if len(pools) == 0 || slices.ContainsFunc(pools, func(ws *workers) bool { return ws.limit > 0 }) {
		return false
	}
	// Work that is short fits any timeout, and a whole number of workers sets how short.
	rate := 2 * e.review.Rate * d.perCall / float64(len(pools))
	for _, ws := range pools {
		ws.limit = int(math.Ceil(rate * max(ws.work, 50*time.Millisecond).Seconds()))
		ws.work = time.Duration(float64(ws.limit) / rate * float64(time.Second))
	}
	return true
}

// overload reports whether the load was more than the service could serve.
func (e *experiment) overload(did string) bool {
	r := e.review
	// A queue needs about a timeout to grow as long as its callers wait.
	rise := e.Now() + r.timeFor(30)
	judged := rise + r.Timeout*3/2 + r.timeFor(20)
	fall := judged + max(r.Timeout/2, r.timeFor(40))
	calls := e.Load(Load{
		Request: func(int) *http.Request { return e.sample(e.next()) }, To: fall, Timeout: r.Timeout,
		RateAt: func(t time.Duration) float64 {
			if t < rise {
				return r.Rate
			}
			return 10 * r.Rate
		},
	})
	if goodput := calls.Goodput(judged, fall); goodput < r.Rate/2 {
		r.find(Finding{
			Flaw: "goodput collapses", Did: did,
			Saw:    fmt.Sprintf("after %v, %.1f a second succeeded; in all, %v", round(judged-rise), goodput, calls),
			Change: "Limit how many requests run at once, and refuse the others early with a 503. In a long queue, work begins when its caller is about to leave.",
		})
	}
	if last, ok := e.recovers(); !ok {
		r.find(Finding{
			Flaw: "goodput does not come back", Did: did + ", and then lowered it again",
			Saw:    fmt.Sprintf("%v later, %v", recoveryTime, last),
			Change: "Bound every queue, drop work whose caller has left, and check that a refusal releases what it took.",
		})
	}
	return len(calls.Failed()) > 0
}

func (r *review) askStopping() (notAsked string) {
	if r.Run == nil {
		notAsked = "a handler does not stop itself: set Subject.Run in place of Handler"
	} else {
		r.experiment("sent requests", func(e *experiment) { notAsked = e.stop() })
	}
	if r.leak != nil {
		r.find(*r.leak)
	}
	return notAsked
}

func (e *experiment) stop() (notAsked string) {
	// A request that fails sooner than this was refused, and not accepted.
	const accepted = 5 * time.Millisecond
	const did = "ended the service's context while requests were in progress"
	r := e.review
	e.slowDown(r.awaited())
	if x := e.send(e.next(), longestWait); x.err != nil {
		return "the sample request fails if its dependencies take 200 ms"
	} else if x.took < 4*accepted {
		notAsked = noneAwaited
	}

	// Callers that overlap keep a request in progress whenever the service chooses to exit.
	var (
		mu      sync.Mutex
		lost    Calls
		calling sync.WaitGroup
	)
	stopped, cancel := context.WithCancel(context.Background())
	for range 2 {
		calling.Go(func() {
			for stopped.Err() == nil {
				x := e.send(e.next(), longestWait)
				if x.err != nil && x.took > accepted {
					mu.Lock()
					lost = append(lost, Call{Took: x.took, Err: x.err})
					mu.Unlock()
				}
				time.Sleep(4*accepted - x.took) // only a quick answer makes a gap
			}
		})
		time.Sleep(70 * time.Millisecond)
	}
	time.Sleep(time.Second)
	err := e.service.Stop()
	cancel()
	calling.Wait()

	if errors.Is(err, errKilled) {
		r.find(Finding{
			Flaw: "the service does not stop", Did: did,
			Saw:    fmt.Sprintf("Run had not returned after %v", gracePeriod),
			Change: "Call Shutdown when the context ends, and give it and every background task a deadline.",
		})
	} else if len(lost) > 0 {
		r.find(Finding{
			Flaw: "accepted requests are lost", Did: did,
			Saw:    "they failed: " + lost.failures(),
			Change: "Call http.Server.Shutdown, and wait for it before you return or close anything. Do not derive the requests' contexts from the one that ends.",
		})
	}
	return notAsked
}
