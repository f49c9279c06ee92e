package shed_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/shed"
)

func TestHowLongACallWaits(t *testing.T) {
	tests := []struct {
		name    string
		maxWait time.Duration
		latency time.Duration // of an earlier call
		call    job
		took    time.Duration
		want    error
	}{
		{"nearly until its deadline", 0, 0, job{timeout: 5 * sec}, 4900 * ms, shed.ErrOverloaded},
		{"while it has time to run", 0, sec, job{timeout: 5 * sec}, 3750 * ms, shed.ErrOverloaded},
		{"a tenth of its time, if the work takes longer", 0, 9 * sec, job{timeout: 4 * sec}, 400 * ms, shed.ErrOverloaded},
		{"no deadline", 0, 0, job{timeout: forever}, 9800 * ms, shed.ErrOverloaded},
		{"no deadline, and slow work", 0, sec, job{timeout: forever}, 98 * sec, shed.ErrOverloaded},
		{"MaxWait", 15 * sec, 0, job{timeout: forever}, 15 * sec, shed.ErrOverloaded},
		{"no queue", time.Nanosecond, 0, job{timeout: sec}, 0, shed.ErrOverloaded},
		{"a deadline before MaxWait", time.Hour, 0, job{timeout: sec}, sec, context.DeadlineExceeded},
		{"a caller who leaves", 0, 0, job{timeout: 20 * ms, hidden: true}, 20 * ms, context.Canceled},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := &shed.Gate{Limit: 1, MaxWait: tt.maxWait}
				_ = gate.Do(t.Context(), func(ctx context.Context) error { return sleep(ctx, tt.latency) })
				defer fill(gate)()
				j := tt.call
				if j.call(gate, nothing); !errors.Is(j.err, tt.want) || j.took != tt.took {
					t.Errorf("Do() = %v after %v, want %v after %v", j.err, j.took, tt.want, tt.took)
				}
			})
		})
	}
}

// callContext reads a call's name: "high", "low", "a" and "b" (tenants) and
// "begun" (one call was served) say what it is, and the other words are labels.
func callContext(ctx context.Context, name string) context.Context {
	ctx = shed.Extract(ctx, func(string) []string { return nil }, false)
	for word := range strings.FieldsSeq(name) {
		switch word {
		case "high":
			ctx = shed.WithPriority(ctx, shed.High)
		case "low":
			ctx = shed.WithPriority(ctx, shed.Low)
		case "a", "b", "c":
			ctx = shed.WithTenant(ctx, word)
		case "begun":
			shed.MarkServed(ctx)
		}
	}
	return ctx
}

func TestOrderOfTheQueue(t *testing.T) {
	tests := []struct {
		name        string
		calls, want string // "leaves" gives up as soon as it has joined the queue
	}{
		{"oldest first", "1, 2, 3", "1, 2, 3"},
		{"newest first after a wait in vain", "1, 2, leaves, 3", "3, 2, 1"},
		{"oldest first once the queue has been empty", "leaves, 1, 2", "1, 2"},
		{"by priority", "low, 1, high", "high, 1, low"},
		{"each priority has its own order", "high 1, high 2, 1, leaves", "high 1, high 2, 1"},
		{"tenants take turns", "a 1, a 2, a 3, b 1, b 2", "a 1, b 1, a 2, b 2, a 3"},
		{"priority comes before tenants", "a high 1, a high 2, b", "a high 1, a high 2, b"},
		{"the newest tenant first after a wait in vain", "a, leaves, b, c", "c, b, a"},
		{"a request that has begun goes first", "1, begun, 2", "begun, 1, 2"},
		{"also after a wait in vain", "1, begun, leaves, 2", "begun, 2, 1"},
		{"it takes no other tenant's turn", "a begun 1, a begun 2, b", "a begun 1, b, a begun 2"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := &shed.Gate{Limit: 1}
				release := fill(gate)
				var got []string
				for name := range strings.SplitSeq(tt.calls, ", ") {
					ctx, leave := context.WithCancel(callContext(t.Context(), name))
					defer leave()
					go func() {
						_ = gate.Do(ctx, func(context.Context) error {
							got = append(got, name)
							return nil
						})
					}()
					if synctest.Wait(); name == "leaves" {
						leave()
						synctest.Wait()
					}
				}
				release()
				if got := strings.Join(got, ", "); got != tt.want {
					t.Errorf("order = %s, want %s", got, tt.want)
				}
			})
		})
	}
}

func TestFullQueueRefusesTheLeastDeserving(t *testing.T) {
	tests := []struct {
		name, calls, want string
		apart             time.Duration
	}{
		{"the oldest", "1, 2, 3, 4", "1", sec},
		{"the newest, if none has waited long", "1, 2, 3, 4", "4", ms},
		{"the lowest priority", "1, low, 2, high", "low", ms},
		{"a newcomer of a lower priority", "1, 2, 3, low", "low", sec},
		{"the tenant with the most waiting", "b, a 1, a 2, c", "a 1", ms},
		{"a request that has not begun", "1, 2, 3, begun", "1", ms},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := &shed.Gate{Limit: 1, MaxQueue: 3}
				defer fill(gate)()
				refused := make(chan string, 4)
				for name := range strings.SplitSeq(tt.calls, ", ") {
					go func() {
						if gate.Do(callContext(t.Context(), name), nothing) != nil {
							refused <- name
						}
					}()
					time.Sleep(tt.apart)
				}
				if got := <-refused; got != tt.want {
					t.Errorf("refused %s, want %s", got, tt.want)
				}
				if got, want := gate.Stats().Refusals, (shed.Refusals{QueueFull: 1}); got != want {
					t.Errorf("Refusals = %+v, want %+v", got, want)
				}
			})
		})
	}
}

func TestDefaultQueueBoundsMemory(t *testing.T) {
	tests := []struct {
		body          int64
		sent, waiting int
	}{{0, 4100, 4096}, {1 << 20, 200, 124}, {1 << 40, 3, 1}}
	for _, tt := range tests {
		t.Run(fmt.Sprint(tt.body, " bytes"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := &shed.Gate{Limit: 1}
				defer fill(gate)()
				for range tt.sent {
					r := (&http.Request{ContentLength: tt.body}).WithContext(t.Context())
					go gate.Wrap(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)
				}
				synctest.Wait()
				if got := gate.Stats().Waiting; got != tt.waiting {
					t.Errorf("%d requests wait, want %d", got, tt.waiting)
				}
			})
		})
	}
}

func TestTenantsListsTheBusiest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &shed.Gate{Limit: 1}
		release := fill(gate)
		for _, name := range []string{"a", "b high", "b high"} {
			go func() { _ = gate.Do(callContext(t.Context(), name), nothing) }()
		}
		synctest.Wait()
		want := []shed.TenantStats{{Name: "b", Priority: shed.High, Waiting: 2}, {Running: 1}, {Name: "a", Waiting: 1}}
		if diff := cmp.Diff(want, gate.Tenants()); diff != "" {
			t.Errorf("Tenants() (-want +got):\n%s", diff)
		}
		if release(); len(gate.Tenants()) > 0 {
			t.Errorf("Tenants() = %v with no calls", gate.Tenants())
		}
	})
}

func TestTenantsLeaveNoStateBehind(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	gate, before := new(shed.Gate), heap()
	for i := range 1_000_000 {
		_ = gate.Do(shed.WithTenant(t.Context(), fmt.Sprint(i)), nothing)
	}
	if grown := heap() - before; grown > 1<<20 || gate.Stats().Admitted == 0 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}
