// Package upstream interprets the error responses of other HTTP services, in the
// same way for retry and errmap.
package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
)

// The headers with which a service says what became of a request. Any value but
// the empty one counts. Each describes one hop, and is never passed on.
const (
	// RefusedHeader marks a gate's own 503: the handler did not run.
	RefusedHeader = "X-Request-Refused"

	// UnknownHeader marks the failure of a request that may have had an effect,
	// which a retry could repeat.
	UnknownHeader = "X-Outcome-Unknown"
)

// An Answer is the part of an HTTP error response that retry and errmap act on.
//
// *retry.StatusError and *errmap.Problem fill one in through their As methods.
// Errors from outside this module cannot, so they are never mistaken for an
// Answer, even if they have a status method.
type Answer struct {
	Status    int
	Transient bool // the failure may pass
	Final     bool // but do not retry: that is unsafe, or retry.Transport has done it already
	Unknown   bool // the request may have been applied
}

// AnswerOf returns the Answer for an error response.
func AnswerOf(resp *http.Response) Answer {
	if resp.Request != nil {
		if a, ok := resp.Request.Context().Value(answerKey{resp}).(Answer); ok {
			return a
		}
	}
	unknown := resp.Header.Get(UnknownHeader) != ""
	return Answer{Status: resp.StatusCode, Transient: Transient(resp.StatusCode), Final: unknown, Unknown: unknown}
}

// Attach makes a the result of [AnswerOf] for resp, the response to req.
func (a Answer) Attach(req *http.Request, resp *http.Response) {
	req = cmp.Or(resp.Request, req)
	resp.Request = req.WithContext(context.WithValue(req.Context(), answerKey{resp}, a))
}

type answerKey struct{ resp *http.Response }

// Fill is the body of an As method: it sets target to a, if it points to an Answer.
func (a Answer) Fill(target any) bool {
	answer, ok := target.(*Answer)
	if ok {
		*answer = a
	}
	return ok
}

// Error makes Answer a valid target for errors.As.
func (a Answer) Error() string { return fmt.Sprintf("HTTP %d", a.Status) }

// Transient reports whether a status is one to retry by default.
func Transient(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}
