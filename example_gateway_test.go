package prumo_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

func newGateway(backend *url.URL, logger *slog.Logger) *prumo.Service {
	app := &prumo.Service{Logger: logger}
	proxyErrors := &errmap.Mapper{Logger: logger, RequestID: logctx.ID, Rules: []errmap.Rule{badGateway}}
	proxy := &httputil.ReverseProxy{
		Transport: app.Client(nil).Transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(backend) },
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			proxyErrors.Write(w, r, fmt.Errorf("proxy to %s: %w", backend.Host, err))
		},
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	app.Mount("/orders/", prumo.Route{}, proxy)
	app.Mount("PUT /files/", prumo.Route{Stream: true, MaxBody: 1 << 20}, proxy)
	app.Mount("GET /events", prumo.Route{Stream: true}, proxy)
	return app
}

// badGateway gives 502 for the errors of a proxy that would otherwise be a 500.
func badGateway(err error) (errmap.Response, bool) {
	_, gaveUp := errors.AsType[*retry.Error](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	ended := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	return errmap.Response{Status: http.StatusBadGateway}, !gaveUp && !tooLarge && !ended
}

// A public gateway in front of a backend that drops every connection.
func Example_gateway() {
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer backend.Close()
	backendURL, _ := url.Parse(backend.URL)
	gateway := httptest.NewServer(newGateway(backendURL, slog.New(slog.DiscardHandler)))
	defer gateway.Close()

	show := func(resp *http.Response, err error) {
		if err != nil {
			log.Fatal(err)
		}
		defer resp.Body.Close()
		fmt.Println(resp.Request.Method, resp.Status)
	}
	show(gateway.Client().Get(gateway.URL + "/orders/p1"))
	show(gateway.Client().Post(gateway.URL+"/orders/p1", "text/plain", strings.NewReader("ana")))
	// Output:
	// GET 503 Service Unavailable
	// POST 502 Bad Gateway
}
