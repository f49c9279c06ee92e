package prumootel_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/contrib/prumootel"
	"github.com/prumo/prumo/shed"
)

func TestGateMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter, collect := newMeter()
		gate := &shed.Gate{Name: "orders", Limit: 2, MaxWait: time.Second}
		registration, err := prumootel.MeasureGate(meter, "", gate)
		if err != nil {
			t.Fatal(err)
		}
		start := func(calls int) {
			for range calls {
				go func() { _ = gate.Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil }) }()
			}
			synctest.Wait()
		}
		_ = gate.Do(t.Context(), func(context.Context) error { return nil })
		start(6)
		time.Sleep(2 * time.Second)
		start(1)
		check(t, collect(""), series{
			"prumo.shed.call.limit{prumo.shed.name=orders}":                                        2,
			"prumo.shed.call.count{prumo.shed.call.state=running,prumo.shed.name=orders}":          2,
			"prumo.shed.call.count{prumo.shed.call.state=waiting,prumo.shed.name=orders}":          1,
			"prumo.shed.decisions{prumo.shed.decision=admitted,prumo.shed.name=orders}":            3,
			"prumo.shed.decisions{prumo.shed.decision=refused,prumo.shed.name=orders}":             4,
			"prumo.shed.refusals{prumo.shed.name=orders,prumo.shed.refusal.reason=queue-full}":     0,
			"prumo.shed.refusals{prumo.shed.name=orders,prumo.shed.refusal.reason=queue-timeout}":  4,
			"prumo.shed.refusals{prumo.shed.name=orders,prumo.shed.refusal.reason=standing-queue}": 0,
		})

		if err := registration.Unregister(); err != nil {
			t.Fatal(err)
		}
		check(t, collect(""), series{})
	})
}

func TestNilGateIsAnError(t *testing.T) {
	meter, _ := newMeter()
	if _, err := prumootel.MeasureGate(meter, "orders", nil); err == nil {
		t.Error("got no error")
	}
}
