package prumotest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prumo/prumo/prumotest"
)

// t stands for a test's own, which an example does not have.
var t = new(testing.T)

// newOrders returns a handler that asks the stock service, and waits a second at most.
func newOrders(client *http.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if _, err := get(ctx, client, "http://stock/items"); err != nil {
			http.Error(w, err.Error(), http.StatusGatewayTimeout)
		}
	})
}

func TestOrdersSurviveAHungStock(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		stock := w.Serve("stock", nil) // answers 200
		w.Serve("orders", newOrders(w.Client()))

		stock.Inject(prumotest.Hang(), 10*time.Second, 20*time.Second)
		calls := w.Load(prumotest.Load{URL: "http://orders/", Rate: 50, To: 30 * time.Second})

		if calls.Percentile(100) > 2*time.Second {
			t.Errorf("a caller waited too long: %v", calls)
		}
		if after := calls.Between(22*time.Second, prumotest.Forever); after.Success() < 0.99 {
			t.Errorf("no recovery: %v", after)
		}
	})
}

func ExampleWorld_Timeline() {
	prumotest.RunSeed(t, 1, func(_ *testing.T, w *prumotest.World) {
		w.Serve("orders", newOrders(w.Client()))
		w.Serve("stock", nil).Inject(prumotest.Hang(), time.Second, 4*time.Second)
		w.Load(prumotest.Load{URL: "http://orders/", Rate: 50, To: 5 * time.Second})
		fmt.Print(w.Timeline())
	})
	// Output:
	// time  calls  ok  p99    →orders  →stock
	// 0s    61     61  400µs  61       61
	// 1s    45     0   1s     45       45      [stock#1 is hanging]  45 × status 504
	// 2s    53     0   1s     53       53      53 × status 504
	// 3s    54     54  956ms  54       54
	// 4s    43     43  200µs  43       43      [stock#1 is no longer hanging]
}

// One of three replicas dies, and the balancer notices five seconds later.
func ExampleHost_Balance() {
	prumotest.RunSeed(t, 1, func(_ *testing.T, w *prumotest.World) {
		stock := w.Host("stock")
		stock.Balance(prumotest.Balancer{PerRequest: true, Notice: 5 * time.Second})
		for range 3 {
			w.Serve("stock", nil)
		}
		stock.Replicas()[0].Inject(prumotest.Down(), 5*time.Second, prumotest.Forever)

		calls := w.Load(prumotest.Load{URL: "http://stock/", Rate: 30, To: 15 * time.Second})
		fmt.Printf("until it notices: %.0f%%\n", 100*calls.Between(5*time.Second, 10*time.Second).Success())
		fmt.Printf("afterwards: %.0f%%\n", 100*calls.Between(10*time.Second, prumotest.Forever).Success())
	})
	// Output:
	// until it notices: 66%
	// afterwards: 100%
}

// With no limit on its queue, a database that can serve 100 calls a second serves
// almost nobody in time when it gets 300.
func ExamplePort_SetCapacity() {
	prumotest.RunSeed(t, 1, func(_ *testing.T, w *prumotest.World) {
		database := w.Port("database")
		database.SetCapacity(10, 100*time.Millisecond)
		query := func(ctx context.Context, _ int) error { return database.Call(ctx) }

		calls := w.Load(
			prumotest.Load{Do: query, Rate: 80, To: 10 * time.Second, Timeout: time.Second},
			prumotest.Load{Do: query, Rate: 220, From: 5 * time.Second, To: 10 * time.Second, Timeout: time.Second},
		)
		fmt.Printf("goodput at 80 a second: %.0f\n", calls.Goodput(0, 5*time.Second))
		fmt.Printf("goodput at 300 a second: %.0f\n", calls.Goodput(8*time.Second, 10*time.Second))
	})
	// Output:
	// goodput at 80 a second: 83
	// goodput at 300 a second: 0
}

func ExampleExamine() {
	answers := prumotest.Examine(t, prumotest.Subject{
		Handler: func(_ context.Context, env *prumotest.Env) http.Handler {
			env.Serve("stock", nil)
			return newOrders(env.Client())
		},
		Request: func(int) *http.Request { return httptest.NewRequest(http.MethodGet, "/orders", nil) },
		Timeout: 2 * time.Second,
	})
	for _, answer := range answers {
		for _, finding := range answer.Findings {
			fmt.Printf("%s: %s\n", answer.Question, finding.Flaw)
		}
	}
	// Output:
	// a request fails: no id joins the response, the log and the outgoing calls
	// a request fails: internal text in the body
	// ten times the load: goodput collapses
}
