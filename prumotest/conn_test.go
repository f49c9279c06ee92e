package prumotest_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prumo/prumo/prumotest"
)

func withConnection(t *testing.T, test func(t *testing.T, w *prumotest.World, client, server net.Conn)) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		l := w.Listen("stock")
		client, err := w.Dial(t.Context(), "tcp", "stock:5432")
		if err != nil {
			t.Fatal(err)
		}
		server, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		test(t, w, client, server)
	})
}

func wantOpError(t *testing.T, what string, err, want error) {
	t.Helper()
	if _, ok := errors.AsType[*net.OpError](err); !ok || !errors.Is(err, want) {
		t.Errorf("%s = %v, want a *net.OpError with %v", what, err, want)
	}
}

func TestAConnectionDeliversEveryByteAndHalfCloses(t *testing.T) {
	withConnection(t, func(t *testing.T, w *prumotest.World, client, server net.Conn) {
		sent := make([]byte, 3<<20)
		_, _ = rand.NewChaCha8([32]byte{byte(w.Seed())}).Read(sent)
		go func() {
			_, _ = client.Write(sent)
			_ = client.(interface{ CloseWrite() error }).CloseWrite()
		}()
		go func() {
			all, _ := io.ReadAll(server)
			_, _ = server.Write(all)
			server.Close()
		}()
		if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("read %d of %d bytes back: %v", len(got), len(sent), err)
		}
	})
}

func TestAWriteWaitsForAReaderUntilItsDeadline(t *testing.T) {
	withConnection(t, func(t *testing.T, w *prumotest.World, _, server net.Conn) {
		_ = server.SetWriteDeadline(time.Now().Add(second))
		w.At(500*ms, func() { _ = server.SetWriteDeadline(time.Now().Add(2 * second)) })
		n, err := server.Write(make([]byte, 1<<20))
		wantOpError(t, "Write", err, os.ErrDeadlineExceeded)
		if n != 256<<10 || w.Now() != 2500*ms {
			t.Errorf("wrote %d bytes by %v, want 256 KiB by 2.5s", n, w.Now())
		}
	})
}

func TestHowAReadEnds(t *testing.T) {
	tests := []struct {
		name string
		act  func(w *prumotest.World, client, server net.Conn)
		want error
	}{
		{"deadline", func(_ *prumotest.World, c, _ net.Conn) { _ = c.SetDeadline(time.Now()) }, os.ErrDeadlineExceeded},
		{"own close", func(_ *prumotest.World, c, _ net.Conn) { c.Close() }, net.ErrClosed},
		{"close with data unread", func(_ *prumotest.World, c, s net.Conn) { _, _ = c.Write([]byte("x")); s.Close() }, syscall.ECONNRESET},
		{"down", func(w *prumotest.World, _, _ net.Conn) { w.Host("stock").Inject(prumotest.Down(), 0, forever) }, syscall.ECONNRESET},
		{"close of a silent connection", func(w *prumotest.World, c, s net.Conn) {
			w.Host("stock").Inject(prumotest.Silence(), 0, forever)
			s.Close()
			_ = c.SetReadDeadline(time.Now().Add(time.Hour))
		}, os.ErrDeadlineExceeded},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			withConnection(t, func(t *testing.T, w *prumotest.World, client, server net.Conn) {
				w.At(second, func() { tt.act(w, client, server) })
				_, err := client.Read(make([]byte, 1))
				wantOpError(t, "Read", err, tt.want)
			})
		})
	}
}

func TestOnlyTheSecondWriteToAClosedPeerFails(t *testing.T) {
	withConnection(t, func(t *testing.T, _ *prumotest.World, client, server net.Conn) {
		server.Close()
		if _, err := client.Write([]byte("x")); err != nil {
			t.Errorf("the first Write = %v", err)
		}
		_, err := client.Write([]byte("x"))
		wantOpError(t, "the second Write", err, syscall.EPIPE)
	})
}

func TestNames(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		w.Serve("Stock", text("api"))
		w.Serve("stock:9090", text("admin"))
		l := w.Listen("other")
		go func() { _ = http.Serve(l, text("other")) }()
		for url, want := range map[string]string{"http://stock": "api", "https://STOCK:8443": "api", "http://stock:9090": "admin", "http://" + l.Addr().String(): "other"} {
			if got, err := get(t.Context(), w.Client(), url); got != want {
				t.Errorf("%s gave %q, %v, want %q", url, got, err, want)
			}
		}
		_, err := get(t.Context(), w.Client(), "http://nobody")
		if dns, ok := errors.AsType[*net.DNSError](err); !ok || !dns.IsNotFound {
			t.Errorf("an unknown name gave %v, want a DNSError", err)
		}
	})
}

func TestLargeBodiesCountAsOneAttempt(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		echo := w.Serve("echo", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		}))
		w.Serve("refuses", http.NotFoundHandler())
		body := strings.Repeat("\x01", 2<<20)
		post := func(url string) func(int) *http.Request {
			return func(int) *http.Request { return httptest.NewRequest(http.MethodPost, url, strings.NewReader(body)) }
		}
		calls := w.Load(
			prumotest.Load{Request: post("http://echo"), Burst: 2},
			prumotest.Load{Request: post("http://echo"), Burst: 2, Transport: w.Transport()},
			prumotest.Load{Request: post("http://echo"), Burst: 2, Transport: w.TransportHTTP2()},
		)
		if got := echo.Attempts(0, forever); calls.Success() < 1 || got != 6 {
			t.Errorf("%v, in %d attempts, want 6", calls, got)
		}
		if err := w.Load(prumotest.Load{Request: post("http://refuses"), Burst: 1})[0].Err; !errors.Is(err, prumotest.StatusError(404)) {
			t.Errorf("a server that reads nothing gave %v, want its status", err)
		}
	})
}

func TestMisusePanicsWithTheFix(t *testing.T) {
	misuses := map[string]func(w *prumotest.World){
		"not a host name":    func(w *prumotest.World) { w.Serve("http://stock", nil) },
		"would never happen": func(w *prumotest.World) { w.Port("db").Inject(prumotest.Down(), 5*second, 2*second) },
		"call a Port": func(w *prumotest.World) {
			w.Listen("stock")
			w.Host("stock").Inject(prumotest.Hang(), 0, forever)
		},
		"runs its own server": func(w *prumotest.World) {
			w.Host("stock").Inject(prumotest.Hang(), 0, forever)
			w.Listen("stock")
		},
		"not apply to a port": func(w *prumotest.World) { w.Port("db").Inject(prumotest.Silence(), 0, forever) },
		"from 0 to 1":         func(*prumotest.World) { prumotest.Hang().Share(20) },
		"such as 99":          func(*prumotest.World) { prumotest.Calls{}.Percentile(0.99) },
		"exactly one of":      func(w *prumotest.World) { w.Load(prumotest.Load{Rate: 1, To: second}) },
		"no call would begin": func(w *prumotest.World) { w.Load(prumotest.Load{URL: "http://stock", Rate: 1}) },
		"needs a host":        func(w *prumotest.World) { w.Load(prumotest.Load{URL: "/orders", Burst: 1}) },
	}
	for want, misuse := range misuses {
		t.Run(want, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				defer func() {
					if got, _ := recover().(string); !strings.Contains(got, want) {
						t.Errorf("the panic was %q", got)
					}
				}()
				misuse(w)
			})
		})
	}
}
