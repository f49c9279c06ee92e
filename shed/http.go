package shed

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/internal/upstream"
)

// Wrap returns a handler that runs next as [Gate.Do] runs a function, with the
// request's context. A status of 500 or more counts as an error. A request that
// is not admitted goes to g.Refuse. One whose deadline passes in the queue is
// refused with [ErrOverloaded], since its client still waits for an answer.
// A refusal has the header X-Request-Refused, which tells package retry that
// another replica may have room. The handler's own responses never have it.
//
// A handler gives its slot back when it hijacks the connection. With a measured
// limit it also holds no slot while it waits for a slow client, to read the
// body or to write the response, and that time is not measured. A fixed Limit
// is strict: a slow client keeps its slot.
func (g *Gate) Wrap(next http.Handler) http.Handler {
	return response.Wrap(func(w *response.Writer, r *http.Request) {
		c := call{bodySize: r.ContentLength}
		if err := g.enter(r.Context(), &c); err != nil {
			if c.budget > 0 && errors.Is(err, context.DeadlineExceeded) {
				// The time ran out in the gate, which should not log an error for each.
				g.mu.Lock()
				err = g.refusals.add(queueTimeout, g.now())
				g.mu.Unlock()
			}
			g.turnAway(w, r, err)
			return
		}
		x := &exchange{gate: g, call: c}
		answer := failure
		defer func() { x.leave(r.Context(), answer) }()
		w.AddHolder(x)
		w.Serve(next, r)
		switch status, _ := w.Sent(); {
		case status < http.StatusBadRequest:
			answer = success
		case status < http.StatusInternalServerError:
			answer = rejection
		}
	})
}

func (g *Gate) turnAway(w *response.Writer, r *http.Request, err error) {
	if errors.Is(err, ErrOverloaded) {
		g.pace(r)
		w.Mark(response.Shed)
		w.Header().Set(upstream.RefusedHeader, "1")
	}
	switch {
	case g.Refuse != nil:
		g.Refuse(w, r, err)
	case g.invalid != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case !errors.Is(err, ErrOverloaded): // the request ended in the queue
		w.Settle(r)
	default:
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter/time.Second)))
		http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
	}
}
