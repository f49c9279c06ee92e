// Package prumo makes an HTTP service fail predictably, test without
// infrastructure, and explain itself when it breaks:
//
//	app := &prumo.Service{Addr: ":8080", Errors: errmap.Mapper{Rules: rules}}
//	orders := newOrders(app.Client(nil))
//	app.Handle("POST /orders", orders.create)
//	app.Go("outbox", orders.deliver)
//	app.Main()
//
// A [Service] is the packages below, put together in the one right order. It is
// no framework: handlers are those of net/http, and return an error. Each package
// also works alone. None imports another, or anything outside the standard library.
//
//   - [github.com/prumo/prumo/serve] gives requests a deadline, reports
//     readiness, and stops a server without losing a request.
//   - [github.com/prumo/prumo/shed] limits concurrent work and sheds the
//     excess load, by priority and tenant.
//   - [github.com/prumo/prumo/retry] retries transient errors, without
//     multiplying the load during an outage.
//   - [github.com/prumo/prumo/errmap] turns an error into a response
//     that is safe for the caller, and logs the whole error.
//   - [github.com/prumo/prumo/logctx] puts the request's id on every
//     log line, and can show Debug lines only for the requests that fail.
//
// Three more are for a program to call itself:
//
//   - [github.com/prumo/prumo/config] loads settings from the
//     environment, reports every problem at once, and never prints a secret.
//   - [github.com/prumo/prumo/idempotency] gives a repeated POST its
//     effect once.
//   - [github.com/prumo/prumo/prumotest] puts any service through an
//     incident, in a unit test.
package prumo
