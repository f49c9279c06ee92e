package prumootel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/prumo/prumo/retry"
)

// MeasureRetry reports what a retry policy does. It adds hooks to *policy, and
// hooks that the policy already has still run. Call it once for each policy, after
// setting its fields and before using it. After an error, the policy is unchanged.
//
// It also reports the budget and the breaker of the policy or, where it has none,
// those in hosts, which may be nil. Unregister the result to stop those two gauges.
// For a t from [retry.NewTransport] or prumogrpc.NewClient, pass &t.Policy and t.Hosts.
//
// # Metrics
//
//	prumo.retry.attempt.duration     histogram  seconds that each attempt took
//	prumo.retry.retries              counter    waits that began for another attempt
//	prumo.retry.give_ups             counter    calls that the loop gave up
//	prumo.retry.breaker.transitions  counter    times that a breaker opened or closed
//	prumo.retry.breaker.open         gauge      1 while the breaker is open
//	prumo.retry.budget.tokens        gauge      tokens left
//
// # Attributes
//
// Every metric has prumo.retry.name, which is name. Give each policy its own.
//
// An attempt has prumo.retry.attempt.type: first, retry or hedge. Over HTTP it has
// http.request.method and http.response.status_code. If it failed, its error.type
// is the HTTP status, the gRPC code (such as UNAVAILABLE), timeout, canceled or
// _OTHER. The loser of a hedge has not failed.
//
// A give-up has its [retry.Error.Reason] as error.type: exhausted, budget, open,
// deadline, canceled or _OTHER.
//
// A transition has prumo.retry.breaker.state: open or closed.
//
// Attempts, breakers and budgets have server.address and server.port, if the host
// is known. Only the first 50 hosts get their own series. The rest share the
// address _OTHER. For that address, the gauges give the number of open breakers and
// the lowest budget.
func MeasureRetry(meter metric.Meter, name string, policy *retry.Policy, hosts *retry.Hosts) (metric.Registration, error) {
	if policy == nil {
		return nil, errors.New("prumootel: MeasureRetry: policy is nil")
	}
	m, err := newRetryMetrics(meter, name)
	if err != nil {
		return nil, err
	}
	own := retry.HostState{Budget: policy.Budget, Breaker: policy.Breaker}
	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		m.observe(o, own, hosts)
		return nil
	}, m.tokens, m.open)
	if err != nil {
		return nil, err
	}
	m.addHooks(policy)
	return registration, nil
}

func (m *retryMetrics) addHooks(policy *retry.Policy) {
	policy.OnAttempt = chain(m.recordAttempt, policy.OnAttempt)
	policy.OnRetry = chain(m.recordRetry, policy.OnRetry)
	policy.OnGiveUp = chain(m.recordGiveUp, policy.OnGiveUp)
	policy.OnBreaker = chain(m.recordTransition, policy.OnBreaker)
}

// chain returns a hook that calls first, and then second if it is not nil.
func chain[E any](first, second func(context.Context, E)) func(context.Context, E) {
	if second == nil {
		return first
	}
	return func(ctx context.Context, event E) {
		first(ctx, event)
		second(ctx, event)
	}
}

type retryMetrics struct {
	name    attribute.KeyValue
	servers servers

	duration                      metric.Float64Histogram
	retries, giveUps, transitions metric.Int64Counter
	tokens                        metric.Float64ObservableGauge
	open                          metric.Int64ObservableGauge
}

func newRetryMetrics(meter metric.Meter, name string) (*retryMetrics, error) {
	m := &retryMetrics{name: attribute.String("prumo.retry.name", name)}
	var errs [6]error
	m.duration, errs[0] = meter.Float64Histogram("prumo.retry.attempt.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of attempts."),
		// The buckets of http.client.request.duration. The default ones suit milliseconds.
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10))
	m.retries, errs[1] = meter.Int64Counter("prumo.retry.retries",
		metric.WithUnit("{retry}"), metric.WithDescription("Number of waits that began for another attempt."))
	m.giveUps, errs[2] = meter.Int64Counter("prumo.retry.give_ups",
		metric.WithUnit("{call}"), metric.WithDescription("Number of calls that a retry loop gave up."))
	m.transitions, errs[3] = meter.Int64Counter("prumo.retry.breaker.transitions",
		metric.WithUnit("{transition}"), metric.WithDescription("Number of times that a circuit breaker opened or closed."))
	m.tokens, errs[4] = meter.Float64ObservableGauge("prumo.retry.budget.tokens",
		metric.WithUnit("{token}"), metric.WithDescription("Number of tokens left in a retry budget."))
	m.open, errs[5] = meter.Int64ObservableGauge("prumo.retry.breaker.open",
		metric.WithUnit("{breaker}"), metric.WithDescription("Number of circuit breakers that are open."))
	return m, errors.Join(errs[:]...)
}

func (m *retryMetrics) recordAttempt(ctx context.Context, a retry.Attempt) {
	m.duration.Record(ctx, a.Duration.Seconds(), m.labels(m.servers.get(a.Host), attemptAttrs(a)...))
}

func (m *retryMetrics) recordRetry(ctx context.Context, _ retry.Event) {
	m.retries.Add(ctx, 1, metric.WithAttributes(m.name))
}

func (m *retryMetrics) recordGiveUp(ctx context.Context, e *retry.Error) {
	m.giveUps.Add(ctx, 1, metric.WithAttributes(m.name, giveUpType(e.Reason)))
}

func (m *retryMetrics) recordTransition(ctx context.Context, e retry.BreakerEvent) {
	state := "closed"
	if e.Open {
		state = "open"
	}
	m.transitions.Add(ctx, 1, m.labels(m.servers.get(e.Host), attribute.String("prumo.retry.breaker.state", state)))
}

// observe reports the gauges. Several hosts may share one server's series.
func (m *retryMetrics) observe(o metric.Observer, own retry.HostState, hosts *retry.Hosts) {
	tokens, open := map[server]float64{}, map[server]int64{}
	for _, host := range inUse(own, hosts) {
		s := m.servers.get(host.Host)
		if host.Budget != nil {
			left := host.Budget.Tokens()
			if lowest, ok := tokens[s]; !ok || left < lowest {
				tokens[s] = left
			}
		}
		if host.Breaker != nil {
			n := open[s]
			if host.Breaker.Open() {
				n++
			}
			open[s] = n
		}
	}
	for s, left := range tokens {
		o.ObserveFloat64(m.tokens, left, m.labels(s))
	}
	for s, n := range open {
		o.ObserveInt64(m.open, n, m.labels(s))
	}
}

// inUse returns a policy's own budget and breaker, and those of each host that they
// do not replace.
func inUse(own retry.HostState, hosts *retry.Hosts) []retry.HostState {
	states := []retry.HostState{own}
	if hosts == nil {
		return states
	}
	for host := range hosts.All() {
		if own.Budget != nil {
			host.Budget = nil
		}
		if own.Breaker != nil {
			host.Breaker = nil
		}
		states = append(states, host)
	}
	return states
}

func (m *retryMetrics) labels(s server, attrs ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(s.appendAttrs(append(attrs, m.name))...))
}
