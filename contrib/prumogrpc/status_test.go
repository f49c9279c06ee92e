package prumogrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/retry"
)

func retryInfo(d time.Duration) *errdetails.RetryInfo {
	return &errdetails.RetryInfo{RetryDelay: durationpb.New(d)}
}

func badRequest(field, description string) *errdetails.BadRequest {
	return &errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: field, Description: description}}}
}

type nilStatus struct{ error }

func (nilStatus) GRPCStatus() *status.Status { return nil }

type cycle struct{}

func (cycle) Error() string   { return "hunter2" }
func (c cycle) Unwrap() error { return c }

func TestHandlersErrorBecomesAStatus(t *testing.T) {
	own := detailed(codes.FailedPrecondition, "order is shipped", &errdetails.ErrorInfo{Reason: "shipped"})
	for name, tt := range map[string]struct {
		err  error
		want *status.Status
	}{
		"own status":     {own.Err(), own},
		"unknown error":  {errors.New("hunter2"), internal},
		"wrapped status": {fmt.Errorf("hunter2: %w", own.Err()), internal},
		"nil status":     {nilStatus{errors.New("hunter2")}, internal},
		"typed nil":      {(*nilStatus)(nil), internal},
		"cycle":          {cycle{}, internal},
		"deadline":       {context.DeadlineExceeded, status.New(codes.DeadlineExceeded, "DeadlineExceeded")},
		"rule":           {ruled{Status: 404, Message: "no such order"}, status.New(codes.NotFound, "no such order")},
		"wait":           {ruled{Status: 503, RetryAfter: time.Second}, detailed(codes.Unavailable, "Unavailable", retryInfo(time.Second))},
		"code and fields": {
			ruled{Status: 422, Code: "invalid_order", Message: "invalid", Fields: []errmap.FieldError{{Field: "#/items/0/price", Message: "too low"}}},
			detailed(codes.InvalidArgument, "invalid", &errdetails.ErrorInfo{Reason: "INVALID_ORDER", Domain: "example.com"}, badRequest("items[0].price", "too low")),
		},
		"text that is not UTF-8": {
			ruled{Status: 400, Message: "a\xff", Fields: []errmap.FieldError{{Field: "b\xff", Message: "c\xff"}}},
			detailed(codes.InvalidArgument, "a\uFFFD", badRequest("b\uFFFD", "c\uFFFD")),
		},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			checkStatus(t, call(t.Context(), serve(t, prumogrpc.Server{Domain: "example.com"}, returns(tt.err)).plain()), tt.want)
		})
	}
}

// reasonAndPath returns what a caller gets for a code and a field.
func reasonAndPath(t *testing.T, code, field string) (reason, path string) {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	s := prumogrpc.Server{Logger: logger, Mapper: &errmap.Mapper{Logger: logger, Rules: []errmap.Rule{
		errmap.Is(errors.ErrUnsupported, errmap.Response{Status: 400, Code: code, Fields: []errmap.FieldError{{Field: field}}}),
	}}}
	_, err := s.Unary(t.Context(), nil, &grpc.UnaryServerInfo{}, func(context.Context, any) (any, error) { return nil, errors.ErrUnsupported })
	details := status.Convert(err).Details()
	if len(details) == 0 {
		t.Fatalf("the status for code %q and field %q lost its details", code, field)
	}
	for _, detail := range details {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			reason = detail.GetReason()
		case *errdetails.BadRequest:
			path = detail.GetFieldViolations()[0].GetField()
		}
	}
	return reason, path
}

func TestCodeBecomesUpperSnakeCase(t *testing.T) {
	for code, want := range map[string]string{
		"duplicate_order":              "DUPLICATE_ORDER",
		"DUPLICATE_ORDER":              "DUPLICATE_ORDER",
		"duplicateOrder":               "DUPLICATE_ORDER",
		"HTTPTimeout":                  "HTTP_TIMEOUT",
		"-order.out of--stock!":        "ORDER_OUT_OF_STOCK",
		"cartão_inválido":              "CARTAO_INVALIDO",
		"404":                          "CODE_404",
		"e1":                           "CODE_E1",
		"注文":                           "",
		strings.Repeat("a", 62) + "_b": strings.Repeat("A", 62),
	} {
		t.Run(code, func(t *testing.T) {
			if got, _ := reasonAndPath(t, code, ""); got != want {
				t.Errorf("reason = %q, want %q", got, want)
			}
		})
	}
}

func TestFieldBecomesADottedPath(t *testing.T) {
	for field, want := range map[string]string{
		"":                   "",
		"total":              "total",
		"customer.name":      "customer.name",
		"#/total":            "total",
		"#/items/10/price":   "items[10].price",
		"#/grid/1/2":         "grid[1][2]",
		"#/0/id":             "[0].id",
		"#/labels/a.b":       `labels["a.b"]`,
		"#/labels/a~1b~01/x": `labels["a/b~1"].x`,
	} {
		t.Run(field, func(t *testing.T) {
			if _, got := reasonAndPath(t, "", field); got != want {
				t.Errorf("path = %q, want %q", got, want)
			}
		})
	}
}

func FuzzDetailsAreAlwaysValid(f *testing.F) {
	valid := regexp.MustCompile(`^([A-Z][A-Z0-9_]{1,61}[A-Z0-9])?$`)
	f.Add("duplicateOrder", "#/items/0/price")
	f.Add("_9\xff", "#//~\xff")
	f.Fuzz(func(t *testing.T, code, field string) {
		if reason, path := reasonAndPath(t, code, field); !valid.MatchString(reason) || strings.HasPrefix(path, "#/") {
			t.Errorf("code %q and field %q gave the reason %q and the path %q", code, field, reason, path)
		}
	})
}

func TestUpstreamsStatusStaysPrivate(t *testing.T) {
	timeout := status.New(codes.DeadlineExceeded, "DeadlineExceeded")
	comeBackIn := func(d time.Duration) *status.Status { return detailed(codes.Unavailable, "Unavailable", retryInfo(d)) }
	for name, tt := range map[string]struct {
		upstream      handler
		unary, stream *status.Status
	}{
		"Unauthenticated":      {returns(status.Error(codes.Unauthenticated, "hunter2")), internal, internal},
		"Canceled":             {returns(status.Error(codes.Canceled, "hunter2")), internal, internal},
		"NotFound with a wait": {pushingBack(codes.NotFound, "5000"), internal, internal},
		"DeadlineExceeded":     {returns(status.Error(codes.DeadlineExceeded, "hunter2")), timeout, timeout},
		"Unavailable":          {unavailable, comeBackIn(100 * time.Millisecond), internal},
		"Unavailable with a wait": {
			pushingBack(codes.Unavailable, "5000"), comeBackIn(5 * time.Second), comeBackIn(5 * time.Second)},
	} {
		check := func(call caller, want *status.Status) func(*testing.T) {
			return func(t *testing.T) {
				toBack := serveBare(t, tt.upstream).through(&prumogrpc.Client{Policy: retry.Policy{Attempts: 1, BaseWait: 200 * ms, Jitter: func() float64 { return 0 }}, Idempotent: []string{unaryMethod}})
				front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error { return call(ctx, toBack) })
				checkStatus(t, unary(t.Context(), front.plain()), want)
				if logged := fmt.Sprint(front.log.lines(t)[0]["error"]); !strings.Contains(logged, "hunter2") {
					t.Errorf("the log has the error %q, want the upstream's words in it", logged)
				}
			}
		}
		run(t, name+"/unary", check(unary, tt.unary))
		run(t, name+"/stream", check(streaming, tt.stream))
	}
}

func TestStatusThatBlamesTheServerKeepsOnlyItsCodeAndWait(t *testing.T) {
	for _, code := range []codes.Code{codes.Unknown, codes.Internal, codes.DataLoss, codes.Unimplemented, codes.Unavailable, codes.DeadlineExceeded, 4711} {
		runBothKinds(t, code.String(), func(t *testing.T, call caller) {
			upstreams := detailed(code, "hunter2", &errdetails.DebugInfo{Detail: "hunter2"}, retryInfo(time.Second))
			withNoClient := serveBare(t, returns(upstreams.Err())).plain()
			front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error { return unary(ctx, withNoClient) })
			checkStatus(t, call(t.Context(), front.plain()), detailed(code, code.String(), retryInfo(time.Second)))
			front.log.check(t, line{"level": "ERROR", "code": code.String(), "detail": "hunter2"})
		})
	}
}

func TestUpstreamsPushbackIsPassedOnWhenThereIsNoTimeToWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		toBack := serve(t, prumogrpc.Server{}, pushingBack(codes.Unavailable, "2000")).through(steadyClient(unaryMethod))
		front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error { return unary(ctx, toBack) })
		checkStatus(t, unary(within(t, time.Second), front.plain()), detailed(codes.Unavailable, "Unavailable", retryInfo(2*time.Second)))
	})
}

func TestUpstreamsStatusCanBePassedOn(t *testing.T) {
	want := detailed(codes.InvalidArgument, "invalid", badRequest("total", "too low"))
	runBothKinds(t, "with status.Convert", func(t *testing.T, call caller) {
		toBack := serve(t, prumogrpc.Server{}, returns(want.Err())).through(steadyClient())
		front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error { return status.Convert(call(ctx, toBack)).Err() })
		checkStatus(t, unary(t.Context(), front.plain()), want)
	})
}
