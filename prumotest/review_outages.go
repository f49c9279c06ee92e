package prumotest

import (
	"context"
	"errors"
	"fmt"
	"time"
)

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
	length, patience := max(r.timeFor(200), 10*time.Second), r.patience()
	half, whole := e.Now()+length/2, e.Now()+length
	end := whole + patience + time.Second
	stormed := e.fail(d, f, end-e.Now())
	calls := e.load(r.Rate, length, patience)

	storm := Finding{
		Flaw: "a retry storm", Did: did,
		Saw:    fmt.Sprintf("it got more than %d attempts for each request", stormAttempts),
		Change: "Stop retrying while most calls fail, with a retry budget or a circuit breaker. Backoff alone only delays the extra load.",
	}
	if stormed() {
		r.find(storm)
		return
	}
	perCall := float64(e.target(d).Attempts(half, whole)) / float64(len(calls.Between(half, whole)))
	if d.awaited && perCall > 2.3*d.perCall {
		storm.Saw = fmt.Sprintf("it got %.1f attempts for each request, against %.1f while it was healthy", perCall, d.perCall)
		r.find(storm)
	}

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

	time.Sleep(end - e.Now())
	if last, ok := e.recovers(); !ok {
		r.find(Finding{
			Flaw: "no recovery", Did: did + ", and then ended the fault",
			Saw:    fmt.Sprintf("%v later, %v", recoveryTime, last),
			Change: "Look for what a failure leaves behind: a breaker that never probes, a cached error, or a slot or connection that is not released.",
		})
	}
}
