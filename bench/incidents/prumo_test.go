package incidents

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

var (
	// recommended has nothing set but the timeout.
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
			transport := retry.NewTransport(&logctx.Transport{Base: &shed.Transport{Base: svc.pool}})
			transport.HedgeAfter = svc.hedgeAfter
			mapper := &errmap.Mapper{Logger: svc.logger, RequestID: logctx.ID, Rules: []errmap.Rule{errmap.As(problem)}}
			deadline := serve.Deadline{Timeout: svc.timeout}
			mux, main := http.NewServeMux(), watched(svc, &shed.Gate{Limit: limit, Refuse: mapper.Write})
			for route, h := range handlers(&http.Client{Transport: transport}) {
				gate := main
				if route != stockRoute && !svc.oneGate {
					gate = &shed.Gate{Limit: limit, Refuse: mapper.Write}
				}
				classes := shed.Middleware{Trust: func(*http.Request) bool { return svc.priorities || svc.tenants }}
				if svc.first {
					classes.Tenant = func(r *http.Request) string { return classOf(r).tenant }
				}
				if route == svc.highRoute {
					classes.Priority = shed.High
				}
				mux.Handle(route, deadline.Wrap(classes.Wrap(gate.Wrap(mapper.Handler(h)))))
			}
			return serving(logctx.Middleware{Logger: svc.logger}.Wrap(mapper.Recover(mux)))
		},

		limiter: func(svc service) limiter {
			gate := watched(svc, &shed.Gate{Limit: limit})
			return func(ctx context.Context, c class, op func(context.Context) error) error {
				return gate.Do(shed.WithTenant(shed.WithPriority(ctx, c.priority), c.tenant), op)
			}
		},
	}
}

func watched(svc service, gate *shed.Gate) *shed.Gate {
	svc.gauge(func() string {
		s := gate.Stats()
		return fmt.Sprintf("%d/%d/%d", s.Limit, s.Running, s.Waiting)
	})
	return gate
}

// problem is what inventory tells orders about a failure of its own.
func problem(status statusError) errmap.Response {
	r := errmap.Response{Status: int(status), Code: "no_stock", Message: "only 3 are left"}
	if status == http.StatusUnprocessableEntity {
		r.Fields = []errmap.FieldError{{Field: "quantity", Message: "must be 3 or less"}}
	}
	return r
}
