package prumotest_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/prumotest"
)

func TestReviewPassesASoundServiceOnPrumo(t *testing.T) {
	all := []size{{timeout: second, callers: 2 * second}, {}, {timeout: second, callers: 2 * second, rate: 40}, {timeout: 30 * second, callers: 5 * second, rate: 3}}
	if !*thorough {
		all = all[:1]
	}
	for _, z := range all {
		t.Run(fmt.Sprint(z), func(t *testing.T) {
			t.Parallel()
			wantSound(t, prumotest.Subject{
				Request: postOrder, Rate: z.rate, Timeout: z.callers,
				Run: func(ctx context.Context, env *prumotest.Env, l net.Listener) error {
					env.Serve("payments", nil)
					app := &prumo.Service{Listener: l, Logger: env.Logger, Timeout: z.timeout}
					client := app.Client(env.Transport())
					keys := idempotency.New(idempotency.NewMemory(), func(*http.Request) string { return "ana" })
					app.Handle("POST /orders", keys.Handler(func(_ http.ResponseWriter, r *http.Request) error {
						req, err := http.NewRequestWithContext(r.Context(), http.MethodPost, "http://payments/charges", nil)
						if err != nil {
							return err
						}
						req.Header.Set("Idempotency-Key", idempotency.DeriveKey(r.Context(), "charge"))
						resp, err := client.Do(req)
						if err != nil {
							return err
						}
						defer resp.Body.Close()
						if err := errmap.ReadProblem(resp); err != nil {
							return err
						}
						return env.Port("orders").Do(r.Context(), func() error { return nil })
					}))
					app.Go("sweeper", func(ctx context.Context) error {
						for ctx.Err() == nil {
							time.Sleep(second)
						}
						return nil
					})
					return app.Run(ctx)
				},
			})
		})
	}
}
