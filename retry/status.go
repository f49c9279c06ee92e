package retry

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

var defaultStatuses = []int{
	http.StatusRequestTimeout,
	http.StatusTooManyRequests,
	http.StatusBadGateway,
	http.StatusServiceUnavailable,
	http.StatusGatewayTimeout,
}

// CheckResponse returns nil if resp has a 2xx status, and a [*StatusError] if
// not. The body is still the caller's to read and close.
func CheckResponse(resp *http.Response) error {
	if resp.StatusCode/100 == 2 {
		return nil
	}
	return newStatusError(resp)
}

// A StatusError stands for an HTTP response that is not a success. It holds
// nothing of the URL or the body, so it is safe to log.
//
// [IsTransient] accepts it for 408, 429, 502, 503 and 504. The functions of a
// [Transport]'s Policy also receive one in place of a response, and that one is
// transient for any of the Transport's Statuses.
type StatusError struct {
	Status int // the HTTP status code

	hint   time.Duration
	listed bool // in the Statuses of the Transport that received it
}

func newStatusError(resp *http.Response) *StatusError {
	return &StatusError{Status: resp.StatusCode, hint: parseRetryAfter(resp.Header.Get("Retry-After"), time.Now())}
}

// Error returns the status, as in "HTTP 503 Service Unavailable".
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status)))
}

// RetryAfter returns the wait that the Retry-After header asked for, in seconds
// or as a date. It is zero if the header was absent, malformed or in the past.
func (e *StatusError) RetryAfter() time.Duration { return e.hint }

func (e *StatusError) passing() bool { return e.listed || slices.Contains(defaultStatuses, e.Status) }

// parseRetryAfter reads a header value as RFC 9110, section 10.2.3 defines it.
func parseRetryAfter(value string, now time.Time) time.Duration {
	value = strings.TrimSpace(value)
	if strings.Trim(value, "0123456789") == "" {
		// Too large a number yields the largest, 136 years, which is a fair
		// reading of it and still fits a Duration. An empty one yields 0.
		seconds, _ := strconv.ParseUint(value, 10, 32)
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return max(date.Sub(now), 0)
}
