package app

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// idleGrace is how long a stop leaves idle connections open. On a busy one the
// next request is already on its way, and closing it at once would drop that.
const idleGrace = 500 * time.Millisecond

// serveHTTP serves until ctx ends, and then until every connection that it
// accepted has had its answer.
//
// Server.Shutdown is not enough for that: it hangs up on a connection that was
// accepted and whose request had not been read yet.
func (a *app) serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	var open sync.WaitGroup
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if ctx.Err() != nil {
				w.Header().Set("Connection", "close")
			}
			handler.ServeHTTP(w, r)
		}),
		ReadTimeout:    a.Timeout,
		WriteTimeout:   2*a.Timeout + time.Second, // room to answer a request that timed out
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed, http.StateHijacked:
				open.Done()
			}
		},
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()

	a.log.InfoContext(ctx, "listening", "endereco", listener.Addr().String())
	err := server.Serve(listener)

	a.log.InfoContext(ctx, "stopping")
	closeIdle := time.AfterFunc(idleGrace, func() { server.SetKeepAlivesEnabled(false) })
	defer closeIdle.Stop()
	open.Wait() // the server's timeouts bound this
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
