// Package outgoing adds headers to a client's request.
package outgoing

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

// TimeoutHeader is the default name, in canonical form, of the header that retry
// sends and serve reads.
const TimeoutHeader = "X-Request-Timeout-Ms"

// Copy returns a copy of req that has ctx, and a header map of its own. An
// [http.RoundTripper] must not change the request that it is given.
func Copy(ctx context.Context, req *http.Request) *http.Request {
	out := req.WithContext(ctx)
	out.Header = make(http.Header, len(req.Header)+1)
	for name, values := range req.Header {
		out.Header[name] = slices.Clip(values) // so that a later Add cannot write to the caller's array
	}
	return out
}

// Has reports whether req has a header, even under a key in another letter case.
func Has(req *http.Request, name string) bool {
	for key := range req.Header {
		if len(key) == len(name) && strings.EqualFold(key, name) {
			return true
		}
	}
	return false
}

// RedirectedAway reports whether req follows a redirect from another host. What a
// client adds for its own services must not reach that one.
func RedirectedAway(req *http.Request) bool {
	for r := req; r.Response != nil; r = r.Response.Request {
		if from := r.Response.Request; from == nil || from.URL.Host != req.URL.Host {
			return true
		}
	}
	return false
}
