package logctx

import (
	"net/http"

	"github.com/prumo/prumo/internal/outgoing"
)

// Transport is an [http.RoundTripper] that sends the id in a request's context
// to the server it calls, so that both sides log the same id. It also forwards
// the traceparent and tracestate headers that [Middleware] accepted, unchanged.
//
// It never replaces a header that the request already has. If the request has
// either trace header, it adds neither. It does not send an id that has a control
// character or more than 128 bytes, or a tracestate over 4 KiB.
//
// The zero value is ready to use.
type Transport struct {
	// Base sends the request. The default is [http.DefaultTransport].
	Base http.RoundTripper

	// Header names the header for the id. The default is "X-Request-Id".
	Header string
}

// RoundTrip implements [http.RoundTripper]. It does not modify req.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	s := scopeOf(req.Context())
	idHeader := defaultHeader
	if t.Header != "" {
		idHeader = http.CanonicalHeaderKey(t.Header)
	}
	sendID := validHeaderValue(s.id, maxIDLen) && !outgoing.Has(req, idHeader)
	sendTrace := s.trace.parent != "" && !outgoing.Has(req, traceparentHeader) && !outgoing.Has(req, tracestateHeader)
	if !sendID && !sendTrace {
		return t.base().RoundTrip(req)
	}

	out := outgoing.Copy(req.Context(), req)
	if sendID {
		out.Header.Set(idHeader, s.id)
	}
	if sendTrace {
		out.Header.Set(traceparentHeader, s.trace.parent)
		if s.trace.state != "" {
			out.Header.Set(tracestateHeader, s.trace.state)
		}
	}
	return t.base().RoundTrip(out)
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
