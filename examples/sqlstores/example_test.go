package sqlstores_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/idempotency"
)

func createOrder(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	var id int
	err := idempotency.Tx(ctx).QueryRowContext(ctx,
		`INSERT INTO orders (item) VALUES ($1) RETURNING id`, r.FormValue("item")).Scan(&id)
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusCreated)
	_, err = fmt.Fprintln(w, "order", id)
	return err
}

func route(ctx context.Context, app *prumo.Service, db *sql.DB, userOf func(*http.Request) string) error {
	store := idempotency.NewSQLite(db) // or NewPostgres
	if err := store.CreateTable(ctx); err != nil {
		return err
	}
	keys := idempotency.New(store, userOf)
	app.Handle("POST /orders", keys.Handler(createOrder))
	return nil
}

func Example() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT)`); err != nil {
		log.Panic(err)
	}
	app := &prumo.Service{Logger: slog.New(slog.DiscardHandler)}
	if err := route(context.Background(), app, db, func(*http.Request) string { return "ana" }); err != nil {
		log.Panic(err)
	}

	for _, key := range []string{`"first"`, `"first"`, `"second"`} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader("item=book"))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Idempotency-Key", key)
		app.ServeHTTP(w, r)
		fmt.Printf("%s: %d %s", key, w.Code, w.Body)
	}
	// Output:
	// "first": 201 order 1
	// "first": 201 order 1
	// "second": 201 order 2
}
