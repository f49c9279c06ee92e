package response_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/internal/response"
)

// Each history is played on a Timeout and on context.WithTimeout. What they say at
// its end must not depend on whether anyone looked before.
func TestTimeoutEndsAsAStandardContextDoes(t *testing.T) {
	type controls struct{ endParent, stop func() }
	histories := map[string]func(controls){
		"nothing yet":              func(controls) { time.Sleep(time.Second - 1) },
		"the deadline":             func(controls) { time.Sleep(time.Second) },
		"the parent":               func(c controls) { c.endParent() },
		"the deadline, the parent": func(c controls) { time.Sleep(2 * time.Second); c.endParent() },
		"a stop":                   func(c controls) { c.stop() },
		"a stop, the deadline":     func(c controls) { c.stop(); time.Sleep(2 * time.Second) },
	}
	looks := map[string]func(context.Context) context.Context{
		"no look": func(ctx context.Context) context.Context { return ctx },
		"Done":    func(ctx context.Context) context.Context { ctx.Done(); return ctx },
		"many polls": func(ctx context.Context) context.Context {
			for range 100 {
				_ = ctx.Err()
			}
			return ctx
		},
		"a child": func(ctx context.Context) context.Context {
			child, cancel := context.WithCancel(ctx)
			context.AfterFunc(ctx, cancel)
			return child
		},
	}
	describe := func(ctx context.Context) string {
		cause := context.Cause(ctx) // first, as it must not need an earlier call
		deadline, _ := ctx.Deadline()
		select {
		case <-ctx.Done():
			return fmt.Sprintf("done at %v: %v, because %v", deadline, ctx.Err(), cause)
		default:
			return fmt.Sprintf("open until %v: %v, %v", deadline, ctx.Err(), cause)
		}
	}
	for history, play := range histories {
		for name, look := range looks {
			for _, parentTimeout := range []time.Duration{time.Millisecond, time.Hour} {
				t.Run(fmt.Sprint(history, "/", name, "/", parentTimeout), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						base, endParent := context.WithCancelCause(t.Context())
						parent, cancel := context.WithTimeoutCause(base, parentTimeout, errBug)
						defer cancel()
						ours := new(response.Record).WithTimeout(parent, time.Minute, time.Second)
						standard, stop := context.WithTimeout(parent, time.Second)
						seen := look(ours)
						play(controls{func() { endParent(errBug) }, func() { ours.Stop(); stop() }})
						synctest.Wait()
						if got, want := describe(seen), describe(standard); got != want {
							t.Errorf("got  %s\nwant %s", got, want)
						}
					})
				})
			}
		}
	}
}
