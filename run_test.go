package prumo_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/prumotest"
)

func TestAStopIsUnreadyThenLingersThenDrainsThenEndsTheTasks(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		var taskEnded atomic.Bool
		app := quiet()
		app.Go("outbox", func(ctx context.Context) error {
			<-ctx.Done()
			taskEnded.Store(true)
			return ctx.Err()
		})
		app.Go("warm-up", func(context.Context) error { return nil })
		app.Handle("GET /", func(http.ResponseWriter, *http.Request) error {
			time.Sleep(8 * time.Second)
			if taskEnded.Load() {
				return errors.New("the task ended first")
			}
			return nil
		})
		replica := start(w, "orders", app)
		stopped := make(chan error, 1)
		w.At(10*time.Second, func() { stopped <- replica.Stop() })

		calls := w.Load(
			prumotest.Load{Name: "orders", URL: "http://orders/", Rate: 3, To: 14900 * time.Millisecond},
			prumotest.Load{Name: "probes", URL: "http://orders/readyz", Rate: 10, To: 14900 * time.Millisecond},
		)
		if orders := calls.Of("orders"); orders.Success() != 1 {
			t.Errorf("orders: %v", orders)
		}
		probes := calls.Of("probes")
		if before, after := probes.Between(0, 9900*time.Millisecond), probes.Between(10*time.Second, prumotest.Forever); before.Success() != 1 || after.Success() != 0 {
			t.Errorf("probes before the stop: %v; after: %v", before, after)
		}
		if err := <-stopped; err != nil || !taskEnded.Load() {
			t.Errorf("Run returned %v, and the task ended: %t", err, taskEnded.Load())
		}
	})
}

func TestATaskThatFailsStopsTheService(t *testing.T) {
	errDisk := errors.New("disk full")
	tests := []struct {
		name, want string
		task       func(context.Context) error
	}{
		{"an error", "disk full", func(context.Context) error { return errDisk }},
		{"a cancellation of its own", "canceled", func(context.Context) error { return context.Canceled }},
		{"a panic", "panic: boom", func(context.Context) error { panic("boom") }},
		{"Goexit", "Goexit", func(context.Context) error { runtime.Goexit(); return nil }},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				app := quiet()
				app.Listener = w.Listen("orders")
				app.Go("other", func(ctx context.Context) error { <-ctx.Done(); return nil })
				app.Go("outbox", tt.task)
				err := app.Run(t.Context())
				if err == nil || !strings.Contains(err.Error(), `task "outbox"`) || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "other") {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestATaskThatIgnoresItsContextIsNamed(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		app := quiet()
		app.Listener, app.Linger = w.Listen("orders"), -1
		app.Go("deaf", func(context.Context) error { time.Sleep(time.Minute); return nil })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := app.Run(ctx); err == nil || !strings.Contains(err.Error(), `"deaf"`) || w.Now() > 17*time.Second {
			t.Errorf("got %v at %v", err, w.Now())
		}
	})
}

func TestAStreamOutlivesTheTimeoutButNotAStop(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		app := quiet()
		app.HandleRoute("GET /events", prumo.Route{Stream: true}, func(w http.ResponseWriter, r *http.Request) error {
			_ = http.NewResponseController(w).Flush()
			return hang(w, r)
		})
		replica := start(w, "orders", app)
		resp, err := w.Client().Get("http://orders/events")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		stopped := make(chan error, 1)
		w.At(time.Minute, func() { stopped <- replica.Stop() })

		_, _ = io.ReadAll(resp.Body)
		if want := time.Minute + 15*time.Second; w.Now().Round(time.Second) != want {
			t.Errorf("the stream ended at %v, want %v", w.Now(), want)
		}
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
}

func TestRequestsGetTheValuesOfRunsContextButNotItsID(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		app := quiet()
		app.Handle("GET /", func(_ http.ResponseWriter, r *http.Request) error {
			if ctx := r.Context(); ctx.Value(userKey{}) != "ana" || logctx.ID(ctx) == "start-up" {
				return errors.New("wrong context")
			}
			return nil
		})
		w.Start("orders", func(ctx context.Context, l net.Listener) error {
			app.Listener = l
			return app.Run(logctx.WithID(context.WithValue(ctx, userKey{}, "ana"), "start-up"))
		})
		if calls := w.Load(prumotest.Load{URL: "http://orders/", Rate: 20, To: time.Second}); calls.Success() != 1 {
			t.Error(calls)
		}
	})
}

// The review's question on repeats is for package idempotency.
func TestAServiceWithNothingSetPassesTheReview(t *testing.T) {
	prumotest.Review(t, prumotest.Subject{
		Request: func(int) *http.Request { return get("/") },
		Run: func(ctx context.Context, env *prumotest.Env, l net.Listener) error {
			env.Serve("stock", nil)
			app := &prumo.Service{Listener: l, Logger: env.Logger}
			client := app.Client(env.Transport())
			app.Handle("GET /", func(_ http.ResponseWriter, r *http.Request) error {
				req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://stock/", nil)
				resp, err := client.Do(req)
				if err != nil {
					return err
				}
				defer resp.Body.Close()
				return errmap.ReadProblem(resp)
			})
			return app.Run(ctx)
		},
	})
}

func TestRunSaysWhatToDo(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	tests := []struct {
		name, want string
		set        func(*prumo.Service)
	}{
		{"a port in use", "set Service.Addr", func(app *prumo.Service) { app.Addr = taken.Addr().String() }},
		{"a port with no colon", "set Service.Addr", func(app *prumo.Service) { app.Addr = "8080" }},
		{"an admin port in use", "set Service.AdminAddr", func(app *prumo.Service) { app.AdminAddr = taken.Addr().String() }},
		{"a negative timeout", "set Route.Stream", func(app *prumo.Service) { app.Timeout = -1 }},
		{"a second run", "make a new Service", func(app *prumo.Service) { _ = app.Run(ended) }},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			app := quiet()
			app.Addr, app.Linger = "127.0.0.1:0", -1
			tt.set(app)
			if err := app.Run(ended); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want an error with %q", err, tt.want)
			}
		})
	}
}
