/*
Package logctx makes [log/slog] lines carry the id of the request that they
belong to, so that one search of the log tells that request's whole story.

The id travels in the [context.Context]. No logger has to be passed around, and
the code that logs need not import this package.

# Setting up

Wrap the handler that you already have, and log with slog's Context methods:

	slog.SetDefault(slog.New(logctx.NewHandler(slog.NewJSONHandler(os.Stdout, nil), nil)))

	ctx = logctx.WithID(ctx, logctx.NewID())
	ctx = logctx.With(ctx, "user", "ana")
	slog.InfoContext(ctx, "order saved")

The line has request_id and user at its top level, whatever groups the logger
has opened. A line logged without such a context has the id "-", which makes a
call that lost its context easy to find.

# HTTP

[Middleware] gives each request an id, taking the caller's if it is harmless,
and writes one access line, to which [Annotate] can add. [Transport] sends the
id on to the services that you call.

	server := &http.Server{Handler: logctx.Middleware{HoldDebug: true}.Wrap(mux)}
	client := &http.Client{Transport: &logctx.Transport{}}

Middleware that recovers from panics goes inside Wrap, so that its lines have
the id. Tracing middleware goes outside.

# Debug lines for failures only

Under [Hold], Debug lines are kept in memory instead of dropped. They are
written if an Error follows, and discarded if the work ends well. The
middleware's HoldDebug does this for each request; elsewhere, write:

	ctx, release := logctx.Hold(ctx)
	defer release()

# Secrets

The access line has no query, header or body. For your own lines, [Redact]
hides attributes by key.

# Cost

With the id and up to four other attributes, the handler allocates nothing for
a line, or once under [slog.Logger.WithGroup]. A Debug call that is disabled,
and not under Hold, allocates nothing.

# When not to use it

This package correlates lines; it does not trace. It starts no spans, and
passes a caller's trace headers on unchanged. For spans use OpenTelemetry, and
put their ids on your lines with [Options.Extract].
*/
package logctx
