package prumogrpc

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/logctx"
)

// A record is what a server knows about one call. It is in the call's context.
type record struct {
	method string
	start  time.Time

	doNotRetry atomic.Bool                   // see markInDoubt
	broken     atomic.Pointer[status.Status] // what gRPC sent by itself, after a message failed
	unsent     atomic.Bool                   // that message was a response

	status  *status.Status // what the interceptor returned
	refusal []slog.Attr    // not empty if a gate refused the call
	mapped  bool           // the mapper has logged the error

	intercepted atomic.Bool            // an interceptor of this package has begun
	finish      atomic.Pointer[func()] // writes the line of a success, once gRPC has sent it
}

type recordKey struct{}

func recordOf(ctx context.Context) *record {
	r, _ := ctx.Value(recordKey{}).(*record)
	return r
}

// messageFailed notes an error from sending or receiving a message. gRPC ends the
// call with it at once, whatever the handler does next.
func (r *record) messageFailed(err error, sending bool) {
	st := status.Convert(err)
	switch st.Code() {
	case codes.OK, codes.Canceled, codes.DeadlineExceeded, codes.Unavailable: // the call had already ended
	default:
		if r.broken.CompareAndSwap(nil, st) {
			r.unsent.Store(sending)
		}
	}
}

// endWatcher is a [stats.Handler]. gRPC decodes a unary request before the
// interceptors and sends the response after them, so only this sees either fail.
type endWatcher struct{ Server }

func (endWatcher) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (endWatcher) HandleConn(context.Context, stats.ConnStats)                       {}

func (endWatcher) TagRPC(ctx context.Context, info *stats.RPCTagInfo) context.Context {
	return context.WithValue(ctx, recordKey{}, &record{method: info.FullMethodName, start: time.Now()})
}

func (w endWatcher) HandleRPC(ctx context.Context, event stats.RPCStats) {
	end, ok := event.(*stats.End)
	if !ok {
		return
	}
	r := recordOf(ctx)
	if !r.intercepted.Swap(true) {
		r.status = status.Convert(end.Error)
		w.logAccess(logctx.WithID(ctx, w.requestID(ctx)), r, nil)
	} else if finish := r.finish.Load(); finish != nil {
		r.messageFailed(end.Error, true)
		r.status = status.Convert(end.Error)
		(*finish)()
	}
}

// logAccess writes the access line. An annotation cannot replace one of its keys.
func (s Server) logAccess(ctx context.Context, r *record, annotations []slog.Attr) {
	attrs := append([]slog.Attr{
		slog.String("method", r.method),
		slog.String("code", r.status.Code().String()),
		slog.Any("detail", detailOf(r.status)),
		slog.Duration("duration", time.Since(r.start)),
	}, r.refusal...)
	annotations = slices.DeleteFunc(annotations, func(a slog.Attr) bool {
		return slices.ContainsFunc(attrs, func(own slog.Attr) bool { return own.Key == a.Key })
	})
	// Bind adds the id even if the logger's handler is not from logctx.
	logctx.Bind(ctx, s.Logger).LogAttrs(ctx, r.level(), "rpc", append(attrs, annotations...)...)
}

// detailOf returns private text as an error, from which logctx removes the secrets
// of any URL.
func detailOf(st *status.Status) any {
	if blamesServer(st.Code()) {
		return errors.New(st.Message())
	}
	return st.Message()
}

func (r *record) level() slog.Level {
	switch code := r.status.Code(); {
	case r.refusal != nil, r.mapped && code == codes.Unavailable:
		return slog.LevelWarn // these come in floods, and the mapper limits its own lines
	case r.unsent.Load(), blamesServer(code):
		return slog.LevelError
	default:
		return slog.LevelInfo
	}
}
