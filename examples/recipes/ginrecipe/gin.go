// Package ginrecipe mounts a gin engine on a prumo.Service. Copy it into your service.
//
// Log with c.Request.Context(), never with c itself: gin reuses a *gin.Context
// for another request as soon as the handlers return.
package ginrecipe

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
)

// New returns an engine that serves the paths for which app has no route of its
// own. app replaces gin's Logger, Recovery and Run.
func New(app *prumo.Service) *gin.Engine {
	engine := gin.New()
	engine.Use(func(c *gin.Context) {
		logctx.Annotate(c.Request.Context(), "route", c.FullPath())
	})
	engine.NoRoute(Handler(app, func(*gin.Context) error { return errmap.ErrNoRoute }))
	app.Mount("/", prumo.Route{}, engine)
	return engine
}

// Handler adapts a function that returns an error. An error or a panic is
// answered by app, and stops the handlers that come after.
func Handler(app *prumo.Service, h func(*gin.Context) error) gin.HandlerFunc {
	return func(c *gin.Context) {
		failed := true // also if h panics
		app.Errors.Handler(func(http.ResponseWriter, *http.Request) error {
			err := h(c)
			failed = err != nil
			return err
		}).ServeHTTP(c.Writer, c.Request)
		if failed {
			c.Abort()
		}
	}
}
