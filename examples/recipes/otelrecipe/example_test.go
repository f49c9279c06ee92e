package otelrecipe_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
	"github.com/prumo/prumo/examples/recipes/otelrecipe"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

func ExampleHandler() {
	spans := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(http.ResponseWriter, *http.Request) {})

	opts := &logctx.Options{Extract: otelrecipe.SpanAttrs}
	logger := logtest.Stdout(opts)
	handler := otelrecipe.Handler(mux, logger, &errmap.Mapper{Logger: logger},
		otelhttp.WithTracerProvider(tracers), otelhttp.WithPropagators(propagation.TraceContext{}))

	req := httptest.NewRequest(http.MethodGet, "/orders/p1", nil)
	req.Header.Set("X-Request-Id", "r1")
	req.Header.Set("Traceparent", "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01")
	handler.ServeHTTP(httptest.NewRecorder(), req)

	span := spans.Ended()[0]
	fmt.Println("span:", span.Name(), span.SpanContext().TraceID())
	// Output:
	// level=INFO msg=request method=GET path=/orders/p1 route="GET /orders/{id}" status=200 bytes=0 request_id=r1 trace_id=0123456789abcdef0123456789abcdef
	// span: GET /orders/{id} 0123456789abcdef0123456789abcdef
}

func ExampleMeasure() {
	reader := sdkmetric.NewManualReader()
	meter := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("orders")

	policy, err := otelrecipe.Measure(meter, "stock", retry.Policy{
		BaseWait: time.Millisecond,
		Budget:   retry.NewBudget(0.1, 20),
		Breaker:  retry.NewBreaker(5, time.Minute),
	})
	if err != nil {
		log.Fatal(err)
	}
	for range 10 {
		_ = retry.Do(context.Background(), policy, down)
	}

	series, err := read(reader)
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(series)) {
		fmt.Println(name, series[name])
	}
	// Output:
	// retry.breaker.open{dependency=stock} 1
	// retry.budget.tokens{dependency=stock} 17
	// retry.give_ups{dependency=stock,reason=exhausted} 1
	// retry.give_ups{dependency=stock,reason=open} 9
	// retry.retries{dependency=stock} 3
}
