package idempotency_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prumo/prumo/idempotency"
)

func Example() {
	userOf := func(r *http.Request) string {
		user, _, _ := r.BasicAuth() // which outer middleware has checked
		return user
	}
	keys := idempotency.New(idempotency.NewMemory(), userOf)

	orders := 0
	handler := keys.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		orders++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintln(w, "order", orders)
	}))

	post := func(user, body string) {
		r := httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(body))
		r.SetBasicAuth(user, "password")
		r.Header.Set("Idempotency-Key", `"8e03978e"`)
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		fmt.Printf("%d replayed=%q %s", w.Code, w.Header().Get("Idempotent-Replayed"), w.Body)
	}
	post("ana", "one book")
	post("ana", "one book")
	post("bia", "one book")
	post("ana", "two books")
	// Output:
	// 201 replayed="" order 1
	// 201 replayed="true" order 1
	// 201 replayed="" order 2
	// 422 replayed="" {"title":"Unprocessable Entity","status":422,"detail":"this Idempotency-Key was used for another request; send a new key","code":"idempotency_key_reused"}
}

// A transaction cannot undo a call to another service, so that call needs a key too.
func ExampleDeriveKey() {
	charges := 0
	keysOfBank := idempotency.New(idempotency.NewMemory(), func(*http.Request) string { return "shop" })
	bank := httptest.NewServer(keysOfBank.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { charges++ })))
	defer bank.Close()

	runs := 0
	keys := idempotency.New(idempotency.NewMemory(), func(*http.Request) string { return "ana" })
	order := keys.Handler(func(_ http.ResponseWriter, r *http.Request) error {
		charge, err := http.NewRequestWithContext(r.Context(), http.MethodPost, bank.URL, nil)
		if err != nil {
			return err
		}
		charge.Header.Set("Idempotency-Key", idempotency.DeriveKey(r.Context(), "charge"))
		resp, err := bank.Client().Do(charge)
		if err != nil {
			return err
		}
		resp.Body.Close()
		if runs++; runs == 1 {
			return errors.New("failed after the charge")
		}
		return nil
	})

	for range 2 {
		r := httptest.NewRequest(http.MethodPost, "/orders", nil)
		r.Header.Set("Idempotency-Key", `"8e03978e"`)
		err := order(httptest.NewRecorder(), r)
		fmt.Println("charges:", charges, "error:", err)
	}
	// Output:
	// charges: 1 error: failed after the charge
	// charges: 1 error: <nil>
}
