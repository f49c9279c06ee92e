package retry_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo/retry"
)

func TestPostThatNeverLeftIsSentAgain(t *testing.T) {
	for name, firstDial := range map[string]func() error{
		"the dial is refused":                func() error { return errRefused },
		"the dial outlasts AttemptTimeout":   func() error { time.Sleep(time.Minute); return errRefused },
		"the dialer has errors of its own":   func() error { return io.ErrUnexpectedEOF },
		"the dialer has timeouts of its own": func() error { return context.DeadlineExceeded },
	} {
		t.Run(name, func(t *testing.T) {
			var received atomic.Int32
			overPipes(t, func(_ http.ResponseWriter, r *http.Request) {
				if got, _ := io.ReadAll(r.Body); string(got) == "order" {
					received.Add(1)
				}
			}, func(t *testing.T, tr *retry.Transport) {
				received.Store(0)
				var dials atomic.Int32
				base := tr.Base.(*http.Transport)
				dial := base.DialContext
				base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
					if dials.Add(1) == 1 {
						return nil, firstDial()
					}
					return dial(ctx, network, addr)
				}
				if status, err := fetch(tr, newRequest(t.Context(), "POST", strings.NewReader("order"))); status != 200 || received.Load() != 1 {
					t.Errorf("fetch() = %d, %v, and the server got %d orders; want 200 and 1", status, err, received.Load())
				}
			})
		})
	}
}

func TestPostIsSentAgainAfterAFailedHandshake(t *testing.T) {
	var received, dials atomic.Int32
	srv, base := serve(t, true, func(http.ResponseWriter, *http.Request) { received.Add(1) })
	base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			return new(net.Dialer).DialContext(ctx, network, addr)
		}
		client, server := net.Pipe()
		go func() { _, _ = server.Read(make([]byte, 64<<10)); server.Close() }()
		return client, nil
	}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, srv.URL, strings.NewReader("order"))
	if status, err := fetch(&retry.Transport{Base: base, Policy: retry.Policy{Sleep: noSleep}}, req); status != 200 || received.Load() != 1 {
		t.Errorf("fetch() = %d, %v, and the server got %d orders; want 200 and 1", status, err, received.Load())
	}
}

func TestPostThatMayHaveArrivedIsSentOnce(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"no response":          func(http.ResponseWriter) { time.Sleep(time.Minute) },
		"a dropped connection": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a 503":                func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
		"a 408":                func(w http.ResponseWriter) { w.WriteHeader(http.StatusRequestTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			var received atomic.Int32
			overPipes(t, func(w http.ResponseWriter, r *http.Request) {
				if _, _ = io.ReadAll(r.Body); r.Method == http.MethodPost {
					received.Add(1)
					fail(w)
				}
			}, func(t *testing.T, plain *retry.Transport) {
				tr := retry.NewTransport(plain.Base)
				tr.HedgeAfter, tr.Policy.AttemptTimeout = ms, sec
				for _, text := range []string{"", "order"} {
					received.Store(0)
					_, _ = fetch(tr, newRequest(t.Context(), "GET", nil)) // net/http itself replays only on a reused connection
					if status, _ := fetch(tr, newRequest(t.Context(), "POST", strings.NewReader(text))); status == 200 || received.Load() != 1 {
						t.Errorf("body %q: status %d, and the server got %d copies; want a failure and 1", text, status, received.Load())
					}
				}
			})
		})
	}
}

func TestPostIsSentOnceIfBaseFollowsItsRedirect(t *testing.T) {
	var received atomic.Int32
	srv, base := serve(t, false, func(w http.ResponseWriter, r *http.Request) {
		received.Add(1)
		http.Redirect(w, r, "http://gone.invalid/receipt", http.StatusSeeOther)
	})
	base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr == "gone.invalid:80" {
			return nil, errRefused
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	tr := &retry.Transport{Base: roundTripFunc((&http.Client{Transport: base}).Do), Policy: retry.Policy{Sleep: noSleep}}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, srv.URL, strings.NewReader("order"))
	if _, err := fetch(tr, req); !errors.Is(err, errRefused) || received.Load() != 1 {
		t.Errorf("fetch() = %v, and the server got %d orders; want the refusal and 1", err, received.Load())
	}
}

func TestPostIsSentOnceIfBaseCannotProveAnything(t *testing.T) {
	s := newStub(reply{err: context.DeadlineExceeded})
	_, err := fetch(&retry.Transport{Base: s, Policy: retry.Policy{Sleep: noSleep}}, s.request(t.Context(), "POST"))
	if !errors.Is(err, context.DeadlineExceeded) || len(s.sent) != 1 {
		t.Errorf("fetch() = %v after %d sends, want the timeout after 1", err, len(s.sent))
	}
}

func TestConflictWithAnEarlierAttemptIsRetried(t *testing.T) {
	var firstDone atomic.Pointer[time.Time]
	overPipes(t, func(w http.ResponseWriter, _ *http.Request) {
		if done := time.Now().Add(2 * sec); firstDone.CompareAndSwap(nil, &done) {
			time.Sleep(2 * sec)
		} else if time.Now().Before(*firstDone.Load()) {
			w.WriteHeader(http.StatusConflict)
		}
	}, func(t *testing.T, tr *retry.Transport) {
		firstDone.Store(nil)
		tr.Policy = retry.Policy{AttemptTimeout: sec, BaseWait: 500 * ms, Jitter: jitter(1)}
		req := newRequest(t.Context(), "POST", nil)
		req.Header.Set("Idempotency-Key", "k1")
		if status, err := fetch(tr, req); status != 200 {
			t.Errorf("fetch() = %d, %v, want 200", status, err)
		}
	})
}
