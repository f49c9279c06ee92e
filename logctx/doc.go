/*
Package logctx adds the request id to [log/slog] lines, so that one search of
the log finds all the lines of a request.

The id is carried by the [context.Context]. No logger has to be passed around,
and the code that logs need not import this package. Wrap the handler that you
already have with [NewHandler], and log with slog's Context methods. For code that
takes a logger and no context, use [Bind].

[Middleware] gives each HTTP request an id, and writes one access line.
[Transport] sends the id to the services that you call. Outside HTTP, [WithID],
[HoldApart] and [CollectAnnotations] do the middleware's work.

Under [Hold], Debug lines are kept in memory. They are written if an Error
follows, and discarded otherwise.

With the id and up to four other attributes, the handler allocates nothing for
a line, or once under [slog.Logger.WithGroup]. A Debug call that is disabled,
and not under Hold, allocates nothing.
*/
package logctx
