package prumotest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

func (r *review) askStopping() (notAsked string) {
	if r.Run == nil {
		notAsked = "a handler does not stop itself: set Subject.Run in place of Handler"
	} else {
		r.experiment("sent requests", func(e *experiment) { notAsked = e.stop() })
		if len(r.awaited()) == 0 && r.stopWithABacklog() {
			notAsked = ""
		}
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
	if x := e.send(e.next()); x.err != nil {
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
				x := e.send(e.next())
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

// stopWithABacklog is for a service that answers before it has called any dependency.
// What it has accepted is then only in its memory. It reports whether that has effects.
func (r *review) stopWithABacklog() bool {
	const (
		requests = 10
		did      = "sent 10 requests, whose work is done in the background, and ended the service's context"
	)
	send := func(e *experiment) {
		e.slowDown(r.dependencies)
		for range requests {
			e.send(e.next())
		}
	}
	usual := 0
	r.experiment("sent 10 requests", func(e *experiment) { usual = e.effectsOf(func(int) { send(e) }) })
	r.experiment(did, func(e *experiment) {
		time.Sleep(settle)
		before := e.effects()
		send(e)
		_ = e.service.Stop() // another experiment judges how it stops
		// Work that is done in batches has fewer effects when a stop joins two of them.
		if got := e.effects() - before; 2*got < usual {
			r.find(Finding{
				Flaw: "accepted requests are lost", Did: did,
				Saw:    fmt.Sprintf("they had %d effects when Run returned, and %d with no stop", got, usual),
				Change: "Finish the background work before Run returns, or store it before you answer.",
			})
		}
	})
	return usual > 0
}
