/*
Package errmap decides, in one place, what callers are told about errors.

An error's text is written for the program's own people, and may hold a query,
a path or a password. So here it is private: the caller gets only what a rule
wrote, and the log gets the whole error. The code that returns errors need not
import this package, nor know about HTTP.

# Rules

A [Mapper] holds the rules. [Is] makes one for a sentinel error, and [As] for a
type:

	mapper := &errmap.Mapper{Rules: []errmap.Rule{
		errmap.Is(ErrDuplicate, errmap.Response{Status: 409, Message: "that order already exists"}),
		errmap.As(func(e *ValidationError) errmap.Response {
			return errmap.Response{Status: 422, Message: e.Error()}
		}),
	}}

The first rule that matches wins, however deeply the error is wrapped or
joined. An error that nothing knows is a 500 with a fixed message.
[Mapper.Translate] lists the few cases, such as a deadline, that need no rule.

# HTTP

[Mapper.Handler] lets a handler return its error, and [Mapper.Recover] catches
panics in all the others:

	mux.Handle("POST /orders", mapper.Handler(func(w http.ResponseWriter, r *http.Request) error {
		return orders.Create(r.Context(), r.Body)
	}))
	server := &http.Server{Handler: mapper.Recover(mux)}

The answer is an RFC 9457 problem document. If the response has already begun,
the connection is dropped instead, so that half a body cannot pass for a whole
one. A handler that cannot return an error calls [Mapper.Write].

# gRPC, queues and commands

[Mapper.Report] logs an error and returns its [Response], which also has a gRPC
code and an exit code. [Mapper.Exit] does the job for a command:

	os.Exit(mapper.Exit(ctx, os.Stderr, run(ctx)))

Each of these logs the error, so the code beneath should return it without
logging it too.

# When not to use it

A Mapper sees only the errors that it is given. It does not filter what a
handler writes by itself, nor what a rule chooses to reveal, and it does not
redact the log.
*/
package errmap
