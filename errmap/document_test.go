package errmap_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
)

func get() *http.Request { return httptest.NewRequest(http.MethodGet, "/", nil) }

// written returns what Write sends for a response.
func written(r errmap.Response) *httptest.ResponseRecorder {
	m, _ := newMapper(always(r))
	w := httptest.NewRecorder()
	m.Write(w, get(), errSecret)
	return w
}

func TestProblemDocument(t *testing.T) {
	tests := []struct {
		resp errmap.Response
		want string
	}{
		{
			errmap.Response{Status: 422, Code: "c", Type: "urn:t", Message: "<b>\n", Fields: []errmap.FieldError{{"a", "x"}, {"b", "y"}}},
			`{"type":"urn:t","title":"Unprocessable Entity","status":422,"detail":"\u003cb\u003e\n","code":"c",` +
				`"errors":[{"pointer":"#/a","detail":"x"},{"pointer":"#/b","detail":"y"}]}`,
		},
		{errmap.Response{Status: 503}, `{"type":"about:blank","title":"Service Unavailable","status":503,"detail":"Service Unavailable"}`},
		{errmap.Response{Status: 498}, `{"type":"about:blank","title":"Client Error","status":498,"detail":"Client Error"}`},
		{errmap.Response{Status: 599}, `{"type":"about:blank","title":"Server Error","status":599,"detail":"Server Error"}`},
	}
	header := http.Header{"Content-Type": {"application/problem+json"}, "Cache-Control": {"no-store"}, "X-Content-Type-Options": {"nosniff"}}
	for _, tt := range tests {
		t.Run(fmt.Sprint(tt.resp.Status), func(t *testing.T) {
			w := written(tt.resp)
			if w.Code != tt.resp.Status || w.Body.String() != tt.want+"\n" {
				t.Errorf("got %d %s\nwant %d %s", w.Code, w.Body, tt.resp.Status, tt.want)
			}
			if diff := cmp.Diff(header, w.Result().Header); diff != "" {
				t.Errorf("headers (-want +got):\n%s", diff)
			}
		})
	}
}

func TestProblemHasTheRequestID(t *testing.T) {
	type key struct{}
	m, _ := newMapper()
	m.RequestID = func(ctx context.Context) string { return ctx.Value(key{}).(string) }
	w := httptest.NewRecorder()
	m.Write(w, get().WithContext(context.WithValue(t.Context(), key{}, "r1")), errSecret)
	const want = `{"type":"about:blank","title":"Internal Server Error","status":500,"detail":"internal error","request_id":"r1"}` + "\n"
	if w.Body.String() != want {
		t.Errorf("body = %s, want %s", w.Body, want)
	}
}

func TestRetryAfterIsRoundedUp(t *testing.T) {
	for wait, want := range map[time.Duration]string{
		-time.Hour: "", 0: "", 1: "1", time.Second: "1", time.Second + 1: "2", math.MaxInt64: "9223372037",
	} {
		t.Run(wait.String(), func(t *testing.T) {
			if got := written(errmap.Response{Status: 409, RetryAfter: wait}).Result().Header.Get("Retry-After"); got != want {
				t.Errorf("RetryAfter %v: header = %q, want %q", wait, got, want)
			}
		})
	}
}

func TestFieldsBecomeJSONPointers(t *testing.T) {
	for field, want := range map[string]string{
		"total":           "#/total",
		"":                "#",
		"a/b":             "#/a~1b",
		"/":               "#/~1",
		"a~1":             "#/a~01",
		"a.b":             "#/a.b",
		"unit price":      "#/unit%20price",
		"100%":            "#/100%25",
		"#":               "#/%23",
		"a[0]":            "#/a%5B0%5D",
		"a\"\\|^":         "#/a%22%5C%7C%5E",
		"preço":           "#/pre%C3%A7o",
		"#/items/0/preço": "#/items/0/pre%C3%A7o",
	} {
		t.Run(field, func(t *testing.T) {
			var doc struct{ Errors []struct{ Pointer string } }
			w := written(errmap.Response{Status: 422, Fields: []errmap.FieldError{{Field: field}}})
			if err := json.Unmarshal(w.Body.Bytes(), &doc); err != nil {
				t.Fatal(err)
			}
			if got := doc.Errors[0].Pointer; got != want {
				t.Errorf("field %q: pointer = %q, want %q", field, got, want)
			}
		})
	}
}

type panickingJSON struct{}

func (panickingJSON) MarshalJSON() ([]byte, error) { panic("boom") }

func TestExtra(t *testing.T) {
	type extra = map[string]any
	tests := []struct {
		name      string
		extra     extra
		want, bug string
	}{
		{"sorted and escaped", extra{"b": []int{1}, `a"`: "<"}, `,"a\"":"\u003c","b":[1]`, ""},
		{"standard members stay", extra{"status": 200, "Detail": "x", "code": "x", "errors": 1, "request_id": "x"}, "", ""},
		{"a value that is not JSON", extra{"a": math.NaN(), "b": 1}, `,"b":1`, `Extra["a"]`},
		{"a value that panics", extra{"a": panickingJSON{}}, "", "boom"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper(always(errmap.Response{Status: 409, Extra: tt.extra}))
			w := httptest.NewRecorder()
			m.Write(w, get(), errSecret)
			if want := `{"type":"about:blank","title":"Conflict","status":409,"detail":"Conflict"` + tt.want + "}\n"; w.Body.String() != want {
				t.Errorf("body = %s, want %s", w.Body, want)
			}
			if bug, _ := log.only(t)["bug"].(string); !strings.Contains(bug, tt.bug) || (bug == "") != (tt.bug == "") {
				t.Errorf("bug = %q, want %q", bug, tt.bug)
			}
		})
	}
}
