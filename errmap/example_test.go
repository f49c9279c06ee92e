package errmap_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/prumo/prumo/errmap"
)

// The errors of an application.
var ErrDuplicate = errors.New("duplicate order")

type ValidationError struct{ Field, Reason string }

func (e *ValidationError) Error() string { return e.Field + " " + e.Reason }

// stdoutLogger prints text lines without their times.
func stdoutLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

// The log gets each error whole. The caller gets only what a rule wrote.
func Example() {
	mapper := &errmap.Mapper{
		Rules: []errmap.Rule{
			errmap.Is(ErrDuplicate, errmap.Response{Status: 409, Message: "pedido já registrado"}),
			errmap.As(func(e *ValidationError) errmap.Response {
				return errmap.Response{Status: 422, Message: e.Error()}
			}),
		},
		Internal: "erro interno",
		Logger:   stdoutLogger(),
	}

	for _, err := range []error{
		fmt.Errorf("insert p1: %w", ErrDuplicate),
		fmt.Errorf("tenant 7: %w", &ValidationError{"total", "deve ser positivo"}),
		errors.New("segredo"),
	} {
		resp := mapper.Report(context.Background(), err)
		fmt.Println(resp.Status, resp.Message)
	}
	// Output:
	// level=INFO msg="request failed" error="insert p1: duplicate order" status=409
	// 409 pedido já registrado
	// level=INFO msg="request failed" error="tenant 7: total deve ser positivo" status=422
	// 422 total deve ser positivo
	// level=ERROR msg="request failed" error=segredo status=500
	// 500 erro interno
}

func ExampleMapper_Handler() {
	mapper := &errmap.Mapper{
		Rules: []errmap.Rule{
			errmap.As(func(e *ValidationError) errmap.Response {
				return errmap.Response{
					Status: 422, Code: "invalid_order", Message: "the order is invalid",
					Fields: []errmap.FieldError{{Field: e.Field, Message: e.Reason}},
				}
			}),
		},
		Logger: slog.New(slog.DiscardHandler),
	}

	mux := http.NewServeMux()
	mux.Handle("POST /orders", mapper.Handler(func(http.ResponseWriter, *http.Request) error {
		return &ValidationError{"total", "must be positive"}
	}))

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/orders", nil))
	fmt.Println(w.Code, w.Header().Get("Content-Type"))
	fmt.Print(w.Body)
	// Output:
	// 422 application/problem+json
	// {"type":"about:blank","title":"Unprocessable Entity","status":422,"detail":"the order is invalid","code":"invalid_order","errors":[{"pointer":"#/total","detail":"must be positive"}]}
}

// A panic is a 500 even when a rule knows its value.
func ExampleMapper_Recover() {
	mapper := &errmap.Mapper{
		Rules:  []errmap.Rule{errmap.Is(ErrDuplicate, errmap.Response{Status: 409})},
		Logger: slog.New(slog.DiscardHandler),
	}
	handler := mapper.Recover(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(ErrDuplicate)
	}))

	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Print(w.Body)
	// Output: {"type":"about:blank","title":"Internal Server Error","status":500,"detail":"internal error"}
}

func ExampleMapper_Exit() {
	mapper := &errmap.Mapper{
		Rules:  []errmap.Rule{errmap.Is(ErrDuplicate, errmap.Response{Status: 409, Message: "that order already exists"})},
		Logger: slog.New(slog.DiscardHandler),
	}
	err := fmt.Errorf("insert p1: %w", ErrDuplicate)

	code := mapper.Exit(context.Background(), os.Stdout, err)
	fmt.Println("exit code", code) // main would call os.Exit(code)
	// Output:
	// that order already exists
	// exit code 73
}

// A rule declines the errors that it has nothing to say about.
func ExampleAs_decline() {
	mapper := &errmap.Mapper{Rules: []errmap.Rule{
		errmap.As(func(e *ValidationError) errmap.Response {
			if e.Field == "shard" { // not the caller's doing
				return errmap.Response{}
			}
			return errmap.Response{Status: 422, Message: e.Error()}
		}),
	}}

	for _, field := range []string{"total", "shard"} {
		resp := mapper.Translate(&ValidationError{field, "is missing"})
		fmt.Println(resp.Status, resp.Message)
	}
	// Output:
	// 422 total is missing
	// 500 internal error
}

func ExampleResponse_GRPCCode() {
	var mapper errmap.Mapper
	resp := mapper.Translate(fmt.Errorf("query: %w", context.DeadlineExceeded))
	fmt.Println("HTTP", resp.Status, "gRPC", resp.GRPCCode(), "exit", resp.ExitCode())
	// Output: HTTP 504 gRPC 4 exit 75
}
