package prumogrpc

import (
	"cmp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/prumo/prumo/errmap"
)

// ownStatus returns the status that a handler chose to send, or nil if it chose
// none. status.FromError does not fit: it finds a status inside any error, and
// sends that error's whole text.
func ownStatus(err error) *status.Status {
	switch err := err.(type) { //nolint:errorlint // see above
	case nil:
		return status.New(codes.OK, "")
	case *callError: // its code and text are about another call
	case interface{ GRPCStatus() *status.Status }:
		if st := err.GRPCStatus(); st.Code() != codes.OK {
			return st
		}
	}
	return nil
}

// blamesServer reports whether code is what a 5xx is in HTTP.
func blamesServer(code codes.Code) bool {
	switch code {
	case codes.Unknown, codes.Internal, codes.DataLoss, codes.Unimplemented, codes.Unavailable, codes.DeadlineExceeded:
		return true
	default:
		return code > codes.Unauthenticated // not a standard code
	}
}

// public returns what a caller may see of a handler's status. One that blames the
// server may have come from another service, or hold the text of any error, so it
// keeps only its code and its wait.
func public(st *status.Status) *status.Status {
	if !blamesServer(st.Code()) {
		return st
	}
	bare := status.New(st.Code(), st.Code().String())
	if p := readPushback(nil, st); p.invited {
		bare, _ = bare.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(p.wait)}) // fails only for OK
	}
	return bare
}

// toStatus converts resp, with gRPC's standard details.
func toStatus(resp errmap.Response, domain string) *status.Status {
	var details []protoadapt.MessageV1
	if reason := toReason(resp.Code); reason != "" {
		details = append(details, &errdetails.ErrorInfo{Reason: reason, Domain: validUTF8(domain)})
	}
	if resp.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(resp.RetryAfter)})
	}
	if len(resp.Fields) > 0 {
		bad := new(errdetails.BadRequest)
		for _, f := range resp.Fields {
			bad.FieldViolations = append(bad.FieldViolations, &errdetails.BadRequest_FieldViolation{
				Field:       toFieldPath(validUTF8(f.Field)),
				Description: validUTF8(f.Message),
			})
		}
		details = append(details, bad)
	}

	code := codes.Code(resp.GRPCCode())
	st := status.New(code, cmp.Or(validUTF8(resp.Message), code.String()))
	if detailed, err := st.WithDetails(details...); err == nil {
		return detailed
	}
	return st
}

// validUTF8 replaces the bytes that protobuf refuses to encode in a string.
func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
