package incidents

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/shed"
)

// A system is one run of a scenario.
type system struct {
	scenario
	size     size
	setup    setup
	world    *prumotest.World
	lifetime context.Context
	calls    prumotest.Calls

	mu         sync.Mutex
	seen       map[uint64]uint64        // how many attempts of each call reached inventory
	jobs       []job                    // on inventory's workers
	timedOut   int                      // calls that hung in inventory until their context ended
	errorLines int                      // that inventory logged for failed calls
	gauges     map[string]func() string // the state of each service's limiter
}

// simulate runs a scenario in virtual time.
func simulate(t *testing.T, sc scenario, s size, with setup, seed uint64) *system {
	t.Helper()
	sys := &system{scenario: sc, size: s, setup: with, seen: map[uint64]uint64{}, gauges: map[string]func() string{}}
	sys.timeout = cmp.Or(sc.timeout, s.timeout)
	sys.entry = cmp.Or(entry(*enterAt), sc.entry, atEdge)
	prumotest.RunSeed(t, seed, func(t *testing.T, w *prumotest.World) {
		sys.world, sys.lifetime = w, t.Context()
		if *timeline {
			defer sys.watch(t)()
		}
		switch sys.entry {
		case atLimiter:
			sys.callLimiter()
		case atInventory:
			sys.startInventories()
			sys.callService(inventoryHost(0))
		case atEdge:
			sys.startInventories()
			for range max(sc.orders, 1) {
				sys.startOrders()
			}
			for range max(sc.edges, 1) {
				sys.startEdge()
			}
			sys.callService("edge")
		default:
			t.Fatalf("-entry %s: want edge, inventory or limiter", sys.entry)
		}
	})
	return sys
}

func (sys *system) locked(f func()) {
	sys.mu.Lock()
	defer sys.mu.Unlock()
	f()
}

func inventoryHost(n int) string { return "inventory" + strconv.Itoa(n) }

func (sys *system) startInventories() {
	for host := range max(sys.hosts, 1) {
		for replica := range max(sys.replicas, 1) {
			sys.startInventory(inventoryHost(host), fmt.Sprintf("database%d.%d", host, replica), host == 0 && replica == 0)
		}
	}
}

// startInventory starts one replica. The faulty one is killed and replaced as the
// scenario says, so each of its processes has a new limiter.
func (sys *system) startInventory(host, database string, faulty bool) {
	inv, name, with := sys.newInventory(database, faulty), host, sys.setup
	if faulty {
		name = "inventory"
	}
	if sys.bareInventory {
		with = unprotected
	}
	start := func() *prumotest.Replica {
		return sys.world.Start(host, with.server(sys.service(name), func(*http.Client) routes {
			return routes{stockRoute: inv.handle, reportRoute: inv.handle}
		}))
	}
	replica := start()
	if !faulty {
		return
	}
	if sys.frozen != (span{}) {
		replica.Inject(prumotest.Freeze(), sys.frozen.from, sys.frozen.to)
	}
	var kill func(*prumotest.Replica, []span)
	kill = func(r *prumotest.Replica, gone []span) {
		if len(gone) > 0 {
			r.Inject(prumotest.Down(), gone[0].from, prumotest.Forever)
			sys.world.At(gone[0].to, func() { kill(start(), gone[1:]) })
		}
	}
	kill(replica, sys.gone)
}

func (sys *system) startOrders() {
	svc := sys.service("orders")
	svc.hedgeAfter = sys.hedgeAfter
	sys.world.Start("orders", sys.setup.server(svc, func(client *http.Client) routes {
		h := func(_ http.ResponseWriter, r *http.Request) error {
			for range max(sys.inTurn, 1) {
				if err := sys.forward(client, r, "inventory"+r.URL.Query().Get("host")); err != nil {
					return err
				}
			}
			return nil
		}
		return routes{stockRoute: h, reportRoute: h, historyRoute: func(http.ResponseWriter, *http.Request) error {
			time.Sleep(sys.size.work / 8)
			return nil
		}}
	}))
}

func (sys *system) startEdge() {
	sys.world.Start("edge", sys.setup.server(sys.service("edge"), func(client *http.Client) routes {
		h := func(_ http.ResponseWriter, r *http.Request) error { return sys.forward(client, r, "orders") }
		return routes{stockRoute: h, reportRoute: h, historyRoute: h}
	}))
}

// forward makes the same request to the next service.
func (sys *system) forward(client *http.Client, r *http.Request, host string) error {
	req, err := http.NewRequestWithContext(r.Context(), r.Method, "http://"+host+r.RequestURI, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return sys.setup.check(resp)
}

// service returns what a setup needs to know to protect the named service.
func (sys *system) service(name string) service {
	svc := service{
		timeout:    sys.timeout,
		first:      strings.HasPrefix(name, string(sys.entry)),
		oneGate:    sys.oneGate,
		priorities: slices.ContainsFunc(sys.streams, func(s stream) bool { return s.priority != shed.Normal }),
		tenants:    slices.ContainsFunc(sys.streams, func(s stream) bool { return s.tenant != "" }),
		inTurn:     sys.inTurn > 1,
		pool:       sys.world.Transport(),
		lifetime:   sys.lifetime,
		logger: slog.New(errorCounter(func(message string) {
			if name == "inventory" && strings.HasSuffix(message, "failed") {
				sys.locked(func() { sys.errorLines++ })
			}
		})),
		gauge: func(read func() string) { sys.locked(func() { sys.gauges[name] = read }) },
	}
	if svc.first {
		svc.highRoute = sys.highRoute
	}
	return svc
}

// An errorCounter is a [slog.Handler] that is called with the message of each Error line.
type errorCounter func(message string)

func (errorCounter) Enabled(_ context.Context, l slog.Level) bool { return l >= slog.LevelError }
func (c errorCounter) WithAttrs([]slog.Attr) slog.Handler         { return c }
func (c errorCounter) WithGroup(string) slog.Handler              { return c }
func (c errorCounter) Handle(_ context.Context, r slog.Record) error {
	c(r.Message)
	return nil
}

// watch notes the state of the limiters at each of the size's timeouts, and returns a function that
// logs them after the world's timeline.
func (sys *system) watch(t *testing.T) (log func()) {
	var out strings.Builder
	var look func()
	look = func() {
		sys.locked(func() {
			fmt.Fprintf(&out, "\n%6v", sys.world.Now())
			for _, name := range []string{"edge", "orders", "inventory"} {
				if read := sys.gauges[name]; read != nil {
					fmt.Fprintf(&out, " | %s %-40s", name, read())
				}
			}
		})
		sys.world.At(sys.world.Now()+sys.size.timeout, look)
	}
	sys.world.At(sys.size.timeout, look)
	return func() {
		sys.locked(func() { t.Logf("\n%s\nlimit/running/waiting of each limiter:%s", sys.world.Timeline(), &out) })
	}
}
