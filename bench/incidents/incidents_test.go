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
	sizes    = flag.String("sizes", medium.name, "the systems to run on: small, medium, large, or workers:work:timeout as in 8:40ms:1s")
	seed     = flag.Uint64("seed", 1, "the first seed of the arrivals and of the work")
	seeds    = flag.Int("seeds", 0, "how many seeds a figure is the mean of (default: enough for 1,000 calls)")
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
	for text := range strings.SplitSeq(*sizes, ",") {
		s, err := parseSize(text)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(s.name, func(t *testing.T) {
			for _, inc := range incidents {
				t.Run(inc.name, func(t *testing.T) { checkGoals(t, inc, s, setups[i]) })
			}
		})
	}
}

func checkGoals(t *testing.T, inc incident, s size, with setup) {
	sc, goals := inc.plan(s)
	if *harm && inc.name != relayIncident.name && !goals[0].relative {
		goals = append(goals, noHarm)
	}
	n := cmp.Or(*seeds, sc.enoughSeeds())
	var baseline [][]float64
	for i, figures := range measureGoals(t, sc, goals, s, with, n) {
		g, figure := goals[i], mean(figures)
		switch {
		case !g.relative:
		case figure >= 1+g.bound: // no baseline can beat it, so save those runs
			g = g.against(1)
		default:
			if baseline == nil {
				baseline = measureGoals(t, sc, goals, s, unprotected, n)
			}
			g = g.against(mean(baseline[i]))
		}
		name := fmt.Sprintf("%s/%s: %s", s.name, inc.name, g.name)
		line := fmt.Sprintf("%s: %s (goal %v; worst of %d: %s)", name, g.unit.format(figure), g, n, g.unit.format(g.worst(figures)))
		floor, known := knownMisses[name]
		switch {
		case g.met(figure):
			t.Log(line)
		case known && goal{bound: floor, atMost: g.atMost}.met(figure):
			t.Log("known miss", line)
		default:
			t.Error("MISSED", line)
		}
	}
}

// enoughSeeds returns how many runs it takes to make 1,000 calls, or 5 if that is more.
func (sc scenario) enoughSeeds() int {
	var calls float64
	for _, s := range sc.streams {
		calls += float64(s.burst) + s.rate*s.during.length().Seconds()
	}
	return min(int(1000/calls)+1, 5)
}

// measureGoals returns each goal's figure for each of n seeds.
func measureGoals(t *testing.T, sc scenario, goals []goal, s size, with setup, n int) [][]float64 {
	figures := make([][]float64, len(goals))
	for run := range uint64(n) {
		sys := simulate(t, sc, s, with, *seed+run)
		for i, g := range goals {
			figures[i] = append(figures[i], g.measure(sys))
		}
	}
	return figures
}

func mean(figures []float64) (sum float64) {
	for _, f := range figures {
		sum += f
	}
	return sum / float64(len(figures))
}
