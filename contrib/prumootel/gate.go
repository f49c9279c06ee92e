package prumootel

import (
	"cmp"
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/prumo/prumo/shed"
)

// MeasureGate reports the state of gate, until the result is unregistered. It
// adds no work to a call: the gate is read when metrics are collected. Every metric
// has the attribute prumo.shed.name, which is name, or the gate's Name if that is
// empty. Give each gate its own.
//
//	prumo.shed.call.limit  up-down counter  calls that may run at once
//	prumo.shed.call.count  up-down counter  calls, by prumo.shed.call.state: running or waiting
//	prumo.shed.decisions   counter          calls, by prumo.shed.decision: admitted or refused
//	prumo.shed.refusals    counter          refused calls, by prumo.shed.refusal.reason: see [shed.Refusals]
//
// Set the gate's fields first. After an error, nothing is reported.
func MeasureGate(meter metric.Meter, name string, gate *shed.Gate) (metric.Registration, error) {
	if gate == nil {
		return nil, errors.New("prumootel: MeasureGate: gate is nil")
	}
	m, err := newGateMetrics(meter)
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		m.observe(o, cmp.Or(name, gate.Name), gate)
		return nil
	}, m.observables()...)
}

type gateMetrics struct {
	limit, count        metric.Int64ObservableUpDownCounter
	decisions, refusals metric.Int64ObservableCounter
}

func newGateMetrics(meter metric.Meter) (*gateMetrics, error) {
	m := new(gateMetrics)
	var errs [4]error
	m.limit, errs[0] = meter.Int64ObservableUpDownCounter("prumo.shed.call.limit",
		metric.WithUnit("{call}"), metric.WithDescription("Number of calls that may run at once."))
	m.count, errs[1] = meter.Int64ObservableUpDownCounter("prumo.shed.call.count",
		metric.WithUnit("{call}"), metric.WithDescription("Number of calls that are running or waiting."))
	m.decisions, errs[2] = meter.Int64ObservableCounter("prumo.shed.decisions",
		metric.WithUnit("{decision}"), metric.WithDescription("Number of calls that were admitted or refused."))
	m.refusals, errs[3] = meter.Int64ObservableCounter("prumo.shed.refusals",
		metric.WithUnit("{call}"), metric.WithDescription("Number of calls that were refused, by reason."))
	return m, errors.Join(errs[:]...)
}

func (m *gateMetrics) observables() []metric.Observable {
	return []metric.Observable{m.limit, m.count, m.decisions, m.refusals}
}

func (m *gateMetrics) observe(o metric.Observer, name string, gate *shed.Gate) {
	named := attribute.String("prumo.shed.name", name)
	state, decision := attribute.Key("prumo.shed.call.state"), attribute.Key("prumo.shed.decision")
	stats := gate.Stats()
	o.ObserveInt64(m.limit, int64(stats.Limit), metric.WithAttributes(named))
	o.ObserveInt64(m.count, int64(stats.Running), metric.WithAttributes(named, state.String("running")))
	o.ObserveInt64(m.count, int64(stats.Waiting), metric.WithAttributes(named, state.String("waiting")))
	o.ObserveInt64(m.decisions, stats.Admitted, metric.WithAttributes(named, decision.String("admitted")))
	o.ObserveInt64(m.decisions, stats.Refused, metric.WithAttributes(named, decision.String("refused")))
	for reason, n := range stats.Refusals.All() {
		o.ObserveInt64(m.refusals, n, metric.WithAttributes(named, attribute.String("prumo.shed.refusal.reason", reason)))
	}
}
