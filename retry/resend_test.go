package retry_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/prumotest"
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

// HTTP/2 frames (RFC 9113, section 6), and what a scripted server does with them.
const frameData, frameHeaders, frameReset, frameSettings, frameGoAway = 0, 1, 3, 4, 7

type h2Reply func(stream uint32) []byte

func frame(kind, flags byte, stream uint32, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream), payload...)
}

func h2OK(stream uint32) []byte { return frame(frameHeaders, 0x5, stream, 0x88) }
func h2GoAway(uint32) []byte    { return frame(frameGoAway, 0, 0, make([]byte, 8)...) }
func h2Reset(code byte) h2Reply {
	return func(stream uint32) []byte { return frame(frameReset, 0, stream, 0, 0, 0, code) }
}

// serveFrames gives first to the first whole request, and 200 to the others.
func serveFrames(l net.Listener, first h2Reply, requests *atomic.Int32) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go answerFrames(conn, first, requests)
	}
}

func answerFrames(conn net.Conn, first h2Reply, requests *atomic.Int32) {
	defer conn.Close()
	_, _ = conn.Write(frame(frameSettings, 0, 0))
	_, err := io.CopyN(io.Discard, conn, 24) // the preface
	for h := make([]byte, 9); err == nil; {
		if _, err = io.ReadFull(conn, h); err != nil {
			return
		}
		_, err = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(h)>>8))
		if endStream := h[4]&1 != 0; endStream && (h[3] == frameData || h[3] == frameHeaders) {
			reply := h2OK
			if requests.Add(1) == 1 {
				reply = first
			}
			_, _ = conn.Write(reply(binary.BigEndian.Uint32(h[5:])))
		}
	}
}

// ownPool returns NewTransport(nil), on the world's network.
func ownPool(w *prumotest.World, http2 bool) *retry.Transport {
	tr := retry.NewTransport(nil)
	pool := tr.Base.(*http.Transport)
	pool.DialContext, pool.Proxy = w.Dial, nil
	if http2 {
		pool.Protocols = new(http.Protocols)
		pool.Protocols.SetUnencryptedHTTP2(true)
	}
	return tr
}

func TestHTTP2SendsAPostAgainOnlyIfItWasNotProcessed(t *testing.T) {
	const protocolError, refusedStream = 1, 7
	for _, tt := range []struct {
		name, body string
		first      h2Reply
		again      bool
	}{
		{"PROTOCOL_ERROR", "order", h2Reset(protocolError), false},
		{"PROTOCOL_ERROR, no body", "", h2Reset(protocolError), false},
		{"GOAWAY", "order", h2GoAway, true},
		{"REFUSED_STREAM", "order", h2Reset(refusedStream), true},
		{"REFUSED_STREAM, no body", "", h2Reset(refusedStream), true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				var requests atomic.Int32
				go serveFrames(w.Listen("stub.invalid"), tt.first, &requests)
				tr := ownPool(w, true)
				tr.Policy.Attempts = 1 // what was not processed is no attempt
				status, err := fetch(tr, newRequest(t.Context(), "POST", strings.NewReader(tt.body)))
				time.Sleep(sec)
				if tt.again && (status != 200 || requests.Load() != 2) || !tt.again && (!errors.Is(err, retry.ErrOutcomeUnknown) || requests.Load() != 1) {
					t.Errorf("fetch() = %d, %v after %d requests, want it sent again = %v", status, err, requests.Load(), tt.again)
				}
			})
		})
	}
}

func TestPostIsSentOnceToAnHTTP2ReplicaAmongHTTP1Ones(t *testing.T) {
	const protocolError = 1
	for name, body := range map[string]string{"a body": "order", "a large body": strings.Repeat("x", 5000), "no body": ""} {
		t.Run(name, func(t *testing.T) {
			var posts, conns atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Connection", "close")
			}))
			server.EnableHTTP2 = true
			server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				if conns.Add(1) > 1 {
					return nil, nil
				}
				return &tls.Config{Certificates: server.TLS.Certificates}, nil // HTTP/1
			}}
			server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
				"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
					answerFrames(conn, h2Reset(protocolError), &posts)
				},
			}
			server.StartTLS()
			defer server.Close()
			client := &http.Client{Transport: retry.NewTransport(server.Client().Transport)}
			defer server.CloseClientConnections()

			resp, err := client.Get(server.URL)
			if err != nil || resp.ProtoMajor != 1 {
				t.Fatalf("the first call got %v, %v; want HTTP/1", resp, err)
			}
			resp.Body.Close()
			if resp, err = client.Post(server.URL, "text/plain", strings.NewReader(body)); err == nil {
				resp.Body.Close()
			}
			if !errors.Is(err, retry.ErrOutcomeUnknown) || posts.Load() != 1 {
				t.Errorf("got %v after %d requests, want an unknown outcome after 1", err, posts.Load())
			}
		})
	}
}

func TestHTTP1DoesNotReplayAPostForAHeaderThatIsNoKey(t *testing.T) {
	for _, tt := range []struct{ name, value string }{{"X-Idempotency-Key", "k1"}, {"Idempotency-Key", ""}} {
		for _, text := range []string{"", "order"} {
			t.Run(tt.name+" "+text, func(t *testing.T) {
				prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
					var received [][]string
					w.Serve("stub.invalid", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
						if r.Method == http.MethodPost {
							received = append(received, r.Header[tt.name])
							panic(http.ErrAbortHandler)
						}
					}))
					tr := ownPool(w, false)
					_, _ = fetch(tr, newRequest(t.Context(), "GET", nil)) // net/http replays only on a reused connection
					req := newRequest(t.Context(), "POST", strings.NewReader(text))
					req.Header.Set(tt.name, tt.value)
					_, err := fetch(tr, req)
					if !errors.Is(err, retry.ErrOutcomeUnknown) || len(received) != 1 || !slices.Equal(received[0], req.Header[tt.name]) {
						t.Errorf("fetch() = %v, and the server got the headers %q; want an unknown outcome, and the header once", err, received)
					}
				})
			})
		}
	}
}

func TestProxyDoesNotRetryAPostForItsClientsKey(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"a 504":                func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) },
		"a dropped connection": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				var keys []string
				w.Serve("backend", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPost {
						keys = append(keys, r.Header.Get("Idempotency-Key"))
						fail(w)
					}
				}))
				proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "backend"})
				proxy.Transport, proxy.ErrorLog = ownPool(w, false), log.New(io.Discard, "", 0)
				for _, method := range []string{"GET", "POST"} {
					req := httptest.NewRequestWithContext(t.Context(), method, "/", nil)
					req.Header.Set("Idempotency-Key", "k1")
					proxy.ServeHTTP(httptest.NewRecorder(), req)
				}
				if !slices.Equal(keys, []string{"k1"}) {
					t.Errorf("the backend got the keys %q, want k1 once", keys)
				}
			})
		})
	}
}

func TestLoopAroundAClient(t *testing.T) {
	status := func(code int, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			for _, name := range header {
				w.Header().Set(name, "1")
			}
			w.WriteHeader(code)
		}
	}
	drop := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	hangs := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	stalls := func(w http.ResponseWriter, r *http.Request) { _ = http.NewResponseController(w).Flush(); hangs(w, r) }
	for _, tt := range []struct {
		name, method  string
		handler       http.HandlerFunc
		clientTimeout time.Duration
		attempts      int // of the Transport
		want          int32
		unknown       bool
	}{
		{name: "a POST loses its answer", method: "POST", handler: drop, want: 1, unknown: true},
		{name: "a POST outlasts AttemptTimeout", method: "POST", handler: hangs, want: 1, unknown: true},
		{name: "a POST outlasts Client.Timeout", method: "POST", handler: hangs, clientTimeout: sec, want: 1},
		{name: "a POST's answer stalls", method: "POST", handler: stalls, want: 1, unknown: true},
		{name: "a POST's answer outlasts Client.Timeout", method: "POST", handler: stalls, clientTimeout: sec, want: 1},
		{name: "a POST gets a 504", method: "POST", handler: status(504), want: 1, unknown: true},
		{name: "a POST gets a 503", method: "POST", handler: status(503), want: 1},
		{name: "a POST gets a refusal", method: "POST", handler: status(503, "X-Request-Refused"), want: 1},
		{name: "a POST gets a 429", method: "POST", handler: status(429), want: 4},
		{name: "a PUT has an unknown outcome", method: "PUT", handler: status(504, "X-Outcome-Unknown"), want: 1, unknown: true},
		{name: "a GET is dropped", method: "GET", handler: drop, want: 4},
		{name: "a GET gets a 503", method: "GET", handler: status(503), want: 4},
		{name: "only the outer loop retries", method: "GET", handler: status(503), attempts: 1, want: 4},
	} {
		t.Run(tt.name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				var received atomic.Int32
				w.Serve("stub.invalid", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { received.Add(1); tt.handler(w, r) }))
				client := &http.Client{Transport: &retry.Transport{Base: w.Transport(), Policy: retry.Policy{Attempts: tt.attempts}}, Timeout: tt.clientTimeout}
				err := retry.Do(t.Context(), retry.Policy{AttemptTimeout: 5 * sec}, func(ctx context.Context) error {
					resp, err := client.Do(newRequest(ctx, tt.method, nil))
					if err != nil {
						return err
					}
					defer resp.Body.Close()
					_, err = io.ReadAll(resp.Body)
					return errors.Join(err, retry.CheckResponse(resp))
				})
				// Client.Timeout may leave only the text of the error.
				if received.Load() != tt.want || tt.clientTimeout == 0 && errors.Is(err, retry.ErrOutcomeUnknown) != tt.unknown {
					t.Errorf("Do() = %v after %d requests, want %d, and an unknown outcome = %v", err, received.Load(), tt.want, tt.unknown)
				}
			})
		})
	}
}

func TestAnswerThatMayBeAboutAnEarlierAttempt(t *testing.T) {
	const unknown = 0
	var (
		lost, timeout, created = reply{err: errReset}, reply{status: 504}, reply{status: 201}
		conflict, busy         = reply{status: 409}, reply{status: 409, retryAfter: "1"}
	)
	for _, tt := range []struct {
		name, method, key string
		deadline          time.Duration
		replies           []reply
		want              int
	}{
		{"the first attempt is still running", "POST", "k", 15 * sec, slices.Concat([]reply{timeout}, slices.Repeat([]reply{busy}, 10), []reply{created}), 201},
		{"behind a proxy's 503", "POST", "k", 15 * sec, []reply{unavailable, busy, created}, 201},
		{"with no Retry-After", "POST", "k", 15 * sec, []reply{lost, conflict, created}, 201},
		{"it outlasts the deadline", "POST", "k", 15 * sec, []reply{timeout, busy}, unknown},
		{"it never ends, and there is no deadline", "POST", "k", 0, []reply{timeout, busy}, unknown},
		{"it outlasts the attempts", "POST", "k", 15 * sec, []reply{lost, conflict}, unknown},
		{"the server then goes down", "POST", "k", 15 * sec, []reply{lost, {err: errRefused}}, unknown},
		{"a replay", "DELETE", "k", 15 * sec, []reply{lost, {status: 404}}, 404},
		{"a conflict at the first attempt", "POST", "k", 15 * sec, []reply{busy, created}, 409},
		{"a conflict after a 503", "POST", "k", 15 * sec, []reply{unavailable, conflict, created}, 409},
		{"a conflict after an attempt that never left", "POST", "k", 15 * sec, []reply{{err: errRefused}, busy, created}, 409},
		{"already deleted", "DELETE", "", 15 * sec, []reply{lost, {status: 404}}, unknown},
		{"never there", "DELETE", "", 15 * sec, []reply{{err: errRefused}, {status: 404}}, 404},
		{"already changed", "PUT", "", 15 * sec, []reply{timeout, {status: 412}}, unknown},
		{"already created", "PUT", "", 15 * sec, []reply{{status: 502}, conflict}, unknown},
		{"a read", "GET", "", 15 * sec, []reply{lost, {status: 412}}, 412},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if tt.deadline > 0 {
					ctx, cancel = context.WithTimeout(ctx, tt.deadline)
					defer cancel()
				}
				s := newStub(tt.replies...)
				req := s.request(ctx, tt.method)
				req.Header.Set("Idempotency-Key", tt.key)
				resp, err := (&retry.Transport{Base: s}).RoundTrip(req)
				if tt.want == unknown && !errors.Is(err, retry.ErrOutcomeUnknown) || tt.want != unknown && (err != nil || resp.StatusCode != tt.want) {
					t.Errorf("RoundTrip() = %v, %v after %d sends, want the status %d, or an unknown outcome for 0", resp, err, len(s.sent), tt.want)
				}
				s.finish(t, resp)
			})
		})
	}
}

func TestConflictWithAReplayOfNetHTTPIsRetried(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		var requests atomic.Int32
		w.Serve("stub.invalid", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			switch requests.Add(1) {
			case 2:
				panic(http.ErrAbortHandler)
			case 3:
				w.WriteHeader(http.StatusConflict)
			}
		}))
		tr := ownPool(w, false)
		for range 2 {
			req := newRequest(t.Context(), "POST", strings.NewReader("order"))
			req.Header.Set("Idempotency-Key", "k1")
			if status, err := fetch(tr, req); status != 200 {
				t.Errorf("fetch() = %d, %v, want 200", status, err)
			}
		}
	})
}

func TestCommitWithAnUnknownOutcomeIsNotRepeated(t *testing.T) {
	for name, err := range map[string]error{
		"08007":                sqlState("08007"),
		"40003":                errors.Join(sqlState("40003"), context.DeadlineExceeded),
		"08007 after a reset":  errors.Join(sqlState("08007"), errReset),
		"marked by the caller": retry.OutcomeUnknown(errReset),
	} {
		t.Run(name, func(t *testing.T) {
			s := play(err)
			if got := retry.Do(t.Context(), retry.Policy{Sleep: noSleep}, s.op); !same(got, err) || s.calls != 1 || retry.IsTransient(err) {
				t.Errorf("Do() = %v after %d calls, want the error after 1", got, s.calls)
			}
		})
	}
}

func TestALostWriteStaysUnknownWhateverEndsItsRetry(t *testing.T) {
	noSuchHost := &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}
	for name, tt := range map[string]struct {
		first   reply
		unknown bool
	}{
		"after a reset": {reply{err: errReset}, true},
		"after a 504":   {reply{status: http.StatusGatewayTimeout}, true},
		"after a 429":   {reply{status: http.StatusTooManyRequests}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				base := newStub(tt.first, reply{err: noSuchHost})
				req := base.request(t.Context(), http.MethodPost)
				req.Header.Set("Idempotency-Key", "k")
				_, err := fetch(retry.NewTransport(base), req)
				if !errors.Is(err, noSuchHost) || errors.Is(err, retry.ErrOutcomeUnknown) != tt.unknown {
					t.Errorf("got %v; want the lookup's error, and ErrOutcomeUnknown: %v", err, tt.unknown)
				}
			})
		})
	}
}
