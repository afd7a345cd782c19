package report

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/xsort/xsort/bench/internal/load"
	"github.com/xsort/xsort/memlimit"
)

// Load draws one case of a load test, which has a ladder for each cap: memory and temp space
// over time on the largest input, and time against the size of the input.
func Load(path string, ladders [][]load.Run) error {
	largest := ladders[0][len(ladders[0])-1]
	input, command, _ := strings.Cut(largest.Case, "/")
	memory := newPlot(fmt.Sprintf("Resident memory: %s on %.3g GB of %s", command, float64(largest.Size)/1e9, input), "seconds (dashed: the cap)", "MiB")
	temp := newPlot("Temp space of the same runs", "seconds", "times the input")
	growth := newPlot("Time against size", "input GB", "seconds")
	var highest, longest float64
	for _, ladder := range ladders {
		run := ladder[len(ladder)-1]
		highest, longest = max(highest, float64(max(run.Cap, run.Usage.Peak()))/(1<<20)), max(longest, run.Usage.Seconds)
	}
	const floor = 4 // MiB, where the logarithmic axis starts
	var ticks plot.ConstantTicks
	for mib := floor; float64(mib) <= highest; mib *= 2 {
		ticks = append(ticks, plot.Tick{Value: float64(mib), Label: strconv.Itoa(mib)})
	}
	for i, ladder := range ladders {
		run, mib := ladder[len(ladder)-1], max(16, float64(ladder[0].Cap)/(1<<20))
		resident, spilled, times := plotter.XYs{{Y: floor}}, plotter.XYs{{}}, plotter.XYs{}
		for _, s := range run.Samples {
			resident = append(resident, plotter.XY{X: s.Seconds, Y: max(floor, float64(s.Resident)/(1<<20))})
			spilled = append(spilled, plotter.XY{X: s.Seconds, Y: float64(s.Temp) / float64(run.Size)})
		}
		for _, r := range ladder {
			times = append(times, plotter.XY{X: float64(r.Size) / 1e9, Y: r.Usage.Seconds})
		}
		line, errMemory := addLine(memory, resident, i)
		limit, errLimit := addLine(memory, plotter.XYs{{Y: mib}, {X: longest, Y: mib}}, i)
		_, errTemp := addLine(temp, spilled, i)
		_, errGrowth := addLine(growth, times, i)
		points, errPoints := plotter.NewScatter(times)
		if err := errors.Join(errMemory, errLimit, errTemp, errGrowth, errPoints); err != nil {
			return err
		}
		limit.Dashes, limit.Width = []vg.Length{4, 3}, 0.7
		points.Color, points.Shape = line.Color, draw.CircleGlyph{}
		growth.Add(points)
		growth.Legend.Add("-S "+memlimit.FormatSize(run.Cap), line)
	}
	memory.Y.Max, memory.Y.Tick.Marker, memory.Y.Scale = highest*1.25, ticks, plot.LogScale{}
	temp.Y.Max = max(temp.Y.Max, 1)
	growth.X.Min, growth.Y.Min = 0, 0
	growth.Legend.Top, growth.Legend.Left, growth.Legend.Padding = true, true, 3
	return save(path, 11*vg.Inch, 3.4*vg.Inch, [][]*plot.Plot{{memory, temp, growth}})
}

func addLine(p *plot.Plot, points plotter.XYs, series int) (*plotter.Line, error) {
	line, err := plotter.NewLine(points)
	if err == nil {
		line.Color, line.Width = palette[series%len(palette)], 1.5
		p.Add(line)
	}
	return line, err
}
