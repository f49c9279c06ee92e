package shed_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

// The zero Gate finds its own limit. It works best when requests have a deadline.
func Example() {
	createOrder := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusCreated)
	})

	deadline := serve.Deadline{Timeout: time.Second}
	gate := &shed.Gate{}
	mux := http.NewServeMux()
	mux.Handle("POST /orders", deadline.Wrap(gate.Wrap(createOrder)))

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/orders", nil))
	fmt.Println(w.Code, "admitted:", gate.Stats().Admitted)
	// Output: 201 admitted: 1
}

// A request that finds no room gets a 503.
func ExampleGate_Wrap() {
	gate := &shed.Gate{Limit: 1, MaxWait: time.Millisecond}
	started, finish := make(chan bool), make(chan bool)
	handler := gate.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		started <- true
		<-finish
	}))
	go handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/report", nil))
	<-started
	defer close(finish)

	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/report", nil))
	fmt.Println(w.Code, "Retry-After:", w.Header().Get("Retry-After"))
	// Output: 503 Retry-After: 1
}

// A bulkhead bounds the calls to one dependency. It goes outside Retry, so that
// a refusal is not retried.
func ExampleGate_Do_bulkhead() {
	ctx := context.Background()
	policy := retry.Policy{Attempts: 3}
	fetchPrice := func(context.Context) (int, error) { return 42, nil }

	pricing := &shed.Gate{Limit: 20} // shared by all callers
	var price int
	err := pricing.Do(ctx, func(ctx context.Context) (err error) {
		price, err = retry.Retry(ctx, policy, fetchPrice)
		return err
	})
	if errors.Is(err, shed.ErrOverloaded) {
		fmt.Println("pricing is busy")
	}
	fmt.Println(price, err)
	// Output: 42 <nil>
}

// When a slot comes free, it goes to the highest priority.
func ExampleWithPriority() {
	gate := &shed.Gate{Limit: 1, MaxWait: time.Minute}
	served := make(chan string, 2)
	call := func(name string, p shed.Priority) {
		_ = gate.Do(shed.WithPriority(context.Background(), p), func(context.Context) error {
			served <- name
			return nil
		})
	}

	_ = gate.Do(context.Background(), func(context.Context) error {
		go call("report", shed.Low)
		go call("checkout", shed.High)
		for gate.Stats().Waiting < 2 {
			time.Sleep(time.Millisecond)
		}
		return nil
	})
	fmt.Println(<-served, "before", <-served)
	// Output: checkout before report
}

// A middleware outside the gate sets the priority of a route.
func ExampleWithPriority_middleware() {
	high := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(shed.WithPriority(r.Context(), shed.High)))
		})
	}

	gate := &shed.Gate{}
	checkout := high(gate.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		fmt.Println("checkout is served first under overload")
	})))
	checkout.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/checkout", nil))
	// Output: checkout is served first under overload
}
