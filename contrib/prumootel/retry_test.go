package prumootel_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/prumo/prumo/contrib/prumootel"
	"github.com/prumo/prumo/retry"
)

type typed string

func (e typed) Error() string     { return "failed" }
func (e typed) ErrorType() string { return string(e) }

func TestAttemptAttributes(t *testing.T) {
	const rpc = "/shop.Stock/Get"
	const host, first = "https://stock:443", "prumo.retry.attempt.type=first,prumo.retry.name=n"
	const server = ",server.address=stock,server.port=443"
	for name, tt := range map[string]struct {
		attempt retry.Attempt
		want    string
	}{
		"outside HTTP":                  {retry.Attempt{Number: 1}, first},
		"retry":                         {retry.Attempt{Number: 2}, "prumo.retry.attempt.type=retry,prumo.retry.name=n"},
		"unknown error":                 {retry.Attempt{Err: errors.New("user 42")}, "error.type=_OTHER," + first},
		"deadline":                      {retry.Attempt{Err: context.DeadlineExceeded}, "error.type=timeout," + first},
		"socket timeout":                {retry.Attempt{Err: fmt.Errorf("read: %w", os.ErrDeadlineExceeded)}, "error.type=timeout," + first},
		"200":                           {retry.Attempt{Host: host, Method: "GET", Status: 200}, "http.request.method=GET,http.response.status_code=200," + first + server},
		"404":                           {retry.Attempt{Host: host, Method: "GET", Status: 404}, "error.type=404,http.request.method=GET,http.response.status_code=404," + first + server},
		"unknown method":                {retry.Attempt{Host: host, Method: "PURGE"}, "http.request.method=_OTHER," + first + server},
		"IPv6":                          {retry.Attempt{Host: "http://[::1]:80", Method: "GET"}, "http.request.method=GET," + first + ",server.address=::1,server.port=80"},
		"gRPC target":                   {retry.Attempt{Host: "dns:///stock:443", Method: rpc}, first + ",server.address=stock,server.port=443"},
		"gRPC target with a DNS server": {retry.Attempt{Host: "dns://10.0.0.2:53/stock", Method: rpc}, first + ",server.address=stock"},
		"gRPC target with no resolver":  {retry.Attempt{Host: "passthrough:///[::1]:50051", Method: rpc}, first + ",server.address=::1,server.port=50051"},
		"gRPC socket":                   {retry.Attempt{Host: "unix:///run/stock.sock", Method: rpc}, first + ",server.address=/run/stock.sock"},
		"other gRPC target":             {retry.Attempt{Host: "xds:///stock:443", Method: rpc}, first + ",server.address=xds:///stock:443"},
		"gRPC code":                     {retry.Attempt{Method: rpc, Err: retry.Transient(typed("UNAVAILABLE"))}, "error.type=UNAVAILABLE," + first},
		"error type outside gRPC":       {retry.Attempt{Err: typed("user 42")}, "error.type=_OTHER," + first},
		"not UTF-8":                     {retry.Attempt{Host: "a\xff"}, first + ",server.address=a\uFFFD"},
	} {
		t.Run(name, func(t *testing.T) {
			meter, collect := newMeter()
			var policy retry.Policy
			measure(t, meter, "n", &policy, nil)
			policy.OnAttempt(t.Context(), tt.attempt)
			check(t, collect(""), series{"prumo.retry.attempt.duration{" + tt.want + "}": 1})
		})
	}
}

func TestDurationIsInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := sdkmetric.NewManualReader()
		var policy retry.Policy
		measure(t, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("test"), "n", &policy, nil)
		_ = retry.Do(t.Context(), policy, func(context.Context) error { time.Sleep(250 * time.Millisecond); return nil })

		var all metricdata.ResourceMetrics
		if err := reader.Collect(t.Context(), &all); err != nil {
			t.Fatal(err)
		}
		m := all.ScopeMetrics[0].Metrics[0]
		if p := m.Data.(metricdata.Histogram[float64]).DataPoints[0]; m.Unit != "s" || p.Sum != 0.25 || p.Bounds[0] != 0.005 {
			t.Errorf("got %v %s with buckets %v, want 0.25 s with buckets from 0.005", p.Sum, m.Unit, p.Bounds)
		}
	})
}

func TestBothCopiesOfAHedgedRequestAreCountedAndNeitherFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		transport := retry.NewTransport(stub(func(r *http.Request) (int, error) {
			if calls.Add(1) == 1 {
				<-r.Context().Done()
			}
			return http.StatusOK, r.Context().Err()
		}))
		transport.HedgeAfter = time.Second
		meter, collect := newMeter()
		measure(t, meter, "n", &transport.Policy, transport.Hosts)
		send(transport, http.MethodGet, "http://stock")
		const rest = ",prumo.retry.name=n,server.address=stock,server.port=80}"
		check(t, collect("prumo.retry.attempt"), series{
			"prumo.retry.attempt.duration{http.request.method=GET,prumo.retry.attempt.type=first" + rest:                               1,
			"prumo.retry.attempt.duration{http.request.method=GET,http.response.status_code=200,prumo.retry.attempt.type=hedge" + rest: 1,
		})
	})
}

func TestGiveUpsAreCountedByReason(t *testing.T) {
	canceled, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("user 42 left"))
	hurried, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()

	for want, tt := range map[string]struct {
		ctx    context.Context
		policy retry.Policy
	}{
		"exhausted": {t.Context(), retry.Policy{Attempts: 1}},
		"budget":    {t.Context(), retry.Policy{BaseWait: 1, Budget: retry.NewBudget(0.1, 1)}},
		"open":      {t.Context(), retry.Policy{Attempts: 1000, MaxWait: time.Millisecond, Breaker: retry.NewOutageBreaker(500 * time.Millisecond)}},
		"deadline":  {hurried, retry.Policy{BaseWait: time.Hour, MaxWait: time.Hour}},
		"canceled":  {canceled, retry.Policy{}},
		"_OTHER":    {t.Context(), retry.Policy{Sleep: func(context.Context, time.Duration) error { return errors.New("no timer") }}},
	} {
		t.Run(want, func(t *testing.T) {
			meter, collect := newMeter()
			measure(t, meter, "n", &tt.policy, nil)
			// The last failure is a timeout, which must not decide the reason.
			_ = retry.Do(tt.ctx, tt.policy, func(context.Context) error { time.Sleep(60 * time.Millisecond); return context.DeadlineExceeded })
			check(t, collect("prumo.retry.give_ups"), series{"prumo.retry.give_ups{error.type=" + want + ",prumo.retry.name=n}": 1})
		})
	}
}

func TestEachPolicyHasItsOwnBudgetAndBreakerSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter, collect := newMeter()
		guarded := func(name string) (retry.Policy, metric.Registration) {
			p := retry.Policy{Attempts: 20, MaxWait: 200 * time.Millisecond, Budget: retry.NewBudget(0.5, 17), Breaker: retry.NewOutageBreaker(500 * time.Millisecond)}
			registration := measure(t, meter, name, &p, nil)
			return p, registration
		}
		_, stock := guarded("stock")
		payments, _ := guarded("payments")
		_ = retry.Do(t.Context(), payments, down)
		check(t, collect("prumo.retry.b"), series{
			"prumo.retry.budget.tokens{prumo.retry.name=stock}":                                         17,
			"prumo.retry.breaker.open{prumo.retry.name=stock}":                                          0,
			"prumo.retry.budget.tokens{prumo.retry.name=payments}":                                      8,
			"prumo.retry.breaker.open{prumo.retry.name=payments}":                                       1,
			"prumo.retry.breaker.transitions{prumo.retry.breaker.state=open,prumo.retry.name=payments}": 1,
		})

		if err := stock.Unregister(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		_ = retry.Do(t.Context(), payments, func(context.Context) error { return nil })
		check(t, collect("prumo.retry.breaker"), series{
			"prumo.retry.breaker.open{prumo.retry.name=payments}":                                         0,
			"prumo.retry.breaker.transitions{prumo.retry.breaker.state=open,prumo.retry.name=payments}":   1,
			"prumo.retry.breaker.transitions{prumo.retry.breaker.state=closed,prumo.retry.name=payments}": 1,
		})
	})
}

func TestBudgetOfThePolicyReplacesThoseOfTheHosts(t *testing.T) {
	meter, collect := newMeter()
	transport := retry.NewTransport(stock)
	transport.Policy.Budget = retry.NewBudget(0.1, 7)
	measure(t, meter, "n", &transport.Policy, transport.Hosts)
	send(transport, http.MethodGet, "http://stock")
	check(t, collect("prumo.retry.b"), series{
		"prumo.retry.budget.tokens{prumo.retry.name=n}":                                    7,
		"prumo.retry.breaker.open{prumo.retry.name=n,server.address=stock,server.port=80}": 0,
	})
}

func TestEarlierHooksStillRun(t *testing.T) {
	var got [4]int
	policy := retry.Policy{
		Attempts:  20,
		Sleep:     func(context.Context, time.Duration) error { time.Sleep(time.Second); return nil },
		Breaker:   retry.NewOutageBreaker(time.Second),
		OnAttempt: func(context.Context, retry.Attempt) { got[0]++ },
		OnRetry:   func(context.Context, retry.Event) { got[1]++ },
		OnGiveUp:  func(context.Context, *retry.Error) { got[2]++ },
		OnBreaker: func(context.Context, retry.BreakerEvent) { got[3]++ },
	}
	meter, _ := newMeter()
	measure(t, meter, "n", &policy, nil)
	synctest.Test(t, func(t *testing.T) { _ = retry.Do(t.Context(), policy, down) })
	if want := [4]int{10, 9, 1, 1}; got != want {
		t.Errorf("attempts, retries, give-ups and breaker events = %v, want %v", got, want)
	}
}

func TestManyHostsMakeABoundedNumberOfSeries(t *testing.T) {
	synctest.Test(t, testManyHosts)
}

func testManyHosts(t *testing.T) {
	transport := &retry.Transport{
		Base:   stub(func(*http.Request) (int, error) { time.Sleep(time.Millisecond); return 0, syscall.ECONNREFUSED }),
		Policy: retry.Policy{Attempts: 1},
		Hosts: retry.NewHosts(func(host string) (*retry.Budget, *retry.Breaker) {
			return retry.NewBudget(0.1, len(host)), retry.NewOutageBreaker(time.Millisecond)
		}),
	}
	meter, collect := newMeter()
	measure(t, meter, "n", &transport.Policy, transport.Hosts)
	const hosts = 5000
	for i := range hosts {
		for range 10 { // opens the breaker
			send(transport, fmt.Sprint("M", i), fmt.Sprintf("http://h%d:80", i))
		}
	}

	got := collect("")
	if want := 4 * (50 + 1); len(got) != want { // attempts, transitions and the two gauges
		t.Errorf("got %d series, want %d", len(got), want)
	}
	for key, want := range (series{
		"prumo.retry.breaker.open{prumo.retry.name=n,server.address=h49,server.port=80}": 1,
		"prumo.retry.breaker.open{prumo.retry.name=n,server.address=_OTHER}":             hosts - 50,
		"prumo.retry.budget.tokens{prumo.retry.name=n,server.address=_OTHER}":            float64(len("http://h50:80")),
	}) {
		if got[key] != want {
			t.Errorf("%s = %v, want %v", key, got[key], want)
		}
	}
}

type brokenMeter struct{ metric.Meter }

func (brokenMeter) RegisterCallback(metric.Callback, ...metric.Observable) (metric.Registration, error) {
	return nil, errors.ErrUnsupported
}

func TestErrorLeavesThePolicyUnchanged(t *testing.T) {
	meter, _ := newMeter()
	var policy retry.Policy
	if _, err := prumootel.MeasureRetry(brokenMeter{meter}, "n", &policy, nil); !errors.Is(err, errors.ErrUnsupported) || policy.OnAttempt != nil {
		t.Errorf("got %v and a hook = %t, want the meter's error and no hook", err, policy.OnAttempt != nil)
	}
	if _, err := prumootel.MeasureRetry(meter, "n", nil, nil); err == nil {
		t.Error("a nil policy gave no error")
	}
}
