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

// missedBy returns how far a figure is on the wrong side of the bound.
func (g goal) missedBy(figure float64) float64 {
	if g.atMost {
		return figure - g.bound
	}
	return g.bound - figure
}

func (g goal) met(figure float64) bool { return g.missedBy(figure) <= 0 }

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

// margin returns by how much the test lets a figure miss its goal, since a figure
// varies from seed to seed.
func (u unit) margin() float64 {
	return [...]float64{percent: 0.01, ratio: 0.03, count: 0, seconds: 0.2}[u]
}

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
