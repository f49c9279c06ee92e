package incidents

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var table = flag.Bool("table", false, "run TestTable, which takes minutes")

// TestTable prints the tables of docs/incidents.md.
func TestTable(t *testing.T) {
	if !*table {
		t.Skip("needs -table")
	}
	runs := runs{}
	t.Run("libraries", func(t *testing.T) {
		fmt.Println(runs.table(t, incidents, unprotected, failsafeBest, recommended))
	})
	t.Run("guards", func(t *testing.T) {
		chosen := slices.DeleteFunc(slices.Clone(incidents), func(inc incident) bool {
			return !slices.Contains([]string{"blip", "outage", "hang", "errors-20", "errors-75", "overload-2x", "slow", "some-hang", "bare-errors", "bare-overload"}, inc.name)
		})
		fmt.Println(runs.table(t, chosen, unprotected, failsafeBest, failsafeBreaker, failsafeThrottler, recommended))
	})
}

// runs holds the figures of each incident under each setup, at the medium size.
type runs map[[2]string][][]float64

func (rs runs) of(t *testing.T, inc incident, with setup, goal int) float64 {
	key := [2]string{inc.name, with.name}
	if rs[key] == nil {
		sc, goals := inc.plan(medium)
		rs[key] = measureGoals(t, sc, goals, medium, with, cmp.Or(*seeds, sc.enoughSeeds()))
	}
	return mean(rs[key][goal])
}

// table returns Markdown, with a row for each goal. A figure that misses it is bold.
func (rs runs) table(t *testing.T, incidents []incident, columns ...setup) string {
	var out strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	head := []string{"Incident", "Measure", "Goal"}
	for _, with := range columns {
		head = append(head, with.title)
	}
	row(head...)
	fmt.Fprintf(&out, "|---|---|%s\n", strings.Repeat("--:|", 1+len(columns)))

	for _, inc := range incidents {
		_, goals := inc.plan(medium)
		title := fmt.Sprintf("`%s`: %s", inc.name, inc.title)
		for i, g := range goals {
			g = g.against(rs.of(t, inc, unprotected, i))
			cells := []string{title, g.name, g.String()}
			for _, with := range columns {
				if inc.name == relayIncident.name && with.name != recommended.name {
					cells = append(cells, "–")
					continue
				}
				cells = append(cells, cell(g, rs.of(t, inc, with, i)))
			}
			row(cells...)
			title = ""
		}
	}
	return out.String()
}

func cell(g goal, figure float64) string {
	if g.met(figure) {
		return g.unit.format(figure)
	}
	return "**" + g.unit.format(figure) + "**"
}
