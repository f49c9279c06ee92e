package retry_test

import (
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

	"github.com/prumo/prumo/retry"
)

// overPipes runs f on a fake clock, with net/http's own client and server
// talking over in-memory connections, in HTTP/1 and then in HTTP/2.
func overPipes(t *testing.T, h http.HandlerFunc, f func(*testing.T, *retry.Transport)) {
	for name, enable := range map[string]func(*http.Protocols, bool){
		"HTTP1": (*http.Protocols).SetHTTP1,
		"HTTP2": (*http.Protocols).SetUnencryptedHTTP2,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var protocols http.Protocols
				enable(&protocols, true)
				l := make(pipeListener)
				srv := &http.Server{Handler: h, Protocols: &protocols}
				go func() { _ = srv.Serve(l) }()
				defer time.Sleep(time.Hour) // for handlers that are still asleep
				defer srv.Close()
				f(t, &retry.Transport{
					Base:   &http.Transport{DialContext: l.dial, Protocols: &protocols},
					Policy: retry.Policy{AttemptTimeout: sec, Sleep: noSleep},
				})
			})
		})
	}
}

type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func TestSilentServerTimesOut(t *testing.T) {
	silent := func(http.ResponseWriter, *http.Request) { time.Sleep(10 * time.Minute) }
	for _, tt := range []struct {
		name, method            string
		timeout, deadline, want time.Duration
	}{
		{"each attempt", "GET", sec, 0, 4 * sec},
		{"each attempt under a deadline", "GET", sec, time.Minute, 4 * sec},
		{"a POST, once", "POST", sec, 0, sec},
		{"30s with no other limit", "GET", 0, 0, 4 * 30 * sec},
		{"the deadline alone if there is one", "POST", 0, time.Minute, time.Minute},
	} {
		t.Run(tt.name, func(t *testing.T) {
			overPipes(t, silent, func(t *testing.T, tr *retry.Transport) {
				tr.Policy.AttemptTimeout = tt.timeout
				start := time.Now()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if tt.deadline > 0 {
					ctx, cancel = context.WithTimeout(ctx, tt.deadline)
					defer cancel()
				}
				_, err := (&http.Client{Transport: tr}).Do(newRequest(ctx, tt.method, nil))
				if took := time.Since(start); took != tt.want || !os.IsTimeout(err) || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
					t.Errorf("Do() = %v after %v, want a timeout after %v", err, took, tt.want)
				}
			})
		})
	}
}

func TestResponseBodyOutlivesAttemptTimeout(t *testing.T) {
	overPipes(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(time.Minute)
		_, _ = io.WriteString(w, "late")
	}, func(t *testing.T, tr *retry.Transport) {
		req := newRequest(t.Context(), "GET", nil)
		resp, err := tr.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if got, err := io.ReadAll(resp.Body); string(got) != "late" || err != nil || resp.Request != req {
			t.Errorf("body = %q, %v; want it whole, in a response to the caller's request", got, err)
		}
	})
}

// A trickle yields a byte, or in the end an EOF, every 900ms.
type trickle struct{ left int }

func (r *trickle) Read(p []byte) (int, error) {
	time.Sleep(900 * ms)
	if r.left--; r.left < 0 {
		return 0, io.EOF
	}
	return copy(p, "x"), nil
}

func echoSlowly(w http.ResponseWriter, r *http.Request) {
	got, _ := io.ReadAll(r.Body)
	time.Sleep(900 * ms)
	_, _ = w.Write(got)
}

func TestUploadThatProgressesIsNotCut(t *testing.T) {
	overPipes(t, echoSlowly, func(t *testing.T, tr *retry.Transport) {
		resp, err := tr.RoundTrip(newRequest(t.Context(), "POST", &trickle{5}))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if got, _ := io.ReadAll(resp.Body); string(got) != "xxxxx" {
			t.Errorf("the server got %q, want xxxxx", got)
		}
	})
}

func TestUploadThatStallsTimesOut(t *testing.T) {
	overPipes(t, echoSlowly, func(t *testing.T, tr *retry.Transport) {
		stalled, _ := io.Pipe()
		start := time.Now()
		_, err := tr.RoundTrip(newRequest(t.Context(), "POST", stalled))
		if took := time.Since(start); err == nil || err.Error() != "no response within 1s" || took != sec {
			t.Errorf("RoundTrip() = %v after %v, want a timeout after 1s", err, took)
		}
	})
}

func TestUploadThatBaseReplaysIsWatchedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		req := newRequest(t.Context(), "PUT", strings.NewReader("xxx"))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(&trickle{3}), nil }
		base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			again, _ := req.GetBody()
			_, err := io.ReadAll(again)
			return &http.Response{StatusCode: http.StatusOK}, err
		})
		if _, err := (&retry.Transport{Base: base, Policy: retry.Policy{AttemptTimeout: sec}}).RoundTrip(req); err != nil {
			t.Error(err)
		}
	})
}

func TestUploadAfterTheHeadersDoesNotRearmTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent *http.Request
		base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			sent = req
			return &http.Response{StatusCode: http.StatusOK, Body: newBody("")}, nil
		})
		resp, err := (&retry.Transport{Base: base}).RoundTrip(newRequest(t.Context(), "POST", strings.NewReader("abc")))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		_, _ = io.ReadAll(sent.Body)
		time.Sleep(time.Hour)
		if err := sent.Context().Err(); err != nil {
			t.Errorf("the attempt's context ended with %v while its response was open", err)
		}
	})
}

func TestResponseAfterTheTimeoutIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStub(reply{status: 200})
		late := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			time.Sleep(time.Minute)
			return s.RoundTrip(req)
		})
		resp, err := (&retry.Transport{Base: late}).RoundTrip(s.request(t.Context(), "PUT"))
		gaveUp(t, err, 4, context.DeadlineExceeded)
		s.finish(t, resp)
	})
}

func TestAttemptContextIsReleased(t *testing.T) {
	respond := func(status int, b io.ReadCloser) func() (*http.Response, error) {
		return func() (*http.Response, error) { return &http.Response{StatusCode: status, Body: b}, nil }
	}
	for _, tt := range []struct {
		name, method string
		base         func() (*http.Response, error)
		release      func(io.ReadCloser) // nil means that the caller need do nothing
	}{
		{"on Close", "GET", respond(200, newBody("abc")), func(b io.ReadCloser) { b.Close() }},
		{"at EOF", "GET", respond(200, newBody("abc")), func(b io.ReadCloser) { _, _ = io.ReadAll(b) }},
		{"with NoBody", "GET", respond(204, http.NoBody), nil},
		{"with a nil Body", "GET", respond(204, nil), nil},
		{"on an error", "GET", func() (*http.Response, error) { return nil, errNotFound }, nil},
		{"on a panic", "GET", func() (*http.Response, error) { panic("boom") }, nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var ctx context.Context
			var resp *http.Response
			base := roundTripFunc(func(req *http.Request) (*http.Response, error) { ctx = req.Context(); return tt.base() })
			panicOf(func() { resp, _ = (&retry.Transport{Base: base}).RoundTrip(newRequest(t.Context(), tt.method, nil)) })
			if tt.release != nil {
				if _, _ = resp.Body.Read(make([]byte, 1)); ctx.Err() != nil {
					t.Error("the context ended too soon")
				}
				tt.release(resp.Body)
			}
			if ctx.Err() == nil {
				t.Error("the context is still live")
			}
		})
	}
}

func TestUpgradedConnectionStaysWritable(t *testing.T) {
	srv, _ := serve(t, false, func(w http.ResponseWriter, _ *http.Request) {
		conn, rw, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, rw.Reader)
	})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, srv.URL, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := new(retry.Transport).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	conn, ok := resp.Body.(interface {
		io.Writer
		CloseWrite() error
	})
	if !ok {
		t.Fatalf("the body is a %T, want one with Write and CloseWrite", resp.Body)
	}
	_, _ = io.WriteString(conn, "ping")
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(resp.Body); string(got) != "ping" || err != nil {
		t.Errorf("echo = %q, %v, want ping", got, err)
	}
}

// idle is a reader that yields nothing, slowly.
type idle struct{}

func (idle) Read([]byte) (int, error) { time.Sleep(300 * ms); return 0, nil }

func TestEmptyReadsAreNoProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cause error
		base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			for range 10 {
				_, _ = req.Body.Read(make([]byte, 1))
			}
			cause = context.Cause(req.Context())
			return nil, errNotFound
		})
		_, err := (&retry.Transport{Base: base, Policy: retry.Policy{AttemptTimeout: sec}}).RoundTrip(newRequest(t.Context(), "POST", idle{}))
		if !errors.Is(err, context.DeadlineExceeded) || !same(cause, err) {
			t.Errorf("RoundTrip() = %v, and Base saw the cause %v; want the timeout in both", err, cause)
		}
	})
}

func TestPanicInBaseLeavesNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBody("abc")
		base := roundTripFunc(func(*http.Request) (*http.Response, error) { panic("boom") })
		v := panicOf(func() { _, _ = (&retry.Transport{Base: base}).RoundTrip(newRequest(t.Context(), "PUT", b)) })
		if time.Sleep(time.Hour); v != "boom" || b.closes.Load() != 0 {
			t.Errorf("panic = %v, and the body was closed %d times later; want boom and 0", v, b.closes.Load())
		}
	})
}

func TestBaseKeepsItsRequestAndItsContextUntilClosed(t *testing.T) {
	var rewritten *http.Request
	atClose := errors.New("never closed")
	base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		rewritten = req.Clone(req.Context())
		return &http.Response{StatusCode: http.StatusOK, Request: rewritten, Body: onClose{f: func() { atClose = req.Context().Err() }}}, nil
	})
	resp, err := (&retry.Transport{Base: base}).RoundTrip(newRequest(t.Context(), "GET", nil))
	if err != nil {
		t.Fatal(err)
	}
	if resp.Body.Close(); resp.Request != rewritten || atClose != nil {
		t.Errorf("Request is Base's own: %v, the context at Close: %v; want true, nil", resp.Request == rewritten, atClose)
	}
}
