package prumogrpc

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/retry"
)

// An attemptTrace records how far one attempt got. The code does not show that:
// Unavailable can mean no connection, a broken connection, or a server's answer.
type attemptTrace struct {
	header, trailer metadata.MD
	peer            peer.Peer
	finished        bool
}

// notConnected is the peer's address until gRPC replaces it.
var notConnected net.Addr = new(net.TCPAddr)

// options returns opts, and the options that fill in t.
func (t *attemptTrace) options(opts []grpc.CallOption) []grpc.CallOption {
	t.peer.Addr = notConnected
	return append(slices.Clip(opts),
		grpc.Header(&t.header), grpc.Trailer(&t.trailer), grpc.Peer(&t.peer),
		grpc.OnFinish(func(error) { t.finished = true }))
}

// neverSent reports whether the attempt provably did not leave this process. gRPC
// sets the peer once it has opened a stream. The finished flag proves that gRPC
// got the options: a later interceptor could have dropped them.
func (t *attemptTrace) neverSent() bool { return t.finished && t.peer.Addr == notConnected }

// failure describes an attempt that failed with err. ctx is the attempt's.
func (t *attemptTrace) failure(ctx context.Context, err error, idempotent bool) *attemptError {
	e := newAttemptError(ctx, err, t.trailer, idempotent || t.neverSent())
	if e.status.Code() == codes.Unavailable {
		// Every response has a content-type, in its header or its only trailer.
		e.unanswered = len(t.header) == 0 && len(t.trailer) == 0
	}
	return e
}

// An attemptError is the failure of one attempt, or of a stream.
type attemptError struct {
	err    error // from gRPC
	status *status.Status
	pushback
	transient  bool // another attempt may succeed
	repeatable bool // another attempt cannot do the work twice
	unanswered bool // the server was unreachable, or silent until the deadline
	inDoubt    bool // the work may have been done, and nobody should try again
}

func newAttemptError(ctx context.Context, err error, trailer metadata.MD, repeatable bool) *attemptError {
	e := &attemptError{err: err, status: status.Convert(err), repeatable: repeatable}
	e.pushback = readPushback(trailer, e.status)
	code := e.status.Code()
	e.unanswered = (code == codes.DeadlineExceeded || code == codes.Canceled) && timedOut(ctx)
	switch code {
	case codes.Unavailable:
		e.transient = true
	case codes.ResourceExhausted, codes.Aborted:
		e.transient = e.invited
	case codes.Internal, codes.Canceled, codes.DeadlineExceeded:
		e.transient = e.unanswered || len(trailer) == 0 && wasCutOff(e.status)
	}
	// A server that gives a wait has said that a retry is safe.
	inconclusive := e.transient || code == codes.DeadlineExceeded
	e.inDoubt = inconclusive && !repeatable && !e.invited || e.forbidden && blamesServer(code)
	return e
}

// wasCutOff reports whether a server or a proxy ended the stream with no status.
// Only the text tells that from a local failure, such as a message that cannot be
// decoded.
func wasCutOff(st *status.Status) bool {
	return strings.HasPrefix(st.Message(), "stream terminated by RST_STREAM") ||
		strings.HasPrefix(st.Message(), "server closed the stream without sending trailers")
}

func (e *attemptError) Error() string { return e.err.Error() }
func (e *attemptError) Unwrap() error { return e.err }

// marked returns e with the mark that tells package retry whether it is transient.
func (e *attemptError) marked() error {
	if e.transient {
		return retry.After(e, e.wait)
	}
	return retry.Permanent(e)
}

// ErrorType returns the code's standard name. OpenTelemetry uses this method for
// its error.type attribute. A server can send any number, so the rest share a name.
func (e *attemptError) ErrorType() string {
	return cmp.Or(code.Code_name[e.status.Proto().GetCode()], "_OTHER")
}

// Is lets code that does not know gRPC, such as errmap, recognize a timeout.
func (e *attemptError) Is(target error) bool {
	return target == context.DeadlineExceeded && e.status.Code() == codes.DeadlineExceeded
}
