package stack_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

func upstreamAnswer(status int, retryAfter string) *http.Response {
	return &http.Response{
		StatusCode: status,
		Header:     http.Header{"Retry-After": {retryAfter}},
		Body:       io.NopCloser(strings.NewReader(`{"detail":"hunter2"}`)),
		Request:    httptest.NewRequest(http.MethodGet, "http://inventory/", nil),
	}
}

// retried reports whether retry tries again after err, and how long it waits.
func retried(t *testing.T, err error) (again bool, wait time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		calls, start := 0, time.Now()
		_, _ = retry.Retry(t.Context(), retry.Policy{Attempts: 2}, func(context.Context) (int, error) { calls++; return 0, err })
		again, wait = calls == 2, time.Since(start)
	})
	return again, wait
}

// What retry and errmap make of each status.
func TestContractForProblems(t *testing.T) {
	transient := map[int]int{429: 503, 502: 503, 503: 503, 408: 504, 504: 504}
	for name, wait := range map[string]time.Duration{"without Retry-After": 0, "with Retry-After": 2 * time.Second} {
		t.Run(name, func(t *testing.T) {
			for status := 300; status < 600; status++ {
				err := fmt.Errorf("reserving: %w", errmap.ReadProblem(upstreamAnswer(status, fmt.Sprint(wait.Seconds()))))
				wantStatus, wantRetry := transient[status]
				var wantWait time.Duration
				if !wantRetry {
					wantStatus = 500
				} else if wantStatus == 503 {
					wantWait = wait
				}

				if again, waited := retried(t, err); again != wantRetry || again && waited < wait {
					t.Errorf("%d: retried = %v after %v, want %v", status, again, waited, wantRetry)
				}
				got := new(errmap.Mapper).Translate(err)
				if got.Status != wantStatus || got.RetryAfter != wantWait || strings.Contains(got.Message, "hunter2") {
					t.Errorf("%d: Translate = %+v, want %d with a wait of %v", status, got, wantStatus, wantWait)
				}
			}
		})
	}
}

type foreignStatus struct{}

func (foreignStatus) Error() string   { return "foreign" }
func (foreignStatus) Status() int     { return 503 }
func (foreignStatus) StatusCode() int { return 503 }

func TestContractForOtherErrors(t *testing.T) {
	tests := []struct {
		name    string
		err     error
		retried bool
		status  int
	}{
		{"a foreign error with a status", foreignStatus{}, false, 500},
		{"CheckResponse of a 403 with Retry-After", retry.CheckResponse(upstreamAnswer(403, "2")), false, 500},
		{"CheckResponse of a 500 with Retry-After", retry.CheckResponse(upstreamAnswer(500, "2")), false, 500},
		{"CheckResponse of a 429 with Retry-After", retry.CheckResponse(upstreamAnswer(429, "2")), true, 503},
		{"a relayed 409", errmap.Relay(errmap.ReadProblem(upstreamAnswer(409, "2")), 409), false, 409},
		{"a relayed 429", errmap.Relay(errmap.ReadProblem(upstreamAnswer(429, "2")), 429), true, 429},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			again, _ := retried(t, tt.err)
			if status := new(errmap.Mapper).Translate(tt.err).Status; again != tt.retried || status != tt.status {
				t.Errorf("retried = %v and status = %d, want %v and %d", again, status, tt.retried, tt.status)
			}
		})
	}
}

func TestContractWhenRetryGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := retry.Retry(t.Context(), retry.Policy{}, func(context.Context) (int, error) {
			return 0, errmap.ReadProblem(upstreamAnswer(504, ""))
		})
		if got := new(errmap.Mapper).Translate(err); got.Status != 503 || got.RetryAfter <= 0 {
			t.Errorf("Translate(%v) = %+v, want 503 with a wait", err, got)
		}
	})
}

// service starts a server with logctx and errmap around h, and returns its URL.
func service(t *testing.T, rules []errmap.Rule, h func(http.ResponseWriter, *http.Request) error) string {
	logger := slog.New(slog.DiscardHandler)
	mapper := &errmap.Mapper{Rules: rules, Logger: logger, RequestID: logctx.ID}
	server := httptest.NewServer(logctx.Middleware{Logger: logger}.Wrap(mapper.Handler(h)))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOnlyRelayedProblemsCrossAChainOfServices(t *testing.T) {
	client := &http.Client{Transport: retry.NewTransport(nil)}
	defer client.CloseIdleConnections()
	relayFrom := func(url string) func(http.ResponseWriter, *http.Request) error {
		return func(_ http.ResponseWriter, r *http.Request) error {
			req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil)
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			return errmap.Relay(errmap.ReadProblem(resp), 409, 422)
		}
	}
	const whole = `"detail":"no stock","code":"stock","request_id":"r1","errors":[{"pointer":"#/items/0/n","detail":"too many"}]}` + "\n"
	for status, want := range map[int]string{
		409: `{"type":"urn:stock","title":"Conflict","status":409,` + whole,
		422: `{"type":"urn:stock","title":"Unprocessable Entity","status":422,` + whole,
		400: problem500, 401: problem500, 404: problem500,
	} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			errStock := errors.New("stock")
			inventory := service(t, []errmap.Rule{errmap.Is(errStock, errmap.Response{
				Status: status, Type: "urn:stock", Code: "stock", Message: "no stock",
				Fields: []errmap.FieldError{{Field: "#/items/0/n", Message: "too many"}},
				Header: http.Header{"X-Shard": {"7"}}, Extra: map[string]any{"shard": 7},
			})}, func(http.ResponseWriter, *http.Request) error { return errStock })
			orders := service(t, nil, relayFrom(inventory))
			edge := service(t, nil, relayFrom(orders))

			req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, edge, nil)
			req.Header.Set("X-Request-Id", "r1")
			resp, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if got, _ := io.ReadAll(resp.Body); string(got) != want || resp.Header.Get("X-Shard") != "" {
				t.Errorf("the edge answered %v %s, want %s", resp.Header, got, want)
			}
		})
	}
}
