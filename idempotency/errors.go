package idempotency

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/public"
	"github.com/prumo/prumo/internal/upstream"
)

// The errors with which a request is refused. An errmap.Mapper needs no rule for
// them. To give them your own codes, match them with [errors.Is].
var (
	// ErrBadKey is a 400: the Idempotency-Key header is malformed or repeated.
	ErrBadKey error = &public.Error{
		Status: http.StatusBadRequest, Code: "idempotency_key_invalid",
		Message: "Idempotency-Key must be one value of 1 to 255 printable ASCII characters, quoted or bare",
	}
	// ErrNoKey is a 400: the route came from [Keys.Required], and the request has no key.
	ErrNoKey error = &public.Error{
		Status: http.StatusBadRequest, Code: "idempotency_key_missing",
		Message: "this request needs an Idempotency-Key header with a random value",
	}
	// ErrKeyReused is a 422: the key is stored with another request.
	ErrKeyReused error = &public.Error{
		Status: http.StatusUnprocessableEntity, Code: "idempotency_key_reused",
		Message: "this Idempotency-Key was used for another request; send a new key",
	}
	// ErrInFlight is a 409 with Retry-After: the first request with the key is
	// still running, and this one can wait no longer.
	ErrInFlight error = &public.Error{
		Status: http.StatusConflict, Code: "idempotency_key_in_flight", Wait: time.Second,
		Message: "a request with this Idempotency-Key is still running; try again",
	}
	// ErrUnavailable is a 503 with Retry-After: the database is down, full or busy.
	// It is a 504 if the answer to the commit was lost, which a repeat with the key
	// resolves. With no key, that case is a 500 with X-Outcome-Unknown instead.
	ErrUnavailable error = &public.Error{
		Status: http.StatusServiceUnavailable, Code: "unavailable", Wait: time.Second,
		Message: "the service is unavailable; try again, with the same Idempotency-Key",
	}
	// ErrBody means that the request's body could not be read. It comes with its
	// cause, and is a 413 for a body that is too large, a 408 for one that is too
	// slow, and otherwise a 400.
	ErrBody = bodyError(http.StatusBadRequest, "the request's body is incomplete")
)

// errInDoubt matches ErrUnavailable. A 503 would say that nothing was done.
var errInDoubt error = &public.Error{
	Status: http.StatusGatewayTimeout, Code: "unavailable",
	Message: "the request may have been applied; try again with the same Idempotency-Key",
}

func bodyError(status int, message string) error {
	return &public.Error{Status: status, Code: "body_unreadable", Message: message}
}

// An unknownOutcome is the failure of a request that may have had its effect.
type unknownOutcome struct{ error }

func (e unknownOutcome) Unwrap() error { return e.error }

// As tells retry and errmap that the request must not be repeated.
func (unknownOutcome) As(target any) bool {
	answer, ok := target.(*upstream.Answer)
	if ok {
		*answer = upstream.Answer{Final: true, Unknown: true}
	}
	return ok
}

// refuse is the default for [Keys.Refuse].
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	e, ok := errors.AsType[*public.Error](err)
	switch ended := ending.Of(r.Context()); {
	case ok:
	case ended != ending.None:
		e = &public.Error{Status: ended.Status()}
	default:
		e = &public.Error{Status: http.StatusInternalServerError}
	}
	if e.Status >= http.StatusInternalServerError {
		slog.ErrorContext(r.Context(), "request failed", "error", err, "status", e.Status)
	}
	if _, ok := errors.AsType[unknownOutcome](err); ok {
		w.Header().Set(upstream.UnknownHeader, "true")
	}
	if e.Wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(e.Wait.Seconds())))
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(struct { // it fails only if the client has left
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail,omitempty"`
		Code   string `json:"code,omitempty"`
	}{http.StatusText(e.Status), e.Status, e.Message, e.Code})
}
