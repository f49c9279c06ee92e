package prumogrpc

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/shed"
)

// Server is the configuration of a gRPC server: pass its Options to
// [grpc.NewServer]. The zero value is ready to use.
//
// # Request ids
//
// Each call gets a request id, which the caller receives in the x-request-id
// trailer. It is the id that is already in the context, or else the caller's
// x-request-id metadata, or else a new one. An id is ignored if [logctx.ValidID]
// refuses it, or if it was sent more than once.
//
// # Errors
//
// An error that has a GRPCStatus method is sent as it is, if its code blames the
// caller. The codes that blame the server are Unknown, Internal, DataLoss,
// Unimplemented, Unavailable and DeadlineExceeded. Such a status keeps its code and
// RetryInfo, and its text goes only to the log. A status is not sent at all if it
// came from a [Client], or is wrapped in another error.
//
// Every other error, and a panic, goes to [errmap.Mapper.Run]. The status gets the
// code and the message of the [errmap.Response], and these details:
//   - Code becomes an ErrorInfo, with a reason in UPPER_SNAKE_CASE.
//   - Fields become a BadRequest, with paths such as items[0].price.
//   - RetryAfter becomes pushback. A handler that returns such an error must not
//     set the trailer too: clients read two values as "do not retry".
//
// Details travel in a trailer, and many clients accept only 8 KiB of trailers.
//
// A failure has the pushback "do not retry" if a call that the handler made, over
// gRPC or HTTP, has an unknown outcome: see [Client]. A handler that returns nil
// after its context has ended has failed with the context's error.
//
// A client that times out cancels its call, and that can reach the server just
// before the server's own deadline. So a cancellation in the last 4% of a call's
// time (10 ms at most) counts as a timeout.
//
// # Access lines
//
// Each call ends with a line that has the message "rpc". Its attributes are
// method, code, detail, duration, and those given to [logctx.Annotate]. Its level is:
//   - Warn, with shed=true, gate and reason, if a gate refused the call;
//   - Warn for an Unavailable that the Mapper gave, and has logged;
//   - Error for any other code that blames the server, and for a response that gRPC
//     could not send;
//   - Info for the rest.
type Server struct {
	// Logger writes the access lines. The default is whatever [slog.Default]
	// returns at the time.
	Logger *slog.Logger

	// Mapper logs and translates errors and panics. The default has no rules,
	// and logs to Logger.
	Mapper *errmap.Mapper

	// GateFor, if not nil, returns the gate for a method, or nil for none. It is
	// given the full name, such as "/shop.Orders/Create". Create the gates once,
	// outside the function. A refused call gets Unavailable, with pushback.
	//
	// A unary call holds a slot until it ends. A stream does so only if the gate
	// has a fixed Limit. Otherwise it gives its slot back at once: it can be
	// refused, but long streams do not use up the gate or change its limit.
	//
	// The standard health service is never gated, because a load balancer would
	// remove a server that is only busy.
	GateFor func(method string) *shed.Gate

	// Domain is the domain of ErrorInfo details, such as "orders.example.com".
	Domain string

	// Distrust ignores the id that callers send. Set it on public endpoints,
	// where clients could forge request ids.
	Distrust bool

	// Trust says whose priority, tenant and calls served to believe. Nil means
	// nobody's: a caller can then lower its priority, and nothing else. It is given
	// the call's context, which has the peer and the metadata. A priority or a tenant
	// that an earlier interceptor put in the context is kept.
	Trust func(context.Context) bool

	// HoldDebug runs each call under [logctx.Hold], so that its Debug lines are
	// written only if it logs an error.
	HoldDebug bool
}

// Options returns the options for [grpc.NewServer]: both interceptors, and a stats
// handler that logs a unary request or response that gRPC refuses, such as one that
// is too large. Chained interceptors in later options run inside these.
func (s Server) Options() []grpc.ServerOption {
	s.Mapper = s.mapper() // one for all calls, as it counts the lines of an outage
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(s.Unary),
		grpc.ChainStreamInterceptor(s.Stream),
		grpc.StatsHandler(endWatcher{s}),
	}
}

// Unary is a [grpc.UnaryServerInterceptor]. [Server.Options] includes it.
func (s Server) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	var resp any
	err := s.serve(ctx, info.FullMethod, (*shed.Gate).Do, func(ctx context.Context) (err error) {
		resp, err = handler(ctx, req)
		return err
	})
	return resp, err
}

// Stream is a [grpc.StreamServerInterceptor]. [Server.Options] includes it.
func (s Server) Stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.serve(stream.Context(), info.FullMethod, admitStream, func(ctx context.Context) error {
		return handler(srv, serverStream{stream, ctx})
	})
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s serverStream) Context() context.Context { return s.ctx }

func (s serverStream) SendMsg(m any) error {
	err := s.ServerStream.SendMsg(m)
	if err != nil {
		recordOf(s.ctx).messageFailed(err, true)
	}
	return err
}

func (s serverStream) RecvMsg(m any) error {
	err := s.ServerStream.RecvMsg(m)
	if err != nil && err != io.EOF { //nolint:errorlint // gRPC never wraps it
		recordOf(s.ctx).messageFailed(err, false)
	}
	return err
}

type (
	handlerFunc = func(context.Context) error
	admitFunc   = func(*shed.Gate, context.Context, handlerFunc) error
)

func (s Server) serve(ctx context.Context, method string, admit admitFunc, handle handlerFunc) error {
	r := recordOf(ctx)
	watched := r != nil && !r.intercepted.Swap(true) // by an endWatcher, and not the record of an outer call
	if !watched {
		r = &record{method: method, start: time.Now()}
		r.intercepted.Store(true)
		ctx = context.WithValue(ctx, recordKey{}, r)
	}
	id := s.requestID(ctx)
	// In a header, the id would turn off the caller's built-in retries: gRPC
	// repeats a call only if it failed before any header.
	_ = grpc.SetTrailer(ctx, metadata.Pairs(idKey, id)) // fails only if the call has ended
	ctx, annotations := logctx.CollectAnnotations(logctx.WithID(ctx, id))
	release := func() {}
	if s.HoldDebug {
		ctx, release = logctx.Hold(ctx)
	}
	finish := func() {
		s.logAccess(ctx, r, annotations())
		release()
	}

	r.status = s.run(ctx, r, func(ctx context.Context) error {
		ctx = s.withCaller(ctx)
		if gate := s.gate(method); gate != nil {
			return admit(gate, ctx, handle)
		}
		return handle(ctx)
	})
	sent := r.status
	if !r.mapped {
		sent = public(sent)
	}
	if watched && sent.Code() == codes.OK {
		r.finish.Store(&finish)
	} else {
		finish()
	}
	return sent.Err()
}

// run calls handle, and returns the call's status.
func (s Server) run(ctx context.Context, r *record, handle handlerFunc) (st *status.Status) {
	ctx, syncCancel, stop := withDeadlineCause(ctx)
	defer stop()

	var err error
	resp := s.mapper().Run(ctx, func(ctx context.Context) error {
		err = handle(ctx)
		syncCancel()
		if st = r.broken.Load(); st != nil {
			return nil
		}
		if err == nil {
			err = ctx.Err() // the work may have been abandoned
		}
		if st = ownStatus(err); st != nil {
			return nil
		}
		return asTimeout(ctx, err)
	})
	if st.Code() == codes.Canceled && timedOut(ctx) {
		st = status.FromContextError(context.DeadlineExceeded) // from a stream's Recv or Send
	}
	r.mapped = st == nil

	switch {
	case !r.mapped && st.Code() == codes.OK:
	case r.doNotRetry.Load() || resp.Header.Get("X-Outcome-Unknown") != "": // see errmap.Mapper.Translate
		setPushback(ctx, doNotRetry)
		resp.RetryAfter = 0
	case resp.RetryAfter > 0:
		setPushback(ctx, millis(resp.RetryAfter))
	}
	if !r.mapped {
		return st
	}
	if resp.Status != http.StatusInternalServerError { // whose error may be unsafe to unwrap: it may have a cycle
		r.refusal = refusalAttrs(err)
	}
	return toStatus(resp, s.Domain)
}

func (s Server) mapper() *errmap.Mapper {
	if s.Mapper == nil {
		return &errmap.Mapper{Logger: s.Logger}
	}
	return s.Mapper
}
