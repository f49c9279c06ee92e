package prumootel_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/prumo/prumo/contrib/prumootel"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

const (
	callersTrace = "0123456789abcdef0123456789abcdef"
	traceparent  = "00-" + callersTrace + "-0123456789abcdef-01"
)

// tracing returns options that send otelhttp's spans to a recorder.
func tracing() (*tracetest.SpanRecorder, []otelhttp.Option) {
	spans := tracetest.NewSpanRecorder()
	return spans, []otelhttp.Option{
		otelhttp.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))),
		otelhttp.WithPropagators(propagation.TraceContext{}),
	}
}

// get serves one request with h at "GET /orders/{id}", after a line of its own,
// and returns the log.
func get(traceparent string, h http.HandlerFunc, opts ...otelhttp.Option) string {
	var log strings.Builder
	logger := slog.New(logctx.NewHandler(slog.NewTextHandler(&log, nil), &logctx.Options{Extract: prumootel.SpanAttrs}))
	mapper := &errmap.Mapper{Logger: logger}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		logger.InfoContext(r.Context(), "working")
		h(w, r)
	})
	req := httptest.NewRequest(http.MethodGet, "/orders/p1", nil)
	req.Header.Set("X-Request-Id", "r1")
	if traceparent != "" {
		req.Header.Set("Traceparent", traceparent)
	}
	logged := logctx.Middleware{Logger: logger}.Wrap(mapper.Recover(mux))
	otelhttp.NewHandler(logged, "", opts...).ServeHTTP(httptest.NewRecorder(), req)
	return log.String()
}

func ok(http.ResponseWriter, *http.Request) {}

func TestOtelhttpKeepsItsRoute(t *testing.T) {
	for want, h := range map[codes.Code]http.HandlerFunc{
		codes.Unset: ok,
		codes.Error: func(http.ResponseWriter, *http.Request) { panic("bug") },
	} {
		t.Run(want.String(), func(t *testing.T) {
			spans, opts := tracing()
			get("", h, opts...)

			span := spans.Ended()[0]
			if span.Name() != "GET /orders/{id}" || span.Status().Code != want {
				t.Errorf("span %q has status %v, want the route as its name and %v", span.Name(), span.Status().Code, want)
			}
		})
	}
}

func TestEveryLineHasTheSpansTraceIDOnce(t *testing.T) {
	for name, tt := range map[string]struct {
		traceparent string
		opt         otelhttp.Option
		continued   bool
	}{
		"new trace":          {},
		"caller's trace":     {traceparent: traceparent, continued: true},
		"public endpoint":    {traceparent: traceparent, opt: otelhttp.WithPublicEndpointFn(func(*http.Request) bool { return true })},
		"default propagator": {traceparent: traceparent, opt: otelhttp.WithPropagators(otel.GetTextMapPropagator())},
	} {
		t.Run(name, func(t *testing.T) {
			spans, opts := tracing()
			if tt.opt != nil {
				opts = append(opts, tt.opt)
			}
			log := get(tt.traceparent, ok, opts...)

			span := spans.Ended()[0].SpanContext()
			if got := span.TraceID().String() == callersTrace; got != tt.continued {
				t.Errorf("continued the caller's trace = %t, want %t", got, tt.continued)
			}
			want := " request_id=r1 trace_id=" + span.TraceID().String() + " span_id=" + span.SpanID().String() + "\n"
			if strings.Count(log, want) != 2 || strings.Count(log, "trace_id") != 2 {
				t.Errorf("want two lines, each with only%s%s", want, log)
			}
		})
	}
}

func TestWithoutATracerLinesKeepTheCallersTraceID(t *testing.T) {
	if log := get(traceparent, ok); strings.Count(log, " trace_id="+callersTrace+"\n") != 2 {
		t.Errorf("want two lines that end with the caller's trace id:\n%s", log)
	}
}

func TestEachAttemptHasItsOwnSpan(t *testing.T) {
	const attempts = 3
	received := make(chan http.Header, attempts)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received <- r.Header
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer upstream.Close()

	spans, opts := tracing()
	policy := retry.Policy{Attempts: attempts, BaseWait: time.Microsecond}
	base := otelhttp.NewTransport(&logctx.Transport{Base: upstream.Client().Transport}, opts...)
	client := &http.Client{Transport: &retry.Transport{Policy: policy, Base: base}}
	get(traceparent, func(_ http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, upstream.URL, nil)
		if resp, err := client.Do(req); err == nil {
			resp.Body.Close()
		}
	}, opts...)

	ended := spans.Ended()
	if len(ended) != attempts+1 || len(received) != attempts {
		t.Fatalf("got %d spans and %d requests, want %d and %d", len(ended), len(received), attempts+1, attempts)
	}
	for i, span := range ended[:attempts] {
		h, want := <-received, "00-"+callersTrace+"-"+span.SpanContext().SpanID().String()+"-01"
		if h.Get("Traceparent") != want || h.Get("X-Request-Id") != "r1" {
			t.Errorf("attempt %d sent %v, want the traceparent %s and the id r1", i+1, h, want)
		}
		if !span.Parent().Equal(ended[attempts].SpanContext()) {
			t.Errorf("attempt %d is not a child of the server's span", i+1)
		}
	}
}
