package report

import (
	"errors"
	"fmt"
	"image/color"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/runner"
)

// palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = []color.Color{
	color.RGBA{0x00, 0x72, 0xb2, 0xff}, color.RGBA{0xe6, 0x9f, 0x00, 0xff}, color.RGBA{0x00, 0x9e, 0x73, 0xff},
	color.RGBA{0xcc, 0x79, 0xa7, 0xff}, color.RGBA{0x56, 0xb4, 0xe9, 0xff}, color.RGBA{0xd5, 0x5e, 0x00, 0xff},
	color.Gray{0x80}, color.Black,
}

func newPlot(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	p.Title.Padding = 6
	for _, style := range []*text.Style{
		&p.Title.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle,
	} {
		style.Font.Variant, style.Font.Size = "Sans", 10
	}
	p.Title.TextStyle.Font.Size = 12
	return p
}

// save draws a grid of plots as one PNG file.
func save(path string, width, height vg.Length, grid [][]*plot.Plot) error {
	image := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(120))
	tiles := draw.Tiles{Rows: len(grid), Cols: len(grid[0]), PadX: 18, PadY: 14, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 14}
	for i, row := range plot.Align(grid, tiles, draw.New(image)) {
		for j, canvas := range row {
			grid[i][j].Draw(canvas)
		}
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = vgimg.PngCanvas{Canvas: image}.WriteTo(f)
	return errors.Join(err, f.Close())
}

// Chart draws, for each job, our time and memory beside those of the fastest capped and uncapped peers.
func Chart(path string, results []runner.Result) error {
	if len(results) == 0 {
		return errors.New("no results to draw")
	}
	limit := results[0].Setup.Cap >> 20
	seconds := newPlot("Time (shorter is better)", "seconds", "")
	memory := newPlot("Peak memory of the same runs", "MiB", "")
	sides := []struct {
		legend string
		chosen func(jobs.Peer) bool
	}{
		{fmt.Sprintf("xsort, capped at %d MiB", limit), func(p jobs.Peer) bool { return p.Name == jobs.Ours.Name }},
		{fmt.Sprintf("fastest peer given %d MiB", limit), isCapped},
		{"fastest peer with any memory", isPeer},
	}
	names := make([]string, len(results))
	for side, s := range sides {
		times, peaks := newBars(len(results)), newBars(len(results))
		for i, r := range results {
			row := len(results) - 1 - i
			names[row] = r.Job
			if peer, p := fastest(r, s.chosen); p != nil {
				peak := float64(sum(p.Peaks())) / (1 << 20)
				times.set(row, p.Seconds(), fmt.Sprintf("%.2f  %s", p.Seconds(), peerName(peer)))
				peaks.set(row, peak, fmt.Sprintf("%.0f", peak))
			}
		}
		_, errTimes := times.addTo(seconds, side)
		bar, errPeaks := peaks.addTo(memory, side)
		if err := errors.Join(errTimes, errPeaks); err != nil {
			return err
		}
		seconds.Legend.Add(s.legend, bar)
	}
	seconds.Legend.Top, seconds.Legend.Padding = true, 2
	for _, p := range []*plot.Plot{seconds, memory} {
		p.NominalY(names...)
		p.Y.Min, p.Y.Max = -0.5, float64(len(results))+0.4 // with room for the legend
	}
	return save(path, 10*vg.Inch, vg.Length(100+40*len(results)), [][]*plot.Plot{{seconds, memory}})
}

func fastest(r runner.Result, chosen func(jobs.Peer) bool) (peer jobs.Peer, best *runner.Program) {
	for _, candidate := range programs {
		if p := r.Program(candidate.Name); chosen(candidate) && p.Counts() && (best == nil || p.Seconds() < best.Seconds()) {
			peer, best = candidate, p
		}
	}
	return peer, best
}

func sum(values []int64) (total int64) {
	for _, v := range values {
		total += v
	}
	return total
}

// bars is one series of labelled horizontal bars.
type bars struct {
	lengths plotter.Values
	labels  plotter.XYLabels
}

func newBars(n int) *bars {
	return &bars{make(plotter.Values, n), plotter.XYLabels{XYs: make(plotter.XYs, n), Labels: make([]string, n)}}
}

func (b *bars) set(row int, length float64, label string) {
	b.lengths[row], b.labels.XYs[row], b.labels.Labels[row] = length, plotter.XY{X: length, Y: float64(row)}, label
}

func (b *bars) addTo(p *plot.Plot, side int) (plot.Thumbnailer, error) {
	const thickness = 10
	chart, errChart := plotter.NewBarChart(b.lengths, thickness)
	labels, errLabels := plotter.NewLabels(b.labels)
	if err := errors.Join(errChart, errLabels); err != nil {
		return nil, err
	}
	chart.Horizontal, chart.Offset, chart.Color, chart.LineStyle.Width = true, vg.Length(1-side)*thickness, palette[side], 0
	labels.Offset = vg.Point{X: 3, Y: chart.Offset - 3}
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font.Variant, labels.TextStyle[i].Font.Size = "Sans", 8
	}
	p.Add(chart, labels)
	return chart, nil
}
