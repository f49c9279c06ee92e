package prumotest

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

func (r *review) askRepeats() (notAsked string) {
	method := r.Request(0).Method
	if slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions}, method) {
		return "the sample request only reads"
	}
	once := 0
	r.experiment("sent one request", func(e *experiment) { once = e.effectsOf(func(n int) { e.send(n) }) })
	if once == 0 {
		return "the sample request has no effect that the review can see: use Port.Do, or set Env.Effects"
	}
	try := func(did, change string, act func(e *experiment, n int)) {
		r.experiment(did, func(e *experiment) {
			if got := e.effectsOf(func(n int) { act(e, n) }); got > once {
				saw := fmt.Sprintf("%d effects, where one request has %d", got, once)
				if e.Effects == nil {
					saw += " (each Port.Do that succeeded, and each POST or PATCH with a new key; to count otherwise, set Env.Effects)"
				}
				r.find(Finding{Flaw: "the effect happens twice", Did: did, Saw: saw, Change: change})
			}
		})
	}

	try("sent a request again, as a caller does whose answer was lost",
		"Store the Idempotency-Key with the result, and answer a repeat from there.",
		func(e *experiment, n int) {
			e.send(n)
			time.Sleep(time.Second)
			e.send(n)
		})
	try("sent a request again while its first copy was in progress",
		"Claim the Idempotency-Key before the work begins, and have a repeat wait for the first copy or get a 409.",
		func(e *experiment, n int) {
			e.slowDown(r.awaited())
			var first sync.WaitGroup
			first.Go(func() { e.send(n) })
			time.Sleep(latency / 2)
			e.send(n)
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
			if e.send(n).err != nil && !d.port {
				time.Sleep(time.Second)
				e.send(n)
			}
		})
	}
	return ""
}

// effectsOf returns the effects of what act does with a new sample, also those in the background.
func (e *experiment) effectsOf(act func(n int)) int {
	time.Sleep(settle)
	before := e.effects()
	act(e.next())
	time.Sleep(settle)
	return e.effects() - before
}

func (e *experiment) effects() (n int) {
	if e.Effects != nil {
		return e.Effects()
	}
	method := e.review.Request(0).Method
	e.spy.record(func() {
		// A PUT or a DELETE may rightly write the same thing again.
		if n = e.spy.hostEffects; !idempotent(method) {
			n += e.spy.portEffects
		}
	})
	return n
}
