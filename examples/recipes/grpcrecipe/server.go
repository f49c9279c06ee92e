package grpcrecipe

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
)

// Server has the interceptors for a gRPC server. Both fields are required.
// Put them first in their chains, so that they cover the other interceptors.
type Server struct {
	Logger *slog.Logger
	Mapper *errmap.Mapper
}

// Unary is a [grpc.UnaryServerInterceptor].
func (s Server) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (resp any, err error) {
	err = s.serve(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		resp, err = handler(ctx, req)
		return err
	})
	return resp, err
}

// Stream is a [grpc.StreamServerInterceptor].
func (s Server) Stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.serve(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handler(srv, serverStream{stream, ctx})
	})
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s serverStream) Context() context.Context { return s.ctx }

func (s Server) serve(ctx context.Context, method string, call func(context.Context) error) error {
	start, id := time.Now(), incomingID(ctx)
	// In a header, the id would turn off the retries in callers' service
	// configs: gRPC repeats a call only if it failed before any header.
	_ = grpc.SetTrailer(ctx, metadata.Pairs(idKey, id))
	ctx, release := logctx.Hold(logctx.WithID(ctx, id))
	defer release()

	st := s.run(ctx, call)
	s.Logger.Log(ctx, level(st.Code()), "rpc",
		"method", method, "code", st.Code().String(), "detail", st.Message(), "duration", time.Since(start))
	return st.Err()
}

func (s Server) run(ctx context.Context, call func(context.Context) error) (st *status.Status) {
	defer func() {
		if v := recover(); v != nil {
			s.Logger.ErrorContext(ctx, "panic", "error", v, "stack", string(debug.Stack()))
			st = status.New(codes.Internal, "internal error")
		}
	}()
	return answer(ctx, s.Mapper, call(ctx))
}

func incomingID(ctx context.Context) string {
	if ids := metadata.ValueFromIncomingContext(ctx, idKey); len(ids) == 1 && logctx.ValidID(ids[0]) {
		return ids[0]
	}
	return logctx.NewID()
}

func level(code codes.Code) slog.Level {
	switch code {
	case codes.Unknown, codes.Internal, codes.DataLoss, codes.Unimplemented, codes.Unavailable, codes.DeadlineExceeded:
		return slog.LevelError
	default:
		return slog.LevelInfo
	}
}
