package api

import (
	"context"
	"net/http"
	"time"
)

// maxInFlight matches the database pool: more would only queue there.
const maxInFlight = 16

// A gate bounds the requests that use the database at once, and how long the
// rest wait. With a plain queue, every request in an overload would reach the
// database just as its time ran out, and almost none would be served.
type gate struct {
	slots   chan struct{}
	maxWait time.Duration
}

func newGate(maxWait time.Duration) gate {
	return gate{slots: make(chan struct{}, maxInFlight), maxWait: maxWait}
}

// do runs f, or refuses with a 503. Callers read the request first, so that a
// slow upload holds no slot.
func (g gate) do(ctx context.Context, f func() error) error {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
		return f()
	case <-time.After(g.maxWait):
		return refuse(http.StatusServiceUnavailable, "sobrecarga", "serviço sobrecarregado; tente novamente")
	case <-ctx.Done():
		return ctx.Err()
	}
}
