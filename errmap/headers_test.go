package errmap_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
)

// wrapper is another library's writer.
type wrapper struct{ http.ResponseWriter }

func (w wrapper) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestErrorResponseDropsTheHandlersBodyHeaders(t *testing.T) {
	m, _ := newMapper()
	prepare := func(w http.ResponseWriter) {
		h := w.Header()
		for _, key := range []string{
			"Content-Type", "Content-Length", "Content-Encoding", "Content-Location", "Content-Disposition", "Content-Range",
			"Accept-Ranges", "Transfer-Encoding", "Etag", "ETag", "Last-Modified", "Content-Digest", "Repr-Digest", "Digest", "Content-MD5",
			"Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "Expires", "Age", "X-Sum", "X-Rows", http.TrailerPrefix + "X-Late",
			"Set-Cookie", "Www-Authenticate", "Content-Security-Policy", "Vary",
		} {
			h[key] = []string{"handler"}
		}
		h.Set("Trailer", "X-Sum, x-rows")
	}
	calls := func(w http.ResponseWriter, r *http.Request) { prepare(w); m.Write(w, r, errSecret) }

	restored := http.Header{"Content-Encoding": {"outer"}}
	unknown := http.Header{"Content-Encoding": {"handler"}}
	tests := []struct {
		name    string
		handler http.Handler
		want    http.Header
	}{
		{"returned to Handler", m.Handler(func(w http.ResponseWriter, _ *http.Request) error { prepare(w); return errSecret }), restored},
		{"a panic under Recover", m.Recover(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { prepare(w); panic("boom") })), restored},
		{"Write under Recover", m.Recover(http.HandlerFunc(calls)), restored},
		{"Write alone", http.HandlerFunc(calls), unknown},
		{"Write through a wrapper", m.Recover(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { calls(wrapper{w}, r) })), unknown},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := httptest.NewRecorder()
			for _, key := range []string{"Content-Encoding", "Content-Language", "Content-Length", "Cache-Control", "X-Request-Id", "Vary"} {
				w.Header().Set(key, "outer")
			}
			tt.handler.ServeHTTP(w, get())

			want := http.Header{
				"Content-Type": {"application/problem+json"}, "Cache-Control": {"no-store"}, "X-Content-Type-Options": {"nosniff"},
				"Set-Cookie": {"handler"}, "Www-Authenticate": {"handler"}, "Content-Security-Policy": {"handler"}, "Vary": {"handler"},
				"X-Request-Id": {"outer"}, "Content-Language": {"outer"},
			}
			maps.Copy(want, tt.want)
			if diff := cmp.Diff(want, w.Result().Header); diff != "" {
				t.Errorf("headers (-want +got):\n%s", diff)
			}
		})
	}
}

func TestHandlersEncodingGoesWhenNothingOuterSetOne(t *testing.T) {
	m, _ := newMapper()
	w := httptest.NewRecorder()
	m.Handler(func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Encoding", "gzip")
		return errSecret
	}).ServeHTTP(w, get())
	if got := w.Result().Header.Get("Content-Encoding"); got != "" {
		t.Errorf("Content-Encoding = %q on a plain body", got)
	}
}

func TestResponseHeader(t *testing.T) {
	shared := http.Header{
		"www-authenticate": {"Bearer"}, "Set-Cookie": {"b=2"}, "Allow": {"GET"}, "Cache-Control": {"max-age=5"},
		"Content-Type": {"text/html"}, "Content-Length": {"1"}, "Content-Encoding": {"gzip"},
	}
	m, _ := newMapper(always(errmap.Response{Status: 401, Header: shared}))
	w := httptest.NewRecorder()
	w.Header().Set("Set-Cookie", "a=1")
	w.Header().Set("Allow", "PUT")
	m.Write(w, get(), errSecret)

	want := http.Header{
		"Www-Authenticate": {"Bearer"}, "Set-Cookie": {"a=1", "b=2"}, "Allow": {"GET"}, "Cache-Control": {"max-age=5"},
		"Content-Type": {"application/problem+json"}, "X-Content-Type-Options": {"nosniff"},
	}
	if diff := cmp.Diff(want, w.Header()); diff != "" {
		t.Errorf("headers (-want +got):\n%s", diff)
	}
	if w.Header()["Allow"][0] = "changed"; shared.Get("Allow") != "GET" {
		t.Error("the response shares its header values with the rule")
	}
}
