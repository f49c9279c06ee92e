package incidents

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

var (
	// recommended is a Service with its defaults, except where a scenario is about a setting.
	recommended = prumoSetup("prumo", 0)

	// ungated has gates that admit every call. It shows whether a miss is theirs.
	ungated = prumoSetup("prumo-ungated", unlimited)
)

func prumoSetup(name string, limit int) setup {
	return setup{
		name: name, title: name,

		check: func(resp *http.Response) error {
			return errmap.Relay(errmap.ReadProblem(resp), http.StatusConflict, http.StatusUnprocessableEntity)
		},

		server: func(svc service, handlers func(*http.Client) routes) process {
			app := &prumo.Service{Timeout: svc.timeout, Logger: svc.logger, Errors: errmap.Mapper{Rules: []errmap.Rule{errmap.As(problem)}}}
			if svc.priorities || svc.tenants || svc.inTurn {
				app.Trust = func(*http.Request) bool { return true }
			}
			if svc.tenants && svc.first {
				app.Tenant = func(r *http.Request) string { return classOf(r).tenant }
			}
			client := app.Client(svc.pool)
			client.Transport.(*retry.Transport).HedgeAfter = svc.hedgeAfter

			var route prumo.Route
			if svc.oneGate || limit != 0 {
				route.Gate = &shed.Gate{Limit: limit}
			}
			for pattern, h := range handlers(client) {
				if route.Priority = shed.Normal; pattern == svc.highRoute {
					route.Priority = shed.High
				}
				app.HandleRoute(pattern, route, h)
			}
			svc.gauge(func() string { return describe(app.Gates()...) })
			return func(ctx context.Context, l net.Listener) error {
				app.Listener = l
				return app.Run(ctx)
			}
		},

		limiter: func(svc service) limiter {
			gate := &shed.Gate{Limit: limit}
			svc.gauge(func() string { return describe(gate) })
			return func(ctx context.Context, c class, op func(context.Context) error) error {
				return gate.Do(shed.WithTenant(shed.WithPriority(ctx, c.priority), c.tenant), op)
			}
		},
	}
}

// describe returns the state of the gates that have had calls.
func describe(gates ...*shed.Gate) string {
	var states []string
	for _, gate := range gates {
		if s := gate.Stats(); s.Admitted > 0 {
			states = append(states, fmt.Sprintf("%s %d/%d/%d (%s)", gate.Name, s.Limit, s.Running, s.Waiting, s.LimitReason))
		}
	}
	slices.Sort(states)
	return strings.Join(states, ", ")
}

// problem is what inventory tells orders about a failure of its own.
func problem(status statusError) errmap.Response {
	r := errmap.Response{Status: int(status), Code: "no_stock", Message: "only 3 are left"}
	if status == http.StatusUnprocessableEntity {
		r.Fields = []errmap.FieldError{{Field: "quantity", Message: "must be 3 or less"}}
	}
	return r
}
