// Package serve runs an HTTP server that stops without losing a request, and
// gives each request a deadline.
//
// # Running and stopping
//
// [Run] replaces ListenAndServe and Shutdown. It serves until its context ends,
// and then finishes the requests on every connection that it has accepted:
//
//	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
//	defer stop()
//	err := serve.Run(ctx, &http.Server{Addr: ":8080", Handler: mux}, &serve.Options{Linger: 5 * time.Second})
//
// Behind a load balancer, use [Ready] as the readiness probe, and set
// [Options.Linger] to the time that the balancer needs to stop sending
// connections.
// A handler that does not end by itself, such as a stream, should watch [Stopping].
//
// Run also retires old connections, so that new replicas get traffic, and cuts off
// clients that stop reading.
//
// # Deadlines
//
// [Deadline] ends a request's context after a timeout, or sooner if the caller
// sends a shorter timeout in a header:
//
//	mux.Handle("POST /orders", serve.Deadline{Timeout: time.Second}.Wrap(createOrder))
//
// It works with or without Run.
package serve
