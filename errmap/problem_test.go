package errmap_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
)

// upstreamResponse has a token in its URL, which must not reach an error's text.
func upstreamResponse(status int, body io.Reader) *http.Response {
	return &http.Response{
		StatusCode: status, Header: http.Header{}, Body: io.NopCloser(body),
		Request: httptest.NewRequest(http.MethodGet, "https://ana:hunter2@inventory:8443/hooks/hunter2?token=hunter2", nil),
	}
}

func readProblem(t *testing.T, resp *http.Response) *errmap.Problem {
	t.Helper()
	p, ok := errors.AsType[*errmap.Problem](errmap.ReadProblem(resp))
	if !ok {
		t.Fatalf("ReadProblem gave no Problem for status %d", resp.StatusCode)
	}
	return p
}

func problemOf(t *testing.T, status int, body string) *errmap.Problem {
	t.Helper()
	return readProblem(t, upstreamResponse(status, strings.NewReader(body)))
}

func TestReadProblemLeavesASuccessUnread(t *testing.T) {
	for _, status := range []int{200, 204, 299} {
		t.Run(fmt.Sprint("status ", status), func(t *testing.T) {
			body := strings.NewReader("ok")
			if err := errmap.ReadProblem(upstreamResponse(status, body)); err != nil || body.Len() != 2 {
				t.Errorf("ReadProblem(%d) = %v and left %d bytes, want nil and 2", status, err, body.Len())
			}
		})
	}
}

func TestReadProblemReadsWhatWriteSends(t *testing.T) {
	want := errmap.Response{
		Status: 422, Code: "c", Type: "urn:t", Message: "<não>\n", RetryAfter: 3 * time.Second, Extra: map[string]any{"balance": 30.0},
		Fields: []errmap.FieldError{{"total", "a"}, {"", "b"}, {"a/b~ c.d%", "c"}, {"#/items/0/preço", "d"}, {"silent", ""}},
	}
	resp := written(want).Result()
	resp.Header.Set("X-Request-Id", "r1")
	got := readProblem(t, resp)
	if diff := cmp.Diff(want, got.Upstream); diff != "" || got.RequestID != "r1" {
		t.Errorf("RequestID = %q, want r1; Upstream (-want +got):\n%s", got.RequestID, diff)
	}
}

// endless is a body that repeats one byte, and counts them.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = '['
	}
	e.read += len(p)
	return len(p), nil
}

func TestUnusableBodyGivesOnlyTheStatus(t *testing.T) {
	text := strings.NewReader
	for name, body := range map[string]io.Reader{
		"empty":       text(""),
		"HTML":        text("<html>hunter2</html>"),
		"plain text":  text("hunter2\n"),
		"XML":         text(`<problem xmlns="urn:ietf:rfc:7807"><detail>hunter2</detail></problem>`),
		"binary":      text("\x1f\x8b\x08\x00hunter2"),
		"a string":    text(`"hunter2"`),
		"a list":      text(`[{"detail":"hunter2"}]`),
		"null":        text("null"),
		"cut short":   text(`{"detail":"hunter2","co`),
		"read fails":  io.MultiReader(text(`{"detail":"hunter2"`), iotest.ErrReader(io.ErrUnexpectedEOF)),
		"too deep":    text(`{"detail":"hunter2","a":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}"),
		"too large":   text(`{"detail":"hunter2` + strings.Repeat("x", 1<<20) + `"}`),
		"wrong types": text(`{"type":1,"title":[],"status":"200","detail":true,"code":{},"errors":7,"request_id":null}`),
		"endless":     new(endless),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := readProblem(t, upstreamResponse(409, body))
				if diff := cmp.Diff(errmap.Response{Status: 409}, p.Upstream); diff != "" {
					t.Errorf("Upstream (-want +got):\n%s", diff)
				}
				if e, ok := body.(*endless); ok && e.read > 256<<10 {
					t.Errorf("read %d bytes, want at most 256 KiB", e.read)
				}
			})
		})
	}
}

func TestSlowBody(t *testing.T) {
	const (
		document = `{"detail":"d"}`
		tooSlow  = "upstream answered 409 Conflict (the body was too slow)"
		whole    = `upstream answered 409 Conflict: detail "d"`
	)
	trickle := func(w *io.PipeWriter) {
		for err := error(nil); err == nil; _, err = w.Write([]byte(" ")) {
			time.Sleep(70 * time.Millisecond)
		}
	}
	tests := []struct {
		name, contentType string
		send              func(*io.PipeWriter)
		took              time.Duration
		want              string
	}{
		{"a trickle of HTML", "text/html", trickle, 500 * time.Millisecond, tooSlow},
		{"a trickle of JSON", "application/json", trickle, 1500 * time.Millisecond, tooSlow},
		{"a late document", "application/problem+json", func(w *io.PipeWriter) {
			time.Sleep(1200 * time.Millisecond)
			fmt.Fprint(w, document)
			w.Close()
		}, 1200 * time.Millisecond, whole},
		{"a whole document in a stream that stays open", "application/json", func(w *io.PipeWriter) { fmt.Fprint(w, document) }, 1500 * time.Millisecond, whole},
		{"a lost connection", "application/json", func(w *io.PipeWriter) { w.CloseWithError(errSecret) }, 0, "upstream answered 409 Conflict (the body could not be read)"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				body, feed := io.Pipe()
				go tt.send(feed)
				start := time.Now()
				p := readProblem(t, &http.Response{StatusCode: http.StatusConflict, Header: http.Header{"Content-Type": {tt.contentType}}, Body: body})
				if took := time.Since(start); p.Error() != tt.want || took != tt.took {
					t.Errorf("got %q after %v, want %q after %v", p, took, tt.want, tt.took)
				}
				body.Close()
				time.Sleep(time.Second)
			})
		})
	}
}

// A client that sets Accept-Encoding itself, as a proxy does, gets the gzip.
func TestCompressedBody(t *testing.T) {
	for name, tt := range map[string]struct{ detail, want string }{
		"a document":            {"d", "d"},
		"too large when opened": {strings.Repeat("d", 1<<20), ""},
	} {
		t.Run(name, func(t *testing.T) {
			var body bytes.Buffer
			zip := gzip.NewWriter(&body)
			fmt.Fprintf(zip, `{"detail":%q}`, tt.detail)
			zip.Close()
			resp := upstreamResponse(409, &body)
			resp.Header.Set("Content-Encoding", "gzip")
			if got := readProblem(t, resp).Upstream.Message; got != tt.want {
				t.Errorf("Message = %.20q, want %q", got, tt.want)
			}
		})
	}
}

func TestExtensionMembersOfAProblemDocumentAreNotRelayed(t *testing.T) {
	resp := upstreamResponse(409, strings.NewReader(`{"title":"Taken","message":"hunter2","error":{"code":"hunter2"},"detail":{"sql":"hunter2"}}`))
	resp.Header.Set("Content-Type", "Application/Problem+JSON; charset=utf-8")
	got := new(errmap.Mapper).Translate(errmap.Relay(errmap.ReadProblem(resp), 409))
	if diff := cmp.Diff(errmap.Response{Status: 409, Message: "Taken"}, got); diff != "" {
		t.Errorf("Translate (-want +got):\n%s", diff)
	}
}

func TestClosingAStalledBodyLeavesNothingRunning(t *testing.T) {
	for protocol, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(http.StatusServiceUnavailable)
				fmt.Fprint(w, `{"detail":`)
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}))
			server.EnableHTTP2 = http2
			server.StartTLS()
			defer server.Close() // waits for the handler
			resp, err := server.Client().Get(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if got := readProblem(t, resp).Upstream.Status; got != 503 {
				t.Errorf("status = %d, want 503", got)
			}
		})
	}
}

func TestProblemText(t *testing.T) {
	const prefix = "inventory:8443 answered 404 Not Found"
	tests := []struct{ name, body, want string }{
		{"no body", "", prefix},
		{"a whole document", `{"code":"gone","detail":"no p1","request_id":"r1"}`, prefix + `: code "gone", detail "no p1", request id "r1"`},
		{"control characters", `{"detail":"a\nlevel=ERROR \u001b[2J"}`, prefix + `: detail "a\nlevel=ERROR \x1b[2J"`},
		{"a long detail", `{"detail":"` + strings.Repeat("é", 5000) + `"}`, prefix + `: detail "` + strings.Repeat("é", 1000) + `"`},
		{"a detail that quotes the URL", `{"message":"Route GET:/hooks/hunter2?token=hunter2 not found"}`, prefix + `: detail "Route GET:...?token=... not found"`},
		{"the path without its slash", `{"detail":"No static resource hooks/hunter2."}`, prefix + `: detail "No static resource ...."`},
		{"the password", `{"detail":"ana:hunter2 is unknown"}`, prefix + `: detail "ana:... is unknown"`},
		{"only the key", `{"detail":"hunter2 has expired"}`, prefix + `: detail "... has expired"`},
		{"plain text", "currency must be BRL\n", prefix + `: body "currency must be BRL"`},
		{"JSON of another shape", `{"fault":{"why":"no p1"}}`, prefix + `: body "{\"fault\":{\"why\":\"no p1\"}}"`},
		{"a page that quotes the URL", "<p>\n/hooks/hunter2?token=hunter2</p>", prefix + `: body "<p>\n...?token=...>"`},
		{"a long page", strings.Repeat("é", 5000), prefix + `: body "` + strings.Repeat("é", 300) + `"`},
		{"a body that is too large", strings.Repeat(" ", 1<<20), prefix + " (the body is over 256 KiB)"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := problemOf(t, 404, tt.body).Error(); got != tt.want {
				t.Errorf("Error() = %s, want %s", got, tt.want)
			}
		})
	}
}

func TestProblemTextLeavesOutEachFormOfTheQuery(t *testing.T) {
	for _, quoted := range []string{"z=1&key=a%2Fb+c", "key=a%2Fb+c&z=1", "z=1&key=a/b c", "key=a/b c"} {
		t.Run(quoted, func(t *testing.T) {
			resp := upstreamResponse(400, strings.NewReader(`{"detail":"no orders for `+quoted+`"}`))
			resp.Request = httptest.NewRequest(http.MethodGet, "/orders?z=1&key=a%2Fb+c", nil)
			if got := readProblem(t, resp).Error(); strings.Contains(got, "key=a") || !strings.Contains(got, "no orders for") {
				t.Errorf("Error() = %s, want the detail without the query", got)
			}
		})
	}
}

func TestRelay(t *testing.T) {
	type resp = errmap.Response
	problem := func(status int) error {
		r := upstreamResponse(status, strings.NewReader(`{"type":"urn:t","code":"c","detail":"d","errors":[{"pointer":"#/f","detail":"m"}],"trace":"hunter2"}`))
		r.Header = http.Header{"Retry-After": {"7"}, "Set-Cookie": {"hunter2"}}
		return errmap.ReadProblem(r)
	}
	public := func(status int, wait time.Duration) resp {
		return resp{Status: status, Type: "urn:t", Code: "c", Message: "d", Fields: []errmap.FieldError{{"f", "m"}}, RetryAfter: wait}
	}
	shared := problem(409)
	tests := []struct {
		name string
		err  error
		want resp
	}{
		{"nil", errmap.Relay(nil, 409), resp{}},
		{"another error", errmap.Relay(errSecret, 409), internal},
		{"a listed status", errmap.Relay(shared, 409, 422), public(409, 0)},
		{"the same Problem elsewhere", shared, internal},
		{"an unlisted status", errmap.Relay(problem(404), 409, 422), internal},
		{"no statuses", errmap.Relay(problem(409)), internal},
		{"a redirect", errmap.Relay(problem(302), 302), internal},
		{"wrapped before and after", fmt.Errorf("hunter2: %w", errmap.Relay(fmt.Errorf("hunter2: %w", problem(422)), 422)), public(422, 0)},
		{"joined to a private Problem", errors.Join(problem(403), errmap.Relay(problem(422), 422)), public(422, 0)},
		{"after a Problem that is not listed", errmap.Relay(errors.Join(problem(403), problem(422)), 422), public(422, 0)},
		{"a transient Problem after one that is not", errors.Join(problem(403), problem(504)), resp{Status: 504}},
		{"a cycle", errmap.Relay(cycles()[0], 409), internal},
		{"a typed nil", errmap.Relay((*errmap.Problem)(nil), 409), internal},
		{"a 429 keeps its wait", errmap.Relay(problem(429), 429), public(429, 7*time.Second)},
		{"a rule comes first", errmap.Relay(errors.Join(problem(422), errDuplicate), 422), duplicate},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, _ := newMapper()
			if diff := cmp.Diff(tt.want, m.Translate(tt.err)); diff != "" {
				t.Errorf("Translate (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRelayedProblemKeepsItsMeaningAndNoSecret(t *testing.T) {
	type resp = errmap.Response
	const challenge = `Bearer realm="stock", error="invalid_token"`
	for _, tt := range []struct {
		name, body string
		want       resp
	}{
		{"a quoted URL", `{"detail":"bad call to http://ana:pw@stock/v1/reserve?api_key=K&sku=p1"}`, resp{Status: 422, Message: "bad call to http://...@stock...?api_key=...&sku=..."}},
		{"a field that quotes the query", `{"title":"no p1","errors":[{"pointer":"#/a","detail":"api_key=K is old"}]}`,
			resp{Status: 422, Message: "no p1", Fields: []errmap.FieldError{{"a", "api_key=... is old"}}}},
		{"a body with no message", "K", resp{Status: 422}},
		{"a type from the root", `{"type":"/problems/stock"}`, resp{Status: 422, Type: "http://stock/problems/stock"}},
		{"a type beside the path", `{"type":"gone"}`, resp{Status: 422, Type: "http://stock/v1/gone"}},
		{"a type that is a fragment", `{"type":"#gone"}`, resp{Status: 422, Type: "http://stock/v1/reserve#gone"}},
		{"a 401", `{}`, resp{Status: 401, Header: http.Header{"Www-Authenticate": {challenge}}}},
		{"a 405", `{}`, resp{Status: 405, Header: http.Header{"Allow": {"GET"}}}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := upstreamResponse(tt.want.Status, strings.NewReader(tt.body))
			r.Request = httptest.NewRequest(http.MethodPost, "http://ana:pw@stock/v1/reserve?api_key=K&sku=p1", nil)
			r.Header = http.Header{"Content-Type": {"application/problem+json"}, "Www-Authenticate": {challenge}, "Allow": {"GET"}}
			got := new(errmap.Mapper).Translate(errmap.Relay(errmap.ReadProblem(r), tt.want.Status))
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("Translate (-want +got):\n%s", diff)
			}
		})
	}
}

func TestUnknownOutcomeNeverInvitesARetry(t *testing.T) {
	unknown := func(status int) error {
		r := upstreamResponse(status, http.NoBody)
		r.Header = http.Header{"X-Outcome-Unknown": {"true"}, "Retry-After": {"1"}}
		return errmap.ReadProblem(r)
	}
	for name, tt := range map[string]struct {
		err    error
		status int
	}{
		"a 503":               {unknown(503), 500},
		"a 504":               {unknown(504), 504},
		"a loop that gave up": {hinted{time.Second, unknown(502)}, 500},
		"a relayed 503":       {errmap.Relay(unknown(503), 503), 503},
		"under a rule":        {errors.Join(errDuplicate, unknown(500)), 409},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := newMapper()
			w := httptest.NewRecorder()
			m.Write(w, get(), tt.err)
			if h := w.Header(); w.Code != tt.status || h.Get("X-Outcome-Unknown") == "" || h.Get("Retry-After") != "" {
				t.Errorf("got %d %v, want %d with X-Outcome-Unknown and no Retry-After", w.Code, h, tt.status)
			}
		})
	}
}
