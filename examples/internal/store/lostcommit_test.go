package store

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prumo/prumo/examples/internal/pgtest"
)

func TestCommitWhoseResponseIsLostIsNotADuplicate(t *testing.T) {
	u, err := url.Parse(pgtest.Start(t).NewDatabase())
	if err != nil {
		t.Fatal(err)
	}
	var loseNext atomic.Bool
	u.Host = proxy(t, u.Host, func(response []byte) bool {
		return bytes.Contains(response, []byte("COMMIT\x00")) && loseNext.Swap(false)
	})
	s := open(t, u.String())

	loseNext.Store(true)
	if err := s.register(t, "k1", p1); err != nil || loseNext.Load() {
		t.Errorf("Registrar() = %v, with a response lost = %t; want nil and true", err, !loseNext.Load())
	}
	s.wantRows(t, rows{1, 1, 1})
}

// proxy forwards connections to target, and closes one instead of forwarding a
// response for which lose returns true.
func proxy(t *testing.T, target string, lose func(response []byte) bool) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if err != nil {
			t.Error(err)
			return
		}
		wg.Go(func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		})
		for buf := make([]byte, 32<<10); ; {
			n, err := server.Read(buf)
			if err != nil || lose(buf[:n]) {
				return
			}
			_, _ = client.Write(buf[:n])
		}
	}
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { forward(client) })
		}
	})
	return listener.Addr().String()
}
