package idempotency

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// A Record is a key that a service stored by other means, for [Keys.Import].
type Record struct {
	Scope   string
	Key     string    // without quotes
	Expires time.Time // if zero, the key lasts for Keys.Lifetime

	// Request is the request that used the key. Its method, URL and body are read.
	// If it is nil, any request with the key gets the response.
	Request *http.Request

	// The response to replay. Its status must be from 200 to 399.
	Status int
	Header http.Header
	Body   []byte
}

// Import stores keys, so that a service which moves to this package still replays
// them. It skips the keys that the store has, so after an error it can be repeated.
func (k *Keys) Import(ctx context.Context, records ...Record) error {
	converted := make([]*record, len(records))
	for i, r := range records {
		var err error
		if converted[i], err = k.convert(r); err != nil {
			return fmt.Errorf("idempotency: importing record %d: %w", i, err)
		}
	}
	return k.store.backend.insert(ctx, converted)
}

func (k *Keys) convert(from Record) (*record, error) {
	if from.Status < http.StatusOK || from.Status >= http.StatusBadRequest {
		return nil, fmt.Errorf("its status is %d, and only 200 to 399 are replayed", from.Status)
	}
	r := &record{
		id:      idOf(from.Scope, from.Key),
		expires: from.Expires,
		reply:   reply{from.Status, storableHeader(from.Header, nil), slices.Clone(from.Body)},
	}
	if r.expires.IsZero() {
		r.expires = k.expiry()
	}
	if from.Request == nil {
		return r, nil
	}
	var body []byte
	var err error
	if from.Request.Body != nil {
		if body, err = io.ReadAll(from.Request.Body); err != nil {
			return nil, err
		}
	}
	r.fingerprint, err = k.fingerprint(from.Request, body)
	return r, err
}
