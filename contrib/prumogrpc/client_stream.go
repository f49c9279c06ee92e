package prumogrpc

import (
	"context"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// Stream is a [grpc.StreamClientInterceptor]. It sends the same metadata as Unary.
// It never retries, because only the caller knows where a broken stream should
// resume, so it does not use Policy or Hosts. Its errors are as private as those
// of a unary call.
func (c *Client) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(withOutgoingMetadata(ctx, 0), desc, cc, method, opts...)
	if err != nil {
		return nil, streamError(ctx, err, nil, true)
	}
	return clientStream{stream, ctx, slices.Contains(c.Idempotent, method)}, nil
}

type clientStream struct {
	grpc.ClientStream
	ctx        context.Context // the caller's: the stream's own ends with the stream
	idempotent bool
}

func (s clientStream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err == nil || err == io.EOF { //nolint:errorlint // gRPC's callers compare with ==
		return err
	}
	return streamError(s.ctx, err, nil, s.idempotent)
}

func (s clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err == nil || err == io.EOF { //nolint:errorlint // gRPC's callers compare with ==
		return err
	}
	return streamError(s.ctx, err, s.Trailer(), s.idempotent)
}

func streamError(ctx context.Context, err error, trailer metadata.MD, repeatable bool) error {
	e := newAttemptError(ctx, err, trailer, repeatable)
	failure := &callError{err: e, status: e.status}
	if e.inDoubt {
		failure.markInDoubt(ctx)
	} else if e.transient {
		failure.retryAfter = e.wait
	}
	return failure
}
