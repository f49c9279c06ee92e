package app

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener accepts connections that live in memory, and so on a fake clock.
type pipeListener struct {
	conns   chan net.Conn
	closing sync.Once
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.closing.Do(func() { close(l.conns) })
	return nil
}

func (l *pipeListener) dial() net.Conn {
	client, server := net.Pipe()
	l.conns <- server
	return client
}

func TestStopAnswersABusyKeepAliveConnectionAndClosesAnIdleOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		get := func(conn net.Conn) (closing bool) {
			fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: test\r\n\r\n")
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				t.Fatalf("the request was dropped: %v", err)
			}
			return resp.Close
		}
		a := &app{settings: settings{Timeout: time.Minute}, log: slog.New(slog.DiscardHandler)}
		listener := &pipeListener{conns: make(chan net.Conn)}
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error, 1)
		go func() {
			served <- a.serveHTTP(ctx, listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		}()
		busy, idle := listener.dial(), listener.dial()
		if get(busy) || get(idle) {
			t.Error("a connection was closed before the stop")
		}

		stop()
		began := time.Now()
		time.Sleep(idleGrace / 2)
		if !get(busy) {
			t.Error("an answer during the stop lacks Connection: close")
		}
		if err := <-served; !errors.Is(err, context.Canceled) || time.Since(began) != idleGrace {
			t.Errorf("serveHTTP() = %v after %v, want it cancelled after %v", err, time.Since(began), idleGrace)
		}
	})
}
