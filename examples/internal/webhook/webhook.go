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
	"time"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

const (
	breakerFailures = 5
	breakerCooldown = 2 * time.Second
	maxIdleConns    = 64 // one for each of the outbox's workers
	maxAnswerBytes  = 16 << 10
)

// A Webhook posts to one URL, which it treats as a secret.
type Webhook struct {
	url       url.URL
	transport *logctx.Transport
	policy    retry.Policy
}

// New returns a Webhook for u that gives each call the timeout.
func New(u url.URL, timeout time.Duration) *Webhook {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = maxIdleConns
	return &Webhook{
		url:       u,
		transport: &logctx.Transport{Base: base},
		policy: retry.Policy{
			Attempts:       1, // the outbox retries, and survives a restart
			AttemptTimeout: timeout,
			Breaker:        retry.NewBreaker(breakerFailures, breakerCooldown),
			Unhealthy:      unhealthy,
		},
	}
}

// Send makes at most one call, and returns nil only for a 2xx answer.
//
// While the receiver is taken to be down, it makes no call and the error
// matches [retry.ErrOpen]. Any other error is the call's own, so it has a
// RetryAfter hint only if the receiver sent one.
func (w *Webhook) Send(ctx context.Context, key, destinatario, mensagem string) error {
	err := retry.Do(ctx, w.policy, func(ctx context.Context) error {
		return w.post(ctx, key, destinatario, mensagem)
	})
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok && gaveUp.Last != nil {
		return gaveUp.Last
	}
	return err
}

// Close releases idle connections.
func (w *Webhook) Close() { w.transport.CloseIdleConnections() }

// post goes around http.Client, which would follow a redirect by turning the
// POST into a GET, and would put the URL, token and all, into its errors.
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
	req.Header.Set("Idempotency-Key", key)
	if user := w.url.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}

	resp, err := w.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxAnswerBytes) // only so that the connection can be reused
	return retry.CheckResponse(resp)
}

// unhealthy counts every failure against the receiver, but for the answers
// that blame the message. A redirect or a 401 will meet every other message too.
func unhealthy(err error) bool {
	if answer, ok := errors.AsType[*retry.StatusError](err); ok {
		switch answer.Status {
		case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
			return false
		}
	}
	return true
}
