package stack_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

type middleware = func(http.Handler) http.Handler

var discard = slog.New(slog.DiscardHandler)

// chain applies middleware from the outside in.
func chain(layers ...middleware) middleware {
	return func(h http.Handler) http.Handler {
		for i := range layers {
			h = layers[len(layers)-1-i](h)
		}
		return h
	}
}

// endAfterASecond ends the request's context, as another library's middleware may.
func endAfterASecond(asDeadline bool) middleware {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			if asDeadline {
				ctx, cancel = context.WithTimeoutCause(ctx, time.Second, errLeak)
				defer cancel()
			} else {
				defer time.AfterFunc(time.Second, cancel).Stop()
			}
			next.ServeHTTP(w, r.WithContext(ctx))
		})
	}
}

// likeGin sends 200 for a handler that wrote nothing, and recovers every panic.
func likeGin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			_ = recover()
			if !w.(interface{ Started() bool }).Started() {
				w.WriteHeader(http.StatusOK)
			}
		}()
		next.ServeHTTP(opaqueWriter{w}, r)
	})
}

func recoverAll(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { _ = recover() }()
		next.ServeHTTP(w, r)
	})
}

func timeoutHandler(next http.Handler) http.Handler { return http.TimeoutHandler(next, time.Hour, "") }

// fetch returns the status of a whole response, and 0 if the client saw it fail.
func fetch(w *prumotest.World, http2 bool, h http.Handler) (status int, body string) {
	w.ServeServer("api", &http.Server{Handler: h, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)})
	client := w.Client()
	if http2 {
		client = &http.Client{Transport: w.TransportHTTP2()}
	}
	resp, err := client.Get("http://api/")
	if err != nil {
		return 0, ""
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, ""
	}
	return resp.StatusCode, string(text)
}

func wantFetched(t *testing.T, name string, want int, h func() http.Handler) {
	for protocol, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name+"/"+protocol, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				if got, body := fetch(w, http2, h()); got != want {
					t.Errorf("got %d %q, want %d (0 is a failed read)", got, body, want)
				}
			})
		})
	}
}

func TestAbandonedWorkIsNeverASuccess(t *testing.T) {
	var (
		access   = logctx.Middleware{Logger: discard}.Wrap
		recovery = (&errmap.Mapper{Logger: discard}).Recover
		deadline = serve.Deadline{Timeout: time.Second}.Wrap
		gate     = func(h http.Handler) http.Handler { return new(shed.Gate).Wrap(h) }
	)
	for _, tt := range []struct {
		name   string
		wrap   middleware
		status int
	}{
		{"Deadline alone", deadline, 504},
		{"errmap alone", chain(endAfterASecond(true), recovery), 504},
		{"logctx alone", chain(endAfterASecond(true), access), 504},
		{"a gate alone", chain(endAfterASecond(true), gate), 504},
		{"all of them", chain(access, recovery, deadline, gate, recovery), 504},
		{"with wrappers between", chain(hideConnection, access, hideConnection, recovery, hideConnection, deadline), 504},
		{"around gin", chain(access, recovery, deadline, likeGin), 504},
		{"inside TimeoutHandler", chain(access, timeoutHandler, deadline), 504},
		{"a cancellation outside", chain(endAfterASecond(false), recovery), 503},
		{"a cancellation inside", chain(access, endAfterASecond(false), recovery), 503},
	} {
		handler := func(before, after string) func() http.Handler {
			return func() http.Handler {
				return tt.wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(w, strings.NewReader(before))
					if after == "" {
						<-r.Context().Done()
					} else {
						time.Sleep(2 * time.Second)
					}
					_, _ = io.Copy(w, strings.NewReader(after))
				}))
			}
		}
		wantFetched(t, tt.name+"/nothing written", tt.status, handler("", ""))
		wantFetched(t, tt.name+"/half written", 0, handler("half", ""))
		wantFetched(t, tt.name+"/finished late", 200, handler("half", "rest"))
	}
}

func TestWholeResponseSurvivesTheDeadline(t *testing.T) {
	for name, header := range map[string][2]string{"a known length": {"Content-Length", "3"}, "an event stream": {"Content-Type", "text/event-stream"}} {
		wantFetched(t, name, 200, func() http.Handler {
			return serve.Deadline{Timeout: time.Second}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set(header[0], header[1])
				fmt.Fprint(w, "all")
				<-r.Context().Done()
			}))
		})
	}
}

func TestAnswerAroundTheDeadline(t *testing.T) {
	// export has a row every 100 ms, and flushes what it has when it is told to stop.
	export := func(buffer int, next func(context.Context) bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			out := bufio.NewWriterSize(w, buffer)
			for next(r.Context()) {
				fmt.Fprintln(out, "1,2")
			}
			_ = out.Flush()
		}
	}
	poll := func(ctx context.Context) bool { time.Sleep(100 * time.Millisecond); return ctx.Err() == nil }
	wait := func(ctx context.Context) bool {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(100 * time.Millisecond):
			return true
		}
	}
	answer := func(status int, late bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if late {
				<-r.Context().Done()
			}
			w.WriteHeader(status)
			fmt.Fprint(w, "saved")
			fmt.Fprint(w, ".")
			<-r.Context().Done()
		}
	}
	for name, tt := range map[string]struct {
		method  string
		handler http.HandlerFunc
		status  int
	}{
		"an export that polls, all in its buffer": {"GET", export(4096, poll), 504},
		"an export that waits, all in its buffer": {"GET", export(4096, wait), 504},
		"an export that polls, partly sent":       {"GET", export(17, poll), 0},
		"an export that waits, partly sent":       {"GET", export(17, wait), 0},
		"an export by POST, partly sent":          {"POST", export(17, wait), 0},
		"an export whose last row is late": {"GET", func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				time.Sleep(300 * time.Millisecond)
				fmt.Fprintln(w, "1,2")
			}
		}, 0},
		"a query, and then a long download": {"GET", func(w http.ResponseWriter, r *http.Request) {
			wait(r.Context())
			_, _ = io.Copy(slowWriter{w}, iotest.OneByteReader(strings.NewReader("all of it")))
		}, 200},
		"a late 200 for a write":    {"POST", answer(200, true), 200},
		"a late 201":                {"POST", answer(201, true), 201},
		"a 201, and then more work": {"POST", answer(201, false), 201},
	} {
		wantFetched(t, name, tt.status, func() http.Handler {
			h := chain(serve.Deadline{Timeout: time.Second}.Wrap, hideConnection, new(shed.Gate).Wrap, (&errmap.Mapper{Logger: discard}).Recover)(tt.handler)
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				r.Method = tt.method
				h.ServeHTTP(w, r)
			})
		})
	}
}

// slowWriter takes 300 ms for each byte.
type slowWriter struct{ http.ResponseWriter }

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * 300 * time.Millisecond)
	return w.ResponseWriter.Write(p)
}

func TestDeadlineThatPassesDuringAWrite(t *testing.T) {
	for name, tt := range map[string]struct {
		handler http.HandlerFunc
		status  int
	}{
		"an export that stops": {func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				fmt.Fprint(w, "x")
				w.(http.Flusher).Flush()
			}
		}, 0},
		"one that goes on": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, iotest.OneByteReader(strings.NewReader("all of it")))
		}, 200},
		"one large write": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "["); fmt.Fprint(w, "1, 2, 3]") }, 200},
	} {
		wantFetched(t, name, tt.status, func() http.Handler {
			h := serve.Deadline{Timeout: time.Second}.Wrap(tt.handler)
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(slowWriter{w}, r) })
		})
	}
}

func halfACSV(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, "id,total\n1,")
	_ = http.NewResponseController(w).Flush()
	(&errmap.Mapper{Logger: discard}).Write(w, r, errLeak)
}

func TestFailureAfterHalfABodyFailsTheRead(t *testing.T) {
	recovery := (&errmap.Mapper{Logger: discard}).Recover
	for name, wrap := range map[string]middleware{
		"a wrapper without Unwrap":      chain(recovery, hideConnection),
		"with only logctx":              chain(logctx.Middleware{Logger: discard}.Wrap, hideConnection),
		"TimeoutHandler":                chain(recovery, timeoutHandler),
		"Recover inside TimeoutHandler": chain(timeoutHandler, recovery),
		"only inside such a router":     chain(recoverAll, recovery),
		"a router that recovers":        chain(recovery, likeGin),
		"Recover inside such a router":  chain(recovery, likeGin, recovery),
	} {
		wantFetched(t, name, 0, func() http.Handler { return wrap(http.HandlerFunc(halfACSV)) })
	}
}

func TestFailureOfAnInnerRequestLeavesTheOuterAlone(t *testing.T) {
	mapper := &errmap.Mapper{Logger: discard}
	wantFetched(t, "a batch", 200, func() http.Handler {
		return mapper.Recover(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "results: ")
			item := httptest.NewRecorder()
			mapper.Write(item, r.Clone(r.Context()), errLeak)
			fmt.Fprint(w, item.Code)
		}))
	})
}

func TestHandlerThatOutlivesTimeoutHandlerLeavesItsAnswerAlone(t *testing.T) {
	mapper := &errmap.Mapper{Logger: discard}
	fail := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { mapper.Write(w, r, untilCancelled(w, r)) })
	for name, h := range map[string]http.Handler{"Write": fail, "Recover": mapper.Recover(fail)} {
		wantFetched(t, name, 503, func() http.Handler {
			return logctx.Middleware{Logger: discard}.Wrap(mapper.Recover(http.TimeoutHandler(h, time.Second, "")))
		})
	}
}

func TestHTTP10ClientNoticesHalfABody(t *testing.T) {
	for name, secure := range map[string]bool{"plain": false, "TLS": true} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(chain((&errmap.Mapper{Logger: discard}).Recover, hideConnection)(http.HandlerFunc(
				func(w http.ResponseWriter, r *http.Request) {
					fmt.Fprint(w, strings.Repeat("1,2\n", 10_000))
					halfACSV(w, r)
				})))
			defer server.Close()
			dial := net.Dial
			if secure {
				server.StartTLS()
				dial = (&tls.Dialer{Config: server.Client().Transport.(*http.Transport).TLSClientConfig}).Dial
			} else {
				server.Start()
			}
			conn, err := dial("tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err == nil {
				defer resp.Body.Close()
				_, err = io.ReadAll(resp.Body)
			}
			if err == nil {
				t.Error("the client read the response without an error")
			}
		})
	}
}
