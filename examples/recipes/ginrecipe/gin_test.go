package ginrecipe_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"go.uber.org/goleak"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/examples/recipes/ginrecipe"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/shed"
)

func TestMain(m *testing.M) {
	gin.SetMode(gin.ReleaseMode)
	goleak.VerifyTestMain(m)
}

// patience ends a test that would otherwise hang.
const patience = 20 * time.Second

// get requests /orders/p1 from a server that runs the handlers at /orders/:id.
// finish hangs up, waits for the server and returns its log.
func get(t *testing.T, handlers ...func(*gin.Context) error) (_ *http.Response, finish func() *logtest.Log) {
	t.Helper()
	logger, log := logtest.New(nil)
	app := &prumo.Service{Logger: logger}
	engine := ginrecipe.New(app)
	var chain []gin.HandlerFunc
	for _, h := range handlers {
		chain = append(chain, ginrecipe.Handler(app, h))
	}
	engine.GET("/orders/:id", chain...)
	server := httptest.NewServer(app)
	t.Cleanup(server.Close)

	server.Client().Timeout = patience
	resp, err := server.Client().Get(server.URL + "/orders/p1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return resp, func() *logtest.Log {
		resp.Body.Close()
		server.Close()
		return log
	}
}

func TestStreamDeliversEachEventBeforeTheNext(t *testing.T) {
	const events = 3
	received := make(chan struct{}, events)
	resp, finish := get(t, func(c *gin.Context) error {
		n := 0
		c.Stream(func(io.Writer) bool {
			if n > 0 {
				select {
				case <-received:
				case <-c.Request.Context().Done():
				}
			}
			n++
			c.SSEvent("tick", n)
			return n < events
		})
		return nil
	})

	total := 0
	for n := range events {
		want := fmt.Sprintf("event:tick\ndata:%d\n\n", n+1)
		got := make([]byte, len(want))
		if _, err := io.ReadFull(resp.Body, got); err != nil || string(got) != want {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
		total += len(got)
		received <- struct{}{}
	}
	finish().Check(t, logtest.Line{
		"route": "/orders/:id", "status": 200.0, "bytes": float64(total),
		"request_id": resp.Header.Get("X-Request-Id"),
	})
}

func TestStreamEndsWhenTheClientLeaves(t *testing.T) {
	clientGone := make(chan bool, 1)
	_, finish := get(t, func(c *gin.Context) error {
		start := time.Now()
		clientGone <- c.Stream(func(io.Writer) bool {
			c.SSEvent("tick", "")
			time.Sleep(time.Millisecond)
			return time.Since(start) < patience
		})
		return nil
	})
	finish().Check(t, logtest.Line{"level": "INFO", "status": 200.0})
	if !<-clientGone {
		t.Error("Stream did not notice that the client had left")
	}
}

func TestErrorInAStreamFailsTheRead(t *testing.T) {
	resp, finish := get(t, func(c *gin.Context) error {
		c.Stream(func(io.Writer) bool { c.SSEvent("tick", 1); return false })
		return errors.New("feed failed")
	})
	if body, err := io.ReadAll(resp.Body); err == nil || string(body) != "event:tick\ndata:1\n\n" {
		t.Errorf("read %q, %v; want one event and then an error", body, err)
	}
	finish().Check(t, logtest.Line{"error": "feed failed"}, logtest.Line{"route": "/orders/:id", "aborted": true})
}

func TestFailureIsAProblemDocumentAndStopsTheChain(t *testing.T) {
	for logged, fail := range map[string]func(*gin.Context) error{
		"hunter2":        func(*gin.Context) error { return errors.New("hunter2") },
		"panic: hunter2": func(*gin.Context) error { panic("hunter2") },
		"no archive": func(c *gin.Context) error {
			c.Header("Content-Encoding", "gzip")
			return errors.New("no archive")
		},
	} {
		t.Run(logged, func(t *testing.T) {
			resp, finish := get(t, fail, func(*gin.Context) error {
				t.Error("the next handler ran")
				return nil
			})
			body, err := io.ReadAll(resp.Body)
			if err != nil || resp.StatusCode != http.StatusInternalServerError || !strings.Contains(string(body), `"internal error"`) {
				t.Errorf("got %s, %q, %v; want a 500 with the fixed text", resp.Status, body, err)
			}
			finish().Check(t, logtest.Line{"error": logged}, logtest.Line{"route": "/orders/:id", "status": 500.0})
		})
	}
}

func TestSuccessLetsTheChainGoOn(t *testing.T) {
	resp, _ := get(t,
		func(*gin.Context) error { return nil },
		func(c *gin.Context) error { c.Status(http.StatusNoContent); return nil })
	if resp.StatusCode != http.StatusNoContent {
		t.Errorf("got %s, want the second handler's 204", resp.Status)
	}
}

func TestRefusalByAGateIsLoggedAtWarn(t *testing.T) {
	_, finish := get(t, func(*gin.Context) error { return shed.ErrOverloaded })
	finish().Check(t, logtest.Line{"level": "WARN", "status": 503.0, "shed": true})
}

func TestErrorAfterTheClientLeftIs499(t *testing.T) {
	logger, log := logtest.New(nil)
	app := &prumo.Service{Logger: logger}
	engine := ginrecipe.New(app)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	engine.GET("/", ginrecipe.Handler(app, func(c *gin.Context) error {
		hangUp()
		<-c.Request.Context().Done()
		return c.Request.Context().Err()
	}))
	server := httptest.NewServer(app)
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if _, err := server.Client().Do(req); err == nil {
		t.Error("the request succeeded, want it cancelled")
	}
	server.Close()
	log.Check(t, logtest.Line{"level": "INFO", "status": 499.0}, logtest.Line{"level": "INFO", "status": 499.0})
}

func TestUnknownPathIsAProblemDocument(t *testing.T) {
	logger, _ := logtest.New(nil)
	app := &prumo.Service{Logger: logger}
	ginrecipe.New(app)

	w := httptest.NewRecorder()
	app.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/nowhere", nil))
	if got := w.Header().Get("Content-Type"); w.Code != http.StatusNotFound || got != "application/problem+json" {
		t.Errorf("got %d with %s, want a 404 problem document", w.Code, got)
	}
}

func TestPanicInAPlainHandlerIsA500(t *testing.T) {
	logger, log := logtest.New(nil)
	app := &prumo.Service{Logger: logger}
	engine := ginrecipe.New(app)
	engine.GET("/", func(*gin.Context) { panic("bug") })
	app.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	log.Check(t, logtest.Line{"error": "panic: bug"}, logtest.Line{"route": "/", "status": 500.0})
}

func TestOnlyTheRequestsContextHasTheID(t *testing.T) {
	_, finish := get(t, func(c *gin.Context) error {
		if inGin, inRequest := logctx.ID(c), logctx.ID(c.Request.Context()); inGin != "" || inRequest == "" {
			t.Errorf("c has the id %q and its request %q, want only the latter", inGin, inRequest)
		}
		return nil
	})
	finish().Check(t, logtest.Line{"status": 200.0})
}
