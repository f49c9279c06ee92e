package incidents

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const pagePath = "../../docs/incidents.md"

var (
	table  = flag.Bool("table", false, "run TestTable, which takes minutes, and print every figure")
	update = flag.Bool("update", false, "the same, and rewrite the plot and the tables in "+pagePath)
)

// featured says how many goals of an incident the page shows, when they are met.
var featured = map[string]int{
	"blip": 1, "outage": 1, "hang": 1, "errors-75": 2, "overload-2x": 1, "slow": 1,
	"overload-10x": 1, "tail": 1, "thrash-30s": 1, "leavers": 1, "patient": 1,
	"cache": 1, "tenants-chain": 1, "high-chain": 1, "high-route": 1, "four-calls": 1,
	"burst": 1, "growth": 1, "some-hang": 1, "route-hangs": 1,
}

// guarded are the incidents that show what a failure-rate breaker gains and loses.
var guarded = []string{"outage", "errors-75", "slow"}

// A row is one goal of an incident at one size, with a figure for each of some setups.
type row struct {
	incident
	goal    goal
	nth     int  // of the incident's goals
	extra   bool // it is noHarm, which the incident does not have of its own
	figures []float64
}

func (r row) missed() bool { return !r.goal.met(r.figures[len(r.figures)-1]) }

// TestTable measures every incident, and makes the tables of docs/incidents.md.
func TestTable(t *testing.T) {
	if !*table && !*update {
		t.Skip("needs -table or -update")
	}
	t.Run("results", func(t *testing.T) {
		columns := []setup{unprotected, failsafeBest, recommended}
		all := measureRows(t, incidents, medium, columns...)
		fmt.Println(markdown(columns, where(all, func(r row) bool { return !r.extra || r.missed() })))

		goals := where(all, func(r row) bool { return !r.extra })
		met := where(goals, func(r row) bool { return !r.missed() })
		rewrite(t, "results", fmt.Sprintf("prumo meets %d of its %d goals, in %d incidents. These are the main ones.\n\n", len(met), len(goals), len(incidents))+
			markdown(columns, where(met, func(r row) bool { return r.nth < featured[r.name] })))
		rewrite(t, "misses", markdown(columns, where(all, row.missed)))
	})
	t.Run("guards", func(t *testing.T) {
		columns := []setup{failsafeBreaker, failsafeThrottler}
		rows := measureRows(t, where(incidents, func(inc incident) bool { return slices.Contains(guarded, inc.name) }), medium, columns...)
		text := markdown(columns, where(rows, func(r row) bool { return r.nth < 2 && r.goal.unit != seconds }))
		fmt.Println(text)
		rewrite(t, "guards", text)
	})
	t.Run("sizes", func(t *testing.T) { rewrite(t, "sizes", otherSizes(t, small, large)) })
}

// rewrite replaces a section of the page, under -update.
func rewrite(t *testing.T, section, text string) {
	if !*update {
		return
	}
	page, err := os.ReadFile(pagePath)
	if err != nil {
		t.Fatal(err)
	}
	place := regexp.MustCompile(`(?s)<!--` + section + `-->\n.*?<!--end-->`)
	if !place.Match(page) {
		t.Fatalf("%s has no <!--%s--> and <!--end-->", pagePath, section)
	}
	page = place.ReplaceAllLiteral(page, fmt.Appendf(nil, "<!--%s-->\n%s\n<!--end-->", section, text))
	if err := os.WriteFile(pagePath, page, 0o644); err != nil {
		t.Fatal(err)
	}
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !keep(x) })
}

// measureRows returns a row for each goal. An incident that has no goal of doing
// no harm gets it as an extra one, if the first column is that of no protection.
func measureRows(t *testing.T, incidents []incident, s size, columns ...setup) (rows []row) {
	for _, inc := range incidents {
		sc, goals := inc.plan(s)
		own := len(goals)
		if columns[0].name == unprotected.name {
			goals = inc.withNoHarm(goals)
		}
		run := newTrial(t, sc, goals, s)
		for i := range goals {
			r := row{incident: inc, goal: run.goal(i, 0), nth: i, extra: i >= own}
			for _, with := range columns {
				figure := math.NaN()
				if inc.name != relayIncident.name || with.name == recommended.name {
					figure = mean(run.figures(with, i))
				}
				r.figures = append(r.figures, figure)
			}
			rows = append(rows, r)
		}
	}
	return rows
}

// markdown returns a table. A figure that misses its goal is bold.
func markdown(columns []setup, rows []row) string {
	var out strings.Builder
	out.WriteString("|Incident|Measure|Goal|")
	for _, with := range columns {
		out.WriteString(with.title + "|")
	}
	fmt.Fprintf(&out, "\n|---|---|%s\n", strings.Repeat("--:|", 1+len(columns)))
	for i, r := range rows {
		title := fmt.Sprintf("`%s`", r.name)
		if len(columns) > 2 {
			title += ": " + r.title
		}
		if i > 0 && rows[i-1].name == r.name {
			title = " "
		}
		fmt.Fprintf(&out, "|%s|%s|%s|", title, r.goal.name, strings.Replace(r.goal.String(), " ", "", 1))
		for _, figure := range r.figures {
			format := "%s|"
			if !r.goal.met(figure) {
				format = "**%s**|"
			}
			fmt.Fprintf(&out, format, r.goal.unit.format(figure))
		}
		out.WriteString("\n")
	}
	return out.String()
}

// otherSizes prints what prumo misses at each size, and returns a list of the incidents.
func otherSizes(t *testing.T, sizes ...size) string {
	var out strings.Builder
	for _, s := range sizes {
		missed := where(measureRows(t, incidents, s, recommended), row.missed)
		fmt.Printf("%s:\n\n%s\n", s.name, markdown([]setup{recommended}, missed))
		var names []string
		for _, r := range missed {
			names = append(names, "`"+r.name+"`")
		}
		fmt.Fprintf(&out, "- On %d workers of %v, with a timeout of %v: %s.\n", s.workers, s.work, s.timeout, strings.Join(slices.Compact(names), ", "))
	}
	return out.String()
}
