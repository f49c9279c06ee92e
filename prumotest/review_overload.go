package prumotest

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"
)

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
