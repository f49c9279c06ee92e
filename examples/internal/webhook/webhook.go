// Package webhook delivers notifications over HTTP.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

const (
	maxResponseBytes = 16 << 10

	// silence is how long calls must fail, with no success between, to open a breaker.
	silence = time.Second

	// maxFailingCalls limits the calls at once for recipients whose breaker is open.
	// Those calls may hang, so they get only half of the outbox's 64 workers.
	maxFailingCalls = 32
)

// A Webhook posts to one URL, which it treats as a secret.
//
// It may be down, or may fail only for some recipients. So each recipient has a
// circuit breaker, and behind it shares another. Those whose own breaker is open
// share a separate one, or their calls would take every probe from the healthy.
type Webhook struct {
	url       url.URL
	timeout   time.Duration
	transport *retry.Transport

	recipients       *retry.Hosts
	healthy, failing *retry.Breaker
	failingCalls     shed.Gate
}

// New returns a Webhook for u that gives each call the timeout.
func New(u url.URL, timeout time.Duration) *Webhook {
	transport := retry.NewTransport(nil)
	transport.Base = &logctx.Transport{Base: transport.Base}
	transport.Policy.Attempts = 1 // the outbox retries, and its retries survive a restart
	// Its own breaker would take a redirect or a 401 for a healthy answer.
	transport.Hosts = retry.NewHosts(func(string) (*retry.Budget, *retry.Breaker) { return nil, nil })
	return &Webhook{
		url:          u,
		timeout:      timeout,
		transport:    transport,
		healthy:      retry.NewOutageBreaker(silence),
		failing:      retry.NewOutageBreaker(silence),
		recipients:   retry.NewHosts(func(string) (*retry.Budget, *retry.Breaker) { return nil, retry.NewOutageBreaker(silence) }),
		failingCalls: shed.Gate{Limit: maxFailingCalls, MaxWait: time.Nanosecond},
	}
}

// guarded returns op behind the breaker.
func guarded(breaker *retry.Breaker, op func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		return retry.Do(ctx, retry.Policy{Attempts: 1, Breaker: breaker, Unhealthy: isUnhealthy}, op)
	}
}

// Send makes at most one call, and returns nil only for a 2xx response.
//
// If it makes none, the error is [retry.ErrOpen]. Any other error is the call's
// own, so it has a RetryAfter hint only if the receiver sent one.
func (w *Webhook) Send(ctx context.Context, key, destinatario, mensagem string) error {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	post := func(ctx context.Context) error { return w.post(ctx, key, destinatario, mensagem) }
	var err error
	if own := w.recipients.Get(destinatario).Breaker; own.Open() {
		err = w.failingCalls.Do(ctx, guarded(own, guarded(w.failing, post)))
	} else {
		err = guarded(own, guarded(w.healthy, post))(ctx)
	}
	if errors.Is(err, retry.ErrOpen) || errors.Is(err, shed.ErrOverloaded) {
		return retry.ErrOpen
	}
	return ownError(err)
}

// ownError unwraps the errors of retry loops, which have a RetryAfter hint of their own.
func ownError(err error) error {
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok && gaveUp.Last != nil {
		return ownError(gaveUp.Last)
	}
	return err
}

// Close releases idle connections.
func (w *Webhook) Close() { w.transport.CloseIdleConnections() }

// post does not use http.Client, which would follow a redirect by turning the
// POST into a GET, and would put the URL, with any token in it, into its errors.
func (w *Webhook) post(ctx context.Context, key, destinatario, mensagem string) error {
	body, err := json.Marshal(map[string]string{"destinatario": destinatario, "mensagem": mensagem})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL is malformed")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", strconv.Quote(key))
	if user := w.url.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}

	resp, err := w.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxResponseBytes) // only so that the connection can be reused
	return retry.CheckResponse(resp)
}

// isUnhealthy is false for a status that rejects only this one message.
func isUnhealthy(err error) bool {
	if response, ok := errors.AsType[*retry.StatusError](err); ok {
		switch response.Status {
		case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
			return false
		}
	}
	return err != nil
}
