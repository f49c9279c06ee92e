package prumogrpc

import (
	"context"
	"slices"
	"strconv"

	"google.golang.org/grpc/metadata"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/shed"
)

const (
	idKey       = "x-request-id"
	attemptsKey = "grpc-previous-rpc-attempts" // from gRFC A6
)

// shedKeys are the names that [shed.Inject] sets.
var shedKeys = []string{"x-request-priority", "x-request-tenant", "x-request-calls-served"}

// requestID returns the id for an incoming call.
func (s Server) requestID(ctx context.Context) string {
	if id := logctx.ID(ctx); logctx.ValidID(id) {
		return id
	}
	if ids := metadata.ValueFromIncomingContext(ctx, idKey); !s.Distrust && len(ids) == 1 && logctx.ValidID(ids[0]) {
		return ids[0]
	}
	return logctx.NewID()
}

// withCaller puts the caller's priority, tenant and calls served in the context. It
// takes them out of the metadata, so that a handler cannot forward forged ones.
func (s Server) withCaller(ctx context.Context) context.Context {
	get := func(key string) []string { return metadata.ValueFromIncomingContext(ctx, key) }
	if !slices.ContainsFunc(shedKeys, func(key string) bool { return get(key) != nil }) {
		return shed.Extract(ctx, get, false)
	}
	md, _ := metadata.FromIncomingContext(ctx) // a copy
	for _, key := range shedKeys {
		md.Delete(key)
	}
	return metadata.NewIncomingContext(shed.Extract(ctx, get, s.Trust != nil && s.Trust(ctx)), md)
}

// withOutgoingMetadata describes ctx's request to the next service, for an attempt
// that follows the given number of others.
func withOutgoingMetadata(ctx context.Context, previousAttempts int) context.Context {
	md, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		md = metadata.MD{}
	}
	// gRPC may fail the whole call for an id that is not valid.
	if id := logctx.ID(ctx); logctx.ValidID(id) && len(md.Get(idKey)) == 0 {
		md.Set(idKey, id)
	}
	for _, key := range shedKeys {
		md.Delete(key)
	}
	shed.Inject(ctx, func(key, value string) { md.Set(key, value) })
	if md.Delete(attemptsKey); previousAttempts > 0 {
		md.Set(attemptsKey, strconv.Itoa(previousAttempts))
	}
	return metadata.NewOutgoingContext(ctx, md)
}
