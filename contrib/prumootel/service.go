package prumootel

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

// MeasureService instruments app. Every gate gets the metrics of [MeasureGate],
// under its Name. Every client gets those of [MeasureRetry], under the name
// "service". app.Logger is replaced with one that adds [SpanAttrs].
//
// Call it once, after setting app.Logger and before the service starts. It covers
// the routes and clients that are added later too. Unregister the result to stop
// the metrics that are read at collection. After an error, app is unchanged.
func MeasureService(meter metric.Meter, app *prumo.Service) (metric.Registration, error) {
	if app == nil {
		return nil, errors.New("prumootel: MeasureService: app is nil")
	}
	gates, gatesErr := newGateMetrics(meter)
	clients, clientsErr := newRetryMetrics(meter, "service")
	if err := errors.Join(gatesErr, clientsErr); err != nil {
		return nil, err
	}

	var hosts atomic.Pointer[retry.Hosts] // all the clients share one
	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, gate := range app.Gates() {
			gates.observe(o, gate.Name, gate)
		}
		clients.observe(o, retry.HostState{}, hosts.Load())
		return nil
	}, append(gates.observables(), clients.tokens, clients.open)...)
	if err != nil {
		return nil, err
	}

	app.EachClient(func(t *retry.Transport) {
		hosts.CompareAndSwap(nil, t.Hosts)
		clients.addHooks(&t.Policy)
	})
	handler := cmp.Or(app.Logger, slog.Default()).Handler()
	app.Logger = slog.New(logctx.NewHandler(handler, &logctx.Options{Extract: SpanAttrs}))
	return registration, nil
}
