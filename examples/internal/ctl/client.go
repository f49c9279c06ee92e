package ctl

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

const (
	attempts       = 4
	maxWait        = 5 * time.Second
	maxAnswerBytes = 1 << 20
)

var decimal = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]{1,2})?$`)

type client struct {
	base  string
	token string
	http  *http.Client
}

func newClient(s settings, log *slog.Logger) *client {
	return &client{
		base:  strings.TrimSuffix(s.URL.String(), "/"),
		token: s.Token.Reveal(),
		http: &http.Client{
			Transport: &logctx.Transport{Base: &retry.Transport{Policy: retry.Policy{
				Attempts:       attempts,
				AttemptTimeout: s.Timeout,
				MaxWait:        maxWait,
				OnRetry: func(ctx context.Context, e retry.Event) {
					log.WarnContext(ctx, "retrying", "attempt", e.Attempt, "wait", e.Wait, "error", e.Err)
				},
			}}},
			// AttemptTimeout ends at the headers; this also bounds the body.
			Timeout: attempts * (s.Timeout + maxWait),
			// A redirected POST becomes a GET, whose 200 would read as success.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// A userError is an error whose text is meant for the user: the service's own
// message, or our objection to an argument.
type userError struct {
	status  int
	message string
}

func (e *userError) Error() string { return fmt.Sprintf("status %d: %s", e.status, e.message) }

func (c *client) register(ctx context.Context, id, cliente, total string) ([]byte, error) {
	if !decimal.MatchString(total) {
		return nil, &userError{http.StatusBadRequest, "total deve ser um número com ponto e até duas casas, como 1234.50"}
	}
	if !utf8.ValidString(id) || !utf8.ValidString(cliente) { // encoding/json would alter them
		return nil, &userError{http.StatusBadRequest, "id e cliente devem estar em UTF-8"}
	}
	body, err := json.Marshal(map[string]any{"id": id, "cliente": cliente, "total": json.Number(total)})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+"/pedidos", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	// The key is what allows retry.Transport to send a POST again.
	req.Header.Set("Idempotency-Key", strconv.Quote(rand.Text()))
	return c.do(req)
}

func (c *client) get(ctx context.Context, id string) ([]byte, error) {
	segment := strings.ReplaceAll(url.PathEscape(id), ".", "%2E") // or ".." would name another route
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/pedidos/"+segment, nil)
	if err != nil {
		return nil, err
	}
	return c.do(req)
}

func (c *client) do(req *http.Request) ([]byte, error) {
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	problem, failed := errors.AsType[*errmap.Problem](errmap.ReadProblem(resp))
	if !failed {
		return body, nil
	}

	status, message := resp.StatusCode, cmp.Or(problem.Upstream.Message, "serviço indisponível; tente mais tarde")
	// Only a problem document is shown: any other body is probably a proxy's.
	if resp.Header.Get("Content-Type") != "application/problem+json" || !json.Valid(body) {
		message = fmt.Sprintf("resposta inesperada (HTTP %d); confira PEDIDOS_URL", status)
	}
	if status < http.StatusBadRequest {
		status = http.StatusInternalServerError // a redirect has no exit code of its own
	}
	return nil, &userError{status, message}
}
