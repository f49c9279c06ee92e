package shed

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"

	"github.com/prumo/prumo/internal/outgoing"
	"github.com/prumo/prumo/internal/response"
)

const (
	priorityHeader = "X-Request-Priority"
	tenantHeader   = "X-Request-Tenant"
	servedHeader   = "X-Request-Calls-Served"

	hashSize = 16 // bytes
)

// tenantKey keeps a tenant's name from the other companies that a service calls.
var tenantKey = []byte(rand.Text())

// Middleware gives a request its priority and its tenant, and counts the calls
// that it has had served. Put it outside the [Gate]. A priority or a tenant that
// is already in the context is kept. The zero value is safe on a public port.
type Middleware struct {
	// Trust says whose headers to believe. Nil means nobody's. See [Extract].
	Trust func(*http.Request) bool

	// Tenant, if not nil, says who is calling. Unless it returns "", it wins over
	// the header.
	Tenant func(*http.Request) string

	// Priority is for the requests that bring none.
	Priority Priority
}

// Wrap returns a handler that runs next with the result in the request's context.
// next does not see the headers, so a reverse proxy cannot forward a forged one.
func (m Middleware) Wrap(next http.Handler) http.Handler {
	return response.Wrap(func(w *response.Writer, r *http.Request) {
		c := derive(r.Context())
		if m.Tenant != nil && c.tenant.name == "" {
			c.tenant.name = m.Tenant(r)
		}
		var inner *http.Request
		if hasClassHeaders(r.Header) {
			c.read(r.Header.Values, m.Trust != nil && m.Trust(r))
			inner = w.Copy(c, r)
			inner.Header = r.Header.Clone()
			deleteClassHeaders(inner.Header)
		} else {
			inner = w.WithValues(c, r)
		}
		defer response.CopyBack(r, inner)
		c.begin(m.Priority)
		w.Serve(next, inner)
	})
}

// Transport is an [http.RoundTripper] that sends the headers of [Inject], and
// calls [MarkServed] for each status below 400. The headers come from the context
// alone: it removes the request's own, and sends none after a redirect to another
// host. The zero value is ready to use.
type Transport struct {
	// Base sends the request. The default is [http.DefaultTransport].
	Base http.RoundTripper
}

// RoundTrip implements [http.RoundTripper]. It does not modify req.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if c := classOf(ctx); c.priority != Normal || c.tenant.name != "" || c.served() > 0 || hasClassHeaders(req.Header) {
		req = outgoing.Copy(ctx, req)
		deleteClassHeaders(req.Header)
		if !outgoing.RedirectedAway(req) {
			Inject(ctx, req.Header.Set)
		}
	}
	resp, err := cmp.Or(t.Base, http.DefaultTransport).RoundTrip(req)
	if err == nil && resp.StatusCode < http.StatusBadRequest {
		MarkServed(ctx)
	}
	return resp, err
}

// CloseIdleConnections calls the method of that name on Base, if it has one.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

// Inject calls set for each header that describes ctx's request to the next
// service. It is for protocols other than HTTP, which has [Transport].
//
//	X-Request-Priority      "high" or "low"; not sent for Normal
//	X-Request-Tenant        32 hex digits: a hash, with a random key for each process
//	X-Request-Calls-Served  from 1 to 255
func Inject(ctx context.Context, set func(name, value string)) {
	c := classOf(ctx)
	if c.priority != Normal {
		set(priorityHeader, c.priority.String())
	}
	if c.tenant.name != "" {
		set(tenantHeader, c.tenant.hash())
	}
	if n := c.served(); n > 0 {
		set(servedHeader, strconv.Itoa(n))
	}
}

// Extract returns the context for a request that came with the headers of
// [Inject], which get looks up. It is for protocols other than HTTP, which has
// [Middleware]. A caller that is not trusted can lower its priority, and nothing
// else. A header that is malformed or repeated is ignored.
func Extract(ctx context.Context, get func(name string) []string, trusted bool) context.Context {
	c := derive(ctx)
	c.read(get, trusted)
	c.begin(Normal)
	return c
}

// MarkServed counts a call that ctx's request has had served. An overloaded [Gate]
// prefers the request with the most, since refusing it would waste them all. The
// count needs a context from [Middleware] or [Extract].
func MarkServed(ctx context.Context) { classOf(ctx).markServed() }

func (c *classContext) read(get func(string) []string, trusted bool) {
	only := func(name string) string {
		if values := get(name); len(values) == 1 {
			return values[0]
		}
		return ""
	}
	switch p := only(priorityHeader); {
	case c.hasPriority:
	case p == "low":
		c.setPriority(Low)
	case p == "high" && trusted:
		c.setPriority(High)
	}
	if !trusted {
		return
	}
	if hash := only(tenantHeader); c.tenant.name == "" && len(hash) == 2*hashSize {
		if _, err := hex.DecodeString(hash); err == nil {
			c.tenant = tenant{name: hash, hashed: true}
		}
	}
	if n, err := strconv.ParseUint(only(servedHeader), 10, 8); err == nil {
		c.counter.Store(int64(n))
	}
}

// begin starts to count the request's calls, unless outer middleware does.
func (c *classContext) begin(fallback Priority) {
	c.progress = cmp.Or(c.progress, &c.counter)
	if !c.hasPriority && fallback != Normal {
		c.setPriority(fallback)
	}
}

// hash passes a hash on as it is, so that a tenant is not split again at each hop.
func (t tenant) hash() string {
	if t.hashed {
		return t.name
	}
	mac := hmac.New(sha256.New, tenantKey)
	mac.Write([]byte(t.name))
	return hex.EncodeToString(mac.Sum(nil)[:hashSize])
}

func hasClassHeaders(h http.Header) bool {
	return h[priorityHeader] != nil || h[tenantHeader] != nil || h[servedHeader] != nil
}

func deleteClassHeaders(h http.Header) {
	delete(h, priorityHeader)
	delete(h, tenantHeader)
	delete(h, servedHeader)
}
