package prumo_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/shed"
)

type customerKey struct{}

func authenticate(next http.Handler) http.Handler {
	customers := map[string]string{"Bearer t1": "ana"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		customer, ok := customers[r.Header.Get("Authorization")]
		if !ok {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), customerKey{}, customer)))
	})
}

func customerOf(r *http.Request) string {
	customer, _ := r.Context().Value(customerKey{}).(string)
	return customer
}

// Routes with their own priorities and timeouts, behind authentication.
func ExampleService_HandleRoute() {
	describe := func(_ http.ResponseWriter, r *http.Request) error {
		_, limited := r.Context().Deadline()
		fmt.Printf("%s for %s: priority %v, deadline %t\n", r.Pattern, customerOf(r), shed.PriorityOf(r.Context()), limited)
		return nil
	}
	checkout, report, events := describe, describe, describe

	app := &prumo.Service{Middleware: authenticate, Tenant: customerOf}
	app.HandleRoute("POST /checkout", prumo.Route{Priority: shed.High}, checkout)
	app.HandleRoute("GET /report", prumo.Route{Timeout: time.Minute, Priority: shed.Low}, report)
	app.HandleRoute("GET /events", prumo.Route{Stream: true}, events)

	app.Logger = slog.New(slog.DiscardHandler)
	for _, call := range [][2]string{{"POST", "/checkout"}, {"GET", "/report"}, {"GET", "/events"}} {
		r := httptest.NewRequest(call[0], call[1], nil)
		r.Header.Set("Authorization", "Bearer t1")
		app.ServeHTTP(httptest.NewRecorder(), r)
	}
	// Output:
	// POST /checkout for ana: priority high, deadline true
	// GET /report for ana: priority low, deadline true
	// GET /events for ana: priority normal, deadline false
}
