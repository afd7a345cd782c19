package load

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/memlimit"
)

// Ladders groups the runs by case and cap, each from its smallest input to its largest.
func Ladders(runs []Run) (ladders [][]Run) {
	for _, run := range runs {
		i := slices.IndexFunc(ladders, func(l []Run) bool { return l[0].Case == run.Case && l[0].Cap == run.Cap })
		if i < 0 {
			i, ladders = len(ladders), append(ladders, nil)
		}
		ladders[i] = append(ladders[i], run)
	}
	return ladders
}

// Growth is how a case's cost per byte changed from a small input to its largest.
type Growth struct {
	From, To  Run
	CPU, Wall float64
	Limit     float64 // of CPU, which a busy machine and a slow disk disturb far less than wall time
}

// growthOf starts from the smallest input that is unlikely to fit in memory.
func growthOf(ladder []Run) (g Growth, ok bool) {
	const measurable = 0.5 // CPU seconds
	ladder = slices.DeleteFunc(slices.Clone(ladder), func(r Run) bool { return r.Refused || len(r.Breaches) > 0 })
	if first := slices.IndexFunc(ladder, func(r Run) bool { return r.Size >= r.Cap/2 }); first >= 0 && first < len(ladder)-1 {
		ladder = ladder[first:]
	} else if len(ladder) < 2 || ladder[0].ordinary || ladder[0].Cap > 16<<20 {
		return g, false
	}
	g.From, g.To = ladder[0], ladder[len(ladder)-1]
	step := float64(g.To.Size) / float64(g.From.Size)
	g.CPU, g.Wall = g.To.Usage.CPU/g.From.Usage.CPU/step, g.To.Usage.Seconds/g.From.Usage.Seconds/step
	// Quadratic work grows by the whole step. A small cap may add merge passes; a roomy one may not.
	if g.Limit = 2.5; g.From.ordinary && g.From.Cap >= 256<<20 && g.From.Size >= 3*g.From.Cap {
		g.Limit = 1.5
	}
	return g, g.To.Usage.CPU >= measurable
}

// Verdict prints how time grew, and returns the number of breaches in the whole test.
func (t *Test) Verdict() (breaches int) {
	for _, ladder := range Ladders(t.Runs) {
		for _, run := range ladder {
			breaches += len(run.Breaches)
		}
		g, ok := growthOf(ladder)
		if !ok {
			continue
		}
		verdict := "ok"
		if g.CPU > g.Limit {
			verdict, breaches = fmt.Sprintf("BREACH: over %gx", g.Limit), breaches+1
		}
		fmt.Fprintf(t.Log, "%-24s %6.0f to %.0f MB at %s: per byte, time %.2fx, CPU %.2fx; peak %.2fx  %s\n",
			g.To.Case, float64(g.From.Size)/1e6, float64(g.To.Size)/1e6, memlimit.FormatSize(g.To.Cap),
			g.Wall, g.CPU, float64(g.To.Usage.Peak())/float64(g.From.Usage.Peak()), verdict)
	}
	return breaches
}
