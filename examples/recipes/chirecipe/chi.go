// Package chirecipe mounts a chi router on a prumo.Service. Copy it into your service.
package chirecipe

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
)

// NewRouter returns a router that serves the paths for which app has no route of
// its own. app replaces chi's RequestID, Logger, Recoverer, Timeout and Throttle.
func NewRouter(app *prumo.Service) *chi.Mux {
	r := chi.NewRouter()
	r.Use(annotateRoute)
	r.NotFound(func(w http.ResponseWriter, r *http.Request) { app.Errors.Write(w, r, errmap.ErrNoRoute) })
	app.Mount("/", prumo.Route{}, r)
	return r
}

// annotateRoute puts chi's route on the access line.
func annotateRoute(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The pattern is complete only after every subrouter has run.
		defer func() {
			logctx.Annotate(r.Context(), "route", chi.RouteContext(r.Context()).RoutePattern())
		}()
		next.ServeHTTP(w, r)
	})
}
