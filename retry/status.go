package retry

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prumo/prumo/internal/upstream"
)

// CheckResponse returns nil if resp has a 2xx status, and a [*StatusError] if
// not. The caller still has to read and close the body.
func CheckResponse(resp *http.Response) error {
	if resp.StatusCode/100 == 2 {
		return nil
	}
	return newStatusError(resp, false)
}

// A StatusError is the error for an HTTP response whose status is not 2xx. It
// holds nothing of the URL or the body, so it is safe to log.
//
// [IsTransient] accepts it for 408, 429, 502, 503 and 504. The functions of a
// [Transport]'s Policy also receive one in place of a response, and that one is
// transient for any of the Transport's Statuses.
type StatusError struct {
	Status int // the HTTP status code

	retryAfter time.Duration
	answer     upstream.Answer
}

func newStatusError(resp *http.Response, listed bool) *StatusError {
	e := &StatusError{Status: resp.StatusCode, retryAfter: upstream.RetryAfter(resp.Header), answer: upstream.AnswerOf(resp)}
	e.answer.Transient = listed
	return e
}

// Error returns the status, as in "HTTP 503 Service Unavailable".
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status)))
}

// RetryAfter returns the wait that the Retry-After header asked for. The header
// may hold seconds, with or without a fraction, or a date. A date is measured from
// the response's Date header, so a wrong clock on either side does not matter.
// The result is zero if the header was absent, malformed or in the past.
func (e *StatusError) RetryAfter() time.Duration { return e.retryAfter }

// Is matches [ErrOutcomeUnknown] if the request may have been applied, as when a
// POST through a [Transport] gets a 504.
func (e *StatusError) Is(target error) bool { return target == ErrOutcomeUnknown && e.answer.Unknown }

// As lets package errmap read the status through [errors.As]. It is of no use
// to other callers.
func (e *StatusError) As(target any) bool {
	answer := e.answer
	answer.Status, answer.Transient = e.Status, answer.Transient || upstream.Transient(e.Status)
	return answer.Fill(target)
}

// statusOf returns the HTTP status that err stands for, or 0.
func statusOf(err error) int {
	answer, _ := errors.AsType[upstream.Answer](err)
	return answer.Status
}
