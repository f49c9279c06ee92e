package retry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/retry"
)

// discardOf has a Transport retry past a 503 with the given body.
func discardOf(t *testing.T, b io.ReadCloser) {
	t.Helper()
	base := roundTripFunc(func(*http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: http.StatusTooManyRequests, Body: b}
		b = http.NoBody
		return resp, nil
	})
	if _, err := (&retry.Transport{Base: base, Policy: retry.Policy{Sleep: noSleep}}).RoundTrip(newRequest(t.Context(), "GET", nil)); err != nil {
		t.Fatal(err)
	}
}

func TestDrainIsBoundedInBytes(t *testing.T) {
	for size, want := range map[int]int{10_000: 10_000, 1 << 20: 64 << 10} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := strings.NewReader(strings.Repeat("x", size))
				b := &body{r: r}
				discardOf(t, b)
				if read := size - r.Len(); read != want || b.closes.Load() != 1 {
					t.Errorf("read %d of %d bytes and closed %d times, want %d and once", read, size, b.closes.Load(), want)
				}
			})
		})
	}
}

func TestDrainIsBoundedInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled, _ := io.Pipe()
		start, closes := time.Now(), 0
		discardOf(t, onClose{stalled, func() { closes++; stalled.Close() }})
		if took := time.Since(start); took != 250*ms || closes != 1 {
			t.Errorf("took %v and closed %d times, want 250ms and once", took, closes)
		}
	})
}

func TestRetriesReuseTheConnection(t *testing.T) {
	overPipes(t, func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = w.Write(sent)
	}, func(t *testing.T, tr *retry.Transport) {
		var reused []bool
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GotConn: func(info httptrace.GotConnInfo) { reused = append(reused, info.Reused) },
		})
		resp, err := tr.RoundTrip(newRequest(ctx, "PUT", strings.NewReader("abc")))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if got, _ := io.ReadAll(resp.Body); string(got) != "abc" || !slices.Equal(reused, []bool{false, true, true, true}) {
			t.Errorf("body = %q, connections reused = %v; want abc after four sends on one connection", got, reused)
		}
	})
}

// HTTP/2's flow-control window hides the server's progress as a socket buffer does.
func TestUploadThatWaitsInBuffersIsNotCut(t *testing.T) {
	for _, tt := range []struct {
		size, perSecond int
		timeout         time.Duration
	}{{2 << 20, 200_000, 4 * sec}, {512 << 10, 40_000, 10 * sec}, {4 << 20, 1 << 20, 200 * ms}} {
		t.Run(fmt.Sprintf("%d bytes at %d a second", tt.size, tt.perSecond), func(t *testing.T) {
			overPipes(t, func(_ http.ResponseWriter, r *http.Request) {
				for err := error(nil); err == nil; time.Sleep(100 * ms) {
					_, err = io.CopyN(io.Discard, r.Body, int64(tt.perSecond/10))
				}
			}, func(t *testing.T, tr *retry.Transport) {
				tr.Policy = retry.Policy{Attempts: 1, AttemptTimeout: tt.timeout}
				if status, err := fetch(tr, newRequest(t.Context(), "PUT", bytes.NewReader(make([]byte, tt.size)))); status != 200 {
					t.Errorf("fetch() = %d, %v, want 200", status, err)
				}
			})
		})
	}
}

func TestUploadThatIsNeverAnsweredTimesOut(t *testing.T) {
	overPipes(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}, func(t *testing.T, tr *retry.Transport) {
		start := time.Now()
		_, err := fetch(tr, newRequest(t.Context(), "POST", bytes.NewReader(make([]byte, 4*64<<10))))
		if took := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || took != 3*sec {
			t.Errorf("fetch() = %v after %v, want a timeout after 1s and four halves of it", err, took)
		}
	})
}

// A slowReader pauses before each Read.
type slowReader struct{ r io.Reader }

func (s slowReader) Read(p []byte) (int, error) {
	time.Sleep(ms)
	return s.r.Read(p)
}

func TestFileIsNotRewoundWhileAnAttemptReadsIt(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789abcde"), 50_000)
	path := filepath.Join(t.TempDir(), "upload")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, http2 := range []bool{false, true} {
		for _, timeout := range []time.Duration{0, time.Minute} {
			t.Run(fmt.Sprintf("HTTP2=%v AttemptTimeout=%v", http2, timeout), func(t *testing.T) {
				var requests atomic.Int32
				srv, base := serve(t, http2, func(w http.ResponseWriter, r *http.Request) {
					if requests.Add(1) == 1 { // answers early, and goes on reading
						rc := http.NewResponseController(w)
						_ = rc.EnableFullDuplex()
						w.WriteHeader(http.StatusServiceUnavailable)
						_ = rc.Flush()
						_, _ = io.Copy(io.Discard, r.Body)
					} else if got, _ := io.ReadAll(r.Body); !bytes.Equal(got, content) {
						t.Errorf("the server got %d bytes, want the %d of the file", len(got), len(content))
					}
				})
				file, err := os.Open(path)
				if err != nil {
					t.Fatal(err)
				}
				defer file.Close()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				req, _ := http.NewRequestWithContext(ctx, http.MethodPut, srv.URL, slowReader{file})
				req.GetBody = func() (io.ReadCloser, error) {
					_, err := file.Seek(0, io.SeekStart)
					return io.NopCloser(slowReader{file}), err
				}
				if status, err := fetch(&retry.Transport{Base: base, Policy: retry.Policy{AttemptTimeout: timeout, Sleep: noSleep}}, req); status != 200 {
					t.Errorf("fetch() = %d, %v, want 200", status, err)
				}
			})
		}
	}
}

func TestBodyThatIsStillBeingReadEndsTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled, release := io.Pipe()
		defer release.Close()
		req := newRequest(t.Context(), "PUT", io.NopCloser(stalled))
		req.GetBody = func() (io.ReadCloser, error) { t.Error("GetBody was called"); return http.NoBody, nil }
		base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			go func() { _, _ = io.ReadAll(req.Body) }()
			synctest.Wait()
			return response(http.StatusServiceUnavailable), nil
		})
		if status, err := fetch(&retry.Transport{Base: base}, req); status != 503 {
			t.Errorf("fetch() = %d, %v, want the 503", status, err)
		}
	})
}

func TestCallersWhoPauseInMidBodyDoNotOpenTheBreaker(t *testing.T) {
	for _, tt := range []struct {
		name                           string
		timeout, deadline, readTimeout time.Duration
		end                            error
	}{
		{name: "AttemptTimeout passes", timeout: sec, deadline: time.Hour, readTimeout: time.Hour},
		{name: "the deadline passes", deadline: sec, readTimeout: time.Hour},
		{name: "the backend answers 408", deadline: time.Hour, readTimeout: sec},
		{name: "the caller's connection breaks", deadline: time.Hour, readTimeout: time.Hour, end: errReset},
	} {
		t.Run(tt.name, func(t *testing.T) {
			overPipes(t, func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(tt.readTimeout))
				if _, err := io.Copy(io.Discard, r.Body); err != nil {
					w.WriteHeader(http.StatusRequestTimeout)
				}
			}, func(t *testing.T, tr *retry.Transport) {
				tr.Policy = retry.Policy{AttemptTimeout: tt.timeout, Breaker: almostOpen(t)}
				proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "backend.test"})
				proxy.Transport, proxy.ErrorLog = tr, log.New(io.Discard, "", 0)

				ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
				defer cancel()
				paused, caller := io.Pipe()
				go func() {
					_, _ = io.WriteString(caller, "half")
					time.Sleep(time.Minute)
					caller.CloseWithError(tt.end)
				}()
				w := httptest.NewRecorder()
				if proxy.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", paused)); w.Code == 200 || tr.Policy.Breaker.Open() {
					t.Errorf("status %d with Open() = %v, want a failure and false", w.Code, tr.Policy.Breaker.Open())
				}
			})
		})
	}
}

type writeCounter struct {
	net.Conn
	writes *atomic.Int32
}

func (c writeCounter) Write(p []byte) (int, error) { c.writes.Add(1); return c.Conn.Write(p) }

func TestSmallBodyGoesOutWithTheHeaders(t *testing.T) {
	for name, body := range map[string]io.Reader{
		"a string": strings.NewReader("order"), "bytes": bytes.NewReader([]byte("order")), "a buffer": bytes.NewBufferString("order"),
	} {
		t.Run(name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				var received []string
				w.Serve("stub.invalid", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					text, _ := io.ReadAll(r.Body)
					if received = append(received, string(text)); len(received) == 1 {
						time.Sleep(600 * ms)
						w.WriteHeader(http.StatusTooManyRequests)
					}
				}))
				var writes, traced atomic.Int32
				tr := retry.NewTransport(&http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
					time.Sleep(600 * ms)
					conn, err := w.Dial(ctx, network, addr)
					return writeCounter{conn, &writes}, err
				}})
				defer tr.CloseIdleConnections()
				tr.Policy.AttemptTimeout = sec // it starts again when the body is sent
				ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteHeaders: func() { traced.Add(1) }})

				status, err := fetch(tr, newRequest(ctx, "PUT", body))
				if status != 200 || !slices.Equal(received, []string{"order", "order"}) || writes.Load() != 2 || traced.Load() != 2 {
					t.Errorf("fetch() = %d, %v, with the bodies %q in %d writes, %d traced; want 200, and two of each", status, err, received, writes.Load(), traced.Load())
				}
			})
		})
	}
}
