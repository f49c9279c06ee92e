package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/response"
)

// Options configures [Run]. A nil *Options is the same as the zero value.
type Options struct {
	// Listener is where connections come from. If it is nil, Run listens on the
	// server's Addr, over TCP. Run always closes it, even if it cannot start.
	Listener net.Listener

	// Linger is how long Run keeps accepting connections after its context ends,
	// while [Ready] answers 503. It gives load balancers time to notice the stop.
	// See also [ErrNoLinger].
	Linger time.Duration

	// Grace is how long Run waits, after Linger, for requests and hijacked
	// connections to end. The default is 20 seconds.
	Grace time.Duration

	// Logger gets the lines "listening" and "stopping", and the errors of
	// [Ready]'s checks. If writing one blocks, the server goes on after half a
	// second. The default is [slog.Default].
	//
	// If Logger is set and the server's ErrorLog is not, Logger also gets
	// net/http's own messages, at Warn.
	Logger *slog.Logger
}

// ErrNoLinger makes [Run] skip [Options.Linger], if it is the cause of the end of
// Run's context. Use it for Ctrl-C, with [context.WithCancelCause].
var ErrNoLinger = errors.New("serve: stop without lingering")

const (
	defaultGrace         = 20 * time.Second
	defaultHeaderTimeout = 10 * time.Second

	// The client should be the one to close an idle connection, or it may send a
	// request just as the server closes. Go's client does so after 90 seconds,
	// Google Cloud's balancer after 10 minutes, and Envoy after an hour.
	defaultIdleTimeout = 70 * time.Minute

	maxLogWait = 500 * time.Millisecond
)

// Run serves srv until ctx ends, and then shuts it down gracefully:
//
//  1. The [Stopping] channel is closed, and [Ready] answers 503. Run keeps
//     serving for [Options.Linger]. HTTP/1 responses have "Connection: close".
//  2. Run closes the listener, and waits for requests on the open connections.
//     A new connection has 5 seconds to send a request's header, and one that
//     has been used has half a second. HTTP/2 responses bring a GOAWAY.
//  3. The functions given to [http.Server.RegisterOnShutdown] start. Idle HTTP/2
//     clients get a GOAWAY too, and a second to disconnect.
//  4. Run returns nil when every handler has returned and every connection is
//     closed, including hijacked ones.
//
// The end of ctx does not cancel requests. If [Options.Grace] runs out, Run
// cancels them, allows a quarter of a second for their responses, and closes all
// connections. Then it returns, even if a handler is still running. The error
// counts the requests and connections, and matches [context.DeadlineExceeded].
//
// If the listener fails, Run stops from step 2 and returns the listener's error.
// Do not call srv.Shutdown or srv.Close: Run then stops in the same way, but may
// lose requests, and its error matches [http.ErrServerClosed].
//
// Run retires a connection that is 5 to 15 seconds old, at random, and has brought
// 50 requests or got a 503, so that a balancer of connections chooses again. It only
// asks the client to move, with "Connection: close" or a GOAWAY that refuses nothing.
//
// A write fails if 16 KiB of it cannot be sent in 30 seconds. A write deadline
// replaces that limit, whether it is srv.WriteTimeout or is set through
// [http.ResponseController]. A hijacked connection has no limit. Buffers on the way
// hide progress: with Linux's, an HTTP/1 client must read about 5 KiB a second.
//
// Run serves TLS and HTTP/2 if srv.TLSConfig has Certificates, GetCertificate or
// GetConfigForClient. A listener that does its own TLS works too.
//
// Run modifies srv, which cannot be used again. It wraps Handler, BaseContext,
// ConnContext and ConnState, so yours are still called. If ReadHeaderTimeout is 0,
// Run sets it to 10 seconds, or to ReadTimeout if that is shorter. If IdleTimeout
// is 0, Run sets it to 70 minutes. Neither timeout limits a stream.
func Run(ctx context.Context, srv *http.Server, opts *Options) error {
	o := *cmp.Or(opts, &Options{})
	ln, err := listen(srv, o)
	if err != nil {
		if o.Listener != nil {
			o.Listener.Close()
		}
		return fmt.Errorf("serve: %w", err)
	}
	setDefaults(srv, o.Logger)

	stopping, beginStop := context.WithCancel(ctx)
	defer beginStop()
	s := &server{http: srv, logger: cmp.Or(o.Logger, slog.Default()), stopping: stopping}
	s.installHooks(ctx, ln)
	defer s.cancelRequests(ending.ErrShutdown)

	<-logAsync(ctx, s.logger, slog.LevelInfo, "listening", "addr", ln.Addr().String())
	var serveErr error
	served := make(chan struct{})
	go func() {
		defer close(served)
		defer beginStop()
		switch err := srv.Serve(ln); {
		case errors.Is(err, http.ErrServerClosed):
			s.closedOutside = true
			serveErr = fmt.Errorf("serve: %w; to stop it, end Run's context, and give each Run a new server", err)
		case !ln.stopped.Load():
			serveErr = fmt.Errorf("serve: serving on %v: %w", ln.Addr(), err)
		}
	}()

	<-stopping.Done()
	if errors.Is(context.Cause(ctx), ErrNoLinger) {
		o.Linger = 0
	}
	grace := cmp.Or(o.Grace, defaultGrace)
	logged := logAsync(ctx, s.logger, slog.LevelInfo, "stopping", "linger", o.Linger, "grace", grace)
	defer func() { <-logged }()
	select {
	case <-time.After(o.Linger):
	case <-served:
	}

	drainStart := time.Now()
	s.draining.Store(true)
	ln.stop(served)
	return errors.Join(serveErr, s.drain(drainStart, grace))
}

// Stopping returns a channel that is closed when [Run] begins to stop. A stream
// should end then, so that its client reconnects to another replica.
//
// ctx must come from a request that Run serves. For any other context Stopping
// returns nil, which a select never chooses.
func Stopping(ctx context.Context) <-chan struct{} {
	if c := connOf(ctx); c != nil {
		return c.server.stopping.Done()
	}
	return nil
}

func setDefaults(srv *http.Server, logger *slog.Logger) {
	if srv.ReadHeaderTimeout == 0 {
		srv.ReadHeaderTimeout = defaultHeaderTimeout
		if srv.ReadTimeout > 0 {
			srv.ReadHeaderTimeout = min(defaultHeaderTimeout, srv.ReadTimeout)
		}
	}
	srv.IdleTimeout = cmp.Or(srv.IdleTimeout, defaultIdleTimeout)
	if srv.WriteTimeout <= 0 { // a stream's deadline cannot end a write that blocks the whole connection
		http2 := *cmp.Or(srv.HTTP2, &http.HTTP2Config{})
		http2.WriteByteTimeout = cmp.Or(http2.WriteByteTimeout, response.StallTimeout)
		srv.HTTP2 = &http2
	}
	if srv.ErrorLog == nil && logger != nil {
		srv.ErrorLog = slog.NewLogLogger(logger.Handler(), slog.LevelWarn)
	}
}

// logAsync writes a line on another goroutine, so that a blocked log, such as a
// full pipe, cannot block the server. The channel is closed when the line has
// been written, or after maxLogWait.
func logAsync(ctx context.Context, logger *slog.Logger, level slog.Level, msg string, args ...any) <-chan struct{} {
	wait, written := context.WithTimeout(context.Background(), maxLogWait)
	go func() {
		defer written()
		logger.Log(ctx, level, msg, args...)
	}()
	return wait.Done()
}
