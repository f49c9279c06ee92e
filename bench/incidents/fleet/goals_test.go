package fleet

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/prumotest"
)

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1) // a world's goroutines mostly run in turn, so a second thread only costs time
	goleak.VerifyTestMain(m)
}

// misses has the goals that prumo misses in some variants or with some seeds, and
// what it must reach in their place. docs/incidents.md gives the causes.
var misses = map[string]incident{
	"healthy":          {l4: 97.5},
	"doubles":          {l4: 97},
	"one-hangs":        {l7: 91},
	"one-slow":         {l7: 90},
	"one-sheds":        {l7: 92},
	"overloaded":       {attempts: 1.4},
	"overloaded-2hops": {attempts: 1.4},
}

func (in incident) withMisses() incident {
	known := misses[in.name]
	in.l4, in.l7, in.attempts = cmp.Or(known.l4, in.l4), cmp.Or(known.l7, in.l7), cmp.Or(known.attempts, in.attempts)
	return in
}

// sampler returns a function that picks a variant, by the worlds' seed.
func sampler(t *testing.T) func(keep func(variant) bool) []variant {
	t.Helper()
	var random *rand.Rand
	prumotest.Run(t, func(_ *testing.T, w *prumotest.World) { random = rand.New(rand.NewPCG(w.Seed(), 0)) })
	return func(keep func(variant) bool) []variant {
		kept := slices.DeleteFunc(variants(false), func(v variant) bool { return !keep(v) })
		if len(kept) == 0 {
			return nil
		}
		return []variant{kept[random.IntN(len(kept))]}
	}
}

func TestGoals(t *testing.T) {
	pick := sampler(t)
	for _, in := range incidents {
		in = in.withMisses()
		for _, v := range slices.Concat(
			pick(func(v variant) bool { return in.goal(v) > 0 && !v.perRequest }),
			pick(func(v variant) bool { return in.goal(v) > 0 && v.perRequest && v.isSmall() }), // larger ones cost too much here
			pick(func(v variant) bool { return in.attempts > 0 && v.isSmall() }),
		) {
			t.Run(in.name+"/"+v.String(), func(t *testing.T) {
				if miss := in.miss(v, in.play(t, v, withPrumo), result{}); miss != "" {
					t.Error(miss)
				}
			})
		}
	}
}

func named(name string) incident {
	return incidents[slices.IndexFunc(incidents, func(in incident) bool { return in.name == name })]
}

func TestHTTP2BehindL4IsBetterThanNoProtection(t *testing.T) {
	v := sampler(t)(func(v variant) bool { return v.http2 && !v.perRequest && v.isSmall() })[0]
	for _, name := range []string{"healthy", "doubles"} {
		t.Run(name, func(t *testing.T) {
			if got, none := named(name).play(t, v, withPrumo), named(name).play(t, v, unprotected); got.success <= none.success {
				t.Errorf("%.1f%% succeed, and %.1f%% with no protection", got.success, none.success)
			}
		})
	}
}

func TestAddedReplicasStayIdleIfNoConnectionIsRetired(t *testing.T) {
	v := sampler(t)(func(v variant) bool { return !v.http2 && !v.perRequest && v.isSmall() })[0]
	if r := named("doubles-plain").play(t, v, withoutAge()); r.success > 90 {
		t.Errorf("%.1f%% succeed, so the incident does not need serve.Run", r.success)
	}
}
