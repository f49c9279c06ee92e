package serve_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/serve"
)

func TestRunRefusesBadSettingsAndClosesTheListener(t *testing.T) {
	for _, tt := range []struct {
		name string
		srv  *http.Server
		opts serve.Options
		want string
	}{
		{"negative Linger", &http.Server{}, serve.Options{Linger: -time.Second}, "serve: Options.Linger is -1s"},
		{"negative Grace", &http.Server{}, serve.Options{Grace: -1}, "serve: Options.Grace is -1ns"},
		{"no server", nil, serve.Options{}, "serve: the server is nil"},
		{"TLS without a certificate", &http.Server{TLSConfig: clientTLS()}, serve.Options{}, "serve: the server's TLSConfig has no certificate"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tt.opts.Listener = listen(t)
			if err := serve.Run(t.Context(), tt.srv, &tt.opts); err == nil || !strings.HasPrefix(err.Error(), tt.want) {
				t.Errorf("Run() = %v, want %q...", err, tt.want)
			}
			if err := tt.opts.Listener.Close(); !errors.Is(err, net.ErrClosed) {
				t.Error("Run left the listener open")
			}
		})
	}
}

func TestRunNamesAPortInUseAndLeavesTheServerUsable(t *testing.T) {
	srv := &http.Server{Addr: listen(t).Addr().String(), Handler: say("ok")}
	err := serve.Run(t.Context(), srv, nil)
	if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "listen" || !strings.Contains(err.Error(), srv.Addr) {
		t.Errorf("Run() = %v, want a listen error that names %s", err, srv.Addr)
	}
	start(t, http1, srv, serve.Options{}).get("/").want(t, 200, "ok")
}

func TestRunListensOnAddrAndLogs(t *testing.T) {
	var log logBuffer
	addr := make(chan string, 1)
	srv := &http.Server{
		Addr:    "127.0.0.1:0",
		Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("boom") }),
		BaseContext: func(l net.Listener) context.Context {
			addr <- l.Addr().String()
			return context.Background()
		},
	}
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- serve.Run(ctx, srv, &serve.Options{Logger: log.logger()}) }()

	at := receive(t, addr, "the address")
	client := http.Client{Transport: &http.Transport{}}
	if a := answerOf(client.Get("http://" + at)); a.err == nil {
		t.Errorf("a handler that panics answered %d", a.status)
	}
	stop()
	if err := receive(t, result, "Run"); err != nil {
		t.Errorf("Run() = %v, want nil", err)
	}
	want := `INFO msg=listening addr=` + at + `\n.*WARN msg="http: panic serving.*boom.*\n.*INFO msg=stopping linger=0s grace=20s\n$`
	if !regexp.MustCompile(want).MatchString(log.String()) {
		t.Errorf("log:\n%s\nwant it to match %s", &log, want)
	}
}

func TestRunWithAnEndedContextStopsCleanly(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if err := serve.Run(ctx, &http.Server{Addr: "127.0.0.1:0"}, &serve.Options{Logger: quiet}); err != nil {
		t.Errorf("Run() = %v, want nil", err)
	}
}

func TestRunKeepsTheServersHooks(t *testing.T) {
	type key string
	eachProtocol(t, protocols, func(t *testing.T, p protocol) {
		var opened, closed atomic.Int32
		shutdown := make(chan struct{})
		srv := &http.Server{
			BaseContext: func(l net.Listener) context.Context {
				return context.WithValue(context.Background(), key("base"), fmt.Sprintf("%T", l))
			},
			ConnContext: func(ctx context.Context, c net.Conn) context.Context {
				return context.WithValue(ctx, key("conn"), fmt.Sprintf("%T", c))
			},
			ConnState: func(_ net.Conn, state http.ConnState) {
				switch state {
				case http.StateNew:
					opened.Add(1)
				case http.StateClosed:
					closed.Add(1)
				}
			},
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintln(w, r.Context().Value(key("base")), r.Context().Value(key("conn")))
			}),
		}
		srv.RegisterOnShutdown(func() { close(shutdown) })
		r := start(t, p, srv, serve.Options{})

		want := "*net.TCPListener *net.TCPConn\n"
		if p.tls {
			want = "*net.TCPListener *tls.Conn\n"
		}
		r.get("/").want(t, 200, want)
		r.stop()
		r.wantCleanStop()
		receive(t, shutdown, "the shutdown hook")
		if opened.Load() != 1 || closed.Load() != 1 {
			t.Errorf("ConnState saw %d open and %d close, want 1 and 1", opened.Load(), closed.Load())
		}
	})
}

func TestRunFillsInOnlyHeaderAndIdleTimeouts(t *testing.T) {
	type timeouts struct{ Header, Idle, Read, Write time.Duration }
	const s = time.Second
	for _, tt := range []struct {
		name     string
		in, want timeouts
	}{
		{"none set", timeouts{}, timeouts{Header: 10 * s, Idle: 4200 * s}},
		{"all set", timeouts{s, 2 * s, 3 * s, 4 * s}, timeouts{s, 2 * s, 3 * s, 4 * s}},
		{"turned off", timeouts{Header: -1, Idle: -1}, timeouts{Header: -1, Idle: -1}},
		{"a short ReadTimeout", timeouts{Read: s}, timeouts{Header: s, Idle: 4200 * s, Read: s}},
		{"a long ReadTimeout", timeouts{Read: time.Hour}, timeouts{Header: 10 * s, Idle: 4200 * s, Read: time.Hour}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			srv := &http.Server{ReadHeaderTimeout: tt.in.Header, IdleTimeout: tt.in.Idle, ReadTimeout: tt.in.Read, WriteTimeout: tt.in.Write}
			r := start(t, http1, srv, serve.Options{})
			r.stop()
			r.wantCleanStop()
			got := timeouts{srv.ReadHeaderTimeout, srv.IdleTimeout, srv.ReadTimeout, srv.WriteTimeout}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("timeouts (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRunDoesNotCutALongStream(t *testing.T) {
	for _, p := range []protocol{http1, http2Bare} {
		t.Run(p.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stream := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_ = http.NewResponseController(w).Flush()
					time.Sleep(time.Hour)
					fmt.Fprint(w, r.Context().Err())
				})
				start(t, p, &http.Server{Handler: stream}, serve.Options{Listener: newPipeListener()}).get("/").want(t, 200, "<nil>")
			})
		})
	}
}

func TestLingerServesUnreadyAndThenCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("/readyz", serve.Ready())
		mux.Handle("/", say("ok"))
		r := startInMemory(t, mux, serve.Options{Linger: 7 * time.Second})
		r.get("/readyz").want(t, 200, "ready\n")
		if r.get("/").close {
			t.Error("a response before the stop closed its connection")
		}

		began := time.Now()
		r.stop()
		r.get("/readyz").want(t, 503, "stopping\n")
		time.Sleep(7*time.Second - time.Millisecond)
		last := r.get("/")
		last.want(t, 200, "ok")
		if !last.close {
			t.Error("a response during Linger kept its connection")
		}

		r.wantCleanStop()
		if took := time.Since(began); took != 7*time.Second {
			t.Errorf("the stop took %v, want 7s", took)
		}
		if _, err := r.connect(); err == nil {
			t.Error("the listener is still open")
		}
	})
}

func TestRunFinishesItsRequestsWhenTheListenerFails(t *testing.T) {
	ln, entered := listen(t), make(chan struct{})
	r := start(t, http1, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(entered)
		<-serve.Stopping(r.Context())
		_, _ = io.WriteString(w, "ok")
	})}, serve.Options{Listener: ln, Linger: time.Hour})
	pending := r.getLater()
	receive(t, entered, "the handler")

	ln.Close()
	receive(t, pending, "the answer").want(t, 200, "ok")
	if err := r.wait(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Run() = %v, want the listener's error", err)
	}
}

func TestStoppingEndsAStream(t *testing.T) {
	t.Parallel()
	eachProtocol(t, protocols, func(t *testing.T, p protocol) {
		r := start(t, p, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-serve.Stopping(r.Context()):
				t.Error("Stopping was closed before the stop")
			default:
			}
			fmt.Fprint(w, "hello ")
			_ = http.NewResponseController(w).Flush()
			<-serve.Stopping(r.Context())
			fmt.Fprint(w, "bye ", r.Context().Err())
		})}, serve.Options{})

		resp, err := r.client.Get(r.url)
		r.stop()
		answerOf(resp, err).want(t, 200, "hello bye <nil>")
		r.wantCleanStop()
	})
}

func TestStoppingIsNilOutsideRun(t *testing.T) {
	if c := serve.Stopping(t.Context()); c != nil {
		t.Errorf("Stopping() = %v, want nil", c)
	}
}

// A blockedWriter is a log pipe whose reader has stopped.
type blockedWriter chan struct{}

func (w blockedWriter) Write(p []byte) (int, error) { <-w; return len(p), nil }

func TestABlockedLogBlocksNeitherRequestsNorTheStop(t *testing.T) {
	t.Parallel()
	pipe := make(blockedWriter)
	defer close(pipe)
	ready := serve.Ready(func(context.Context) error { return errors.New("loading") })
	r := start(t, http1, &http.Server{Handler: ready}, serve.Options{Logger: slog.New(slog.NewTextHandler(pipe, nil))})
	receive(t, r.getLater(), "the answer").want(t, 503, "not ready\n")
	r.stop()
	r.wantCleanStop()
}

func TestRunReportsAStopFromOutside(t *testing.T) {
	for _, tt := range []struct {
		name      string
		stop      func(*http.Server) error
		wantHooks int32
	}{
		{"Shutdown", func(srv *http.Server) error { return srv.Shutdown(context.Background()) }, 1},
		{"Close", (*http.Server).Close, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var hooks atomic.Int32
				srv := &http.Server{Handler: say("ok")}
				srv.RegisterOnShutdown(func() { hooks.Add(1) })
				r := start(t, http1, srv, serve.Options{Listener: newPipeListener(), Linger: time.Hour})
				r.get("/").want(t, 200, "ok")

				_ = tt.stop(srv)
				if err := r.wait(); !errors.Is(err, http.ErrServerClosed) || !strings.Contains(err.Error(), "end Run's context") {
					t.Errorf("Run() = %v, want an ErrServerClosed that says what to do", err)
				}
				synctest.Wait()
				if got := hooks.Load(); got != tt.wantHooks {
					t.Errorf("the shutdown hook ran %d times, want %d", got, tt.wantHooks)
				}
			})
		})
	}
}
