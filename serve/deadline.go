package serve

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prumo/prumo/internal/outgoing"
	"github.com/prumo/prumo/internal/response"
)

// Deadline is middleware that gives each request a deadline: Timeout, or the
// caller's own timeout from a header, whichever is shorter.
//
// At the deadline the request's context ends, and a blocked read of the request
// body fails. Deadline does not stop the handler, which must watch its context. If
// the handler then returns with nothing written, the answer is 504. Keep streams and WebSockets outside a Deadline.
//
// The zero value applies only the caller's timeout.
type Deadline struct {
	// Timeout is the longest that a request may take. If it is 0, only the
	// caller's header sets a limit.
	Timeout time.Duration

	// Header names the request header that holds the caller's timeout, in
	// milliseconds. The default is "X-Request-Timeout-Ms". A value that is not a
	// positive integer is ignored.
	//
	// Deadline subtracts a margin of 4% from the value, but at most 100 ms. A slow
	// service can then answer, and log the error, before its caller gives up.
	Header string

	// Distrust makes Deadline ignore the header. Set it on public endpoints, where a
	// client could send tiny timeouts to fill the log with errors. The header stays
	// in the request, so a reverse proxy should delete it.
	Distrust bool
}

const (
	marginDivisor = 25 // 4%
	maxMargin     = 100 * time.Millisecond
)

// Wrap returns a handler that calls next under the deadline. It panics if
// Timeout is negative.
func (d Deadline) Wrap(next http.Handler) http.Handler {
	if d.Timeout < 0 {
		panic(fmt.Sprintf("serve: Deadline.Timeout is %v; want a positive duration, or 0 for only the caller's", d.Timeout))
	}
	d.Header = http.CanonicalHeaderKey(cmp.Or(d.Header, outgoing.TimeoutHeader))

	return response.Wrap(func(w *response.Writer, r *http.Request) {
		allowed := d.allowed(r)
		w.SetTimeouts(d.Timeout, allowed)
		timeout := cmp.Or(min(allowed, d.Timeout), allowed, d.Timeout)
		if timeout == 0 {
			w.Serve(next, r)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()

		inner := r.WithContext(ctx)
		defer response.CopyBack(r, inner)
		if u := limitUpload(w, inner); u != nil {
			defer u.release(time.Now())
		}
		w.Serve(next, inner)
	})
}

// allowed returns the caller's timeout less the margin, or 0 if it has none.
func (d Deadline) allowed(r *http.Request) time.Duration {
	values := r.Header[d.Header]
	if d.Distrust || len(values) == 0 {
		return 0
	}
	asked, _ := parseMillis(values[0])
	return asked - min(asked/marginDivisor, maxMargin)
}

// parseMillis accepts a positive number of milliseconds that fits a Duration.
func parseMillis(s string) (time.Duration, bool) {
	n, err := strconv.ParseUint(s, 10, 64)
	if err != nil || n == 0 || n > math.MaxInt64/uint64(time.Millisecond) {
		return 0, false
	}
	return time.Duration(n) * time.Millisecond, true
}
