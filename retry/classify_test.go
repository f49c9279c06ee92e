package retry_test

import (
	"context"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/prumo/prumo/retry"
)

func TestIsTransient(t *testing.T) {
	socket := func(errno syscall.Errno) error {
		return &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", errno)}
	}
	get := func(err error) error { return &url.Error{Op: "Get", URL: "/", Err: err} }
	status := func(code int) error { return &retry.StatusError{Status: code} }

	transient := []error{
		context.DeadlineExceeded, os.ErrDeadlineExceeded, socket(syscall.ETIMEDOUT),
		get(wrap(context.DeadlineExceeded)), // this url.Error's own Timeout is false
		socket(syscall.ECONNREFUSED), socket(syscall.ECONNRESET), socket(syscall.ECONNABORTED), socket(syscall.EPIPE),
		socket(syscall.EHOSTUNREACH), socket(syscall.ENETUNREACH), socket(syscall.EHOSTDOWN), socket(syscall.ENETDOWN), socket(syscall.ENETRESET),
		socket(10050), socket(10051), socket(10052), socket(10053), socket(10054),
		socket(10058), socket(10060), socket(10061), socket(10064), socket(10065),
		&net.DNSError{IsTemporary: true}, &net.DNSError{IsTimeout: true},
		driver.ErrBadConn,
		sqlState("08000"), sqlState("08006"), sqlState("57P01"), sqlState("57P02"), sqlState("57P03"), sqlState("53300"),
		get(io.EOF), get(wrap(io.ErrUnexpectedEOF)), get(&net.OpError{Op: "write", Err: net.ErrClosed}),
		status(408), status(429), status(502), status(503), status(504),
		hinted(1),
		errors.Join(status(404), status(503)), errors.Join(socket(syscall.EACCES), errReset),
	}
	permanent := []error{
		errNotFound, context.Canceled, get(context.Canceled), &net.OpError{Op: "dial", Err: context.Canceled},
		io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, errors.Join(get(errNotFound), io.EOF), get(nil), get(opaque{errNotFound}),
		get(errors.New(`malformed HTTP response "http2: client connection lost"`)),
		errors.New("http: server closed idle connection"), errors.New("connection refused"),
		socket(syscall.EACCES), socket(syscall.EMFILE), socket(10013), os.ErrNotExist,
		&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}, &net.AddrError{Err: "missing port"},
		get(x509.UnknownAuthorityError{}), &net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")},
		sql.ErrNoRows, sqlState("23505"), sqlState("40001"), sqlState("57014"), sqlState("57P04"), sqlState("53100"), sqlState("22008"), sqlState(""),
		status(301), status(400), status(404), status(500), status(501),
		hinted(0), hinted(-1),
	}
	for _, errno := range []syscall.Errno{64, 109, 121, 1225, 1231, 1232, 1236} {
		if runtime.GOOS == "windows" {
			transient = append(transient, socket(errno))
		} else if errno != syscall.EHOSTDOWN { // 64 on macOS
			permanent = append(permanent, socket(errno))
		}
	}

	for want, errs := range map[bool][]error{true: transient, false: permanent} {
		for _, err := range errs {
			t.Run(fmt.Sprintf("%T %.60v", err, err), func(t *testing.T) {
				for _, err := range []error{err, wrap(err), errors.Join(errNotFound, err)} {
					if got := retry.IsTransient(err); got != want {
						t.Errorf("IsTransient(%q) = %v, want %v", err, got, want)
					}
				}
			})
		}
	}
	if retry.IsTransient(nil) {
		t.Error("IsTransient(nil) = true, want false")
	}
}

// A peer starts a server on the loopback interface, and returns its URL and a
// transport that trusts it.
type peer func(*testing.T) (string, *http.Transport)

func serve(t *testing.T, http2 bool, h http.HandlerFunc) (*httptest.Server, *http.Transport) {
	srv := httptest.NewUnstartedServer(h)
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	if srv.EnableHTTP2 = http2; http2 {
		srv.StartTLS()
	} else {
		srv.Start()
	}
	t.Cleanup(srv.Close)
	return srv, srv.Client().Transport.(*http.Transport)
}

// hangUp reads an HTTP/1 request, sends text and closes the connection.
func hangUp(text string, reset bool) peer {
	return func(t *testing.T) (string, *http.Transport) {
		srv, base := serve(t, false, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, text)
			if reset {
				_ = conn.(*net.TCPConn).SetLinger(0)
			}
		})
		return srv.URL, base
	}
}

// HTTP/2 frames begin with a length (3 bytes), a type, flags and a stream (4).
const (
	settings    = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	resetStream = "\x00\x00\x04\x03\x00" // the stream and an error code follow
)

// awaitHeaders reads frames up to the next request, and returns its stream.
func awaitHeaders(r io.Reader) (stream string, ok bool) {
	const headersType = 1
	head := make([]byte, 9)
	for head[3] != headersType {
		if _, err := io.ReadFull(r, head); err != nil {
			return "", false
		}
		_, _ = io.CopyN(io.Discard, r, int64(head[1])<<8|int64(head[2]))
	}
	return string(head[5:]), true
}

// sendFrames answers an HTTP/2 request with raw frames, and closes the connection.
func sendFrames(frames string) peer {
	return func(t *testing.T) (string, *http.Transport) {
		srv, base := serve(t, false, func(w http.ResponseWriter, _ *http.Request) {
			conn, rw, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = rw.Discard(len("SM\r\n\r\n")) // the server took the rest of the preface for a request
			awaitHeaders(rw)
			_, _ = io.WriteString(conn, settings+frames)
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		})
		base.Protocols = new(http.Protocols)
		base.Protocols.SetUnencryptedHTTP2(true)
		base.DisableKeepAlives = true // or the next attempt may pick this dying connection
		return srv.URL, base
	}
}

func stall(http2 bool) peer {
	return func(t *testing.T) (string, *http.Transport) {
		srv, base := serve(t, http2, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		base.ResponseHeaderTimeout = 5 * ms
		return srv.URL, base
	}
}

func TestErrorsFromRealSockets(t *testing.T) {
	const resetStream1 = resetStream + "\x00\x00\x00\x01" + "\x00\x00\x00" // and the last byte of the code
	tests := []struct {
		name      string
		peer      peer
		transient bool
	}{
		{"refused", func(t *testing.T) (string, *http.Transport) {
			// The port of a connection's client end is ours, yet nobody listens on it.
			srv, base := serve(t, false, http.NotFound)
			conn, err := net.Dial("tcp", srv.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { conn.Close() })
			return "http://" + conn.LocalAddr().String(), base
		}, true},
		{"reset", hangUp("", true), true},
		{"dropped before the headers", hangUp("", false), true},
		{"dropped after the status line", hangUp("HTTP/1.1 200 OK\r\n", false), true},
		{"dropped inside a header's name", hangUp("HTTP/1.1 200 OK\r\nContent-Ty", false), true},
		{"dropped inside a header's value", hangUp("HTTP/1.1 200 OK\r\nContent-Type: te", false), true},
		{"not HTTP", hangUp("SSH-2.0-OpenSSH\r\n", false), false},
		{"stalled", stall(false), true},

		{"HTTP2 dropped before the headers", sendFrames(""), true},
		{"HTTP2 dropped inside the headers", sendFrames("\x00\x00\x20\x01\x04\x00\x00\x00\x01\x88"), true},
		{"HTTP2 dropped after GOAWAY", sendFrames("\x00\x00\x08\x07\x00\x00\x00\x00\x00" + "\x00\x00\x00\x01\x00\x00\x00\x00"), true},
		{"HTTP2 stream closed", sendFrames(resetStream1 + "\x00"), true},
		{"HTTP2 stream cancelled", sendFrames(resetStream1 + "\x08"), true},
		{"HTTP2 stream needs HTTP1", sendFrames(resetStream1 + "\x0d"), false},
		{"HTTP2 handler aborted", func(t *testing.T) (string, *http.Transport) {
			srv, base := serve(t, true, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			return srv.URL, base
		}, true},
		{"HTTP2 stalled", stall(true), true},

		{"untrusted certificate", func(t *testing.T) (string, *http.Transport) {
			srv, _ := serve(t, true, http.NotFound)
			return srv.URL, new(http.Transport)
		}, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			addr, base := tt.peer(t)
			defer base.CloseIdleConnections()
			_, err := (&http.Client{Transport: base}).Get(addr)
			if err == nil || retry.IsTransient(err) != tt.transient {
				t.Errorf("IsTransient(%v) = %v, want an error and %v", err, retry.IsTransient(err), tt.transient)
			}
			for _, retryable := range []func(error) bool{nil, retry.IsTransient} {
				tr := &retry.Transport{Base: base, Policy: retry.Policy{Attempts: 2, Sleep: noSleep, Retryable: retryable}}
				if _, err = (&http.Client{Transport: tr}).Get(addr); errors.Is(err, retry.ErrExhausted) != tt.transient {
					t.Errorf("through Transport: %v, want retried = %v", err, tt.transient)
				}
			}
		})
	}
}

func TestResponseThatBreaksOffAtAnyByteIsRetried(t *testing.T) {
	const head = "HTTP/1.1 103\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 12\r\nX-Folded: a\r\n b\r\n\r\n"
	for n := range len(head) {
		t.Run(strconv.Quote(head[max(n-12, 0):n]), func(t *testing.T) {
			addr, base := hangUp(head[:n], false)(t)
			_, err := fetch(&retry.Transport{Base: base, Policy: retry.Policy{Attempts: 2, Sleep: noSleep}}, get(t.Context(), addr))
			gaveUp(t, err, 2, retry.ErrExhausted)
		})
	}
}

func TestProxyThatRefusesConnect(t *testing.T) {
	for status, attempts := range map[int]int32{403: 1, 407: 1, 500: 1, 408: 4, 429: 4, 502: 4, 503: 4, 504: 4} {
		for _, method := range []string{"GET", "POST"} {
			t.Run(method+" "+http.StatusText(status), func(t *testing.T) {
				var connects atomic.Int32
				proxy, base := serve(t, false, func(w http.ResponseWriter, _ *http.Request) {
					connects.Add(1)
					w.WriteHeader(status)
				})
				base.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }
				req, _ := http.NewRequestWithContext(t.Context(), method, "https://behind.invalid/", nil)
				if _, err := fetch(&retry.Transport{Base: base, Policy: retry.Policy{Sleep: noSleep}}, req); err == nil || connects.Load() != attempts {
					t.Errorf("fetch() = %v after %d attempts, want an error after %d", err, connects.Load(), attempts)
				}
			})
		}
	}
}

// The test fails if Go changes the text of one of these errors.
func TestErrorsKnownOnlyByTheirText(t *testing.T) {
	for _, tt := range []struct {
		text      string
		http2     bool
		neverSent bool // the server hangs up before the request is written, and otherwise stays silent
	}{
		{"http: server closed idle connection", false, true},
		{"http2: client conn could not be established", true, true},
		{"http2: client connection lost", true, false},
	} {
		t.Run(tt.text, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				servers := make(chan net.Conn, 10)
				base := &http.Transport{
					Protocols: new(http.Protocols),
					HTTP2:     &http.HTTP2Config{SendPingTimeout: sec, PingTimeout: sec},
					DialContext: func(context.Context, string, string) (net.Conn, error) {
						client, server := net.Pipe()
						servers <- server
						go func() { _, _ = io.Copy(io.Discard, server) }()
						return client, nil
					},
				}
				base.Protocols.SetHTTP1(!tt.http2)
				base.Protocols.SetUnencryptedHTTP2(tt.http2)
				ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
					if tt.neverSent {
						(<-servers).Close()
						synctest.Wait()
					}
				}})

				_, err := (&http.Client{Transport: base}).Do(newRequest(ctx, "POST", nil))
				if !retry.IsTransient(err) || !strings.HasSuffix(err.Error(), tt.text) {
					t.Errorf("Do() = %v, want this error, and transient", err)
				}
				_, err = fetch(&retry.Transport{Base: base}, newRequest(ctx, "POST", nil))
				if errors.Is(err, retry.ErrExhausted) != tt.neverSent {
					t.Errorf("a POST through Transport: %v, want retried = %v", err, tt.neverSent)
				}
			})
		})
	}
}

// net/http retries a refused stream by itself, for about a minute.
func TestRefusedStreamIsTransient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var protocols http.Protocols
		protocols.SetUnencryptedHTTP2(true)
		base := &http.Transport{Protocols: &protocols, DialContext: func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go func() {
				_, _ = io.CopyN(io.Discard, server, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
				for greeting := settings; ; greeting = "" {
					stream, ok := awaitHeaders(server)
					if !ok {
						return
					}
					go func() { _, _ = io.WriteString(server, greeting+resetStream+stream+"\x00\x00\x00\x07") }()
				}
			}()
			return client, nil
		}}
		defer base.CloseIdleConnections()
		_, err := (&http.Client{Transport: base}).Do(newRequest(t.Context(), "GET", nil))
		if !retry.IsTransient(err) || !strings.Contains(err.Error(), "REFUSED_STREAM") {
			t.Errorf("Do() = %v, want a transient REFUSED_STREAM", err)
		}
	})
}
