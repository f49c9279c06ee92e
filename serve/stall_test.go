package serve_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/serve"
)

const (
	stallTimeout = 30 * time.Second
	window       = 64 << 10 // of an HTTP/2 client's stream
)

var (
	largeText = strings.Repeat("0123456789abcdef", 1<<16) // 1 MiB
	large     = []byte(largeText)
)

// ways has each way to send large.
var ways = map[string]func(http.ResponseWriter) error{
	"one write": func(w http.ResponseWriter) error { _, err := w.Write(large); return err },
	"a string":  func(w http.ResponseWriter) error { _, err := io.WriteString(w, largeText); return err },
	"a copy": func(w http.ResponseWriter) error {
		_, err := io.Copy(w, struct{ io.Reader }{bytes.NewReader(large)})
		return err
	},
	"a stream": func(w http.ResponseWriter) (err error) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		for i := 0; i < len(large) && err == nil; i += 1024 {
			if _, err = w.Write(large[i : i+1024]); err == nil {
				err = http.NewResponseController(w).Flush()
			}
		}
		return err
	},
}

type sent struct {
	err  error
	took time.Duration
}

// download requests what send writes, and reads nothing yet.
func download(t *testing.T, p protocol, srv *http.Server, send func(http.ResponseWriter) error) (io.Reader, <-chan sent) {
	result := make(chan sent, 1)
	srv.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		began := time.Now()
		err := send(w)
		result <- sent{err, time.Since(began)}
	})
	r := start(t, p, srv, serve.Options{Listener: newPipeListener()})
	r.client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: window}
	resp, err := r.client.Get(r.url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return resp.Body, result
}

// readSlowly reads a KiB a second.
func readSlowly(body io.Reader) (got []byte, err error) {
	var buf bytes.Buffer
	for err == nil {
		time.Sleep(time.Second)
		_, err = io.CopyN(&buf, body, 1024)
	}
	return buf.Bytes(), err
}

func inMemory(t *testing.T, name string, test func(*testing.T, protocol)) {
	for _, p := range []protocol{http1, http2Bare} {
		t.Run(name+"/"+p.name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, p) }) })
	}
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	for name, send := range ways {
		inMemory(t, name, func(t *testing.T, p protocol) {
			body, result := download(t, p, &http.Server{}, send)
			if s := <-result; s.err == nil || s.took != stallTimeout {
				t.Errorf("the write ended after %v with %v, want an error after %v", s.took, s.err, stallTimeout)
			}
			if _, err := io.ReadAll(body); err == nil {
				t.Error("the client read a response that looks whole")
			}
		})
	}
}

func TestASlowButSteadyClientGetsEverything(t *testing.T) {
	for name, send := range ways {
		inMemory(t, name, func(t *testing.T, p protocol) {
			body, result := download(t, p, &http.Server{}, send)
			if got, err := readSlowly(body); !errors.Is(err, io.EOF) || !bytes.Equal(got, large) {
				t.Errorf("read %d of %d bytes, and then %v", len(got), len(large), err)
			}
			if s := <-result; s.err != nil {
				t.Errorf("the write failed: %v", s.err)
			}
		})
	}
}

func TestASlowSourceIsNotASlowClient(t *testing.T) {
	inMemory(t, "an hour", func(t *testing.T, p protocol) {
		source, feed := io.Pipe()
		go func() {
			_, _ = feed.Write(large)
			time.Sleep(time.Hour)
			_, _ = feed.Write(large)
			feed.Close()
		}()
		body, _ := download(t, p, &http.Server{}, func(w http.ResponseWriter) error { _, err := io.Copy(w, source); return err })
		if n, err := io.Copy(io.Discard, body); err != nil || int(n) != 2*len(large) {
			t.Errorf("read %d bytes, and then %v", n, err)
		}
	})
}

func TestTheUsersWriteDeadlineReplacesTheLimit(t *testing.T) {
	for _, tt := range []struct {
		name             string
		server, deadline time.Duration
		reads            bool
		want             time.Duration
	}{
		{name: "WriteTimeout, and a steady client", server: time.Minute, reads: true, want: time.Minute},
		{name: "a deadline, and a steady client", deadline: time.Minute, reads: true, want: time.Minute},
		{name: "a short deadline", deadline: time.Second, want: time.Second},
		{name: "a long deadline", deadline: time.Hour, want: time.Hour},
		{name: "WriteTimeout, removed by the handler", server: time.Second, deadline: -1, want: stallTimeout},
	} {
		inMemory(t, tt.name, func(t *testing.T, p protocol) {
			body, result := download(t, p, &http.Server{WriteTimeout: tt.server}, func(w http.ResponseWriter) error {
				if tt.deadline > 0 {
					_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(tt.deadline))
				} else if tt.deadline < 0 {
					return ways["a stream"](w)
				}
				return ways["one write"](w)
			})
			if tt.reads {
				_, _ = readSlowly(body)
			}
			if s := <-result; s.err == nil || s.took != tt.want {
				t.Errorf("the write ended after %v with %v, want an error after %v", s.took, s.err, tt.want)
			}
		})
	}
}

// closeTime returns a server, and when its first connection is closed.
func closeTime(h http.Handler) (*http.Server, <-chan time.Duration) {
	began, closed := time.Now(), make(chan time.Duration, 1)
	return &http.Server{Handler: h, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- time.Since(began)
		}
	}}, closed
}

func TestAConnectionThatTakesNothingIsClosed(t *testing.T) {
	const (
		preface  = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
		settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		noWindow = "\x00\x00\x06\x04\x00\x00\x00\x00\x00" + "\x00\x04\x00\x00\x00\x00"
		get      = "\x00\x00\x03\x01\x05\x00\x00\x00\x01" + "\x82\x86\x84"
	)
	for _, tt := range []struct {
		name          string
		protocol      protocol
		request, body string
		readsFrames   bool
	}{
		{"HTTP1, after the handler has returned", http1, getRoot, "ok", false},
		{"HTTP2, after the handler has returned", http2Bare, preface + noWindow + get, "ok", true},
		{"HTTP2, with a full socket", http2Bare, preface + settings + get, string(large), false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv, closed := closeTime(say(tt.body))
				c, _ := start(t, tt.protocol, srv, serve.Options{Listener: newPipeListener()}).connect()
				defer c.Close()
				if tt.readsFrames {
					go func() { _, _ = io.Copy(io.Discard, c) }()
				}
				_, _ = io.WriteString(c, tt.request)
				if after := <-closed; after != stallTimeout {
					t.Errorf("closed after %v, want %v", after, stallTimeout)
				}
			})
		})
	}
}

func TestAConnectionThatHasTakenItsResponsesStaysOpen(t *testing.T) {
	inMemory(t, "requests at any interval", func(t *testing.T, p protocol) {
		r := start(t, p, numbered(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(stallTimeout / 2)
			sayConn(w, r)
		}), serve.Options{Listener: newPipeListener()})
		for gap := range 10 {
			r.get("/").want(t, 200, "1")
			time.Sleep(time.Duration(gap) * stallTimeout / 4)
		}
	})
}

func TestAHijackedConnectionHasNoWriteLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hijacked := make(chan net.Conn, 1)
		r := startInMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			c, _, _ := http.NewResponseController(w).Hijack()
			hijacked <- c
		}), serve.Options{})
		_, _ = io.WriteString(r.dial(), getRoot)
		c := <-hijacked
		synctest.Wait()
		time.AfterFunc(time.Hour, func() { c.Close() })
		if _, err := io.Copy(c, strings.NewReader("unread")); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("Write() = %v, want it to wait", err)
		}
	})
}

// BenchmarkRun measures what Run adds to a request on a loopback socket.
func BenchmarkRun(b *testing.B) {
	for _, size := range []struct {
		name string
		body []byte
	}{{"16B", large[:16]}, {"1MiB", large}} {
		for name, run := range map[string]runner{"Serve": withShutdownAfter(0), "Run": withRun} {
			b.Run(size.name+"/"+name, func(b *testing.B) {
				ln, client := listen(b), &http.Client{Transport: &http.Transport{}}
				ctx, stop := context.WithCancelCause(b.Context())
				stopped := make(chan error)
				go func() {
					stopped <- run(ctx, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(size.body) })}, ln)
				}()
				b.ReportAllocs()
				for b.Loop() {
					resp, err := client.Get("http://" + ln.Addr().String())
					if err != nil {
						b.Fatal(err)
					}
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
				client.CloseIdleConnections()
				stop(serve.ErrNoLinger)
				if err := <-stopped; err != nil {
					b.Error(err)
				}
			})
		}
	}
}
