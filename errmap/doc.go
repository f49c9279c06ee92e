/*
Package errmap turns errors into responses that are safe to show to callers.

An error's text may contain a query, a file path or a password, so errmap treats
it as private. The caller gets only what a rule wrote, and the log gets the error.
The code that returns errors does not need to import this package.

A [Mapper] holds the rules. [Is] makes one for a sentinel error, and [As] for a
type. [Mapper.Translate] lists the errors that need no rule, such as a deadline.

Over HTTP, [Mapper.Handler] lets a handler return its error, [Mapper.Recover]
catches the panics of other handlers, and [Mapper.Mux] handles the 404 and 405 of
a ServeMux. For gRPC, queues and jobs there are [Mapper.Report] and [Mapper.Run],
and for a command [Mapper.Exit]. All of these log the error, so other code should
return errors without logging them.

[ReadProblem] turns the error response of another service into a [*Problem]. It is
private like any other error, until [Relay] makes it public.
*/
package errmap
