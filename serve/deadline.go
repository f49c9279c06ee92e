package serve

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prumo/prumo/internal/outgoing"
	"github.com/prumo/prumo/internal/response"
)

// Deadline is middleware that gives each request a deadline: Timeout, or the
// caller's own timeout from a header, whichever is shorter.
//
// At the deadline the request's context ends, and a blocked read of the request
// body fails. Deadline does not stop the handler, which must watch its context. If
// the handler then returns with nothing written, the answer is 504. Keep streams
// and WebSockets outside a Deadline.
//
// The zero value applies only the caller's timeout.
type Deadline struct {
	// Timeout is the longest that a request may take. If it is 0, only the
	// caller's header sets a limit.
	Timeout time.Duration

	// Header names the request header that holds the caller's timeout, in
	// milliseconds. The default is "X-Request-Timeout-Ms". "Grpc-Timeout" is read
	// with gRPC's units. A value that is not a positive integer is ignored.
	//
	// Deadline subtracts a margin of 4% from the value, but at most 10 ms. A slow
	// service can then answer, and log the error, before its caller gives up.
	Header string

	// Distrust makes Deadline ignore the header, so that every caller gets Timeout.
	Distrust bool
}

// The margin pays for a round trip, so a long timeout needs no more of it. Each
// service in a chain takes it again.
const (
	marginDivisor = 25 // 4%
	maxMargin     = 10 * time.Millisecond
)

const grpcHeader = "Grpc-Timeout"

var grpcUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// Wrap returns a handler that calls next under the deadline. It panics if
// Timeout is negative, or if Header is not the name of a header.
func (d Deadline) Wrap(next http.Handler) http.Handler {
	if d.Timeout < 0 {
		panic(fmt.Sprintf("serve: Deadline.Timeout is %v; want a positive duration, or 0 for only the caller's", d.Timeout))
	}
	if strings.ContainsAny(d.Header, ": \t\r\n") {
		panic(fmt.Sprintf("serve: Deadline.Header is %q; want only a header's name, such as %q", d.Header, outgoing.TimeoutHeader))
	}
	d.Header = http.CanonicalHeaderKey(cmp.Or(d.Header, outgoing.TimeoutHeader))

	return response.Wrap(func(w *response.Writer, r *http.Request) {
		allowed := d.allowed(r)
		if d.Timeout == 0 && allowed == 0 {
			w.Serve(next, r)
			return
		}
		ctx := w.WithTimeout(r.Context(), d.Timeout, allowed)
		defer ctx.Stop()

		inner := w.Copy(ctx, r)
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
	number, unit := values[0], time.Millisecond
	if last := len(number) - 1; d.Header == grpcHeader && last >= 0 {
		number, unit = number[:last], grpcUnits[number[last]]
	}
	n, err := strconv.ParseUint(number, 10, 63)
	if err != nil || unit == 0 || time.Duration(n) > math.MaxInt64/unit {
		return 0
	}
	asked := time.Duration(n) * unit
	return asked - min(asked/marginDivisor, maxMargin)
}
