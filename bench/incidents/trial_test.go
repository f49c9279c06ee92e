package incidents

import (
	"testing"
)

// A trial measures a scenario's goals under any setup, each with the same seeds.
// It runs a setup only when its figures are first needed.
type trial struct {
	t        *testing.T
	scenario scenario
	goals    []goal
	size     size
	measured map[string][][]float64 // by setup, goal and seed
}

func newTrial(t *testing.T, sc scenario, goals []goal, s size) *trial {
	return &trial{t, sc, goals, s, map[string][][]float64{}}
}

// figures returns the figure of goal i for each seed. Few calls give a noisy figure,
// so a scenario gets enough seeds for 1,000 calls, up to five.
func (tr *trial) figures(with setup, i int) []float64 {
	if tr.measured[with.name] == nil {
		figures := make([][]float64, len(tr.goals))
		for n := range uint64(max(*seeds, min(int(1000/tr.scenario.calls())+1, 5))) {
			sys := simulate(tr.t, tr.scenario, tr.size, with, *seed+n)
			for i, g := range tr.goals {
				figures[i] = append(figures[i], g.measure(sys))
			}
		}
		tr.measured[with.name] = figures
	}
	return tr.measured[with.name][i]
}

// goal returns goal i, with its bound worked out if it is relative. That takes no
// runs if the figure to be judged is so high that it meets any such bound.
func (tr *trial) goal(i int, figure float64) goal {
	g := tr.goals[i]
	if g.relative {
		baseline := 1.0
		if figure < baseline+g.bound {
			baseline = mean(tr.figures(unprotected, i))
		}
		g.bound, g.relative = max(0, baseline+g.bound), false
	}
	return g
}

func mean(figures []float64) (sum float64) {
	for _, f := range figures {
		sum += f
	}
	return sum / float64(len(figures))
}
