package incidents

import (
	"cmp"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

var (
	sizes    = flag.String("sizes", "", "run every incident on these systems: small, medium, large, or workers:work:timeout as in 8:40ms:1s")
	seed     = flag.Uint64("seed", 1, "the first seed of the arrivals and of the work")
	seeds    = flag.Int("seeds", 1, "the least number of seeds that a figure is the mean of")
	library  = flag.String("setup", recommended.name, "the setup to hold to the goals")
	enterAt  = flag.String("entry", "", "where the callers enter, if not where the incident says: edge, inventory or limiter")
	harm     = flag.Bool("harm", false, "also require, in every incident, as many successes as with no protection")
	timeline = flag.Bool("timeline", false, "print each run second by second")
)

var (
	incidents = slices.Concat(chainIncidents, []incident{relayIncident}, hangIncidents, gateIncidents, patienceIncidents, sharingIncidents, harmIncidents)
	setups    = []setup{unprotected, retryable, failsafeBest, recommended, ungated, failsafeBreaker, failsafeThrottler}
)

func TestMain(m *testing.M) {
	// In virtual time only a few goroutines can run at once. One thread is the
	// cheapest way to run them, and keeps their order nearly the same each time.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(1 << 30)
	goleak.VerifyTestMain(m)
}

func TestGoals(t *testing.T) {
	i := slices.IndexFunc(setups, func(s setup) bool { return s.name == *library })
	if i < 0 {
		t.Fatalf("-setup %s: there is no such setup", *library)
	}
	for text := range strings.SplitSeq(cmp.Or(*sizes, "small,medium"), ",") {
		s, err := parseSize(text)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(s.name, func(t *testing.T) {
			for _, inc := range incidents {
				if *sizes != "" || s == inc.defaultSize() {
					t.Run(inc.name, func(t *testing.T) { checkGoals(t, inc, s, setups[i]) })
				}
			}
		})
	}
}

// defaultSize keeps the default test short: the incidents with the most HTTP
// requests run on the small system.
func (inc incident) defaultSize() size {
	sc, _ := inc.plan(medium)
	if hops := map[entry]float64{atEdge: 3, atInventory: 1}[cmp.Or(sc.entry, atEdge)]; hops*sc.calls() > 15_000 {
		return small
	}
	return medium
}

func checkGoals(t *testing.T, inc incident, s size, with setup) {
	sc, goals := inc.plan(s)
	if *harm {
		goals = inc.withNoHarm(goals)
	}
	run := newTrial(t, sc, goals, s)
	for i := range goals {
		figures := run.figures(with, i)
		figure := mean(figures)
		g := run.goal(i, figure)
		anySize := inc.name + ": " + g.name
		name := s.name + "/" + anySize
		line := fmt.Sprintf("%s: %s (goal %v; worst of %d: %s)", name, g.unit.format(figure), g, len(figures), g.unit.format(g.worst(figures)))
		switch by := g.missedBy(figure); {
		case by <= 0:
			t.Log(line)
		case by <= g.unit.margin():
			t.Log("near miss", line)
		case unchecked[anySize]:
			t.Log("not checked", line)
		case by <= max(knownMisses[anySize], knownMisses[name]):
			t.Log("known miss", line)
		default:
			t.Error("MISSED", line)
		}
	}
}
