// Package shed keeps a service useful under overload. A [Gate] limits how many
// calls run at once, lets a burst wait its turn, and refuses the calls that could
// not finish in time.
//
// # In front of a handler
//
// The zero Gate measures its own limit. Use one for each class of work, inside
// the middleware that sets the request's deadline:
//
//	gate := &shed.Gate{}
//	mux.Handle("POST /orders", deadline.Wrap(gate.Wrap(createOrder)))
//
// A refused request gets a 503 with Retry-After, or what Gate.Refuse writes.
//
// # Around a dependency
//
// [Gate.Do] runs any function. With a fixed Gate.Limit it is a bulkhead: a slow
// dependency can hold no more than that many calls. A refusal matches
// [ErrOverloaded].
//
// # The queue
//
// A free slot goes to the highest [Priority], then to the tenant with the fewest
// calls running ([WithTenant]), then to the request with the most calls served
// ([MarkServed]). [Middleware] and [Transport] carry all three across services.
// Among equals the oldest goes first, but in an overload the newest. When the
// overload lasts, or nothing is answered, refusals become quick.
//
// # The measured limit
//
// The limit starts at 64, and follows the calls that are running until latency rises
// with their number. It then stays a little above the least number that gives the
// full throughput. The gate never cancels a call.
//
// Unlike a fixed Limit, a measured one can be exceeded:
//   - by calls that hang while later ones are answered, up to 10,000;
//   - by one call now and then, while nothing moves;
//   - by calls that have little time to wait, while no bottleneck is known;
//   - by [High] calls, so that they win a bottleneck that other gates share;
//   - by requests that have waited for a slow client. See [Gate.Wrap].
//
// When there are enough calls to keep the cores busy, the gate calls
// [runtime.Gosched] before each one. That is how it sees an overload of the CPU.
//
// # Testing
//
// A Gate works in [testing/synctest]. Bubbles may use the same Gate one after
// another, but not at the same time.
package shed
