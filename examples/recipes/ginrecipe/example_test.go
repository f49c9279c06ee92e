package ginrecipe_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/examples/recipes/ginrecipe"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
)

func ExampleNew() {
	logger := logtest.Stdout(nil)
	app := &prumo.Service{Logger: logger}
	app.AccessLog.HoldDebug = true

	engine := ginrecipe.New(app)
	engine.GET("/orders/:id", ginrecipe.Handler(app, func(c *gin.Context) error {
		logger.DebugContext(c.Request.Context(), "looking up", "order", c.Param("id"))
		return fmt.Errorf("order %s: table is missing", c.Param("id"))
	}))

	req, w := httptest.NewRequest(http.MethodGet, "/orders/p1", nil), httptest.NewRecorder()
	req.Header.Set("X-Request-Id", "r1")
	app.ServeHTTP(w, req)
	fmt.Print(w.Body)
	// Output:
	// level=DEBUG msg="looking up" order=p1 request_id=r1
	// level=ERROR msg="request failed" error="order p1: table is missing" status=500 request_id=r1
	// level=ERROR msg=request method=GET path=/orders/p1 route=/orders/:id status=500 bytes=112 request_id=r1
	// {"type":"about:blank","title":"Internal Server Error","status":500,"detail":"internal error","request_id":"r1"}
}
