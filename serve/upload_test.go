package serve_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/serve"
)

func readBody(_ http.ResponseWriter, r *http.Request) error {
	_, err := io.Copy(io.Discard, r.Body)
	return err
}

func waitForDeadline(_ http.ResponseWriter, r *http.Request) error {
	<-r.Context().Done()
	return r.Context().Err()
}

type step = func(http.ResponseWriter, *http.Request) error

func inOrder(steps ...step) step {
	return func(w http.ResponseWriter, r *http.Request) error {
		for _, s := range steps {
			if err := s(w, r); err != nil {
				return err
			}
		}
		return nil
	}
}

func sleep(d time.Duration) step {
	return func(http.ResponseWriter, *http.Request) error { time.Sleep(d); return nil }
}

func TestAStalledUploadIs408AndASlowHandlerIs504(t *testing.T) {
	t.Parallel()
	hideError := func(w http.ResponseWriter, r *http.Request) error {
		return fmt.Errorf("bad JSON: %v", readBody(w, r)) //nolint:errorlint // as careless handlers do
	}
	for _, tt := range []struct {
		name    string
		stalls  bool
		handler step
		want    int
	}{
		{"a stalled upload", true, readBody, 408},
		{"a stalled upload whose error the handler hides", true, hideError, 408},
		{"a stalled upload whose error the handler ignores", true, func(w http.ResponseWriter, r *http.Request) error {
			_ = readBody(w, r)
			return r.Context().Err()
		}, 408},
		{"a slow handler that has read the body", false, inOrder(readBody, waitForDeadline), 504},
		{"a slow handler that has not", false, waitForDeadline, 504},
		{"a slow handler that then finds a stalled upload", true, inOrder(sleep(400*time.Millisecond), readBody), 504},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			eachProtocol(t, protocols, func(t *testing.T, p protocol) {
				var log logBuffer
				mapper := &errmap.Mapper{Logger: log.logger()}
				h := serve.Deadline{Timeout: 300 * time.Millisecond}.Wrap(mapper.Handler(tt.handler))
				r := start(t, p, &http.Server{Handler: logctx.Middleware{Logger: log.logger()}.Wrap(h)}, serve.Options{})

				var body io.Reader = strings.NewReader("{}")
				if tt.stalls {
					rest, end := io.Pipe()
					defer end.Close()
					body = struct {
						io.Reader
						io.Closer
					}{io.MultiReader(body, rest), rest}
				}
				if a := answerOf(r.client.Post(r.url, "application/json", body)); a.status != tt.want {
					t.Errorf("got %d, error %v; want %d", a.status, a.err, tt.want)
				}
				if got := strings.Contains(log.String(), "level=ERROR"); got != (tt.want == 504) {
					t.Errorf("only a 504 should log an Error:\n%s", &log)
				}
			})
		})
	}
}

func plainly(s step) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s(w, r); err != nil {
			http.Error(w, "failed", http.StatusTeapot)
		}
	})
}

func TestAStalledUploadEndsOnTime(t *testing.T) {
	const s = time.Second
	within := func(d time.Duration, h http.Handler) http.Handler { return serve.Deadline{Timeout: d}.Wrap(h) }
	closeBody := func(_ http.ResponseWriter, r *http.Request) error { return r.Body.Close() }
	flush := func(w http.ResponseWriter, _ *http.Request) error {
		w.WriteHeader(http.StatusAccepted) // a 200 that stops at the deadline is aborted
		return http.NewResponseController(w).Flush()
	}
	duplex := func(w http.ResponseWriter, _ *http.Request) error {
		return http.NewResponseController(w).EnableFullDuplex()
	}
	limitReads := func(w http.ResponseWriter, _ *http.Request) error {
		return http.NewResponseController(w).SetReadDeadline(time.Now().Add(s))
	}
	for _, tt := range []struct {
		name string
		srv  *http.Server
		want time.Duration
	}{
		{"the handler reads", &http.Server{Handler: within(s, plainly(readBody))}, s},
		{"it closes the body", &http.Server{Handler: within(s, plainly(closeBody))}, s},
		{"it returns without reading", &http.Server{Handler: within(s, say("busy"))}, s},
		{"it flushes without reading", &http.Server{Handler: within(s, plainly(flush))}, 2 * s},
		{"it answers, and then reads", &http.Server{Handler: within(s, plainly(inOrder(duplex, flush, readBody)))}, s},
		{"it closes a body that middleware has wrapped", &http.Server{Handler: hideClose(within(s, plainly(closeBody)))}, s},
		{"middleware hides the writer", &http.Server{Handler: hideWriter(within(s, plainly(readBody)))}, s},
		{"middleware hides the writer, and it does not read", &http.Server{Handler: hideWriter(within(s, say("busy")))}, s},
		{"the inner Deadline is sooner", &http.Server{Handler: within(5*s, within(s, plainly(readBody)))}, s},
		{"the outer Deadline is sooner", &http.Server{Handler: within(s, within(5*s, plainly(readBody)))}, s},
		{"ReadTimeout is sooner", &http.Server{Handler: within(5*s, plainly(readBody)), ReadTimeout: s}, s},
		{"ReadTimeout is later", &http.Server{Handler: within(s, plainly(readBody)), ReadTimeout: 5 * s}, s},
		{"ReadTimeout is sooner, after slow middleware", &http.Server{Handler: after(sleep(2*s), within(2*s, plainly(readBody))), ReadTimeout: 3 * s}, 3 * s},
		{"ReadTimeout is a little later, and it flushes", &http.Server{Handler: within(s, plainly(flush)), ReadTimeout: s + s/2}, s + s/2},
		{"ReadTimeout is sooner, and it does not read", &http.Server{Handler: within(5*s, say("busy")), ReadTimeout: s}, s},
		{"middleware has set a sooner read deadline", &http.Server{Handler: after(limitReads, within(5*s, plainly(readBody)))}, s},
		{"the handler sets a sooner read deadline", &http.Server{Handler: within(5*s, plainly(inOrder(limitReads, readBody)))}, s},
		{"the inner Deadline is sooner, and it does not read", &http.Server{Handler: within(5*s, within(s, say("busy")))}, s},
	} {
		for framing, request := range map[string]string{
			"with a length": "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\nhalf",
			"chunked":       "POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
		} {
			t.Run(tt.name+", "+framing, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					srv := &http.Server{Handler: tt.srv.Handler, ReadTimeout: tt.srv.ReadTimeout}
					c := start(t, http1, srv, serve.Options{Listener: newPipeListener()}).dial()
					began := time.Now()
					if a := c.ask(request); a.err != nil || time.Since(began) != tt.want {
						t.Errorf("answered after %v with error %v, want an answer after %v", time.Since(began), a.err, tt.want)
					}
					c.wantClosed(t)
					time.Sleep(time.Second) // net/http pauses before it closes
				})
			})
		}
	}
}

func after(first step, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = first(w, r)
		next.ServeHTTP(w, r)
	})
}

func hideWriter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(struct{ http.ResponseWriter }{w}, r) })
}

func hideClose(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = io.NopCloser(r.Body)
		next.ServeHTTP(w, r)
	})
}

func TestAnUploadThatTricklesIs408AtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mapper := &errmap.Mapper{Logger: quiet}
		c := startInMemory(t, serve.Deadline{Timeout: time.Second}.Wrap(mapper.Handler(readBody)), serve.Options{}).dial()
		began := time.Now()
		go func() {
			for range time.Tick(100 * time.Millisecond) {
				if _, err := io.WriteString(c, "x"); err != nil {
					return
				}
			}
		}()
		a := c.ask("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\n")
		if took := time.Since(began); a.status != 408 || took > 1100*time.Millisecond {
			t.Errorf("got %d after %v, error %v; want 408 after 1s", a.status, took, a.err)
		}
		time.Sleep(time.Second) // net/http pauses before it closes
	})
}

// replay reads the body before next, as middleware that checks a signature does.
func replay(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func TestAConnectionWorksAfterADeadlineHasFired(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\n\r\n{}"
	decode := func(_ http.ResponseWriter, r *http.Request) error { return json.NewDecoder(r.Body).Decode(new(any)) }
	readPart := func(_ http.ResponseWriter, r *http.Request) error {
		_, err := r.Body.Read(make([]byte, 1))
		return err
	}
	overrun := sleep(1500 * time.Millisecond)
	for _, tt := range []struct {
		name    string
		request string
		replay  bool
		handler step
		closes  bool // rather than serve the next request with a cancelled context
	}{
		{name: "no body", request: getRoot, handler: sleep(5 * time.Second)},
		{name: "the body was read", request: post, handler: inOrder(readBody, sleep(5*time.Second))},
		{name: "it was decoded", request: post, handler: inOrder(decode, overrun)},
		{name: "it was not read", request: post, handler: overrun},
		{name: "it was read late", request: post, handler: inOrder(overrun, readBody)},
		{name: "middleware read it, and the handler too", request: post, replay: true, handler: inOrder(decode, sleep(5*time.Second))},
		{name: "middleware read it, and the handler did not", request: post, replay: true, handler: overrun},
		{name: "middleware read it, and the handler a part", request: post, replay: true, handler: inOrder(readPart, overrun)},
		{name: "middleware read it, and the handler is very late", request: post, replay: true, handler: sleep(5 * time.Second), closes: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slow := serve.Deadline{Timeout: time.Second}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					err := tt.handler(w, r)
					answerWhole(w, err, " ", tt.closes || errors.Is(r.Context().Err(), context.DeadlineExceeded))
				}))
				if tt.replay {
					slow = replay(slow)
				}
				mux := http.NewServeMux()
				mux.Handle("/", slow)
				mux.HandleFunc("/next", func(w http.ResponseWriter, r *http.Request) {
					time.Sleep(3 * time.Second)
					fmt.Fprint(w, r.Context().Err())
				})
				c := startInMemory(t, mux, serve.Options{}).dial()

				first := c.ask(tt.request)
				first.want(t, 200, "<nil> true")
				if first.close != tt.closes {
					t.Fatalf("Connection: close is %v, want %v", first.close, tt.closes)
				}
				if !tt.closes {
					c.ask("GET /next HTTP/1.1\r\nHost: test\r\n\r\n").want(t, 200, "<nil>")
				}
				time.Sleep(time.Second) // net/http pauses before it closes
			})
		})
	}
}

// answerWhole declares its length, so that a late answer to a GET is sent.
func answerWhole(w http.ResponseWriter, parts ...any) {
	text := fmt.Sprint(parts...)
	w.Header().Set("Content-Length", fmt.Sprint(len(text)))
	fmt.Fprint(w, text)
}

func TestRealConnectionsAreReusedAfterADeadline(t *testing.T) {
	t.Parallel()
	eachProtocol(t, protocols, func(t *testing.T, p protocol) {
		h := serve.Deadline{Timeout: 100 * time.Millisecond}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answerWhole(w, inOrder(readBody, waitForDeadline)(w, r), " for ", r.RemoteAddr)
		}))
		r := start(t, p, &http.Server{Handler: h}, serve.Options{})
		first := answerOf(r.client.Post(r.url, "text/plain", strings.NewReader("order")))
		if !strings.HasPrefix(first.body, "context deadline exceeded for") {
			t.Fatalf("got %q, error %v; want the deadline's error", first.body, first.err)
		}
		r.get("/").want(t, 200, first.body)
		r.get("/").want(t, 200, first.body)
	})
}

func TestABodyReadAfterItsHandlerLeavesTheConnectionAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kept io.Reader
		mux := http.NewServeMux()
		mux.Handle("POST /", serve.Deadline{Timeout: time.Second}.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			kept = r.Body
		})))
		mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(kept)
			time.Sleep(3 * time.Second)
			fmt.Fprint(w, r.Context().Err())
		})
		c := startInMemory(t, mux, serve.Options{}).dial()
		c.ask("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\n\r\n{}").want(t, 200, "")
		c.ask(getRoot).want(t, 200, "<nil>")
	})
}

// net/http cancels the context when a read fails, which would look like a client that left.
func TestAStalledUploadEndsTheContextWithDeadlineExceeded(t *testing.T) {
	for range 50 { // the two events are at the same instant
		synctest.Test(t, func(t *testing.T) {
			c := startInMemory(t, serve.Deadline{Timeout: time.Second}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_ = readBody(w, r)
				fmt.Fprint(w, r.Context().Err())
			})), serve.Options{}).dial()
			c.ask("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\nhalf").want(t, 200, "context deadline exceeded")
			time.Sleep(time.Second) // net/http pauses before it closes
		})
	}
}

func TestAConnectionHijackedWithAnUnreadBodyGetsNoReadDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hijacked := make(chan net.Conn, 1)
		c := startInMemory(t, serve.Deadline{Timeout: time.Second}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			hijacked <- conn
		})), serve.Options{}).dial()
		_, _ = io.WriteString(c, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\n")
		conn := <-hijacked
		defer conn.Close()

		time.Sleep(5 * time.Second)
		go func() { _, _ = io.WriteString(c, "x") }()
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			t.Errorf("Read() = %v, want nil", err)
		}
	})
}
