// Package otelrecipe connects prumo to OpenTelemetry: log lines and spans share
// one trace id, and what retry does becomes metrics. Copy it into your service.
package otelrecipe

import (
	"context"
	"log/slog"
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

// SpanAttrs returns the ids of the current span. It is a [logctx.Options.Extract].
func SpanAttrs(ctx context.Context) []slog.Attr {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return nil
	}
	return []slog.Attr{
		slog.String("trace_id", span.TraceID().String()),
		slog.String("span_id", span.SpanID().String()),
	}
}

// Handler serves mux with a span, an id and an access line for each request.
// otelhttp goes outermost, so that the access line is inside the span, and the
// span sees the 500 that a panic becomes.
func Handler(mux *http.ServeMux, logger *slog.Logger, mapper *errmap.Mapper, opts ...otelhttp.Option) http.Handler {
	logged := logctx.Middleware{Logger: logger, HoldDebug: true}.Wrap(mapper.Recover(mux))
	return otelhttp.NewHandler(logged, "", opts...)
}

// Transport retries through base, with a span and the request's id on each
// attempt. otelhttp writes traceparent first, so logctx leaves it alone.
func Transport(base http.RoundTripper, policy retry.Policy, opts ...otelhttp.Option) http.RoundTripper {
	return &retry.Transport{
		Policy: policy,
		Base:   otelhttp.NewTransport(&logctx.Transport{Base: base}, opts...),
	}
}
