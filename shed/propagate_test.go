package shed_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/shed"
)

const (
	priorityHeader = "X-Request-Priority"
	tenantHeader   = "X-Request-Tenant"
	servedHeader   = "X-Request-Calls-Served"
	someHash       = "00112233445566778899aabbccddeeff"
)

func injected(ctx context.Context) http.Header {
	h := http.Header{}
	shed.Inject(ctx, h.Set)
	return h
}

func hashOf(name string) string {
	return injected(shed.WithTenant(context.Background(), name)).Get(tenantHeader)
}

func TestMiddlewareBelievesOnlyTrustedCallers(t *testing.T) {
	trust := func(*http.Request) bool { return true }
	named := func(name string) func(*http.Request) string { return func(*http.Request) string { return name } }
	all := http.Header{priorityHeader: {"high"}, tenantHeader: {someHash}, servedHeader: {"3"}}
	low := http.Header{priorityHeader: {"low"}}
	none := context.Background()
	tests := []struct {
		name       string
		middleware shed.Middleware
		ctx        context.Context
		sent, want http.Header
	}{
		{"a trusted caller", shed.Middleware{Trust: trust}, none, all, all},
		{"nobody is trusted by default", shed.Middleware{}, none, all, http.Header{}},
		{"a caller that Trust rejects", shed.Middleware{Trust: func(*http.Request) bool { return false }}, none, all, http.Header{}},
		{"anyone may lower a priority", shed.Middleware{Priority: shed.High}, none, low, low},
		{"a stranger cannot leave Low", shed.Middleware{Priority: shed.Low}, none, all, low},
		{"Priority is the fallback", shed.Middleware{Priority: shed.High}, none, nil, http.Header{priorityHeader: {"high"}}},
		{"the context's Normal is kept", shed.Middleware{Trust: trust, Priority: shed.High}, shed.WithPriority(none, shed.Normal), http.Header{priorityHeader: {"high"}}, http.Header{}},
		{"the context's tenant is kept", shed.Middleware{Trust: trust, Tenant: named("b")}, shed.WithTenant(none, "a"), http.Header{tenantHeader: {someHash}}, http.Header{tenantHeader: {hashOf("a")}}},
		{"Tenant wins over the header", shed.Middleware{Trust: trust, Tenant: named("b")}, none, http.Header{tenantHeader: {someHash}}, http.Header{tenantHeader: {hashOf("b")}}},
		{"an empty Tenant does not", shed.Middleware{Trust: trust, Tenant: named("")}, none, all, all},
		{"malformed values", shed.Middleware{Trust: trust}, none, http.Header{priorityHeader: {"9"}, tenantHeader: {strings.Repeat("z", 32)}, servedHeader: {"256"}}, http.Header{}},
		{"a name in place of a hash", shed.Middleware{Trust: trust}, none, http.Header{tenantHeader: {"acme"}, servedHeader: {"-1"}}, http.Header{}},
		{"repeated headers", shed.Middleware{Trust: trust}, none, http.Header{priorityHeader: {"high", "low"}, tenantHeader: {someHash, someHash}}, http.Header{}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := httptest.NewRequestWithContext(tt.ctx, http.MethodGet, "/", nil)
			r.Header = tt.sent.Clone()
			var got, seen http.Header
			tt.middleware.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				got, seen = injected(r.Context()), r.Header
			})).ServeHTTP(httptest.NewRecorder(), r)

			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("headers for the next service (-want +got):\n%s", diff)
			}
			if len(seen) > 0 {
				t.Errorf("the handler could forward %v", seen)
			}
			if !cmp.Equal(tt.sent, r.Header) {
				t.Errorf("the server's request was changed to %v", r.Header)
			}
		})
	}
}

// A headerLog answers by the last part of the path, and keeps each request's headers.
type headerLog []http.Header

func (l *headerLog) RoundTrip(r *http.Request) (*http.Response, error) {
	*l = append(*l, r.Header.Clone())
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: r}
	if to, ok := strings.CutPrefix(r.URL.Path, "/to/"); ok {
		resp.StatusCode = http.StatusFound
		resp.Header.Set("Location", "http://"+to)
	} else if r.URL.Path == "/refused" {
		resp.StatusCode = http.StatusServiceUnavailable
	}
	return resp, nil
}

func TestTransportDescribesTheRequest(t *testing.T) {
	high := http.Header{priorityHeader: {"high"}}
	tests := []struct {
		name string
		ctx  context.Context
		own  http.Header
		urls []string
		want headerLog
	}{
		{"nothing to say", context.Background(), nil, []string{"a/"}, headerLog{{}}},
		{"a proxied request's own headers", context.Background(), high, []string{"a/"}, headerLog{{}}},
		{"only calls that were served count", shed.Extract(context.Background(), http.Header{}.Values, false), nil,
			[]string{"a/", "a/refused", "a/", "a/"},
			headerLog{{}, {servedHeader: {"1"}}, {servedHeader: {"1"}}, {servedHeader: {"2"}}}},
		{"a redirect to the same host", shed.WithPriority(context.Background(), shed.High), nil, []string{"a/to/a/"}, headerLog{high, high}},
		{"a redirect to another host, and back", shed.WithPriority(context.Background(), shed.High), nil, []string{"a/to/b/to/b/to/a/"}, headerLog{high, {}, {}, {}}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var got headerLog
			client := &http.Client{Transport: &shed.Transport{Base: &got}}
			for _, url := range tt.urls {
				req, _ := http.NewRequestWithContext(tt.ctx, http.MethodGet, "http://"+url, nil)
				if tt.own != nil {
					req.Header = tt.own.Clone()
				}
				if _, err := client.Do(req); err != nil {
					t.Fatal(err)
				}
				if len(req.Header) != len(tt.own) {
					t.Errorf("the caller's request was changed to %v", req.Header)
				}
			}
			for _, h := range got {
				h.Del("Referer")
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("headers sent (-want +got):\n%s", diff)
			}
		})
	}
}

func TestATenantIsSentAsAHash(t *testing.T) {
	if hashOf("acme") == hashOf("acmf") || hashOf(someHash) == someHash || len(hashOf("a\r\nX: y")) != len(someHash) {
		t.Errorf("got %q, %q, %q and %q", hashOf("acme"), hashOf("acmf"), hashOf(someHash), hashOf("a\r\nX: y"))
	}
}

func FuzzExtract(f *testing.F) {
	f.Add("high", someHash, "3")
	f.Add("low", "acme", "+7")
	f.Fuzz(func(t *testing.T, priority, tenant, served string) {
		sent := http.Header{priorityHeader: {priority}, tenantHeader: {tenant}, servedHeader: {served}}
		for name, values := range injected(shed.Extract(t.Context(), sent.Values, false)) {
			if name != priorityHeader || values[0] != "low" {
				t.Errorf("a stranger set %s to %q", name, values)
			}
		}
		once := injected(shed.Extract(t.Context(), sent.Values, true))
		if twice := injected(shed.Extract(t.Context(), once.Values, true)); !cmp.Equal(once, twice) {
			t.Errorf("a second hop changed %v to %v", once, twice)
		}
	})
}
