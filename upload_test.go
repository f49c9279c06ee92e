package prumo_test

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/prumotest"
)

func TestAnUploadLeavesNoTemporaryFile(t *testing.T) {
	type userKey struct{}
	withUser := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, "ana")))
		})
	}
	for name, tt := range map[string]struct {
		route      prumo.Route
		chunked    bool
		middleware func(http.Handler) http.Handler
	}{
		"by default":             {},
		"on a stream":            {route: prumo.Route{Stream: true}},
		"with no Content-Length": {chunked: true},
		"behind middleware":      {middleware: withUser},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("TMPDIR", dir)
			t.Setenv("TMP", dir) // on Windows
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				app := quiet()
				app.Middleware = tt.middleware
				app.HandleRoute("POST /", tt.route, func(_ http.ResponseWriter, r *http.Request) error { return r.ParseMultipartForm(1) })
				w.Serve("app", app)

				var buf bytes.Buffer
				form := multipart.NewWriter(&buf)
				file, _ := form.CreateFormFile("photo", "photo.jpg")
				_, _ = file.Write(make([]byte, 1000))
				form.Close()
				var body io.Reader = &buf
				if tt.chunked {
					body = io.MultiReader(body)
				}
				resp, err := w.Client().Post("http://app/", form.FormDataContentType(), body)
				if err != nil || resp.StatusCode != http.StatusOK {
					t.Fatalf("got %v, %v; want 200", resp, err)
				}
				resp.Body.Close()
				time.Sleep(time.Second)
				if left, _ := os.ReadDir(dir); len(left) > 0 {
					t.Errorf("these files are left: %v", left)
				}
			})
		})
	}
}
