// Package prumootel connects prumo to OpenTelemetry.
//
// [MeasureService] instruments a whole service in one call. Its parts also work
// alone: [SpanAttrs] puts the ids of the current span on log lines, [MeasureRetry]
// reports attempts, retry budgets and circuit breakers as metrics, and
// [MeasureGate] does the same for load shedding.
//
// The package uses only OpenTelemetry's API. The program chooses the SDK and the
// exporters.
//
// # When not to use this
//
// It starts no spans, and does not measure incoming requests. Use otelhttp or
// otelgrpc for those.
package prumootel
