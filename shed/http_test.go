package shed_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/shed"
)

func get(ctx context.Context) *http.Request {
	return httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
}

func TestWrapTurnsAway(t *testing.T) {
	tests := []struct {
		name     string
		gate     *shed.Gate
		leave    bool
		status   int
		isMarked bool
	}{
		{"a refusal", &shed.Gate{Limit: 1}, false, 503, true},
		{"a deadline in the queue", &shed.Gate{Limit: 1, MaxWait: time.Hour}, false, 503, true},
		{"a caller who left", &shed.Gate{Limit: 1}, true, 499, false},
		{"a negative limit", &shed.Gate{Limit: -1}, false, 500, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer fill(tt.gate)()
				ctx, cancel := context.WithTimeout(t.Context(), sec)
				defer cancel()
				if tt.leave {
					time.AfterFunc(ms, cancel)
				}
				rec := httptest.NewRecorder()
				var marked bool
				response.Wrap(func(w *response.Writer, r *http.Request) {
					tt.gate.Wrap(http.NotFoundHandler()).ServeHTTP(w, r)
					marked = w.Marked(response.Shed)
				}).ServeHTTP(rec, get(ctx))

				if rec.Code != tt.status || marked != tt.isMarked {
					t.Errorf("status %d, marked %v; want %d, %v", rec.Code, marked, tt.status, tt.isMarked)
				}
				if got := rec.Header().Get("X-Request-Refused"); (got != "") != tt.isMarked {
					t.Errorf("X-Request-Refused = %q with status %d", got, rec.Code)
				}
				if got := rec.Header().Get("Retry-After"); (got == "1") != (tt.status == 503) {
					t.Errorf("Retry-After = %q with status %d", got, rec.Code)
				}
			})
		})
	}
}

func TestWrapCallsRefuse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got error
		gate := &shed.Gate{Limit: 1, Refuse: func(w http.ResponseWriter, _ *http.Request, err error) {
			got = err
			w.WriteHeader(http.StatusTooManyRequests)
		}}
		defer fill(gate)()
		rec := httptest.NewRecorder()
		gate.Wrap(http.NotFoundHandler()).ServeHTTP(rec, get(t.Context()))
		if !errors.Is(got, shed.ErrOverloaded) || rec.Code != http.StatusTooManyRequests {
			t.Errorf("Refuse got %v and the status is %d, want ErrOverloaded and 429", got, rec.Code)
		}
	})
}

func TestWrapDoesNotPassOnTheMarkOfAnotherGate(t *testing.T) {
	rec := httptest.NewRecorder()
	new(shed.Gate).Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Request-Refused", "1") // as a proxy copies it
		w.WriteHeader(http.StatusServiceUnavailable)
	})).ServeHTTP(rec, get(t.Context()))
	if got := rec.Result().Header.Get("X-Request-Refused"); got != "" {
		t.Errorf("X-Request-Refused = %q, want none", got)
	}
}

func TestStandingAside(t *testing.T) {
	tests := []struct {
		name    string
		takenBy time.Duration // for how long another call has the slot, or 0 to stay aside
		wantErr error
		want    shed.Stats // when the handler returns
	}{
		{"for good", 0, nil, shed.Stats{Limit: 1, Admitted: 1}},
		{"and queueing again", ms, nil, shed.Stats{Limit: 1, Running: 1, Admitted: 3}},
		{"and being refused", 2 * sec, shed.ErrOverloaded, shed.Stats{Limit: 1, Running: 1, Admitted: 2, Refused: 1}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := &shed.Gate{Limit: 1, MaxWait: sec}
				gate.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					back := response.StandAside(r.Context())
					if tt.takenBy > 0 {
						time.AfterFunc(tt.takenBy, fill(gate))
						if err := back(r.Context()); !errors.Is(err, tt.wantErr) {
							t.Errorf("back() = %v, want %v", err, tt.wantErr)
						}
					}
					checkStats(t, gate, tt.want)
				})).ServeHTTP(httptest.NewRecorder(), get(t.Context()))
				time.Sleep(time.Minute)
				if got := gate.Stats().Running; got != 0 {
					t.Errorf("Running = %d afterwards", got)
				}
			})
		})
	}
}

func TestWrapKeepsTheRouteAndTheBody(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	r, rec := httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader("echo")), httptest.NewRecorder()
	body := r.Body
	new(shed.Gate).Wrap(mux).ServeHTTP(rec, r)
	if r.Pattern != "POST /orders" || r.Body != body || rec.Body.String() != "echo" {
		t.Errorf("pattern %q, body changed: %v, response %q", r.Pattern, r.Body != body, rec.Body)
	}
}

func TestQuickErrorStatusesDoNotMoveTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := new(shed.Gate)
		handler := gate.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(ms)
			w.WriteHeader(http.StatusBadRequest)
		}))
		var wg sync.WaitGroup
		for range 500 {
			wg.Go(func() { handler.ServeHTTP(httptest.NewRecorder(), get(t.Context())) })
		}
		wg.Wait()
		checkStats(t, gate, shed.Stats{Limit: 64, Admitted: 500})
	})
}

func TestHijackGivesTheSlotBack(t *testing.T) {
	gate := &shed.Gate{Limit: 1}
	handler := gate.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		checkStats(t, gate, shed.Stats{Limit: 1, Admitted: 1})
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	}))
	done := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(done)
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	resp, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	<-done
	checkStats(t, gate, shed.Stats{Limit: 1, Admitted: 1})
}

// A slowClient pauses before each read, write and flush.
type slowClient struct {
	http.ResponseWriter
	pause time.Duration
}

func (c slowClient) Read(p []byte) (int, error)  { return c.Write(p) }
func (c slowClient) Flush()                      { time.Sleep(c.pause) }
func (c slowClient) Close() error                { c.Flush(); return nil }
func (c slowClient) Write(p []byte) (int, error) { c.Flush(); return len(p), nil }

func TestSlowClients(t *testing.T) {
	tests := []struct {
		name  string
		pause time.Duration
		step  http.HandlerFunc
	}{
		{"upload", 2 * sec, func(_ http.ResponseWriter, r *http.Request) { _, _ = r.Body.Read(make([]byte, 1)) }},
		{"upload in small parts", 4 * ms, func(_ http.ResponseWriter, r *http.Request) { _, _ = r.Body.Read(make([]byte, 1)) }},
		{"closing the body", 2 * sec, func(_ http.ResponseWriter, r *http.Request) { r.Body.Close() }},
		{"Write", 2 * sec, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("x")) }},
		{"WriteString", 2 * sec, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "x") }},
		{"ReadFrom", 2 * sec, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, io.LimitReader(strings.NewReader("x"), 1))
		}},
		{"Flush", 2 * sec, func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() }},
	}
	for _, tt := range tests {
		// send starts requests whose handlers wait for the client for two seconds.
		send := func(gate *shed.Gate, n int) (wait func()) {
			handler := gate.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				for range 2 * sec / tt.pause {
					tt.step(w, r)
				}
			}))
			var wg sync.WaitGroup
			for range n {
				client := slowClient{httptest.NewRecorder(), tt.pause}
				wg.Go(func() { handler.ServeHTTP(client, httptest.NewRequest(http.MethodPost, "/", client)) })
			}
			time.Sleep(sec + ms/2)
			return wg.Wait
		}
		t.Run(tt.name+" holds no slot of a measured limit", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := new(shed.Gate)
				wait := send(gate, 150)
				checkStats(t, gate, shed.Stats{Limit: 64, Admitted: 150})
				wait()
				checkStats(t, gate, shed.Stats{Limit: 64, Admitted: 150})
			})
		})
		t.Run(tt.name+" holds a slot of a fixed limit", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := &shed.Gate{Limit: 2}
				defer send(gate, 3)()
				checkStats(t, gate, shed.Stats{Limit: 2, Running: 2, Waiting: 1, Admitted: 2})
			})
		})
	}
}

// A reverse proxy may still be reading the body when its handler returns.
func TestReadThatOutlivesTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := new(shed.Gate)
		var wg sync.WaitGroup
		client := slowClient{httptest.NewRecorder(), sec}
		gate.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			wg.Go(func() { _, _ = io.ReadFull(io.LimitReader(r.Body, 1), make([]byte, 1)); r.Body.Close() })
			time.Sleep(sec / 2)
		})).ServeHTTP(client, httptest.NewRequest(http.MethodPost, "/", client))
		wg.Wait()
		checkStats(t, gate, shed.Stats{Limit: 64, Admitted: 1})
	})
}
