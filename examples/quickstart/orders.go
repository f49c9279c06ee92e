package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"

	"github.com/prumo/prumo/errmap"
)

var errLongID = errors.New("the id is too long")

var rules = []errmap.Rule{
	errmap.Is(errLongID, errmap.Response{Status: 422, Message: "an id has at most 64 bytes"}),
}

type orders struct {
	client    *http.Client
	inventory string
	created   chan string
}

func newOrders(client *http.Client) *orders {
	return &orders{client, cmp.Or(os.Getenv("INVENTORY_URL"), "http://localhost:8081"), make(chan string, 1000)}
}

func (o *orders) create(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if len(id) > 64 {
		return errLongID
	}
	req, err := http.NewRequestWithContext(r.Context(), http.MethodPut, o.inventory+"/reserve?order="+url.QueryEscape(id), nil)
	if err != nil {
		return err
	}
	resp, err := o.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := errmap.ReadProblem(resp); err != nil {
		return errmap.Relay(err, http.StatusConflict) // the caller may learn that there is no stock
	}
	select {
	case o.created <- id:
		w.WriteHeader(http.StatusCreated)
		return nil
	case <-r.Context().Done():
		return r.Context().Err()
	}
}

// announce outlives the handlers, so once its context ends it only has to empty the channel.
func (o *orders) announce(ctx context.Context) error {
	context.AfterFunc(ctx, func() { close(o.created) })
	for id := range o.created {
		slog.InfoContext(ctx, "new order", "order", id)
	}
	return nil
}
