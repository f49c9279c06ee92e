package prumo_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

// A logBook keeps the lines of a plain JSON logger.
type logBook struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBook) logger() *slog.Logger { return slog.New(slog.NewJSONHandler(b, nil)) }

func (b *logBook) lines(msg string) (found []map[string]any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for text := range bytes.Lines(b.buf.Bytes()) {
		var line map[string]any
		if json.Unmarshal(text, &line) == nil && line["msg"] == msg {
			found = append(found, line)
		}
	}
	return found
}

func quiet() *prumo.Service { return &prumo.Service{Logger: slog.New(slog.DiscardHandler)} }

func succeed(http.ResponseWriter, *http.Request) error { return nil }

func hang(_ http.ResponseWriter, r *http.Request) error {
	<-r.Context().Done()
	return nil
}

func answer(app *prumo.Service, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	app.ServeHTTP(w, r)
	return w
}

func get(path string) *http.Request { return httptest.NewRequest(http.MethodGet, path, nil) }

func start(w *prumotest.World, name string, app *prumo.Service) *prumotest.Replica {
	return w.Start(name, func(ctx context.Context, l net.Listener) error {
		app.Listener = l
		return app.Run(ctx)
	})
}

func TestEveryFailureIsAProblemDocumentWithAnID(t *testing.T) {
	errTaken := errors.New("taken")
	post := func(path string, size int, chunked bool) *http.Request {
		r := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(make([]byte, size)))
		if chunked {
			r.ContentLength = -1
		}
		return r
	}
	hurried := get("/hang")
	hurried.Header.Set("X-Request-Timeout-Ms", "2000")
	tests := []struct {
		name   string
		r      *http.Request
		status int
		took   time.Duration
	}{
		{"a rule", get("/taken"), 409, 0},
		{"an unknown error", get("/secret"), 500, 0},
		{"a panic", get("/panic"), 500, 0},
		{"a panic in a mounted handler", get("/mounted/x"), 500, 0},
		{"no route", get("/nowhere"), 404, 0},
		{"the wrong method", post("/taken", 0, false), 405, 0},
		{"abandoned work", get("/hang"), 504, 10 * time.Second},
		{"the route's own timeout", get("/quick"), 504, time.Second},
		{"the caller's timeout", hurried, 504, 1990 * time.Millisecond},
		{"a body at the limit", post("/read", 8<<20, true), 200, 0},
		{"a body past the limit", post("/read", 8<<20+1, false), 413, 0},
		{"a chunked body past the limit", post("/read", 8<<20+1, true), 413, 0},
		{"the route's own limit", post("/small", 11, false), 413, 0},
		{"no limit", post("/any", 9<<20, true), 200, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log logBook
				read := func(_ http.ResponseWriter, r *http.Request) error {
					_, err := io.Copy(io.Discard, r.Body)
					return err
				}
				app := new(prumo.Service)
				app.Handle("GET /taken", func(http.ResponseWriter, *http.Request) error { return errTaken })
				app.Handle("GET /secret", func(http.ResponseWriter, *http.Request) error { return errors.New("hunter2") })
				app.Handle("GET /panic", func(http.ResponseWriter, *http.Request) error { panic("hunter2") })
				app.Mount("/mounted/", prumo.Route{}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("hunter2") }))
				app.Handle("GET /hang", hang)
				app.HandleRoute("GET /quick", prumo.Route{Timeout: time.Second}, hang)
				app.Handle("POST /read", read)
				app.HandleRoute("POST /small", prumo.Route{MaxBody: 10}, read)
				app.HandleRoute("POST /any", prumo.Route{MaxBody: -1}, read)
				app.Logger = log.logger() // fields may be set after the routes
				app.Errors = errmap.Mapper{Rules: []errmap.Rule{errmap.Is(errTaken, errmap.Response{Status: 409})}}

				began := time.Now()
				w := answer(app, tt.r)
				if took := time.Since(began); w.Code != tt.status || took != tt.took {
					t.Fatalf("got %d after %v, want %d after %v", w.Code, took, tt.status, tt.took)
				}
				id, body := w.Header().Get("X-Request-Id"), w.Body.String()
				if lines := log.lines("request"); len(lines) != 1 || lines[0]["request_id"] != id || lines[0]["status"] != float64(tt.status) {
					t.Errorf("access lines of request %q: %v", id, lines)
				}
				if tt.status != 200 && (!strings.Contains(body, `"request_id":"`+id+`"`) || strings.Contains(body, "hunter2")) {
					t.Errorf("body of request %q: %s", id, body)
				}
			})
		})
	}
}

func TestTheMuxSetsPathValuesAndRedirects(t *testing.T) {
	app := quiet()
	app.Handle("GET /orders/{id}/", func(w http.ResponseWriter, r *http.Request) error {
		_, err := io.WriteString(w, r.PathValue("id"))
		return err
	})
	if w := answer(app, get("/orders/7/")); w.Body.String() != "7" {
		t.Errorf("got %d %q, want the id", w.Code, w.Body)
	}
	for _, path := range []string{"/orders/7", "/orders//7/"} {
		if w := answer(app, get(path)); w.Code/100 != 3 || w.Header().Get("Location") != "/orders/7/" {
			t.Errorf("%s: got %d %v, want a redirect", path, w.Code, w.Header())
		}
	}
}

func TestTheProbeIsBuiltInUnlessARouteIsWrittenForIt(t *testing.T) {
	for pattern, want := range map[string]int{"/": 200, "GET /{name}": 200, "HEAD /": 200, "POST /readyz": 200, "GET /readyz": 418, "/readyz": 418} {
		t.Run(pattern, func(t *testing.T) {
			app := quiet()
			app.Handle(pattern, func(w http.ResponseWriter, _ *http.Request) error {
				w.WriteHeader(http.StatusTeapot)
				return nil
			})
			if got := answer(app, get("/readyz")).Code; got != want {
				t.Errorf("got %d, want %d", got, want)
			}
		})
	}
}

type userKey struct{}

func TestMiddlewareRunsUnderTheDeadlineAndBeforeTenant(t *testing.T) {
	var log logBook
	var tenants []string
	app := &prumo.Service{
		Logger: log.logger(),
		Middleware: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, ok := r.Context().Deadline(); !ok {
					t.Error("the middleware has no deadline")
				}
				if r.FormValue("user") == "" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, r.FormValue("user"))))
			})
		},
		Tenant: func(r *http.Request) string {
			user, _ := r.Context().Value(userKey{}).(string)
			tenants = append(tenants, user)
			return user
		},
	}
	app.Handle("GET /orders/{id}", succeed)

	for path, want := range map[string]int{"/orders/1?user=ana": 200, "/orders/1": 401, "/nowhere": 401, "/readyz": 200, "/healthz": 200} {
		if got := answer(app, get(path)).Code; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
	if len(tenants) != 1 || tenants[0] != "ana" {
		t.Errorf("Tenant saw %q, want ana alone", tenants)
	}
	if lines := log.lines("request"); len(lines) != 3 {
		t.Errorf("got %d access lines, want one for each request but the probes", len(lines))
	}
}

func TestARequestKeepsItsIDAndPriorityAcrossServices(t *testing.T) {
	for _, trusted := range []bool{true, false} {
		prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
			var log logBook
			stock := &prumo.Service{Logger: log.logger(), Timeout: time.Minute, Trust: func(*http.Request) bool { return trusted }}
			stock.Handle("GET /", func(_ http.ResponseWriter, r *http.Request) error {
				deadline, _ := r.Context().Deadline()
				if high := shed.PriorityOf(r.Context()) == shed.High; high != trusted || time.Until(deadline) > 10*time.Second {
					t.Errorf("trusted: %t, high: %t, time left: %v", trusted, high, time.Until(deadline))
				}
				return nil
			})
			orders := &prumo.Service{Logger: log.logger()}
			client := orders.Client(w.Transport())
			orders.HandleRoute("GET /", prumo.Route{Priority: shed.High}, func(_ http.ResponseWriter, r *http.Request) error {
				req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://stock/", nil)
				resp, err := client.Do(req)
				if err != nil {
					return err
				}
				return resp.Body.Close()
			})
			start(w, "stock", stock)

			got := answer(orders, get("/"))
			synctest.Wait()
			lines := log.lines("request")
			if id := got.Header().Get("X-Request-Id"); got.Code != 200 || len(lines) != 2 || lines[0]["request_id"] != id || lines[1]["request_id"] != id {
				t.Errorf("got %d with id %q, and the lines %v", got.Code, id, lines)
			}
		})
	}
}

func TestAFullGateRefusesWithAProblemDocumentAndNamesItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBook
		app := &prumo.Service{Logger: log.logger()}
		shared := prumo.Route{Gate: &shed.Gate{Limit: 1, MaxWait: time.Millisecond}}
		app.HandleRoute("GET /a", shared, hang)
		app.HandleRoute("GET /b", shared, succeed)
		app.HandleRoute("GET /events", prumo.Route{Stream: true}, succeed)

		var first sync.WaitGroup
		first.Go(func() { answer(app, get("/a")) })
		defer first.Wait()
		synctest.Wait()
		w := answer(app, get("/b"))
		if w.Code != 503 || w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), "request_id") {
			t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
		}
		if lines := log.lines("overloaded"); len(lines) != 1 || !strings.Contains(lines[0]["error"].(string), "GET /a") {
			t.Errorf("got the lines %v", lines)
		}
		if gates := app.Gates(); len(gates) != 1 || gates[0] != shared.Gate {
			t.Errorf("got %d gates, want the shared one", len(gates))
		}
	})
}

func TestEachClientSeesEarlierAndLaterClients(t *testing.T) {
	app := quiet()
	early := app.Client(nil)
	app.EachClient(func(t *retry.Transport) { t.HedgeAfter = time.Second })
	answer(app, get("/"))
	first, second := early.Transport.(*retry.Transport), app.Client(http.DefaultTransport).Transport.(*retry.Transport)
	if first.HedgeAfter == 0 || second.HedgeAfter == 0 || first.Hosts != second.Hosts {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestAMistakePanicsWithTheFix(t *testing.T) {
	started := func(app *prumo.Service) *prumo.Service {
		answer(app, get("/"))
		return app
	}
	tests := []struct {
		name, want string
		mistake    func(*prumo.Service)
	}{
		{"no slash", `like "GET /orders/{id}"`, func(app *prumo.Service) { app.Handle("orders", succeed) }},
		{"an open wildcard", `like "GET /orders/{id}"`, func(app *prumo.Service) { app.Handle("GET /orders/{id", succeed) }},
		{"a lower-case method", "upper case", func(app *prumo.Service) { app.Handle("post /orders", succeed) }},
		{"no space", "a space", func(app *prumo.Service) { app.Handle("POST/orders", succeed) }},
		{"a conflict", "conflicts", func(app *prumo.Service) { app.Handle("/a", succeed); app.Handle("/a", succeed) }},
		{"no handler", "nil", func(app *prumo.Service) { app.Handle("/a", nil) }},
		{"a negative timeout", "set Stream", func(app *prumo.Service) { app.HandleRoute("/a", prumo.Route{Timeout: -1}, succeed) }},
		{"a late route", "add it before Run", func(app *prumo.Service) { started(app).Handle("/a", succeed) }},
		{"a late task", "add it before Run", func(app *prumo.Service) { started(app).Go("a", context.Cause) }},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			defer func() {
				if got, _ := recover().(string); !strings.Contains(got, tt.want) {
					t.Errorf("got the panic %q, want one with %q", cmp.Or(got, "none"), tt.want)
				}
			}()
			tt.mistake(quiet())
		})
	}
}
