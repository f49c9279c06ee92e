package shed_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/shed"
)

func nothing(context.Context) error { return nil }

// fill takes every slot of gate, in a synctest bubble, until release is called.
func fill(gate *shed.Gate) (release func()) {
	released := make(chan struct{})
	for range gate.Stats().Limit {
		go func() {
			_ = gate.Do(context.Background(), func(context.Context) error {
				<-released
				return nil
			})
		}()
	}
	synctest.Wait()
	return sync.OnceFunc(func() {
		close(released)
		synctest.Wait()
	})
}

func checkStats(t *testing.T, gate *shed.Gate, want shed.Stats) {
	t.Helper()
	if diff := cmp.Diff(want, gate.Stats(), cmpopts.IgnoreFields(shed.Stats{}, "LimitReason", "Refusals")); diff != "" {
		t.Errorf("Stats() (-want +got):\n%s", diff)
	}
}

func TestDoRunsOpWithItsContext(t *testing.T) {
	var gate shed.Gate
	err := gate.Do(t.Context(), func(ctx context.Context) error {
		if ctx != t.Context() {
			t.Errorf("op got %v, want the caller's context", ctx)
		}
		checkStats(t, &gate, shed.Stats{Limit: 64, Running: 1, Admitted: 1})
		return errors.ErrUnsupported
	})
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Do() = %v, want op's error", err)
	}
	checkStats(t, &gate, shed.Stats{Limit: 64, Admitted: 1})
}

func TestPanicGivesTheSlotBack(t *testing.T) {
	gate := &shed.Gate{Limit: 1}
	defer func() {
		if got := recover(); got != "boom" {
			t.Errorf("recover() = %v, want boom", got)
		}
		checkStats(t, gate, shed.Stats{Limit: 1, Admitted: 1})
	}()
	_ = gate.Do(t.Context(), func(context.Context) error { panic("boom") })
}

func TestNegativeSettings(t *testing.T) {
	for field, gate := range map[string]*shed.Gate{"Limit": {Limit: -1}, "MaxWait": {MaxWait: -sec}, "MaxQueue": {MaxQueue: -1}} {
		t.Run(field, func(t *testing.T) {
			err := gate.Do(t.Context(), nothing)
			if err == nil || errors.Is(err, shed.ErrOverloaded) || !strings.Contains(err.Error(), "Gate."+field) {
				t.Errorf("Do() = %v, want an error that names Gate.%s", err, field)
			}
		})
	}
}

func TestDeadlines(t *testing.T) {
	tests := []struct {
		name     string
		deadline time.Time
		want     error
	}{
		{"past", time.Now().Add(-sec), context.DeadlineExceeded},
		{"by the wall clock", time.Now().Add(time.Hour).UTC(), nil},
		{"in a thousand years", time.Now().AddDate(1000, 0, 0), nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			ctx, cancel := context.WithDeadline(t.Context(), tt.deadline)
			defer cancel()
			if got := new(shed.Gate).Do(ctx, nothing); !errors.Is(got, tt.want) {
				t.Errorf("Do() = %v, want %v", got, tt.want)
			}
		})
	}
}

func TestOneGateInSeveralBubbles(t *testing.T) {
	gate := new(shed.Gate)
	gate.Stats() // starts it on the real clock
	overload, burst := medium.load(3, 0, 4), bursts(300, 1, 1, sec)
	for range 2 {
		got := service{work: about(50 * ms)}.run(t, gate, burst)
		atLeast(t, "successes of a burst", got.share(job.succeeded), 1)
		got = medium.service().run(t, gate, overload)
		atLeast(t, "goodput", got.goodput(0, 4*sec)/medium.capacity(), 0.75)
	}
}

func TestRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &shed.Gate{Name: "pricing", Limit: 1, MaxWait: time.Nanosecond}
		defer fill(gate)()

		var counts []response.Refusals
		for range 25 {
			err := gate.Do(t.Context(), nothing)
			var hint interface{ RetryAfter() time.Duration }
			var refusal response.Refusal
			if !errors.Is(err, shed.ErrOverloaded) || !errors.As(err, &refusal) || !errors.As(err, &hint) || hint.RetryAfter() != sec {
				t.Fatalf("Do() = %v, want a refusal with a RetryAfter of 1s", err)
			}
			if want := "shed: pricing is overloaded (queue-full)"; err.Error() != want {
				t.Fatalf("Do() = %q, want %q", err, want)
			}
			if n := refusal.Unlogged(); n > 0 {
				counts = append(counts, n)
			}
			time.Sleep(100 * ms)
		}
		if diff := cmp.Diff([]response.Refusals{1, 10, 10}, counts); diff != "" {
			t.Errorf("counts for the log (-want +got):\n%s", diff)
		}
		checkStats(t, gate, shed.Stats{Limit: 1, Running: 1, Admitted: 1, Refused: 25})
	})
}

func TestAllocations(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	check := func(t *testing.T, gate *shed.Gate) {
		if n := testing.AllocsPerRun(1000, func() { _ = gate.Do(ctx, nothing) }); n != 0 {
			t.Errorf("Do allocates %v times, want 0", n)
		}
	}
	t.Run("measured limit", func(t *testing.T) { check(t, new(shed.Gate)) })
	t.Run("fixed limit", func(t *testing.T) { check(t, &shed.Gate{Limit: 4}) })
	t.Run("refusal with no queue", func(t *testing.T) {
		gate := &shed.Gate{Limit: 1, MaxWait: time.Nanosecond}
		_ = gate.Do(ctx, func(context.Context) error {
			check(t, gate)
			return nil
		})
	})
}

// Callers race with timers, cancellations and each other in real time.
func TestSlotsAreNeverLostOrExceeded(t *testing.T) {
	for name, gate := range map[string]*shed.Gate{"fixed": {Limit: 3, MaxQueue: 50}, "measured": {}} {
		t.Run(name, func(t *testing.T) {
			var running, ran, refused atomic.Int64
			var wg sync.WaitGroup
			for caller := range uint64(100) {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(caller, 0))
					for range 30 {
						ctx := shed.WithPriority(t.Context(), shed.Priority(random.IntN(5)-2))
						ctx = shed.WithTenant(ctx, strings.Repeat("t", random.IntN(4)))
						ctx, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(40))*ms)
						stop := time.AfterFunc(time.Duration(random.IntN(10))*ms, cancel)
						err := gate.Do(ctx, func(context.Context) error {
							ran.Add(1)
							if n := running.Add(1); gate.Limit > 0 && n > int64(gate.Limit) {
								t.Errorf("%d calls run at once, want at most %d", n, gate.Limit)
							}
							time.Sleep(ms / 4)
							running.Add(-1)
							return nil
						})
						if errors.Is(err, shed.ErrOverloaded) {
							refused.Add(1)
						}
						stop.Stop()
						cancel()
					}
				})
			}
			wg.Wait()
			if s := gate.Stats(); s.Running != 0 || s.Waiting != 0 || s.Hung != 0 || len(gate.Tenants()) != 0 || s.Refused != refused.Load() || s.Admitted < ran.Load() {
				t.Errorf("Stats() = %+v after %d calls ran and %d were refused", s, ran.Load(), refused.Load())
			}
		})
	}
}
