package otelrecipe

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/prumo/prumo/retry"
)

// Measure returns p with hooks that count its retries and give-ups, and
// reports its Budget and Breaker for as long as the meter lives. Hooks that p
// has already still run. Call it once for each dependency.
func Measure(meter metric.Meter, dependency string, p retry.Policy) (retry.Policy, error) {
	name := metric.WithAttributes(attribute.String("dependency", dependency))

	retries, err1 := meter.Int64Counter("retry.retries", metric.WithUnit("{retry}"))
	giveUps, err2 := meter.Int64Counter("retry.give_ups", metric.WithUnit("{call}"))
	tokens, err3 := meter.Float64ObservableGauge("retry.budget.tokens", metric.WithUnit("{token}"))
	open, err4 := meter.Int64ObservableGauge("retry.breaker.open")
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return p, err
	}

	measured := p
	measured.OnRetry = func(ctx context.Context, e retry.Event) {
		retries.Add(ctx, 1, name)
		if p.OnRetry != nil {
			p.OnRetry(ctx, e)
		}
	}
	measured.OnGiveUp = func(ctx context.Context, e *retry.Error) {
		giveUps.Add(ctx, 1, name, metric.WithAttributes(attribute.String("reason", reason(e))))
		if p.OnGiveUp != nil {
			p.OnGiveUp(ctx, e)
		}
	}

	// A callback given with the gauge would work for the first dependency only.
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		if p.Budget != nil {
			o.ObserveFloat64(tokens, p.Budget.Tokens(), name)
		}
		if p.Breaker != nil {
			var state int64
			if p.Breaker.Open() {
				state = 1
			}
			o.ObserveInt64(open, state, name)
		}
		return nil
	}, tokens, open)
	return measured, err
}

// reason has few values, unlike e.Reason's text, which includes the context's
// cause. It must not match on e itself, which also wraps the last failure.
func reason(e *retry.Error) string {
	switch {
	case errors.Is(e.Reason, context.Canceled):
		return "canceled"
	case errors.Is(e.Reason, context.DeadlineExceeded):
		return "deadline"
	case errors.Is(e.Reason, retry.ErrExhausted):
		return "exhausted"
	case errors.Is(e.Reason, retry.ErrBudget):
		return "budget"
	case errors.Is(e.Reason, retry.ErrOpen):
		return "open"
	default:
		return "other"
	}
}
