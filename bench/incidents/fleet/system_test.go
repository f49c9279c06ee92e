package fleet

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prumo/prumo/prumotest"
)

// A variant is the conditions in which an incident happens.
type variant struct {
	perRequest bool // the balancer is L7
	http2      bool // between a caller and the balancer
	callers    int  // processes, each with a client of its own
	timeout    time.Duration
	workers    int // of a replica
	work       time.Duration
}

func (v variant) String() string {
	balancer, protocol := "L4", "h1"
	if v.perRequest {
		balancer = "L7"
	}
	if v.http2 {
		protocol = "h2"
	}
	return fmt.Sprintf("%s/%s/%d-caller/%v/%dx%v", balancer, protocol, v.callers, v.timeout, v.workers, v.work)
}

func (v variant) isSmall() bool { return v.work == 100*time.Millisecond }

// variants returns all 48, or a quarter: each balancer, protocol and size once, with
// the callers and the timeouts taking turns.
func variants(all bool) (vs []variant) {
	sizes := []variant{{workers: 2, work: 100 * time.Millisecond}, {workers: 2, work: 40 * time.Millisecond}, {workers: 8, work: 150 * time.Millisecond}}
	for network := range 4 {
		for size, v := range sizes {
			for use := range 4 {
				v.perRequest, v.http2 = network/2 == 1, network%2 == 1
				v.callers, v.timeout = []int{1, 12}[use/2], []time.Duration{time.Second, 10 * time.Second}[use%2]
				if all || use == (network+size)%4 {
					vs = append(vs, v)
				}
			}
		}
	}
	return vs
}

const (
	fleetSize = 6

	stockURL  = "http://stock/stock/"
	pricesURL = "http://stock/prices/"
	ordersURL = "http://orders/orders/"
)

// A system is the replicas of the service "stock", and their callers.
type system struct {
	*prumotest.World
	variant
	setup    setup
	stock    *prumotest.Host
	replicas []*replica
	clients  []*http.Client
}

type replica struct {
	*prumotest.Replica
	workers *prumotest.Port
	addr    chan net.Addr
}

func newSystem(w *prumotest.World, v variant, s setup) *system {
	sys := &system{World: w, variant: v, setup: s}
	sys.stock = sys.balanced("stock")
	sys.callWith(s)
	return sys
}

// balanced returns a host behind a balancer that chooses as kube-proxy does, or
// as nginx and Envoy do.
func (s *system) balanced(name string) *prumotest.Host {
	host := s.Host(name)
	host.Balance(prumotest.Balancer{PerRequest: s.perRequest, Random: !s.perRequest, Notice: 5 * time.Second})
	return host
}

func (s *system) callWith(callers setup) {
	s.clients = nil
	for range s.callers {
		s.clients = append(s.clients, s.newClient(callers))
	}
}

func (s *system) newClient(with setup) *http.Client {
	pool := with.pool()
	pool.Proxy, pool.DialContext = nil, s.Dial
	if s.http2 {
		pool.Protocols = new(http.Protocols)
		pool.Protocols.SetUnencryptedHTTP2(true)
	}
	return with.client(pool, s.timeout)
}

func (s *system) addReplicas(n int) {
	for range n {
		r := &replica{workers: s.Port(fmt.Sprint("workers ", len(s.replicas)+1)), addr: make(chan net.Addr, 1)}
		r.workers.SetCapacity(s.workers, s.work)
		r.Replica = s.Start("stock", func(ctx context.Context, l net.Listener) error {
			r.addr <- l.Addr()
			return s.setup.serve(ctx, l, s.timeout, routes{
				"GET /stock/{id}":  r.readStock,
				"GET /prices/{id}": func(http.ResponseWriter, *http.Request) error { time.Sleep(s.work); return nil },
			})
		})
		s.replicas = append(s.replicas, r)
	}
}

func (r *replica) readStock(w http.ResponseWriter, req *http.Request) error {
	err := r.workers.Call(req.Context())
	if err != nil && req.Context().Err() == nil { // a fault, which no gate has caused
		w.WriteHeader(http.StatusServiceUnavailable)
		return nil
	}
	return err
}

// addOrders puts the service "orders" in front of stock.
func (s *system) addOrders() {
	s.balanced("orders")
	for range 3 {
		client := s.newClient(s.setup)
		s.Start("orders", func(ctx context.Context, l net.Listener) error {
			return s.setup.serve(ctx, l, s.timeout, routes{"GET /orders/{id}": func(_ http.ResponseWriter, r *http.Request) error {
				return get(r.Context(), client, stockURL+r.PathValue("id"), s.setup.check)
			}})
		})
	}
}

func get(ctx context.Context, client *http.Client, url string, check func(*http.Response) error) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return check(resp)
}

// capacity is the calls a second that the whole fleet can serve.
func (s *system) capacity() float64 { return fleetSize * float64(s.workers) / s.work.Seconds() }

// calls returns the loads of the callers, named url. They share rate equally.
func (s *system) calls(url string, rate float64, from, to time.Duration) (loads []prumotest.Load) {
	for _, client := range s.clients {
		loads = append(loads, prumotest.Load{
			Name: url, Rate: rate / float64(s.callers), From: from, To: to, Timeout: s.timeout,
			Do: func(ctx context.Context, n int) error { return get(ctx, client, fmt.Sprint(url, n), checkStatus) },
		})
	}
	return loads
}
