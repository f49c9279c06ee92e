package incidents

import (
	"os"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/prumo/prumo/bench/internal/chart"
)

const plotPath = "../../docs/goodput.svg"

// Lines often coincide, so shed's is a wide band, and the others are drawn over it.
var curves = []struct {
	label string
	setup setup
	pen   draw.LineStyle
}{
	{"shed", recommended, draw.LineStyle{Color: chart.RGB(0x7cc4f0), Width: 6}},
	{"failsafe-go", failsafeBest, draw.LineStyle{Color: chart.RGB(0xd55e00), Width: 1.6, Dashes: []vg.Length{5, 3}}},
	{"no protection", unprotected, draw.LineStyle{Color: chart.RGB(0x000000), Width: 1.2}},
}

// TestPlot draws what one limiter achieves under a steady load, once it has adapted.
func TestPlot(t *testing.T) {
	if !*update {
		t.Skip("needs -update")
	}
	served, latency := chart.NewPanel("Goodput, as a share of capacity"), chart.NewPanel("p99 of the successes, in seconds")
	all, adapted := medium.span(0, 60), medium.span(10, 60)
	for _, c := range curves {
		done, waits := &plotter.Line{LineStyle: c.pen}, &plotter.Line{LineStyle: c.pen}
		for _, load := range []float64{0.1, 0.5, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 2.5, 3, 4, 5} {
			sys := simulate(t, scenario{entry: atLimiter, streams: []stream{medium.load(load, all)}}, medium, c.setup, *seed)
			done.XYs = append(done.XYs, plotter.XY{X: load, Y: goodput(adapted, medium.capacity())(sys)})
			if successes := sys.calls.Between(adapted.from, adapted.to).Succeeded(); len(successes) > 0 {
				waits.XYs = append(waits.XYs, plotter.XY{X: load, Y: percentile(successes, 99, medium.timeout)})
			}
		}
		served.Add(done)
		served.Legend.Add(c.label, done)
		latency.Add(waits)
	}
	served.Legend.YOffs = 80

	panels := []*plot.Plot{served, latency}
	for _, p := range panels {
		p.X.Label.Text = "offered load, as a multiple of capacity"
		p.X.Min, p.X.Tick.Marker = 0, chart.Ticks("%.0f×", 1, p.X.Max)
		p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0, 1.05, chart.Ticks("%.2f", 0.25, 1)
	}
	page := chart.NewPage(720, 320, "A service that can do 200 calls a second (8 workers of 40 ms), with a timeout of 1 s")
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadTop: 38, PadBottom: 8, PadLeft: 8, PadRight: 12, PadX: 24}
	for i, canvas := range plot.Align([][]*plot.Plot{panels}, tiles, page.Canvas)[0] {
		panels[i].Draw(canvas)
	}
	svg, err := page.SVG()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(plotPath, svg, 0o644); err != nil {
		t.Fatal(err)
	}
}
