package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
	"github.com/prumo/prumo/prumotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const p1 = `{"id":"p1","cliente":"ana","total":50.0}`

// fakeOrders runs the domain on its in-memory fakes.
type fakeOrders struct {
	memoria.Repositorio
	outbox memoria.Notificador
}

func (*fakeOrders) Keys() *idempotency.Store { return idempotency.NewMemory() }

func (f *fakeOrders) Registrar(ctx context.Context, p pedidos.Pedido) error {
	return pedidos.NovoServico(f, &f.outbox).Registrar(ctx, p)
}

func (f *fakeOrders) Ping(ctx context.Context) error {
	_, err := f.Existe(ctx, "")
	return err
}

func (*fakeOrders) Watch(transaction func() (bool, error)) error {
	_, err := transaction()
	return err
}

func newHandler(orders Orders) http.Handler {
	return New(Options{Orders: orders, Token: "s3cret", Timeout: 4 * time.Second, Log: slog.New(slog.DiscardHandler)})
}

// send takes further headers as name, value.
func send(h http.Handler, method, path, authorization, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("Authorization", authorization)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestRoutes(t *testing.T) {
	const (
		ok      = "Bearer s3cret"
		stored  = `{"id":"p1","cliente":"ana","total":50.00}` + "\n"
		noToken = "token ausente ou inválido"
	)
	errSecret := errors.New("segredo")
	for _, tt := range []struct {
		name, method, path, authorization, body string
		fault                                   error
		status                                  int
		want                                    string // the body, or a problem's detail
		header, value                           string
	}{
		{"no token", "POST", "/pedidos", "", p1, nil, 401, noToken, "WWW-Authenticate", `Bearer realm="pedidos"`},
		{"wrong token", "POST", "/pedidos", "Bearer s3cre", p1, nil, 401, noToken, "", ""},
		{"wrong scheme", "POST", "/pedidos", "Basic s3cret", p1, nil, 401, noToken, "", ""},
		{"no scheme", "GET", "/pedidos/p1", "s3cret", "", nil, 401, noToken, "", ""},
		{"unknown order", "GET", "/pedidos/p1", ok, "", nil, 404, "pedido não encontrado", "", ""},
		{"internal error", "POST", "/pedidos", ok, p1, errSecret, 500, "erro interno", "", ""},
		{"new order", "POST", "/pedidos", "bearer  s3cret", p1, nil, 201, stored, "Location", "/pedidos/p1"},
		{"with p1 stored, a duplicate", "POST", "/pedidos", ok, p1, nil, 409, "pedido já registrado", "", ""},
		{"with p1 stored, the largest body", "POST", "/pedidos", ok, p1 + strings.Repeat(" ", maxBodyBytes-len(p1)), nil, 409, "pedido já registrado", "", ""},
		{"body too large", "POST", "/pedidos", ok, p1 + strings.Repeat(" ", maxBodyBytes-len(p1)+1), nil, 413, "o corpo excede 64 KiB", "", ""},
		{"with p1 stored, a fetch", "GET", "/pedidos/p1", ok, "", nil, 200, stored, "Content-Type", "application/json"},
		{"GET of the collection", "GET", "/pedidos", ok, "", nil, 405, "método não permitido", "Allow", "POST"},
		{"DELETE of an order", "DELETE", "/pedidos/p1", ok, "", nil, 405, "método não permitido", "Allow", "GET, HEAD"},
		{"no id", "GET", "/pedidos/", ok, "", nil, 404, "rota inexistente", "", ""},
		{"root", "GET", "/", "", "", nil, 404, "rota inexistente", "", ""},
		{"alive without a database", "GET", "/healthz", "", "", errSecret, 200, "ok\n", "", ""},
		{"ready", "GET", "/readyz", "", "", nil, 200, "ready\n", "", ""},
		{"not ready", "GET", "/readyz", "", "", errSecret, 503, "banco de dados indisponível", "Retry-After", "1"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var orders fakeOrders
			h := newHandler(&orders)
			if strings.HasPrefix(tt.name, "with p1 stored") {
				send(h, "POST", "/pedidos", ok, p1)
			}
			orders.Falhar(tt.fault)
			w := send(h, tt.method, tt.path, tt.authorization, tt.body)

			got := w.Body.String()
			if w.Header().Get("Content-Type") == "application/problem+json" {
				var problem struct{ Detail string }
				if err := json.Unmarshal(w.Body.Bytes(), &problem); err != nil {
					t.Fatal(err)
				}
				got = problem.Detail
			}
			if w.Code != tt.status || got != tt.want || w.Header().Get(tt.header) != tt.value {
				t.Errorf("%s %s = %d %q %v, want %d %q with %s: %s", tt.method, tt.path, w.Code, got, w.Header(), tt.status, tt.want, tt.header, tt.value)
			}
		})
	}
}

// slowOrders is a database that works, but takes a while to check.
type slowOrders struct {
	fakeOrders
	delay time.Duration
	pings atomic.Int32
}

func (s *slowOrders) Ping(ctx context.Context) error {
	s.pings.Add(1)
	select {
	case <-time.After(s.delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestConcurrentProbesShareOneCheckWithTheServicesTimeout(t *testing.T) {
	for _, tt := range []struct {
		name        string
		delay, took time.Duration
		status      int
	}{
		{"slow database", 3 * time.Second, 3 * time.Second, 200},
		{"hung database", time.Hour, 4 * time.Second, 503},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				orders := &slowOrders{delay: tt.delay}
				h, began := newHandler(orders), time.Now()
				var wg sync.WaitGroup
				for range 20 {
					wg.Go(func() {
						if w := send(h, "GET", "/readyz", "", ""); w.Code != tt.status || time.Since(began) != tt.took {
							t.Errorf("status = %d after %v, want %d after %v", w.Code, time.Since(began), tt.status, tt.took)
						}
					})
				}
				wg.Wait()
				if got := orders.pings.Load(); got != 1 {
					t.Errorf("%d pings, want 1", got)
				}
			})
		})
	}
}

func TestKeyReplaysItsOwnOrderHoweverItIsWritten(t *testing.T) {
	h := newHandler(new(fakeOrders))
	for _, step := range []struct {
		key, body string
		status    int
		inBody    string
	}{
		{"k1", `{"id":"p1","cliente":"","total":50}`, 422, "pedido_invalido"},
		{"k1", p1, 201, `"total":50.00`},
		{`"k1"`, "\ufeff{ \"total\": 5e1,\r\n\t\"cliente\": \"\\u0061na\", \"id\": \"p1\" }\n", 201, `"total":50.00`},
		{"k1", `{"id":"p2","cliente":"ana","total":50}`, 422, "chave_reutilizada"},
		{"k1", `{"id":"p1","cliente":"bia","total":50}`, 422, "chave_reutilizada"},
		{"k1", `{"id":"p1","cliente":"ana","total":50.01}`, 422, "chave_reutilizada"},
		{"k2", p1, 409, "pedido_duplicado"},
		{"k2", p1, 409, "pedido_duplicado"},
		{"", p1, 400, "chave_invalida"},
	} {
		w := send(h, "POST", "/pedidos", "Bearer s3cret", step.body, "Idempotency-Key", step.key)
		if w.Code != step.status || !strings.Contains(w.Body.String(), step.inBody) {
			t.Errorf("%s with key %s = %d %s, want %d with %s", step.body, step.key, w.Code, w.Body, step.status, step.inBody)
		}
	}
}

func TestWithNoTokenOnlyDirectCallsAreServed(t *testing.T) {
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	for _, tt := range []struct {
		name      string
		change    func(*http.Request)
		post, get int
	}{
		{"curl", func(*http.Request) {}, 201, 200},
		{"by name", host("LocalHost:8080"), 201, 200},
		{"over IPv6", host("[::1]:8080"), 201, 200},
		{"a page of its own origin", header("Sec-Fetch-Site", "same-origin"), 201, 200},
		{"a page of another site, which cannot read a GET", header("Sec-Fetch-Site", "cross-site"), 401, 404},
		{"a page in an old browser", header("Origin", "https://site.example"), 401, 404},
		{"a site whose name points here", host("site.example:8080"), 401, 401},
		{"a name that begins like ours", host("localhost.site.example"), 401, 401},
		{"a proxy", header("X-Forwarded-For", "203.0.113.7"), 401, 401},
		{"a standard proxy", header("Forwarded", "for=203.0.113.7"), 401, 401},
		{"nginx with no settings", func(r *http.Request) { r.ProtoMinor = 0 }, 401, 401},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := New(Options{Orders: new(fakeOrders), Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)})
			for _, step := range []struct {
				method, path string
				want         int
			}{{"POST", "/pedidos", tt.post}, {"GET", "/pedidos/p1", tt.get}, {"GET", "/readyz", 200}} {
				w, r := httptest.NewRecorder(), httptest.NewRequest(step.method, "http://127.0.0.1:8080"+step.path, strings.NewReader(p1))
				tt.change(r)
				if h.ServeHTTP(w, r); w.Code != step.want {
					t.Errorf("%s %s = %d %s, want %d", step.method, step.path, w.Code, w.Body, step.want)
				}
			}
		})
	}
}

// A real database cannot run in virtual time, so a port stands for it.
func TestServicePassesTheReview(t *testing.T) {
	prumotest.Review(t, prumotest.Subject{
		Run: func(ctx context.Context, env *prumotest.Env, l net.Listener) error {
			orders := &fakeOrders{Repositorio: memoria.Repositorio{Antes: env.Port("database").Call}}
			env.Effects = func() int { return len(orders.outbox.Enviadas()) }
			app := New(Options{Orders: orders, Token: "s3cret", Timeout: 5 * time.Second, Log: env.Logger})
			app.Listener = l
			return app.Run(ctx)
		},
		Request: func(n int) *http.Request {
			r := httptest.NewRequest(http.MethodPost, "/pedidos", strings.NewReader(fmt.Sprintf(`{"id":"p%d","cliente":"ana","total":50}`, n)))
			r.Header.Set("Authorization", "Bearer s3cret")
			return r
		},
	})
}
