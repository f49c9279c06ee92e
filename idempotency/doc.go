// Package idempotency makes a repeated POST have its effect once. It is the
// server's side of the Idempotency-Key header, as the IETF draft describes it.
//
// The key, the handler's work and the response commit in one transaction, in the
// service's own database. So after a crash there are all three, or none:
//
//	store := idempotency.NewPostgres(db)
//	err := store.CreateTable(ctx)
//	keys := idempotency.New(store, userOf)
//	mux.Handle("POST /orders", keys.Wrap(createOrder))
//
// The handler does its work in the transaction that [Tx] returns. [Keys.Handler]
// is the form for a handler that returns an error.
//
// # What a request gets
//
//	GET, HEAD or OPTIONS               the handler, with no transaction
//	no key                             the handler, in a transaction, each time
//	a new key                          the same, and the response is stored
//	a stored key, the same request     that response, and Idempotent-Replayed: true
//	a stored key, another request      422, [ErrKeyReused]
//	a key whose request still runs     a wait, and then one of the three above
//	the same, until its time runs out  409 with Retry-After, [ErrInFlight]
//	a malformed key                    400, [ErrBadKey]
//
// The body is read before the transaction begins, and nothing is sent until it
// has committed. A status of 400 or more, an error, a panic or an ended context
// rolls it back and leaves the key unused, so the caller can try again.
//
// A replay has the first response's status, body and headers, except cookies and
// the headers that outer middleware set. Put authentication outside, so that it
// runs before a replay too.
//
// # When not to use this
//
// A transaction cannot undo a call to another service. Write such work to an
// outbox in the transaction, or send the call with a key from [DeriveKey]. A
// response is held in memory, so it cannot be a stream.
package idempotency
