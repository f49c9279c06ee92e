package logctx

import (
	"cmp"
	"maps"
	"net/http"
	"strings"
)

// Transport is an [http.RoundTripper] that sends the id in a request's context
// to the server it calls, so that both sides log under one id. It also passes
// on the traceparent and tracestate headers that [Middleware] accepted.
//
// A header that the request already has is left alone, and if it has either
// trace header, neither is added. An id with a control character, or longer
// than 128 bytes, is not sent. The zero value is ready to use.
type Transport struct {
	// Base sends the request. The default is [http.DefaultTransport].
	Base http.RoundTripper

	// Header names the header for the id. The default is "X-Request-Id".
	Header string
}

// RoundTrip implements [http.RoundTripper]. It does not modify req.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	s := scopeOf(req.Context())
	idHeader := cmp.Or(t.Header, defaultHeader)
	sendID := sendable(s.id, maxIDLen) && !isSet(req.Header, idHeader)
	sendTrace := s.trace.parent != "" && !isSet(req.Header, traceparentHeader) && !isSet(req.Header, tracestateHeader)
	if !sendID && !sendTrace {
		return t.base().RoundTrip(req)
	}

	out := *req
	out.Header = make(http.Header, len(req.Header)+3)
	maps.Copy(out.Header, req.Header)
	if sendID {
		out.Header.Set(idHeader, s.id)
	}
	if sendTrace {
		out.Header.Set(traceparentHeader, s.trace.parent)
		if s.trace.state != "" {
			out.Header.Set(tracestateHeader, s.trace.state)
		}
	}
	return t.base().RoundTrip(&out)
}

// CloseIdleConnections closes the idle connections of Base, if it has such a
// method. [http.Client.CloseIdleConnections] calls it.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

// isSet also finds a header that was put in the map in another letter case.
func isSet(h http.Header, name string) bool {
	for key := range h {
		if strings.EqualFold(key, name) {
			return true
		}
	}
	return false
}
