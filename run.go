package prumo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/serve"
)

// spare is the time that a stop allows beyond a timeout, for its answer.
const spare = 5 * time.Second

// Main runs the service until SIGTERM or Ctrl-C. Ctrl-C skips the linger, and a
// second signal ends the process at once. If [Service.Run] fails, Main logs the
// error and exits with status 1.
//
// Main makes the service's logger the default of package slog, so that a line
// from [slog.InfoContext] has the request's id.
func (s *Service) Main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancelCause(context.Background())
	go func() {
		sig := <-signals
		signal.Stop(signals)
		if sig == os.Interrupt {
			stop(serve.ErrNoLinger)
		}
		stop(nil)
	}()

	s.once.Do(s.start)
	slog.SetDefault(s.logger)
	if err := s.Run(ctx); err != nil {
		s.logger.Error("service failed", "error", err)
		os.Exit(1)
	}
}

// Run serves until ctx ends or a task fails. It handles no signals. Requests and
// tasks get the values of ctx. To stop, it:
//
//  1. answers 503 at /readyz, and keeps serving for Linger;
//  2. stops accepting connections, and finishes the requests that it accepted,
//     for up to 20 seconds, or the longest timeout and 5 seconds if that is more;
//  3. cancels the tasks, and waits for them, for up to Timeout and 5 seconds.
//
// It returns nil if all of that went well. A Service runs only once.
func (s *Service) Run(ctx context.Context) error {
	public, admin, err := s.listen()
	if err != nil {
		return fmt.Errorf("prumo: %w", err)
	}
	s.once.Do(s.start)
	linger, longest := max(cmp.Or(s.Linger, defaultLinger), 0), s.longestTimeout()
	grace := max(20*time.Second, longest+spare)
	s.logSettings(ctx, linger, grace)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stopAdmin := s.startAdmin(ctx, admin)
	stopTasks := s.startTasks(ctx, stop)

	defer s.endStreams(nil)
	go s.endStreamsAfter(ctx, linger, longest)

	srv := cmp.Or(s.Server, new(http.Server))
	if srv.Handler == nil {
		srv.Handler = s.handler
	}
	if srv.BaseContext == nil {
		base := logctx.WithID(context.WithoutCancel(ctx), "") // each request has its own id
		srv.BaseContext = func(net.Listener) context.Context { return base }
	}
	err = serve.Run(ctx, srv, &serve.Options{Listener: public, Linger: linger, Grace: grace, Logger: s.logger})
	stop(nil)
	err = errors.Join(err, stopTasks(s.timeout()+spare), stopAdmin())
	if shared := s.sharedTransport(); shared != nil {
		shared.CloseIdleConnections()
	}
	return err
}

// endStreamsAfter cancels the streams when the other requests have had their time.
func (s *Service) endStreamsAfter(running context.Context, linger, timeout time.Duration) {
	<-running.Done()
	if errors.Is(context.Cause(running), serve.ErrNoLinger) {
		linger = 0
	}
	select {
	case <-time.After(linger + timeout):
		s.endStreams(ending.ErrShutdown)
	case <-s.streams.Done():
	}
}

// listen makes the checks that can fail before anything runs. admin may be nil.
func (s *Service) listen() (public, admin net.Listener, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ran {
		return nil, nil, errors.New("Run was called twice; make a new Service for each run")
	}
	if s.Timeout < 0 {
		return nil, nil, errors.New("Service.Timeout is negative; for a route with no deadline, set Route.Stream")
	}
	s.ran = true

	if public = s.Listener; public == nil {
		addr := cmp.Or(s.Addr, cmp.Or(s.Server, new(http.Server)).Addr, defaultAddr)
		if public, err = listen("Addr", addr); err != nil {
			return nil, nil, err
		}
	}
	if s.AdminAddr != "" {
		if admin, err = listen("AdminAddr", s.AdminAddr); err != nil {
			public.Close()
			return nil, nil, err
		}
	}
	return public, admin, nil
}

func listen(field, addr string) (net.Listener, error) {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf(`%w; set Service.%s to a free address, such as "localhost:8081"`, err, field)
	}
	return ln, nil
}

func (s *Service) longestTimeout() time.Duration {
	longest := s.timeout()
	for _, rt := range s.routes {
		longest = max(longest, rt.Timeout)
	}
	return longest
}

// logSettings logs what is in force, so that no default is hidden.
func (s *Service) logSettings(ctx context.Context, linger, grace time.Duration) {
	s.logger.InfoContext(ctx, "settings", "timeout", s.timeout(), "linger", linger, "grace", grace,
		"tenants", s.Tenant != nil, "trust", s.Trust != nil, "checks", len(s.Ready), "tasks", len(s.tasks))
	for _, rt := range s.routes {
		gate := "none"
		if rt.Gate != nil {
			gate = rt.Gate.Name
		}
		s.logger.InfoContext(ctx, "route", "pattern", rt.pattern, "timeout", rt.Timeout,
			"priority", rt.Priority.String(), "gate", gate, "max_body", rt.MaxBody)
	}
}
