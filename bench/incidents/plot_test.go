package incidents

import (
	"fmt"
	"image/color"
	"os"
	"strings"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const plotPath = "../../docs/goodput.svg"

// Lines often coincide, so shed's is a wide band, and the others are drawn over it.
var curves = []struct {
	label string
	setup setup
	pen   draw.LineStyle
}{
	{"shed", recommended, draw.LineStyle{Color: color.RGBA{R: 0x7c, G: 0xc4, B: 0xf0, A: 0xff}, Width: 6}},
	{"failsafe-go", failsafeBest, draw.LineStyle{Color: color.RGBA{R: 0xd5, G: 0x5e, A: 0xff}, Width: 1.6, Dashes: []vg.Length{5, 3}}},
	{"no protection", unprotected, draw.LineStyle{Color: color.Black, Width: 1.2}},
}

// TestPlot draws what one limiter achieves under a steady load, once it has adapted.
func TestPlot(t *testing.T) {
	if !*update {
		t.Skip("needs -update")
	}
	served, latency := newPanel("Goodput, as a share of capacity"), newPanel("p99 of the successes, in seconds")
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
		p.X.Min, p.X.Tick.Marker = 0, ticks("%.0f×", 1, p.X.Max)
		p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0, 1.05, ticks("%.2f", 0.25, 1)
	}
	save(t, "A service that can do 200 calls a second (8 workers of 40 ms), with a timeout of 1 s", panels)
}

// save draws the panels side by side, under a heading.
func save(t *testing.T, heading string, panels []*plot.Plot) {
	const width, height = 720, 320
	svg := vgsvg.New(width, height)
	page := draw.New(svg)
	page.SetColor(color.White)
	page.Fill(page.Path())
	style := text.Style{Color: color.Black, Font: sans(14), XAlign: text.XCenter, YAlign: text.YTop, Handler: plot.DefaultTextHandler}
	page.FillText(style, vg.Point{X: width / 2, Y: height - 8}, heading)
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadTop: 38, PadBottom: 8, PadLeft: 8, PadRight: 12, PadX: 24}
	for i, canvas := range plot.Align([][]*plot.Plot{panels}, tiles, page)[0] {
		panels[i].Draw(canvas)
	}

	var out strings.Builder
	if _, err := svg.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(plotPath, []byte(touchUp.Replace(out.String())), 0o644); err != nil {
		t.Fatal(err)
	}
}

// touchUp sets what vgsvg has no option for: fonts with the letter widths of
// Liberation Sans, which few readers have, and corners without spikes.
var touchUp = strings.NewReplacer(
	"Liberation Sans", "Liberation Sans,Arial,Helvetica,sans-serif",
	"<svg ", `<svg stroke-linejoin="round" `,
)

func newPanel(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font, p.Title.Padding = title, sans(13), 4
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(11), sans(11)
	}
	p.Legend.TextStyle.Font, p.Legend.ThumbnailWidth, p.Legend.Padding = sans(11), 26, 2
	return p
}

// ticks returns a labelled tick for each step from 0 to last.
func ticks(format string, step, last float64) (t plot.ConstantTicks) {
	for v := 0.0; v <= last; v += step {
		t = append(t, plot.Tick{Value: v, Label: fmt.Sprintf(format, v)})
	}
	return t
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}
