package idempotency

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/prumo/prumo/internal/response"
)

const (
	defaultLifetime    = 24 * time.Hour
	defaultMaxBody     = 8 << 20
	defaultMaxResponse = 1 << 20

	// maxRuns bounds the runs of a handler whose transactions keep conflicting.
	maxRuns = 10
)

// Keys is the middleware. Make one with [New], and set its fields before it wraps
// a handler. For a route with other settings, change a copy.
type Keys struct {
	// Lifetime is how long a key is kept. The default is 24 hours.
	Lifetime time.Duration

	// MaxBody is the size of the largest request body. The default is 8 MiB.
	MaxBody int64

	// MaxResponse is the size of the largest response body. A larger one is rolled
	// back, and is a 500. The default is 1 MiB.
	MaxResponse int64

	// Fingerprint says what makes two requests with one method and path the same:
	// equal results. By default, their queries and bodies must be equal byte for
	// byte. An error refuses the request, keyed or not, before its transaction
	// begins. Fingerprint must not change body.
	Fingerprint func(r *http.Request, body []byte) ([]byte, error)

	// Refuse answers the errors of [Keys.Wrap]. It is usually errmap's
	// Mapper.Write. The default sends a problem document, and logs the cause of a
	// 5xx with the default logger.
	Refuse func(http.ResponseWriter, *http.Request, error)

	store    *Store
	scope    func(*http.Request) string
	required bool
}

// New returns the middleware for a store. scope says whose key a request has,
// such as the authenticated user or tenant. Requests in two scopes never share a
// key. Only a hash of the scope is stored.
func New(store *Store, scope func(*http.Request) string) *Keys {
	if store == nil || scope == nil {
		panic(`idempotency: New needs a store and a scope; if all callers may see each other's responses, return "" from scope`)
	}
	return &Keys{store: store, scope: scope}
}

// Required returns a copy of k that refuses a request with no key, with [ErrNoKey].
func (k *Keys) Required() *Keys {
	strict := *k
	strict.required = true
	return &strict
}

// Wrap returns a handler that runs h once for each key.
//
// If the database asks to run the transaction again after h has run, the caller
// gets [ErrUnavailable] and is the one to try again. Wrap cannot see the errors of
// h's own statements, so under REPEATABLE READ or SERIALIZABLE use [Keys.Handler].
func (k *Keys) Wrap(h http.Handler) http.Handler {
	fail := k.Refuse
	if fail == nil {
		fail = refuse
	}
	next := func(w http.ResponseWriter, r *http.Request) error { //nolint:unparam // it has the type of a handler
		h.ServeHTTP(w, r)
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// One run only: h may be the rest of a chain, such as gin's, that does
		// nothing when it is called again.
		if err := k.serve(w, r, next, 1); err != nil {
			fail(w, r, err)
		}
	})
}

// Handler is [Keys.Wrap] for a handler that returns an error. The result returns
// h's errors and this package's, and has then written nothing:
//
//	app.Handle("POST /orders", keys.Handler(orders.create))
//
// If a request has a key, and the database asks to run its transaction again, as
// after a deadlock or a serialization failure, h runs again, up to 10 times in all.
// After a lost connection, it runs once more.
func (k *Keys) Handler(h func(http.ResponseWriter, *http.Request) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error { return k.serve(w, r, h, maxRuns) }
}

// Tx returns the request's transaction. The handler must not commit it or roll it
// back. It is nil with [NewMemory], and for GET, HEAD and OPTIONS.
func Tx(ctx context.Context) *sql.Tx {
	if c := callOf(ctx); c != nil {
		return c.tx
	}
	return nil
}

// DeriveKey returns an Idempotency-Key, in quotes, for a call that the handler
// makes to another service. It is the same each time that the request is repeated,
// and differs for each name. If the request has no key, it is random.
func DeriveKey(ctx context.Context, name string) string {
	if c := callOf(ctx); c != nil && c.claim != nil {
		return fmt.Sprintf(`"%x"`, hash(c.claim.id[:], []byte(name)))
	}
	return `"` + rand.Text() + `"`
}

type handler = func(http.ResponseWriter, *http.Request) error

// A call is one request on its way through the middleware.
type call struct {
	*Keys
	w        http.ResponseWriter
	r        *http.Request
	body     []byte
	claim    *record // nil if the request has no key
	handler  handler
	runsLeft int

	back func(context.Context) error // takes a slot in the gate again; nil unless it was given up

	tx  *sql.Tx   // of the latest run
	out *recorder // of the latest run
}

type callKey struct{}

func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

func (k *Keys) serve(w http.ResponseWriter, r *http.Request, h handler, runs int) error {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return h(w, r)
	}
	key, err := parseKey(r.Header)
	if err != nil {
		return err
	}
	if key == "" && k.required {
		return ErrNoKey
	}
	if outer := callOf(r.Context()); outer != nil && outer.store == k.store {
		return h(w, r) // wrapped twice, it would wait for itself
	}
	body, err := readBody(w, r, cmp.Or(k.MaxBody, defaultMaxBody))
	if err != nil {
		return err
	}
	fingerprint, err := k.fingerprint(r, body)
	if err != nil {
		return err
	}

	c := &call{Keys: k, w: w, r: r, body: body, handler: h, runsLeft: 1}
	if key != "" {
		c.claim = &record{id: idOf(k.scope(r), key), fingerprint: fingerprint, expires: k.expiry()}
		c.runsLeft = runs
	}
	return c.respond(c.execute())
}

func (k *Keys) expiry() time.Time { return time.Now().Add(cmp.Or(k.Lifetime, defaultLifetime)) }

// run runs the handler in tx. An error rolls tx back.
func (c *call) run(tx *sql.Tx) error {
	c.runsLeft--
	c.tx, c.out = tx, newRecorder(c.w.Header(), cmp.Or(c.MaxResponse, defaultMaxResponse))
	r := c.r.WithContext(context.WithValue(c.r.Context(), callKey{}, c))
	r.Body = io.NopCloser(bytes.NewReader(c.body))
	defer func() {
		// A form ends with its run. The next one would find it, and not read its values.
		if form := r.MultipartForm; form != nil && form != c.r.MultipartForm {
			_ = form.RemoveAll() // the server ignores this error too
		}
		r.MultipartForm = c.r.MultipartForm
		response.CopyBack(c.r, r)
	}()

	// Through a Writer, errmap can tell that the handler has begun a success, and
	// aborts it where an error follows.
	var err error
	response.Wrap(func(w *response.Writer, r *http.Request) { err = c.handler(w, r) }).ServeHTTP(c.out, r)
	switch {
	case err != nil:
		return handlerError{err}
	case c.out.err != nil:
		return c.out.err
	case c.out.status >= http.StatusBadRequest:
		return statusError(c.out.status)
	case c.out.status == 0 && r.Context().Err() != nil:
		return r.Context().Err() // the handler gave up, which is no 200
	}
	if c.claim != nil {
		c.claim.reply = c.out.storable()
	}
	return nil
}

// A handlerError is what the handler returned.
type handlerError struct{ error }

func (e handlerError) Unwrap() error { return e.error }

// A statusError is the status of a failure that the handler answered by itself.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("the handler answered %d", int(e)) }

// respond sends the response of an earlier request or of the latest run, or
// returns the error to answer with.
func (c *call) respond(earlier *record, err error) error {
	status, answered := errors.AsType[statusError](err)
	if answered && (status < http.StatusInternalServerError || !errors.Is(err, ErrUnavailable)) {
		err = nil // but a 500 that a lost connection caused gives way to our 503
	}
	if own, ok := errors.AsType[handlerError](err); ok {
		c.out.copyHeader(c.w) // WWW-Authenticate, say, belongs with the error
		if !errors.Is(err, ErrUnavailable) {
			return own.error
		}
	}
	switch {
	case err != nil:
		return err
	case earlier == nil:
		c.out.send(c.w)
	case !earlier.matches(c.claim):
		return ErrKeyReused
	default:
		earlier.replay(c.w)
	}
	return nil
}
