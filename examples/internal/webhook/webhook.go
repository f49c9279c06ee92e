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
)

const maxResponseBytes = 16 << 10

// A Webhook posts to one URL, which it treats as a secret.
type Webhook struct {
	url       url.URL
	transport *retry.Transport
	timeout   time.Duration
	breaker   *breaker
}

// New returns a Webhook for u that gives each call the timeout.
func New(u url.URL, timeout time.Duration) *Webhook {
	transport := retry.NewTransport(nil)
	transport.Base = &logctx.Transport{Base: transport.Base}
	transport.Policy.Attempts = 1                                                                      // the outbox retries, and its retries survive a restart
	transport.Hosts = retry.NewHosts(func(string) (*retry.Budget, *retry.Breaker) { return nil, nil }) // see breaker
	return &Webhook{
		url:       u,
		transport: transport,
		timeout:   timeout,
		breaker:   newBreaker(),
	}
}

// Send makes at most one call, and returns nil only for a 2xx response.
//
// If the circuit breaker refuses the call, the error matches [retry.ErrOpen].
// Any other error is the call's own, so it has a RetryAfter hint only if the
// receiver sent one.
func (w *Webhook) Send(ctx context.Context, key, destinatario, mensagem string) error {
	done, ok := w.breaker.allow(destinatario)
	if !ok {
		return retry.ErrOpen
	}
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	err := w.post(ctx, key, destinatario, mensagem)
	done(isHealthy(err))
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
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok && gaveUp.Last != nil {
		return gaveUp.Last // a *retry.Error has a RetryAfter hint of its own
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxResponseBytes) // only so that the connection can be reused
	return retry.CheckResponse(resp)
}

// isHealthy reports whether the result of a call shows that the webhook works:
// a success, or a status that rejects only this one message.
func isHealthy(err error) bool {
	if response, ok := errors.AsType[*retry.StatusError](err); ok {
		switch response.Status {
		case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
			return true
		}
	}
	return err == nil
}
