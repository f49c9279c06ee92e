// Package prumo is the front page of four independent packages that make a
// service fail predictably, test without infrastructure, and explain itself
// when it breaks. It has no API of its own: import the ones you need.
//
//   - [github.com/prumo/prumo/config] loads settings from the
//     environment, reports every problem at once, and keeps secrets unprinted.
//   - [github.com/prumo/prumo/retry] repeats calls that failed for a
//     passing reason, without multiplying the load during an outage.
//   - [github.com/prumo/prumo/logctx] puts the request's id on every
//     log line, and shows Debug lines only for the requests that fail.
//   - [github.com/prumo/prumo/errmap] turns an error into an answer
//     that is safe for the caller, and a log line that holds all of it.
//
// [github.com/prumo/prumo/pedidos] is a small domain to try them on.
//
// # How they fit
//
// None imports another, or anything outside the standard library. They meet at
// its seams:
//
//   - A context carries the deadline that retry respects and the id that logctx
//     adds.
//   - errmap logs through log/slog with the request's context, so its line has
//     the id, and brings out the Debug lines that logctx was holding.
//   - retry.Transport and logctx.Transport are http.RoundTrippers, and stack.
//   - An error with a method RetryAfter() time.Duration asks for a wait. retry
//     obeys one and returns one when it gives up; errmap answers it with a 503
//     and a Retry-After header.
//
// The example wires all four around the domain, and is meant to be copied.
package prumo
