package prumootel_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/contrib/prumootel"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

func ExampleMeasureService() {
	meter, collect := newMeter() // in a service, otel.Meter("orders")
	logger := slog.New(slog.DiscardHandler)

	app := &prumo.Service{Logger: logger}
	if _, err := prumootel.MeasureService(meter, app); err != nil {
		log.Fatal(err)
	}
	app.Server = &http.Server{Handler: otelhttp.NewHandler(app, "")}
	app.EachClient(func(t *retry.Transport) { t.Base = otelhttp.NewTransport(t.Base) })

	client := app.Client(stock)
	app.Handle("GET /orders/{id}", func(_ http.ResponseWriter, r *http.Request) error {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, "https://stock.example/items/1", nil)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	})
	app.Server.Handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/p1", nil))
	printSorted(collect("prumo.shed.decisions"))
	printSorted(collect("prumo.retry.breaker"))
	// Output:
	// prumo.shed.decisions{prumo.shed.decision=admitted,prumo.shed.name=GET /orders/{id}} 1
	// prumo.shed.decisions{prumo.shed.decision=refused,prumo.shed.name=GET /orders/{id}} 0
	// prumo.retry.breaker.open{prumo.retry.name=service,server.address=stock.example,server.port=443} 0
}

var stock = stub(func(*http.Request) (int, error) { return http.StatusOK, nil })

func ExampleSpanAttrs() {
	handler := slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime})
	logger := slog.New(logctx.NewHandler(handler, &logctx.Options{Extract: prumootel.SpanAttrs}))

	ctx := logctx.WithID(context.Background(), "r1")
	logger.InfoContext(ctx, "no span yet")

	// In a service, otelhttp or a tracer puts the span in the context.
	ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{15: 1}, SpanID: trace.SpanID{7: 2}}))
	logger.InfoContext(ctx, "order saved")
	// Output:
	// level=INFO msg="no span yet" request_id=r1
	// level=INFO msg="order saved" request_id=r1 trace_id=00000000000000000000000000000001 span_id=0000000000000002
}

func ExampleMeasureRetry() {
	meter, collect := newMeter() // in a service, otel.Meter("orders")
	base := stub(func(*http.Request) (int, error) { return http.StatusServiceUnavailable, nil })

	transport := retry.NewTransport(base)
	if _, err := prumootel.MeasureRetry(meter, "stock", &transport.Policy, transport.Hosts); err != nil {
		log.Fatal(err)
	}

	send(transport, http.MethodGet, "https://stock.example/items/1")
	printSorted(collect(""))
	// Output:
	// prumo.retry.attempt.duration{error.type=503,http.request.method=GET,http.response.status_code=503,prumo.retry.attempt.type=first,prumo.retry.name=stock,server.address=stock.example,server.port=443} 1
	// prumo.retry.attempt.duration{error.type=503,http.request.method=GET,http.response.status_code=503,prumo.retry.attempt.type=retry,prumo.retry.name=stock,server.address=stock.example,server.port=443} 3
	// prumo.retry.breaker.open{prumo.retry.name=stock,server.address=stock.example,server.port=443} 0
	// prumo.retry.budget.tokens{prumo.retry.name=stock,server.address=stock.example,server.port=443} 87
	// prumo.retry.give_ups{error.type=exhausted,prumo.retry.name=stock} 1
	// prumo.retry.retries{prumo.retry.name=stock} 3
}

func ExampleMeasureGate() {
	meter, collect := newMeter() // in a service, otel.Meter("orders")
	gate := &shed.Gate{Limit: 8}

	if _, err := prumootel.MeasureGate(meter, "orders", gate); err != nil {
		log.Fatal(err)
	}

	_ = gate.Do(context.Background(), func(context.Context) error {
		printSorted(collect("prumo.shed.call"))
		return nil
	})
	// Output:
	// prumo.shed.call.count{prumo.shed.call.state=running,prumo.shed.name=orders} 1
	// prumo.shed.call.count{prumo.shed.call.state=waiting,prumo.shed.name=orders} 0
	// prumo.shed.call.limit{prumo.shed.name=orders} 8
}

func printSorted(s series) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		fmt.Println(key, s[key])
	}
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}
