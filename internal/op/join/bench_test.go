package join

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/sink"
)

// A workload is one kind of join on one path.
type workload struct {
	name string
	Options
	setting
}

func workloads() []workload {
	on, roomy := []string{"product"}, setting{memory: 256 << 20, threads: 2}
	between := Options{On: on, Between: "day=from..until", Take: []string{"price"}}
	first := Options{On: on, First: true}
	return []workload{
		{"equality", first, roomy},
		{"range", between, roomy},
		{"as-of", Options{On: on, AsOf: "day=from"}, roomy},
		{"full", Options{On: on, First: true, Mode: Full}, roomy},
		{"to-json", Options{On: on, First: true, Output: sink.Options{To: format.JSONL}}, roomy},
		{"sorted", between, setting{memory: 256 << 20, threads: 2, sorted: true}},
		{"partitioned", between, setting{memory: 3 << 20, threads: 2}},
		{"sorted-fallback", Options{Between: "product=product..product", First: true}, setting{memory: 3 << 20, threads: 2}},
	}
}

// writeSales writes so many sales, and half as many prices, both in the order of their products.
func writeSales(t testing.TB, dir string, rows int) (sales, prices Input) {
	t.Helper()
	const periods = 10
	r := rand.New(rand.NewPCG(1, 1))
	sales = writeFile(t, dir, "sales.csv", lines("id,product,day,note", rows, func(i int) string {
		return fmt.Sprintf("%d,%d,2024-%02d-%02d,note %x", i, i/(2*periods), 1+r.IntN(periods), 1+r.IntN(28), r.Uint64())
	}))
	prices = writeFile(t, dir, "prices.csv", lines("product,from,until,price", rows/2, func(i int) string {
		return fmt.Sprintf("%d,2024-%02d-01,2024-%02[2]d-28,%d.%02d", i/periods, 1+i%periods, r.IntN(200), r.IntN(100))
	}))
	return sales, prices
}

func (w workload) run(t testing.TB, dir string) {
	t.Helper()
	env := newEnv(t, dir, w.setting)
	defer env.Temp.Close()
	if err := pipeline.Run(env, New(w.under(dir, w.setting))); err != nil || env.Meter.RowsOut.Load() == 0 {
		t.Fatalf("%s wrote %d rows: %v", w.name, env.Meter.RowsOut.Load(), err)
	}
}

func BenchmarkJoin(b *testing.B) {
	dir := b.TempDir()
	sales, prices := writeSales(b, dir, 400_000)
	info, err := os.Stat(filepath.Join(dir, sales.Name))
	if err != nil {
		b.Fatal(err)
	}
	for _, w := range workloads() {
		w.Rows, w.Lookup = sales, prices
		b.Run(w.name, func(b *testing.B) {
			b.SetBytes(info.Size())
			b.ReportAllocs()
			for b.Loop() {
				w.run(b, dir)
			}
		})
	}
}

// Chunks, batches and blocks may allocate, but they have hundreds of rows. Setting up the workers takes about 2,000 allocations.
func TestRowsCostNoAllocation(t *testing.T) {
	if testing.Short() {
		t.Skip("under the race detector, memory is counted differently")
	}
	const rows = 100_000
	dir := t.TempDir()
	sales, prices := writeSales(t, dir, rows)
	for _, w := range workloads() {
		w.Rows, w.Lookup = sales, prices
		if n := testing.AllocsPerRun(1, func() { w.run(t, dir) }); n > rows/10 {
			t.Errorf("%s takes %.0f allocations for %d rows", w.name, n, rows)
		}
	}
}
