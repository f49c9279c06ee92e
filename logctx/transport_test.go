package logctx_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/logctx"
)

// A dead transport records what it is asked to do, and fails.
type dead struct {
	got    *http.Request
	closed bool
}

func (d *dead) RoundTrip(r *http.Request) (*http.Response, error) { d.got = r; return nil, io.EOF }
func (d *dead) CloseIdleConnections()                             { d.closed = true }

// traced returns the context of a request that came with trace headers.
func traced(parent string, state ...string) (ctx context.Context) {
	r := get("/")
	r.Header = http.Header{"Traceparent": {parent}, "Tracestate": state}
	serve(logctx.Middleware{}, r, func(_ http.ResponseWriter, r *http.Request) { ctx = logctx.WithID(r.Context(), "") })
	return ctx
}

func TestTransport(t *testing.T) {
	type header = http.Header
	withID := func(id string) context.Context { return logctx.WithID(t.Context(), id) }
	long := strings.Repeat("x", 200)
	both := logctx.WithID(traced(traceparent, "a=1"), "r1")
	tests := []struct {
		name       string
		ctx        context.Context
		idHeader   string
		have, want header
	}{
		{name: "nothing to send", ctx: t.Context()},
		{name: "the id", ctx: withID("r1"), have: header{"Accept": {"*/*"}}, want: header{"Accept": {"*/*"}, "X-Request-Id": {"r1"}}},
		{name: "another header", ctx: withID("job#1"), idHeader: "x-job", want: header{"X-Job": {"job#1"}}},
		{name: "a line break", ctx: withID("r1\r\nAdmin: yes")},
		{name: "DEL", ctx: withID("r1\x7f")},
		{name: "the longest id", ctx: withID(strings.Repeat("a", 128)), want: header{"X-Request-Id": {strings.Repeat("a", 128)}}},
		{name: "a longer one", ctx: withID(strings.Repeat("a", 129))},
		{name: "everything", ctx: both, want: header{"X-Request-Id": {"r1"}, "Traceparent": {traceparent}, "Tracestate": {"a=1"}}},
		{name: "an id already set", ctx: both, have: header{"X-Request-ID": {"own"}},
			want: header{"X-Request-ID": {"own"}, "Traceparent": {traceparent}, "Tracestate": {"a=1"}}},
		{name: "a parent already set", ctx: both, have: header{"Traceparent": {"own"}}, want: header{"X-Request-Id": {"r1"}, "Traceparent": {"own"}}},
		{name: "a state already set", ctx: both, have: header{"Tracestate": {"own"}}, want: header{"X-Request-Id": {"r1"}, "Tracestate": {"own"}}},
		{name: "no state", ctx: traced(traceparent), want: header{"Traceparent": {traceparent}}},
		{name: "two state headers", ctx: traced(traceparent, "a=1", "b=2,\tc=3"), want: header{"Traceparent": {traceparent}, "Tracestate": {"a=1,b=2,\tc=3"}}},
		{name: "a huge state loses its last entries", ctx: traced(traceparent, strings.Repeat("a=1,", 1024)+"b=2,c=3"),
			want: header{"Traceparent": {traceparent}, "Tracestate": {strings.Repeat("a=1,", 1023) + "a=1"}}},
		{name: "and its long ones first", ctx: traced(traceparent, "a="+long, "b="+strings.Repeat(long, 20), "c=3"),
			want: header{"Traceparent": {traceparent}, "Tracestate": {"a=" + long + ",c=3"}}},
		{name: "a bad parent that a proxy copied", ctx: traced("bad", "a=1"), have: header{"Traceparent": {"bad"}, "Tracestate": {"a=1"}}, want: header{}},
		{name: "a state with a bad parent", ctx: traced("bad", "a=1")},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			req := get("/").WithContext(tt.ctx)
			req.Header = tt.have.Clone()
			var base dead
			if _, err := (&logctx.Transport{Base: &base, Header: tt.idHeader}).RoundTrip(req); !errors.Is(err, io.EOF) {
				t.Errorf("RoundTrip = %v, want the error of Base", err)
			}
			if diff := cmp.Diff(tt.want, base.got.Header); diff != "" {
				t.Errorf("headers sent (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(tt.have, req.Header); diff != "" {
				t.Errorf("the caller's request changed (-before +after):\n%s", diff)
			}
		})
	}
}

func TestZeroTransportCarriesTheIDToAnotherServer(t *testing.T) {
	srv := httptest.NewServer(logctx.Middleware{Logger: new(logBuffer).jsonLogger()}.Wrap(http.HandlerFunc(nothing)))
	defer srv.Close()
	client := &http.Client{Transport: &logctx.Transport{}}
	defer client.CloseIdleConnections()

	req, _ := http.NewRequestWithContext(logctx.WithID(t.Context(), "r1"), http.MethodGet, srv.URL, nil)
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got := resp.Header.Get("X-Request-Id"); got != "r1" {
		t.Errorf("the server used the id %q, want r1", got)
	}
}

func TestTransportPassesOnCloseIdleConnections(t *testing.T) {
	var base dead
	(&logctx.Transport{Base: struct{ http.RoundTripper }{&base}}).CloseIdleConnections() // has no such method
	(&http.Client{Transport: &logctx.Transport{Base: &base}}).CloseIdleConnections()
	if !base.closed {
		t.Error("Base was not asked to close its idle connections")
	}
}

func TestProxyForwardsOnlyAnIDThatWasAccepted(t *testing.T) {
	for _, tt := range []struct {
		sent     string
		distrust bool
	}{{"r1", false}, {"not valid", false}, {"r1", true}} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			r := get("/")
			r.Header.Set("X-Request-Id", tt.sent)
			serve(logctx.Middleware{Distrust: tt.distrust}, r, func(_ http.ResponseWriter, r *http.Request) {
				var base dead
				_, _ = (&logctx.Transport{Base: &base}).RoundTrip(r.Clone(r.Context()))
				if got, want := base.got.Header["X-Request-Id"], logctx.ID(r.Context()); len(got) != 1 || got[0] != want {
					t.Errorf("forwarded %q, want %q", got, want)
				}
			})
		})
	}
}

func TestNothingFollowsARedirectToAnotherHost(t *testing.T) {
	var headers []int
	redirect := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers = append(headers, len(r.Header["X-Request-Id"])+len(r.Header["Traceparent"])+len(r.Header["Tracestate"]))
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	ours, theirs := httptest.NewServer(redirect), httptest.NewServer(redirect)
	defer ours.Close()
	defer theirs.Close()
	client := &http.Client{Transport: &logctx.Transport{Base: ours.Client().Transport}}
	ctx := logctx.WithID(context.WithoutCancel(traced(traceparent, "a=1")), "r1")
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, ours.URL+"?to=/?to="+theirs.URL+"?to=/", nil)
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if diff := cmp.Diff([]int{3, 3, 0, 0}, headers); diff != "" {
		t.Errorf("headers at each hop (-want +got):\n%s", diff)
	}
}
