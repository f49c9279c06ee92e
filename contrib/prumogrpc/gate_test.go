package prumogrpc_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/shed"
)

func gated(gate *shed.Gate) prumogrpc.Server {
	return prumogrpc.Server{GateFor: func(string) *shed.Gate { return gate }}
}

// fill takes every slot of gate until the test ends.
func fill(t *testing.T, gate *shed.Gate) {
	for range gate.Stats().Limit {
		go func() { _ = gate.Do(t.Context(), untilCancelled) }()
	}
	synctest.Wait()
}

func TestRefusalHasPushback(t *testing.T) {
	for name, tt := range map[string]struct {
		limit   int
		maxWait time.Duration
		reason  string
	}{
		"fixed limit":    {1, time.Millisecond, "queue-timeout"},
		"measured limit": {0, time.Nanosecond, "queue-full"}, // no queue, or the new gate would let the waiter past
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			gate := &shed.Gate{Name: "reads", Limit: tt.limit, MaxWait: tt.maxWait}
			fill(t, gate)
			b := serve(t, gated(gate), succeed)
			var trailer metadata.MD
			checkStatus(t, call(t.Context(), b.plain(), grpc.Trailer(&trailer)), detailed(codes.Unavailable, "Unavailable", retryInfo(time.Second)))
			if got := trailer.Get(pushbackKey); len(got) != 1 || got[0] != "1000" || b.calls.Load() != 0 {
				t.Errorf("pushback = %q and the handler ran %d times, want 1000 and 0", got, b.calls.Load())
			}
			b.log.check(t, line{"msg": "overloaded", "gate": "reads"}, line{"level": "WARN", "shed": true, "gate": "reads", "reason": tt.reason})
		})
	}
}

func TestRefusalsLogOneErrorASecond(t *testing.T) {
	runBothKinds(t, "300 in 3s", func(t *testing.T, call caller) {
		gate := &shed.Gate{Limit: 1, MaxWait: time.Nanosecond}
		fill(t, gate)
		b := serve(t, gated(gate), succeed)
		client := b.plain()
		for range 300 {
			_ = call(t.Context(), client)
			time.Sleep(10 * time.Millisecond)
		}
		var errorLines, shedLines int
		lines := b.log.lines(t)
		for _, l := range lines {
			if l["level"] == "ERROR" {
				errorLines++
			} else if l["level"] == "WARN" && l["shed"] == true {
				shedLines++
			}
		}
		if errorLines != 3 || shedLines != 300 || len(lines) != 303 {
			t.Errorf("%d lines: %d at Error and %d at Warn with shed; want 303: 3 and 300", len(lines), errorLines, shedLines)
		}
	})
}

func TestLongStreamsDoNotUseOrMoveAMeasuredLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := new(shed.Gate)
		limit, reason := gate.Stats().Limit, gate.Stats().LimitReason
		b := serve(t, gated(gate), untilCancelled)
		client := b.plain()
		var streams sync.WaitGroup
		for range 3 * limit {
			streams.Go(func() { _ = streaming(within(t, time.Minute), client) })
		}
		time.Sleep(30 * time.Second)
		want := shed.Stats{Limit: limit, LimitReason: reason, Admitted: int64(3 * limit)}
		if got := gate.Stats(); got != want || b.calls.Load() != want.Admitted {
			t.Errorf("with %d open streams, Stats = %+v, want %+v", b.calls.Load(), got, want)
		}
		streams.Wait()
		if synctest.Wait(); gate.Stats() != want {
			t.Errorf("after the streams timed out, Stats = %+v, want %+v", gate.Stats(), want)
		}
	})
}

func TestStreamWithAFarDeadlineIsRefusedSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := new(shed.Gate)
		// A new gate lets a waiter past its limit, until it learns that calls hang.
		fill(t, gate)
		for range 10 {
			go func() { _ = gate.Do(within(t, time.Second), untilCancelled) }()
			time.Sleep(2 * time.Second)
		}
		fill(t, gate)
		start := time.Now()
		err := streaming(within(t, time.Hour), serve(t, gated(gate), succeed).plain())
		if took := time.Since(start); status.Code(err) != codes.Unavailable || took > 10*time.Second {
			t.Errorf("got %v after %v, want Unavailable within 10s", err, took)
		}
	})
}

func TestCallHoldsASlotOfAFixedLimitUntilItEnds(t *testing.T) {
	runBothKinds(t, "with a panic", func(t *testing.T, call caller) {
		gate := &shed.Gate{Limit: 1}
		var during atomic.Int64
		b := serve(t, gated(gate), func(context.Context) error {
			during.Store(int64(gate.Stats().Running))
			panic("bug")
		})
		checkStatus(t, call(t.Context(), b.plain()), internal)
		if after := gate.Stats().Running; during.Load() != 1 || after != 0 {
			t.Errorf("Running = %d during the call and %d after it, want 1 and 0", during.Load(), after)
		}
	})
}

func TestHealthChecksAreNotGated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &shed.Gate{Limit: 1}
		fill(t, gate)
		b := serve(t, gated(gate), succeed)
		if _, err := healthpb.NewHealthClient(b.connect()).Check(t.Context(), new(healthpb.HealthCheckRequest)); err != nil {
			t.Error(err)
		}
		b.log.check(t, line{"msg": "rpc", "code": "OK"})
	})
}
