package serve_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/serve"
)

type connNumber struct{}

// numbered returns a server that numbers its connections from 1.
func numbered(h http.HandlerFunc) *http.Server {
	var conns atomic.Int32
	return &http.Server{Handler: h, ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, connNumber{}, conns.Add(1))
	}}
}

func sayConn(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Context().Value(connNumber{})) }

func TestAConnectionIsRetiredOnceItIsOldAndHasServedEnough(t *testing.T) {
	for _, tt := range []struct {
		name               string
		status             int
		gap, soonest, last time.Duration
	}{
		{"busy", 200, 20 * time.Millisecond, 5 * time.Second, 15100 * time.Millisecond},
		{"refused", 503, time.Second, 5 * time.Second, 16 * time.Second},
		{"quiet", 200, time.Minute, 50 * time.Minute, 50 * time.Minute},
	} {
		inMemory(t, tt.name, func(t *testing.T, p protocol) {
			srv := numbered(func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(tt.status); sayConn(w, r) })
			r, began := start(t, p, srv, serve.Options{Listener: newPipeListener()}), time.Now()
			for r.get("/").body == "1" && time.Since(began) <= tt.last {
				time.Sleep(tt.gap)
			}
			if age := time.Since(began); age < tt.soonest || age > tt.last {
				t.Errorf("the client moved after %v, want %v to %v", age, tt.soonest, tt.last)
			}
		})
	}
}

func TestOnlyARequestThatRanOutOfTimeEndsItsConnection(t *testing.T) {
	for name, tt := range map[string]struct {
		handler step
		closes  bool
	}{
		"the deadline passes":        {waitForDeadline, true},
		"a call times out before it": {func(http.ResponseWriter, *http.Request) error { return context.DeadlineExceeded }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mapper := &errmap.Mapper{Logger: quiet}
				a := startInMemory(t, serve.Deadline{Timeout: time.Second}.Wrap(mapper.Handler(tt.handler)), serve.Options{}).get("/")
				if a.status != 504 || a.close != tt.closes {
					t.Errorf("got %d, and Connection: close is %v; want 504 and %v", a.status, a.close, tt.closes)
				}
			})
		})
	}
}

func TestAnIdleConnectionOutlastsABalancersIdleTimeout(t *testing.T) {
	for name, idle := range map[string]time.Duration{"Google Cloud": 600 * time.Second, "Envoy": time.Hour} {
		inMemory(t, name, func(t *testing.T, p protocol) {
			srv := numbered(sayConn)
			r := start(t, p, srv, serve.Options{Listener: newPipeListener()})
			r.get("/").want(t, 200, "1")
			time.Sleep(idle + time.Second)
			r.get("/").want(t, 200, "1")
		})
	}
}

// A distantConn delivers what it writes 5 ms later, so requests are always on their way.
type distantConn struct {
	net.Conn
	previous chan struct{}
}

func distant(c net.Conn) net.Conn {
	done := make(chan struct{})
	close(done)
	return &distantConn{c, done}
}

func (c *distantConn) Write(p []byte) (int, error) {
	data, previous, done := string(p), c.previous, make(chan struct{})
	c.previous = done
	time.AfterFunc(5*time.Millisecond, func() {
		defer close(done)
		<-previous
		_, _ = io.WriteString(c.Conn, data)
	})
	return len(p), nil
}

// postFor sends POSTs that cannot be sent again, as a proxy's cannot, 4 ms apart.
func postFor(r *running, d time.Duration) {
	var posts sync.WaitGroup
	for began := time.Now(); time.Since(began) < d; time.Sleep(4 * time.Millisecond) {
		posts.Go(func() {
			answerOf(r.client.Post(r.url, "text/plain", io.MultiReader(strings.NewReader("order")))).want(r.t, 200, "order")
		})
	}
	posts.Wait()
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func startFarAway(t *testing.T, p protocol, srv *http.Server) *running {
	if p.tls {
		srv.TLSConfig = serverTLS()
	}
	r := start(t, p, srv, serve.Options{Listener: newPipeListener()})
	connect := r.connect
	r.connect = func() (net.Conn, error) {
		c, err := connect()
		return distant(c), err
	}
	return r
}

func TestRetiringAConnectionFailsNoRequestAndNoStream(t *testing.T) {
	certificate() // outside the bubble
	for _, p := range []protocol{http1, http2Bare, http2TLS} {
		t.Run(p.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := numbered(func(w http.ResponseWriter, r *http.Request) {
					switch {
					case (r.TLS != nil) != p.tls:
						t.Errorf("Request.TLS = %v", r.TLS)
					case r.URL.Path == "/stream":
						_ = http.NewResponseController(w).Flush()
						time.Sleep(time.Minute)
						sayConn(w, r)
					case r.URL.Path == "/conn":
						sayConn(w, r)
					default:
						echo(w, r)
					}
				})
				r := startFarAway(t, p, srv)
				stream, err := r.client.Get(r.url + "/stream")
				before := r.get("/conn").body
				postFor(r, 15100*time.Millisecond)
				if after := r.get("/conn").body; after == before {
					t.Errorf("connection %s was not retired", after)
				}
				answerOf(stream, err).want(t, 200, "1")
			})
		})
	}
}

func TestAStopRefusesNoHTTP2RequestThatIsOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowEcho := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { time.Sleep(20 * time.Millisecond); echo(w, r) })
		old, next := startFarAway(t, http2Bare, &http.Server{Handler: slowEcho}), startFarAway(t, http2Bare, &http.Server{Handler: slowEcho})
		postFor(old, time.Millisecond)
		old.connect = next.connect
		time.AfterFunc(time.Second, old.stop)
		postFor(old, 2*time.Second)
		old.wantCleanStop()
		old.client.CloseIdleConnections()
	})
}

func TestARetiredConnectionCanStillSwitchProtocols(t *testing.T) {
	for name, tt := range map[string]struct {
		request string
		status  int
	}{
		"a WebSocket": {"GET /switch HTTP/1.1\r\nHost: test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", 101},
		"a tunnel":    {"CONNECT test:443 HTTP/1.1\r\nHost: test\r\n\r\n", 200},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := startInMemory(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path != "/" {
						w.WriteHeader(tt.status)
						conn, _, _ := http.NewResponseController(w).Hijack()
						conn.Close()
					}
				}), serve.Options{}).dial()
				for range 60 {
					c.ask(getRoot).want(t, 200, "")
				}
				_ = c.SetDeadline(time.Time{})
				time.Sleep(time.Minute)
				_, _ = io.WriteString(c, tt.request)
				if got, _ := io.ReadAll(c.in); !strings.Contains(string(got), fmt.Sprint(" ", tt.status, " ")) || strings.Contains(string(got), "Connection: close") {
					t.Errorf("got %q, want a %d that keeps the connection", got, tt.status)
				}
			})
		})
	}
}

func TestErrNoLingerSkipsTheLinger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancelCause(t.Context())
		began := time.Now()
		time.AfterFunc(time.Second, func() { stop(serve.ErrNoLinger) })
		err := serve.Run(ctx, &http.Server{}, &serve.Options{Listener: newPipeListener(), Linger: time.Hour, Logger: quiet})
		if took := time.Since(began); err != nil || took != time.Second {
			t.Errorf("Run() = %v after %v, want nil after 1s", err, took)
		}
	})
}

func TestRunsContextAsBaseContextCancelsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		ln, stopped := newPipeListener(), make(chan error)
		srv := &http.Server{
			BaseContext: func(net.Listener) context.Context { return context.WithValue(ctx, connNumber{}, 7) },
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				stop()
				fmt.Fprint(w, r.Context().Value(connNumber{}), errors.Is(r.Context().Err(), context.Canceled))
			}),
		}
		go func() { stopped <- serve.Run(ctx, srv, &serve.Options{Listener: ln, Logger: quiet}) }()
		(&running{t: t, connect: ln.dial}).dial().ask(getRoot).want(t, 200, "7 false")
		if err := <-stopped; err != nil {
			t.Errorf("Run() = %v, want nil", err)
		}
	})
}
