package incidents

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// An incident is a scenario at any size, with the goals that prumo has in it.
type incident struct {
	name, title string // for -run, and for a row
	plan        func(size) (scenario, []goal)
}

// A goal is a figure of a run, and a bound on it.
type goal struct {
	name    string
	unit    unit
	measure measure
	bound   float64
	atMost  bool

	// relative makes bound a margin from the figure with no protection.
	relative bool
}

func atLeast(bound float64, u unit, name string, m measure) goal {
	return goal{name: name, unit: u, measure: m, bound: bound}
}

func atMost(bound float64, u unit, name string, m measure) goal {
	return goal{name: name, unit: u, measure: m, bound: bound, atMost: true}
}

// noWorse is the goal that a share is at least what it is with no protection,
// less a margin.
func noWorse(margin float64, name string, m measure) goal {
	return goal{name: name, unit: percent, measure: m, bound: -margin, relative: true}
}

// against turns a relative goal into a plain one, given the figure with no protection.
func (g goal) against(unprotected float64) goal {
	if g.relative {
		g.bound, g.relative = max(0, g.bound+unprotected), false
	}
	return g
}

func (g goal) met(figure float64) bool {
	if g.atMost {
		return figure <= g.bound
	}
	return figure >= g.bound
}

func (g goal) String() string {
	if g.atMost {
		return "≤ " + g.unit.format(g.bound)
	}
	return "≥ " + g.unit.format(g.bound)
}

// worst returns the figure that is furthest from meeting the goal.
func (g goal) worst(figures []float64) float64 {
	if g.atMost {
		return slices.Max(figures)
	}
	return slices.Min(figures)
}

// A unit is how a figure is printed.
type unit int

const (
	percent unit = iota
	ratio
	count
	seconds
)

func (u unit) format(v float64) string {
	switch {
	case math.IsNaN(v):
		return "–"
	case u == percent && v > 0.9995 && v < 1: // not to be taken for 100%
		return ">99.9%"
	case u == percent:
		return strings.TrimSuffix(strconv.FormatFloat(100*v, 'f', 1, 64), ".0") + "%"
	case u == count:
		return fmt.Sprintf("%.0f", v)
	case u == seconds:
		return fmt.Sprintf("%.1f s", v)
	}
	return fmt.Sprintf("%.2f", v)
}
