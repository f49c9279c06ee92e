package grpcrecipe

import (
	"context"
	"io"
	"slices"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

// Client has the interceptors for a connection to one dependency.
type Client struct {
	// Policy governs unary calls. Leave its Retryable nil.
	Policy retry.Policy

	// Idempotent lists the full names of the methods that are safe to repeat.
	// Others get one attempt, since Unavailable does not mean that nothing ran.
	Idempotent []string
}

// Unary is a [grpc.UnaryClientInterceptor]. It retries Unavailable, obeying
// the server's RetryInfo, and attempts that outlast the AttemptTimeout.
func (c Client) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	policy := c.Policy
	if !slices.Contains(c.Idempotent, method) {
		policy.Attempts = 1
	}
	return upstream(retry.Do(outgoingID(ctx), policy, func(ctx context.Context) error {
		err := invoke(ctx, method, req, reply, cc, opts...)
		if st := status.Convert(err); st.Code() == codes.Unavailable {
			return retry.After(err, retryDelay(st))
		}
		return err
	}))
}

// Stream is a [grpc.StreamClientInterceptor]. It retries nothing: only the
// caller knows where a broken stream should resume.
func (Client) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(outgoingID(ctx), desc, cc, method, opts...)
	if err != nil {
		return nil, upstream(err)
	}
	return clientStream{stream}, nil
}

type clientStream struct{ grpc.ClientStream }

func (s clientStream) SendMsg(m any) error { return upstream(s.ClientStream.SendMsg(m)) }
func (s clientStream) RecvMsg(m any) error { return upstream(s.ClientStream.RecvMsg(m)) }

func upstream(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // callers find the end of a stream with ==
		return err
	}
	return upstreamError{err}
}

// outgoingID skips an id that is not valid, which gRPC might refuse to send
// along with the whole call.
func outgoingID(ctx context.Context) context.Context {
	md, _ := metadata.FromOutgoingContext(ctx)
	if id := logctx.ID(ctx); logctx.ValidID(id) && len(md.Get(idKey)) == 0 {
		return metadata.AppendToOutgoingContext(ctx, idKey, id)
	}
	return ctx
}

func retryDelay(st *status.Status) time.Duration {
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
}
