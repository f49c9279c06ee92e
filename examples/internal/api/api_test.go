package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const p1 = `{"id":"p1","cliente":"ana","total":50.0}`

// fakeOrders runs the domain on its in-memory fakes.
type fakeOrders struct {
	memoria.Repositorio
	hang bool
}

func (f *fakeOrders) Registrar(ctx context.Context, _ string, p pedidos.Pedido) error {
	if f.hang {
		<-ctx.Done()
	}
	return pedidos.NovoServico(f, new(memoria.Notificador)).Registrar(ctx, p)
}

func (f *fakeOrders) Ping(ctx context.Context) error {
	_, err := f.Existe(ctx, "")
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
		{"GET of the collection", "GET", "/pedidos", ok, "", nil, 405, "método não permitido; use POST", "Allow", "POST"},
		{"DELETE of an order", "DELETE", "/pedidos/p1", ok, "", nil, 405, "método não permitido; use GET, HEAD", "Allow", "GET, HEAD"},
		{"no id", "GET", "/pedidos/", ok, "", nil, 404, "rota inexistente", "", ""},
		{"root", "GET", "/", "", "", nil, 404, "rota inexistente", "", ""},
		{"alive without a database", "GET", "/healthz", "", "", errSecret, 200, "ok\n", "", ""},
		{"ready", "GET", "/readyz", "", "", nil, 200, "ok\n", "", ""},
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

func TestClientThatIgnoresRetryAfterIsSlowedDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHandler(&fakeOrders{hang: true})
		var wg sync.WaitGroup
		defer wg.Wait()
		for range maxInFlight {
			wg.Go(func() { send(h, "POST", "/pedidos", "Bearer s3cret", p1) })
		}
		synctest.Wait()
		for range 3 {
			began := time.Now()
			if w := send(h, "POST", "/pedidos", "Bearer s3cret", p1); w.Code != 503 || time.Since(began) != time.Second {
				t.Errorf("status = %d after %v, want 503 after 1s", w.Code, time.Since(began))
			}
		}
	})
}

func TestRefusalsOfAFullQueueArePaced(t *testing.T) {
	for _, tt := range []struct {
		name     string
		timeout  time.Duration
		refusals int
		longest  time.Duration
	}{
		{"a few do not wait", 4 * time.Second, refusalsPerPause - 1, 0},
		{"many wait for the pauses", 4 * time.Second, 10 * refusalsPerPause, 10 * refusalPause},
		{"none waits longer than a quarter of the timeout", 10 * refusalPause, 10 * refusalsPerPause, 3 * refusalPause},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := New(Options{Orders: &fakeOrders{hang: true}, Timeout: tt.timeout, Log: slog.New(slog.DiscardHandler)})
				var queued, refused sync.WaitGroup
				defer queued.Wait()
				for range maxInFlight + maxWaiting {
					queued.Go(func() { send(h, "POST", "/pedidos", "", p1) })
				}
				synctest.Wait()

				began := time.Now()
				for range tt.refusals {
					refused.Go(func() {
						if w := send(h, "POST", "/pedidos", "", p1); w.Code != http.StatusServiceUnavailable {
							t.Errorf("status = %d, want 503", w.Code)
						}
					})
				}
				refused.Wait()
				if took := time.Since(began); took != tt.longest {
					t.Errorf("the last refusal took %v, want %v", took, tt.longest)
				}
			})
		})
	}
}

func TestSlowUploadsDoNotFillTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHandler(new(fakeOrders))
		for range maxInFlight + maxWaiting {
			body, sender := io.Pipe()
			defer sender.Close()
			r := httptest.NewRequest(http.MethodPost, "/pedidos", body)
			r.Header.Set("Authorization", "Bearer s3cret")
			go h.ServeHTTP(httptest.NewRecorder(), r)
		}
		synctest.Wait()
		if w := send(h, "POST", "/pedidos", "Bearer s3cret", p1); w.Code != http.StatusCreated {
			t.Errorf("status = %d, want 201", w.Code)
		}
	})
}

func TestRequestsToAHungDatabase(t *testing.T) {
	type outcome struct {
		Status int
		Code   string
		Took   time.Duration
	}
	timedOut := outcome{504, "", 4 * time.Second}
	refusedLate, refusedAtOnce := outcome{503, "sobrecarga", time.Second}, outcome{503, "sobrecarga", 0}
	for _, tt := range []struct {
		name          string
		requests      int
		callerTimeout string
		want          map[outcome]int
	}{
		{"wait for a quarter of the timeout", maxInFlight + 5, "", map[outcome]int{timedOut: maxInFlight, refusedLate: 5}},
		{"are refused at once if the queue is full", maxInFlight + maxWaiting + 5, "",
			map[outcome]int{timedOut: maxInFlight, refusedLate: maxWaiting, refusedAtOnce: 5}},
		{"end before the caller's timeout", 1, "1000", map[outcome]int{{504, "", 990 * time.Millisecond}: 1}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHandler(&fakeOrders{hang: true})
				got := map[outcome]int{}
				var mu sync.Mutex
				var wg sync.WaitGroup
				for range tt.requests {
					wg.Go(func() {
						began := time.Now()
						w := send(h, "POST", "/pedidos", "Bearer s3cret", p1, "X-Request-Timeout-Ms", tt.callerTimeout)
						var problem struct{ Code string }
						if err := json.Unmarshal(w.Body.Bytes(), &problem); err != nil {
							t.Error(err)
						}
						mu.Lock()
						defer mu.Unlock()
						got[outcome{w.Code, problem.Code, time.Since(began).Round(time.Millisecond)}]++
					})
				}
				wg.Wait()

				if diff := cmp.Diff(tt.want, got); diff != "" {
					t.Errorf("outcomes (-want +got):\n%s", diff)
				}
				if w := send(h, "GET", "/pedidos/p1", "Bearer s3cret", ""); w.Code != http.StatusNotFound {
					t.Errorf("status afterwards = %d, want 404: the slots were not released", w.Code)
				}
			})
		})
	}
}
