package logctx

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/prumo/prumo/internal/outgoing"
)

// Transport is an [http.RoundTripper] that sends the id in a request's context
// to the server it calls, so that both sides log the same id. It also forwards
// the traceparent and tracestate headers that [Middleware] accepted. A tracestate
// over 4 KiB loses whole entries. After a redirect to another host, it sends nothing.
//
// It keeps a header that the program has set, and adds neither trace header if the
// program has set one. It replaces the headers that a reverse proxy has copied from
// its client, since Middleware may have rejected them.
//
// The zero value is ready to use.
type Transport struct {
	// Base sends the request. The default is [http.DefaultTransport].
	Base http.RoundTripper

	// Header names the header for the id. The default is "X-Request-Id".
	Header string
}

// received holds the headers that [Middleware] was sent, valid or not.
type received struct{ id, parent []string }

// RoundTrip implements [http.RoundTripper]. It does not modify req.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	s := scopeOf(req.Context())
	idHeader := http.CanonicalHeaderKey(cmp.Or(t.Header, defaultHeader))
	copiedID := s.received.id != nil && slices.Equal(req.Header[idHeader], s.received.id)
	copiedTrace := s.received.parent != nil && slices.Equal(req.Header[traceparentHeader], s.received.parent)
	sendID := validHeaderValue(s.id, maxIDLen) && (copiedID || !outgoing.Has(req, idHeader))
	sendTrace := copiedTrace || s.trace.parent != "" && !outgoing.Has(req, traceparentHeader) && !outgoing.Has(req, tracestateHeader)
	if !sendID && !sendTrace || outgoing.RedirectedAway(req) {
		return t.base().RoundTrip(req)
	}

	out := outgoing.Copy(req.Context(), req)
	set := func(name, value string) {
		if delete(out.Header, name); value != "" {
			out.Header[name] = []string{value}
		}
	}
	if sendID {
		set(idHeader, s.id)
	}
	if sendTrace {
		set(traceparentHeader, s.trace.parent)
		set(tracestateHeader, s.trace.state)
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
