package prumootel_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/contrib/prumootel"
	"github.com/prumo/prumo/shed"
)

func TestServiceMeasuresClientsAndRoutesFromBeforeAndAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter, collect := newMeter()
		app := &prumo.Service{Logger: slog.New(slog.DiscardHandler)}
		add := func(name string) {
			client := app.Client(stub(func(*http.Request) (int, error) { return http.StatusOK, nil }))
			app.HandleRoute("GET /"+name, prumo.Route{Gate: &shed.Gate{Name: name}}, func(http.ResponseWriter, *http.Request) error {
				send(client.Transport, http.MethodGet, "http://"+name)
				return nil
			})
		}
		add("early")
		registration, err := prumootel.MeasureService(meter, app)
		if err != nil {
			t.Fatal(err)
		}
		check(t, collect(""), series{})
		add("late")

		for _, name := range []string{"early", "late"} {
			app.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/"+name, nil))
			client := "prumo.retry.name=service,server.address=" + name + ",server.port=80}"
			got := collect("")
			for key, want := range (series{
				"prumo.shed.decisions{prumo.shed.decision=admitted,prumo.shed.name=" + name + "}":                                             1,
				"prumo.retry.attempt.duration{http.request.method=GET,http.response.status_code=200,prumo.retry.attempt.type=first," + client: 1,
				"prumo.retry.breaker.open{" + client: 0,
			}) {
				if value, ok := got[key]; !ok || value != want {
					t.Errorf("want %s = %v in %v", key, want, got)
				}
			}
		}

		if err := registration.Unregister(); err != nil {
			t.Fatal(err)
		}
		check(t, collect("prumo.shed"), series{})
	})
}

func TestServiceLogsTheSpanAndGivesItTheRoute(t *testing.T) {
	var log strings.Builder
	meter, _ := newMeter()
	app := &prumo.Service{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	if _, err := prumootel.MeasureService(meter, app); err != nil {
		t.Fatal(err)
	}
	app.Handle("GET /orders/{id}", func(http.ResponseWriter, *http.Request) error { panic("bug") })

	spans, opts := tracing()
	app.Server = &http.Server{Handler: otelhttp.NewHandler(app, "", opts...)}
	app.Server.Handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/p1", nil))

	span := spans.Ended()[0]
	if span.Name() != "GET /orders/{id}" {
		t.Errorf("the span's name is %q, want the route", span.Name())
	}
	if n := strings.Count(log.String(), " span_id="+span.SpanContext().SpanID().String()); n != 2 {
		t.Errorf("the span's id is in the log %d times, want it on the error's line and the access line:\n%s", n, &log)
	}
}

func TestNilServiceIsAnError(t *testing.T) {
	meter, _ := newMeter()
	if _, err := prumootel.MeasureService(meter, nil); err == nil {
		t.Error("got no error")
	}
}
