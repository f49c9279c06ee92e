// Package prumogrpc connects prumo to grpc-go, through interceptors.
//
// [Server] gives each call a request id and an access line, turns errors and
// panics into statuses that are safe to send, and sheds excess load. [Client]
// sends the id, the priority and the tenant to the next service, and retries the
// calls that are safe to repeat.
//
// Put a Client on every outgoing connection of a service that has a Server.
// grpc-go uses one type for a status that it received and for one from
// status.Error. So without the Client, a handler that returns the error of an
// outgoing call passes on its code, such as an Unauthenticated that was about this
// service's own token.
//
// # Pushback
//
// Pushback is a server's request to wait before the next attempt. It has two
// standard forms: the trailer grpc-retry-pushback-ms, which the retries built into
// gRPC obey, and a RetryInfo detail in the status. Server sends both. Client waits
// for the longer one, with up to a fifth more as jitter, and then starts its backoff
// again. A trailer that is negative, malformed or repeated means "do not retry".
//
// # When not to use this
//
// Streams are never retried, and no call is hedged. For spans and for metrics
// about calls, add otelgrpc's stats handlers.
package prumogrpc
