// Package grpcrecipe connects prumo to grpc-go. Copy it into your service.
//
// [Server] gives each call an id and a log line, and answers errors through
// errmap. [Client] passes the id on and retries Unavailable. Use both: it is
// the client that keeps an upstream's status from reaching your own callers.
package grpcrecipe

// idKey is the metadata key that carries the id.
const idKey = "x-request-id"
