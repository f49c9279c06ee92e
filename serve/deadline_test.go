package serve_test

import (
	"context"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/serve"
)

const timeoutHeader = "X-Request-Timeout-Ms"

// timeAllowed returns the time that a handler under d has, or 0 for no limit.
// It is exact inside a synctest bubble.
func timeAllowed(ctx context.Context, d serve.Deadline, header, value string) (left time.Duration) {
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader("body"))
	r.Header.Set(header, value)
	d.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if deadline, ok := r.Context().Deadline(); ok {
			left = time.Until(deadline)
		}
	})).ServeHTTP(httptest.NewRecorder(), r)
	return left
}

func TestDeadlineTakesTheSoonerOfTimeoutAndHeader(t *testing.T) {
	const ms = time.Millisecond
	second, grpc := serve.Deadline{Timeout: time.Second}, serve.Deadline{Header: "grpc-timeout"}
	for _, tt := range []struct {
		name          string
		deadline      serve.Deadline
		header, value string
		want          time.Duration
	}{
		{"neither", serve.Deadline{}, "Other", "5", 0},
		{"only Timeout, with no margin", second, "Other", "5", time.Second},
		{"only the header", serve.Deadline{}, timeoutHeader, "500", 490 * ms},
		{"a shorter header", second, timeoutHeader, "100", 96 * ms},
		{"an equal header", second, timeoutHeader, "1000", 990 * ms},
		{"a longer header", second, timeoutHeader, "5000", time.Second},
		{"the margin is 10 ms at most", serve.Deadline{}, timeoutHeader, "30000", 29990 * ms},
		{"the smallest header", second, timeoutHeader, "1", 960 * time.Microsecond},
		{"Distrust", serve.Deadline{Timeout: time.Second, Distrust: true}, timeoutHeader, "100", time.Second},
		{"Distrust and no Timeout", serve.Deadline{Distrust: true}, timeoutHeader, "100", 0},
		{"another header", serve.Deadline{Header: "x-envoy-expected-rq-timeout-ms"}, "X-Envoy-Expected-Rq-Timeout-Ms", "100", 96 * ms},
		{"gRPC's milliseconds", grpc, "Grpc-Timeout", "500m", 490 * ms},
		{"gRPC's minutes", grpc, "Grpc-Timeout", "2M", 2*time.Minute - 10*ms},
		{"gRPC's hours", grpc, "Grpc-Timeout", "1H", time.Hour - 10*ms},
		{"gRPC's seconds", grpc, "Grpc-Timeout", "1S", 990 * ms},
		{"gRPC's microseconds", grpc, "Grpc-Timeout", "100000u", 96 * ms},
		{"gRPC's nanoseconds", grpc, "Grpc-Timeout", "99999975n", 95999976},
		{"gRPC with no unit", grpc, "Grpc-Timeout", "500", 0},
		{"gRPC with no number", grpc, "Grpc-Timeout", "S", 0},
		{"gRPC with nothing", grpc, "Grpc-Timeout", "", 0},
		{"gRPC past Duration", grpc, "Grpc-Timeout", "99999999H", 0},
		{"another header replaces the default", serve.Deadline{Header: "Other"}, timeoutHeader, "100", 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if got := timeAllowed(t.Context(), tt.deadline, tt.header, tt.value); got != tt.want {
					t.Errorf("the handler has %v, want %v", got, tt.want)
				}
			})
		})
	}
}

var badHeaders = map[string]string{
	"empty": "", "zero": "0", "negative": "-5", "signed": "+5", "a fraction": "1.5", "a unit": "5s", "hex": "0x10",
	"a list": "5, 6", "words": "soon", "past Duration": "9223372036855", "wraps to a small Duration": "18446744073710",
	"past int64": "9223372036854775808", "huge": strings.Repeat("9", 1<<20),
}

func TestDeadlineIgnoresABadHeader(t *testing.T) {
	for name, value := range badHeaders {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for _, timeout := range []time.Duration{0, time.Second} {
					if got := timeAllowed(t.Context(), serve.Deadline{Timeout: timeout}, timeoutHeader, value); got != timeout {
						t.Errorf("with a Timeout of %v, the handler has %v", timeout, got)
					}
				}
			})
		})
	}
}

func FuzzDeadlineHeader(f *testing.F) {
	for _, seed := range []string{"1", "0250", "59999", "9223372036854", "18446744073710", "-1", "1e3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		synctest.Test(t, func(t *testing.T) {
			most, least := time.Minute, time.Minute
			if n, ok := new(big.Int).SetString(value, 10); ok && value[0] != '+' && n.Sign() > 0 && n.Cmp(big.NewInt(61_000)) < 0 {
				asked := time.Duration(n.Int64()) * time.Millisecond
				most, least = min(asked-1, most), min(asked*96/100, least)
			}
			if got := timeAllowed(t.Context(), serve.Deadline{Timeout: time.Minute}, timeoutHeader, value); got < least || got > most {
				t.Errorf("header %q gives %v, want %v to %v", value, got, least, most)
			}
		})
	})
}

func TestDeadlineKeepsASoonerDeadlineOfTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got := timeAllowed(ctx, serve.Deadline{Timeout: time.Minute}, timeoutHeader, "5000"); got != time.Second {
			t.Errorf("the handler has %v, want 1s", got)
		}
	})
}

func TestDeadlinePanicsOnBadSettings(t *testing.T) {
	wantPanic(t, `Deadline.Header is "X-Timeout: "`, func() { serve.Deadline{Header: "X-Timeout: "}.Wrap(say("")) })
	wantPanic(t, "Deadline.Timeout is -1s", func() { serve.Deadline{Timeout: -time.Second}.Wrap(say("")) })
}

func TestDeadlineAroundAMuxKeepsTheRoute(t *testing.T) {
	for _, tt := range []struct {
		name, method, body string
		panics             bool
	}{
		{name: "no body", method: "GET"},
		{name: "a body", method: "POST", body: "order"},
		{name: "a panic", method: "GET", panics: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var log logBuffer
			mux := http.NewServeMux()
			mux.HandleFunc("/orders/{id}", func(http.ResponseWriter, *http.Request) {
				if tt.panics {
					panic(http.ErrAbortHandler)
				}
			})
			r := start(t, http1, &http.Server{
				Handler: logctx.Middleware{Logger: log.logger()}.Wrap(serve.Deadline{Timeout: time.Minute}.Wrap(mux)),
			}, serve.Options{})
			req, _ := http.NewRequest(tt.method, r.url+"/orders/7", strings.NewReader(tt.body))
			answerOf(r.client.Do(req))
			if !strings.Contains(log.String(), "route=/orders/{id}") {
				t.Errorf("the access line has no route:\n%s", &log)
			}
		})
	}
}
