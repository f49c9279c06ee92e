package score

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

var (
	count    = flag.Int("scenarios", 0, "print the table for this many scenarios")
	first    = flag.Float64("from", 0, "the first seed")
	withPeer = flag.Bool("failsafe", true, "give failsafe-go's limiter a column")
)

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1) // the cheapest way to run goroutines that take turns
	debug.SetGCPercent(400)
	goleak.VerifyTestMain(m)
}

// A column sums up the scores of one protection.
type column struct {
	name     string
	byFamily map[string][]float64
	all      []float64
	harmed   int // scenarios more than a tenth below no protection
}

func newColumn(name string) *column { return &column{name: name, byFamily: map[string][]float64{}} }

// add records a scenario. Beating every baseline counts as 1, so that it cannot
// make up for a loss elsewhere.
func (c *column) add(s *scenario, succeeded, none, best int) {
	score := min(float64(succeeded)/float64(best), 1)
	c.all = append(c.all, score)
	c.byFamily[s.family] = append(c.byFamily[s.family], score)
	if 10*succeeded < 9*none {
		c.harmed++
	}
}

func mean(scores []float64) (m float64) {
	for _, score := range scores {
		m += score / float64(len(scores))
	}
	return m
}

func table(columns ...*column) string {
	var b strings.Builder
	row := func(title string, cell func(*column) string) {
		fmt.Fprintf(&b, "\n| %s |", title)
		for _, c := range columns {
			fmt.Fprintf(&b, " %s |", cell(c))
		}
	}
	row(fmt.Sprint(len(columns[0].all), " scenarios"), func(c *column) string { return c.name })
	row("---", func(*column) string { return "--:" })
	for _, f := range families {
		row(f.name, func(c *column) string { return fmt.Sprintf("%.2f", mean(c.byFamily[f.name])) })
	}
	row("**Mean**", func(c *column) string { return fmt.Sprintf("%.3f", mean(c.all)) })
	row("Scenarios more than a tenth below no protection", func(c *column) string { return fmt.Sprint(c.harmed) })
	return b.String()
}

func TestTable(t *testing.T) {
	if *count == 0 {
		t.Skip("needs -scenarios")
	}
	bare, peer, gate := newColumn("No protection"), newColumn("failsafe-go"), newColumn("shed")
	for i := range *count {
		s := draw(uint64(*first) + uint64(i))
		none, best := baselines(s)
		bare.add(s, none, none, best)
		gate.add(s, withLimiter(t, s, newGate), none, best)
		if *withPeer {
			peer.add(s, withLimiter(t, s, newFailsafe), none, best)
		}
		if *count == 1 {
			t.Log(s)
		}
	}
	if *withPeer {
		t.Log(table(bare, peer, gate))
	} else {
		t.Log(table(bare, gate))
	}
}

// The bounds leave room for any seeds: the table has the real figures.
func TestSample(t *testing.T) {
	const scenarios, maxCalls = 36, 5000
	bare, gate := newColumn("No protection"), newColumn("shed")
	for seed := uint64(*first); len(gate.all) < scenarios; seed++ {
		s := draw(seed)
		if len(s.calls()) > maxCalls {
			continue
		}
		none, best := baselines(s)
		bare.add(s, none, none, best)
		gate.add(s, withLimiter(t, s, newGate), none, best)
	}
	if mean(gate.all) < 0.85 || gate.harmed > scenarios/6 {
		t.Errorf("want a mean of 0.85, and at most %d harmed:%s", scenarios/6, table(bare, gate))
	}
}
