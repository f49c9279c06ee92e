// Package public lets a package give its errors an HTTP response without
// importing errmap, which sends that response when no rule matches.
package public

import "time"

// An Error is an error whose fields are safe to show to the caller.
type Error struct {
	Status  int
	Code    string
	Message string
	Wait    time.Duration // for Retry-After, if positive
	Quiet   bool          // the error is a routine answer, and gets no log line of its own
}

func (e *Error) Error() string { return e.Message }

// Is matches any Error with the same Code.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t.Code == e.Code
}

// RetryAfter returns the Wait.
func (e *Error) RetryAfter() time.Duration { return e.Wait }
