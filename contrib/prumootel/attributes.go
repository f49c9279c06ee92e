package prumootel

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/prumo/prumo/retry"
)

// Each value of an attribute makes a series, so every attribute has a limited set
// of values. other is the conventions' word for all the values outside that set.
const other = "_OTHER"

func isHTTP(host string) bool {
	return strings.HasPrefix(host, "https://") || strings.HasPrefix(host, "http://")
}

func attemptAttrs(a retry.Attempt) []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 7) // with room for the name and the server
	attrs = append(attrs, attribute.String("prumo.retry.attempt.type", attemptType(a)))
	if isHTTP(a.Host) {
		attrs = append(attrs, semconv.HTTPRequestMethodKey.String(knownMethod(a.Method)))
	}
	if a.Status != 0 {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(a.Status))
	}
	if kind := errorType(a); kind != "" {
		attrs = append(attrs, semconv.ErrorTypeKey.String(kind))
	}
	return attrs
}

func attemptType(a retry.Attempt) string {
	switch {
	case a.Hedge:
		return "hedge"
	case a.Number > 1:
		return "retry"
	default:
		return "first"
	}
}

func knownMethod(method string) string {
	switch method {
	case http.MethodConnect, http.MethodDelete, http.MethodGet, http.MethodHead, http.MethodOptions,
		http.MethodPatch, http.MethodPost, http.MethodPut, http.MethodTrace, "QUERY":
		return method
	default:
		return other
	}
}

// errorType returns "" for a success. For an HTTP client, the conventions count
// a 4xx as an error.
func errorType(a retry.Attempt) string {
	if a.Status >= http.StatusBadRequest {
		return strconv.Itoa(a.Status)
	}
	// prumogrpc's errors give the name of their code. Nothing limits the values of
	// another error that has this method.
	var rpcErr interface{ ErrorType() string }
	if isGRPC := strings.HasPrefix(a.Method, "/"); isGRPC && errors.As(a.Err, &rpcErr) {
		return rpcErr.ErrorType()
	}
	netErr, _ := errors.AsType[net.Error](a.Err)
	switch {
	case a.Err == nil, a.Lost:
		return ""
	case errors.Is(a.Err, context.DeadlineExceeded), netErr != nil && netErr.Timeout():
		return "timeout"
	case errors.Is(a.Err, context.Canceled):
		return "canceled"
	default:
		return other
	}
}

// giveUpType takes the Reason of a *retry.Error. The whole error would also match
// the last attempt's, and four timeouts in a row are "exhausted", not "deadline".
func giveUpType(reason error) attribute.KeyValue {
	kind := other
	switch {
	case errors.Is(reason, context.DeadlineExceeded):
		kind = "deadline"
	case errors.Is(reason, context.Canceled):
		kind = "canceled"
	case errors.Is(reason, retry.ErrExhausted):
		kind = "exhausted"
	case errors.Is(reason, retry.ErrBudget):
		kind = "budget"
	case errors.Is(reason, retry.ErrOpen):
		kind = "open"
	}
	return semconv.ErrorTypeKey.String(kind)
}
