package logctx_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/prumo/prumo/logctx"
)

func TestRedact(t *testing.T) {
	tests := []struct {
		name string
		attr slog.Attr
		want string
	}{
		{"the key", slog.String("password", "hunter2"), "password=[redacted]"},
		{"another case", slog.Int("PassWord", 2), "PassWord=[redacted]"},
		{"inside a group", slog.Group("g", "token", "hunter2", "a", 1), "g.token=[redacted] g.a=1"},
		{"a whole group", slog.Group("token", "a", 1, slog.Attr{}, slog.Group("g", "b", 2)), "token.a=[redacted] token.g.b=[redacted]"},
		{"a lazy group", slog.Any("token", lazyGroup(slog.Int("a", 1))), "token.a=[redacted]"},
		{"a whole map", slog.Any("token", map[int]int{1: 2}), "token=[redacted]"},
		{"not a longer key", slog.Int("tokens", 2), "tokens=2"},
		{"not inside a map", slog.Any("m", map[string]int{"token": 2}), "m=map[token:2]"},
	}
	keys := []string{"password", "TOKEN"}
	redact := logctx.Redact(keys...)
	clear(keys)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var log logBuffer
			slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
				return without("time", "level", "msg")(groups, redact(groups, a))
			}})).Info("m", tt.attr)
			log.want(t, tt.want)
		})
	}
}

func TestURLsLoseTheirSecrets(t *testing.T) {
	const link = "https://ana:hunter2@stock/reserve?api_key=hunter2"
	u, _ := url.Parse(link)
	err := &url.Error{Op: "Get", URL: link, Err: io.EOF}
	type logger = *slog.Logger
	for name, do := range map[string]func(context.Context, logger){
		"an error":            func(ctx context.Context, l logger) { l.InfoContext(ctx, "m", "err", err) },
		"a URL in a group":    func(ctx context.Context, l logger) { l.WithGroup("g").InfoContext(ctx, "m", slog.Group("h", "url", u)) },
		"Logger.With":         func(ctx context.Context, l logger) { l.With("err", err).InfoContext(ctx, "m") },
		"With":                func(ctx context.Context, l logger) { l.InfoContext(logctx.With(ctx, "url", u), "m") },
		"a held message":      func(ctx context.Context, l logger) { l.DebugContext(ctx, "calling "+link) },
		"a held string":       func(ctx context.Context, l logger) { l.DebugContext(ctx, "m", slog.Group("g", "url", link)) },
		"an annotation":       func(ctx context.Context, _ logger) { logctx.Annotate(ctx, "url", link) },
		"the text of a panic": func(context.Context, logger) { panic("cannot reach " + link) },
	} {
		t.Run(name, func(t *testing.T) {
			var log logBuffer
			l := log.logger(nil)
			h := logctx.Middleware{Logger: l, HoldDebug: true}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				do(r.Context(), l)
				w.WriteHeader(http.StatusInternalServerError)
			}))
			func() {
				defer func() { _ = recover() }()
				h.ServeHTTP(httptest.NewRecorder(), get("/fetch/a%3Fkey=hunter2?key=hunter2"))
			}()
			if got := log.String(); strings.Contains(got, "hunter2") || !strings.Contains(got, "stock/reserve?api_key=...") {
				t.Errorf("want the URL without its secrets:\n%s", got)
			}
		})
	}
}
