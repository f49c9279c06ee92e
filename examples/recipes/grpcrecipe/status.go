package grpcrecipe

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/retry"
)

// answer returns the status to send for a handler's error.
//
// Only a bare status counts as the handler's own. status.FromError will not do
// here: it finds one under any wrapper, and sends the wrapper's text with it.
func answer(ctx context.Context, mapper *errmap.Mapper, err error) *status.Status {
	switch own := err.(type) { //nolint:errorlint // see above
	case nil:
		return status.New(codes.OK, "")
	case upstreamError: // another server's status, whose code and text are about another call
	case interface{ GRPCStatus() *status.Status }:
		if st := own.GRPCStatus(); st.Code() != codes.OK {
			return st
		}
	}
	return toStatus(mapper.Report(ctx, err))
}

// toStatus carries all of resp but its Type, in gRPC's standard details.
func toStatus(resp errmap.Response) *status.Status {
	var details []protoadapt.MessageV1
	if resp.Code != "" {
		details = append(details, &errdetails.ErrorInfo{Reason: resp.Code})
	}
	if resp.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(resp.RetryAfter)})
	}
	if len(resp.Fields) > 0 {
		bad := new(errdetails.BadRequest)
		for _, f := range resp.Fields {
			bad.FieldViolations = append(bad.FieldViolations,
				&errdetails.BadRequest_FieldViolation{Field: f.Field, Description: f.Message})
		}
		details = append(details, bad)
	}

	code := codes.Code(resp.GRPCCode())
	st := status.New(code, cmp.Or(resp.Message, code.String()))
	if detailed, err := st.WithDetails(details...); err == nil {
		return detailed
	}
	return st // some text is not UTF-8
}

// An upstreamError is the failure of a call made through [Client]. It is a
// status to package status, and still a *retry.Error to errmap.
type upstreamError struct{ error }

func (e upstreamError) Unwrap() error { return e.error }

// GRPCStatus says why the retries stopped or, if they merely ran out, how the
// last attempt failed.
func (e upstreamError) GRPCStatus() *status.Status {
	switch {
	case errors.Is(e.error, context.Canceled), errors.Is(e.error, context.DeadlineExceeded):
		return status.FromContextError(e.error)
	case errors.Is(e.error, retry.ErrOpen):
		return status.New(codes.Unavailable, e.Error())
	default:
		return status.Convert(e.error)
	}
}
