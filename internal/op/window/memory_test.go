//go:build !race

package window

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/source"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The stage runs with no surplus, on sorted input with small groups and then a large one.
func TestHeapStaysWithinTheDeclaredNeed(t *testing.T) {
	r, rows := rand.New(rand.NewPCG(1, 2)), make([]modelRow, 60_000)
	for i := range rows {
		rows[i] = modelRow{"g": strconv.Itoa(min(i/100, 300)), "o": strconv.Itoa(r.IntN(999)), "x": randomNumber(r, 1), "t": "text" + strconv.Itoa(i)}
	}
	file := filepath.Join(t.TempDir(), "in.csv")
	if err := os.WriteFile(file, writeCSV(rows, ','), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, q := range map[string]question{
		"running": {ops: strings.Fields("row_number cumsum:x")},
		"far":     {ops: strings.Fields("lag:t:20000 lead:x:9000 moving_mean:x:5000 fill:t cummax:t")},
		"totals":  {ops: strings.Fields("sum:x max:t median:x distinct:t kurtosis:x")},
		"sorting": {ops: strings.Fields("rank lag:t"), orderBy: []string{"o"}},
		"many":    {ops: slices.Repeat(strings.Fields("cumsum:x lag:t row_number mean:x"), 12)},
	} {
		t.Run(name, func(t *testing.T) {
			q.by, q.sorted = []string{"g"}, true
			w := New(q.options(file)).(*operator)
			j := must(pipeline.Open(settings{memory: 128 << 20, workers: 4}.env(t, io.Discard), w))
			defer j.Close()
			w.makeLayouts(w.from.Numbers, j.Plan().MaxRow)
			if err := j.Enter(streamPhase, 0); err != nil {
				t.Fatal(err)
			}
			grant := j.Grant(streamPhase, windowStage)
			grant.Surplus = 0
			var mapped, heap int64
			err := w.compute(grant, func(groups *pipeline.GroupStream[records]) error {
				packers := w.newPackers(grant)
				err := groups.FromInput(w.in, func(worker int, from *source.Batch, b *recordBatch) error { return packers[worker].prepare(from, b) })
				mapped, heap = grant.Scope.Used(), liveHeap()
				runtime.KeepAlive(packers)
				return err
			})
			heap -= liveHeap()
			declared := w.windowNeed().On(grant.Workers, 0)
			t.Logf("%s of heap and %s mapped, of %s", mem.FormatSize(heap), mem.FormatSize(mapped), mem.FormatSize(declared))
			if err != nil || heap <= 0 || heap+mapped > declared {
				t.Errorf("that is not what was declared: %v", err)
			}
		})
	}
}
