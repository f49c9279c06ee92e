package api

import (
	"bytes"
	"context"
	"net/http"

	"github.com/prumo/prumo/examples/internal/store"
	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/logctx"
)

// newKeys returns the idempotency middleware of POST /pedidos.
func newKeys(in *idempotency.Store) *idempotency.Keys {
	keys := idempotency.New(in, func(*http.Request) string { return "" }) // all callers have one token
	// An order is the same however its JSON is written. An invalid one is refused
	// here, and never reaches the database.
	keys.Fingerprint = func(r *http.Request, body []byte) ([]byte, error) {
		p, err := decodeOrder(body)
		if err != nil {
			return nil, err
		}
		logctx.Annotate(r.Context(), "pedido", p.ID)
		return encodeOrder(p)
	}
	return keys
}

// ImportKeys stores what a POST of each order with its key would have stored.
func ImportKeys(ctx context.Context, keys *idempotency.Store, old []store.OldKey) error {
	records := make([]idempotency.Record, len(old))
	for i, k := range old {
		body, err := encodeOrder(k.Pedido)
		if err != nil {
			return err
		}
		r, err := http.NewRequest(http.MethodPost, "/pedidos", bytes.NewReader(body))
		if err != nil {
			return err
		}
		records[i] = idempotency.Record{
			Key: k.Key, Expires: k.Expires, Request: r,
			Status: http.StatusCreated, Body: body,
			Header: http.Header{"Content-Type": {"application/json"}, "Location": {location(k.Pedido)}},
		}
	}
	return newKeys(keys).Import(ctx, records...)
}
