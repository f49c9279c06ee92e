package fleet

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/prumo/prumo/prumotest"
)

var (
	table      = flag.Bool("table", false, "print the table")
	everything = flag.Bool("all", false, "use all 48 variants of each incident, not 12")
	columns    = flag.String("setups", "none,failsafe,prumo", "the table's columns, of none, failsafe, prumo and no-age")
	timeline   = flag.Bool("timeline", false, "print each run, second by second")
)

func (in incident) play(t *testing.T, v variant, s setup) (r result) {
	t.Helper()
	prumotest.Run(t, func(_ *testing.T, w *prumotest.World) {
		r = in.run(newSystem(w, v, s))
		if *timeline {
			fmt.Printf("%s, %s\n%s\n", t.Name(), s.title, w.Timeline())
		}
	})
	return r
}

// goal returns 0 if the incident has none in v.
func (in incident) goal(v variant) float64 {
	switch {
	case v.perRequest:
		return in.l7
	case v.http2:
		return 0
	}
	return in.l4
}

// harm is how far below no protection a result must be to count as worse, in points.
const harm = 1

// miss describes the goal that r misses, or returns "".
func (in incident) miss(v variant, r, none result) string {
	switch goal := in.goal(v); {
	case r.success < goal:
		return fmt.Sprintf("%.1f%% succeed, want %g%%", r.success, goal)
	case in.attempts > 0 && r.attempts > in.attempts:
		return fmt.Sprintf("%.2f attempts for each call, want %g at most", r.attempts, in.attempts)
	case r.success < none.success-harm:
		return fmt.Sprintf("%.1f%% succeed, and %.1f%% with no protection", r.success, none.success)
	}
	return ""
}

// networks are the parts of a cell.
var networks = []func(variant) bool{
	func(v variant) bool { return !v.perRequest && !v.http2 },
	func(v variant) bool { return !v.perRequest && v.http2 },
	func(v variant) bool { return v.perRequest },
}

// results holds an incident's results, by setup.
type results map[string]map[variant]result

func TestTable(t *testing.T) {
	if !*table {
		t.Skip("run with -table")
	}
	shown := slices.DeleteFunc(slices.Clone(setups), func(s setup) bool { return !slices.Contains(strings.Split(*columns, ","), s.name) })
	var out strings.Builder
	out.WriteString("| Incident | Measure | Goal |")
	for _, s := range shown {
		fmt.Fprintf(&out, " %s |", s.title)
	}
	fmt.Fprintf(&out, " Variants missed |\n|---|---|--:|%s--:|\n", strings.Repeat("--:|", len(shown)))

	for _, in := range incidents {
		all, missed := in.playAll(t, shown)
		if len(all) == 0 {
			continue
		}
		row := func(title, measure, goal, format string, of func(result) float64) {
			fmt.Fprintf(&out, "| %s | %s | %s |", title, measure, goal)
			for _, s := range shown {
				fmt.Fprintf(&out, " %s |", means(all[s.name], format, of))
			}
			fmt.Fprintf(&out, " %s |\n", missed)
			missed = ""
		}
		goals := goalText(in.l4) + "/–/" + goalText(in.l7)
		success := func(r result) float64 { return r.success }
		switch {
		case in.attempts > 0:
			row(in.title, "attempts", fmt.Sprint(in.attempts), "%.2f", func(r result) float64 { return r.attempts })
			if strings.HasPrefix(in.name, "overloaded") {
				row("", "succeed", "", "%.0f", success)
			}
		case in.name == "healthy":
			row(in.title, "succeed", goals, "%.1f", success)
			row("", "connections", "", "%.0f", func(r result) float64 { return r.connections })
		default:
			row(in.title, "succeed", goals, "%.1f", success)
		}
	}
	fmt.Print(out.String())
}

func goalText(goal float64) string {
	if goal == 0 {
		return "–"
	}
	return fmt.Sprint(goal)
}

// playAll runs the variants that -run selects, and counts prumo's misses on each network.
func (in incident) playAll(t *testing.T, shown []setup) (all results, missed string) {
	t.Helper()
	all = results{}
	var misses [3]int
	for _, v := range variants(*everything) {
		t.Run(in.name+"/"+v.String(), func(t *testing.T) {
			var line strings.Builder
			for _, s := range shown {
				if all[s.name] == nil {
					all[s.name] = map[variant]result{}
				}
				r := in.play(t, v, s)
				all[s.name][v] = r
				fmt.Fprintf(&line, "  %s %6.2f%% %.3f/call %3.0f conns", s.name, r.success, r.attempts, r.connections)
			}
			if r, ok := all[withPrumo.name][v]; ok {
				if miss := in.miss(v, r, all[unprotected.name][v]); miss != "" {
					misses[slices.IndexFunc(networks, func(has func(variant) bool) bool { return has(v) })]++
					line.WriteString("  MISS")
				}
			}
			fmt.Printf("%-46s%s\n", in.name+"/"+v.String(), &line)
		})
	}
	return all, fmt.Sprintf("%d/%d/%d", misses[0], misses[1], misses[2])
}

// means returns the mean on each network.
func means(rs map[variant]result, format string, of func(result) float64) string {
	var cells []string
	for _, has := range networks {
		var sum, n float64
		for v, r := range rs {
			if has(v) {
				sum, n = sum+of(r), n+1
			}
		}
		cells = append(cells, strings.Replace(fmt.Sprintf(format, sum/n), "100.0", "100", 1))
	}
	return strings.ReplaceAll(strings.Join(cells, "/"), "NaN", "–")
}
