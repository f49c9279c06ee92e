package prumogrpc

import (
	"reflect"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
)

// These functions accept a nil connection, which has no target and no service config.

func targetOf(cc *grpc.ClientConn) string {
	if cc == nil {
		return ""
	}
	return cc.CanonicalTarget()
}

// hasBuiltInRetries reports whether gRPC itself retries code. Call it after an
// attempt: a new connection has no service config yet.
func hasBuiltInRetries(cc *grpc.ClientConn, method string, code codes.Code) bool {
	if cc == nil {
		return false
	}
	policy := cc.GetMethodConfig(method).RetryPolicy
	return policy != nil && policy.RetryableStatusCodes[code] && !retriesDisabled(cc)
}

// retriesDisabled reports whether cc has [grpc.WithDisableRetry], which grpc-go has
// no API to ask about. If the field is ever renamed, the answer is the one that
// cannot multiply attempts.
func retriesDisabled(cc *grpc.ClientConn) bool {
	field := reflect.ValueOf(cc).Elem().FieldByName("dopts")
	if field.Kind() == reflect.Struct {
		field = field.FieldByName("disableRetry")
	}
	return field.Kind() == reflect.Bool && field.Bool()
}

func waitsForReady(cc *grpc.ClientConn, method string, opts []grpc.CallOption) bool {
	for _, opt := range slices.Backward(opts) { // the last one wins
		if opt, ok := opt.(grpc.FailFastCallOption); ok {
			return !opt.FailFast
		}
	}
	if cc == nil {
		return false
	}
	configured := cc.GetMethodConfig(method).WaitForReady
	return configured != nil && *configured
}
