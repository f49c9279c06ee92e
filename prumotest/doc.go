// Package prumotest puts a service through an incident in a unit test. Real
// net/http servers and clients run on a network in memory, in the virtual time of
// [testing/synctest], under load and faults. The service need not use prumo.
//
// # A world
//
// [Run] makes a [World]. [World.Serve] gives a handler a host name, and
// [World.Start] does the same for a service that runs itself on a listener. The
// code under test reaches them through [World.Client], [World.Transport] or
// [World.Dial]. A dependency that is not HTTP, such as a database, is a fake that
// calls a [Port].
//
// Every time in this package is a [time.Duration] since the world began. A span
// includes its start, and not its end.
//
// # Faults and load
//
// Inject schedules a [Fault] for a [Host], one [Replica] or a [Port].
// [World.Load] makes calls at a given rate, and returns [Calls] for the test to
// judge. A failed test prints its seed and a timeline.
//
// # The review
//
// [Review] puts a service through a standard set of incidents, and reports its flaws.
//
// # Virtual time
//
// The clock moves only when every goroutine waits for a timer, a channel or the
// world's network. So CPU time costs nothing: a service has no capacity unless
// SetCapacity gives it one, or it sleeps.
//
// The clock also stands still while a goroutine waits for a mutex, a real socket
// or a channel that was made outside the world. If that lasts, the test fails with
// the cause and the line.
package prumotest
