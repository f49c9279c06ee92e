package fleet

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prumo/prumo/prumotest"
)

const (
	onset = 10 * time.Second // of most faults
	end   = onset + 30*time.Second
)

// A result is what the callers got in the span that an incident measures.
type result struct {
	success     float64 // percent
	attempts    float64 // at stock, for each call
	connections float64 // opened to stock's replicas, for each 1,000 calls
}

type incident struct {
	name, title string
	run         func(*system) result

	// l4 and l7 are the percent of calls that must succeed. With 0, prumo must only
	// do no harm. So it is for HTTP/2 behind L4, where a caller has one connection,
	// and so one replica.
	l4, l7 float64

	attempts float64 // the most for each call, or 0
}

var incidents = []incident{
	{name: "healthy", title: "None, at load 0.9", l4: 99.9, l7: 99.9, run: steady(0.9, func(*system) {})},
	{name: "doubles", title: "An overloaded fleet of three doubles", l4: 99, l7: 99, run: doubles},
	{name: "doubles-plain", title: "The same, with callers that only have a large pool", l4: 99, l7: 99, run: func(s *system) result {
		pooled := unprotected
		pooled.pool = withPrumo.pool
		s.callWith(pooled)
		return doubles(s)
	}},
	{name: "one-hangs", title: "One replica's handlers hang", l4: 99, l7: 97, run: oneReplica(func(*system) prumotest.Fault { return prumotest.Hang() })},
	{name: "one-503", title: "One answers 503 at once", l4: 99, run: oneReplica(func(*system) prumotest.Fault { return prumotest.Errors(http.StatusServiceUnavailable) })},
	{name: "one-slow", title: "One is five times slower", l7: 97, run: oneReplica(func(s *system) prumotest.Fault { return prumotest.Slow(4 * s.work) })},
	{name: "one-sheds", title: "One is overloaded by another client", l7: 97, run: oneSheds},
	{name: "half-die", title: "Half die, at load 0.4", l7: 95, run: halfDie},
	{name: "silent", title: "40 idle connections go silent", l4: 96.6, l7: 96.6, run: silent},
	{name: "route-hangs", title: "A busy route hangs: calls to a rare one", l4: 100, l7: 100, run: routeHangs},
	{name: "overloaded", title: "All are overloaded, at load 2", attempts: 1.2, run: overloaded(stockURL)},
	{name: "overloaded-2hops", title: "The same, two hops down", attempts: 1.2, run: overloaded(ordersURL)},
	{name: "down", title: "All are down", attempts: 1.2, run: down(stockURL)},
	{name: "down-2hops", title: "The same, two hops down", attempts: 1.2, run: down(ordersURL)},
}

// measure runs the loads, and judges the calls to url that began from the onset on.
func (s *system) measure(url string, to time.Duration, loads ...[]prumotest.Load) result {
	return s.judge(s.Load(slices.Concat(loads...)...).Of(url).Between(onset, to), onset, to)
}

func (s *system) judge(calls prumotest.Calls, from, to time.Duration) result {
	connections := 0
	for _, r := range s.replicas {
		connections += r.Connections(from, to)
	}
	n := float64(len(calls))
	return result{100 * calls.Success(), float64(s.stock.Attempts(from, to)) / n, 1000 * float64(connections) / n}
}

func steady(load float64, inject func(*system)) func(*system) result {
	return func(s *system) result {
		s.addReplicas(fleetSize)
		inject(s)
		return s.measure(stockURL, end, s.calls(stockURL, load*s.capacity(), 0, end))
	}
}

func oneReplica(fault func(*system) prumotest.Fault) func(*system) result {
	return steady(0.6, func(s *system) { s.replicas[0].workers.Inject(fault(s), onset, prumotest.Forever) })
}

// doubles begins at 1.5 times the capacity. It measures from 15 s after the change.
func doubles(s *system) result {
	s.addReplicas(fleetSize / 2)
	added := make(chan struct{})
	s.At(onset, func() {
		defer close(added)
		s.addReplicas(fleetSize / 2)
	})
	calls := s.Load(s.calls(stockURL, 0.75*s.capacity(), 0, end)...)
	<-added
	return s.judge(calls.Between(onset+15*time.Second, end), onset+15*time.Second, end)
}

func oneSheds(s *system) result {
	s.addReplicas(fleetSize)
	direct := prumotest.Load{
		Name: "direct", URL: "http://" + (<-s.replicas[0].addr).String() + "/stock/0",
		Rate: 2 * s.capacity() / fleetSize, From: onset, To: end, Timeout: s.timeout,
	}
	return s.measure(stockURL, end, s.calls(stockURL, 0.6*s.capacity(), 0, end), []prumotest.Load{direct})
}

// halfDie measures the 5 s until the balancer notices.
func halfDie(s *system) result {
	const noticed = onset + 5*time.Second
	s.addReplicas(fleetSize)
	for _, r := range s.replicas[:fleetSize/2] { // neighbours, so that a balancer's next choice is often dead too
		r.Inject(prumotest.Down(), onset, prumotest.Forever)
	}
	return s.measure(stockURL, noticed, s.calls(stockURL, 0.4*s.capacity(), 0, noticed))
}

// silent has each caller make 40 calls at once, and later 60 in turn.
func silent(s *system) result {
	const silence = 20 * time.Second
	s.addReplicas(fleetSize)
	s.stock.Inject(prumotest.Silence(), silence, prumotest.Forever)
	var (
		callers sync.WaitGroup
		mu      sync.Mutex
		calls   prumotest.Calls
	)
	for i, client := range s.clients {
		call := func() prumotest.Call {
			ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
			defer cancel()
			return prumotest.Call{Err: get(ctx, client, pricesURL+"1", checkStatus)}
		}
		callers.Go(func() {
			time.Sleep(time.Duration(i) * time.Second)
			for range 40 {
				callers.Go(func() { call() })
			}
			time.Sleep(silence)
			for range 60 {
				time.Sleep(time.Second / 2)
				c := call()
				mu.Lock()
				calls = append(calls, c)
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	return s.judge(calls, silence, prumotest.Forever)
}

func routeHangs(s *system) result {
	const end = onset + 25*time.Second
	s.addReplicas(fleetSize)
	for _, r := range s.replicas {
		r.workers.Inject(prumotest.Hang(), onset, prumotest.Forever)
	}
	return s.measure(pricesURL, end, s.calls(stockURL, 0.6*s.capacity(), 0, end), s.calls(pricesURL, float64(s.callers), 0, end))
}

func (s *system) addServices(entry string) {
	s.addReplicas(fleetSize)
	if entry == ordersURL {
		s.addOrders()
	}
}

func overloaded(entry string) func(*system) result {
	return func(s *system) result {
		s.addServices(entry)
		return s.measure(entry, end, s.calls(entry, 0.6*s.capacity(), 0, onset), s.calls(entry, 2*s.capacity(), onset, end))
	}
}

func down(entry string) func(*system) result {
	return func(s *system) result {
		s.addServices(entry)
		s.stock.Inject(prumotest.Down(), onset, prumotest.Forever)
		return s.measure(entry, end, s.calls(entry, 0.6*s.capacity(), 0, end))
	}
}
