package source

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/key"
)

// A workload is some input, and what a job asks of it.
type workload struct {
	name, content string
	options       Options
	request       Request
}

func workloads(t testing.TB, rows int) []workload {
	random := rand.New(rand.NewPCG(1, 1))
	table := func(header, row string) string {
		var text strings.Builder
		text.WriteString(header)
		for i := range rows {
			fmt.Fprintf(&text, row, i, random.IntN(5000), random.IntN(100_000), random.Uint64())
		}
		return text.String()
	}
	csv := table("id,product,amount,note\n", "%d,product%d,%d.50,%x\n")
	sums := Request{Keys: by(t, "product"), Numbers: []string{"amount"}}
	return []workload{
		{"lines", csv, Options{Format: format.Lines}, Request{Line: new(key.LineOrder)}},
		{"csv", csv, Options{}, sums},
		{"quoted", table("id,product,amount,note\n", `"%d","product, %d",%d.50,"%x"`+"\n"), Options{}, sums},
		{"tsv", table("id\tproduct\tamount\tnote\n", "%d\tproduct%d\t%d.50\t%x\n"), Options{}, sums},
		{"jsonl", table("", `{"id":%d,"product":"product%d","amount":%d.50,"note":"%x"}`+"\n"), Options{}, sums},
		{"gzip", gzipOf(csv), Options{}, sums},
		{"raw", staged(t, csv, "", Options{}), Options{}, sums},
	}
}

func drain(in *Input) ([]record, error) {
	return nil, in.Each(func(_ int, c *Chunk) error { return c.Each(func(*Batch) error { return nil }) })
}

func (w workload) reading(t testing.TB, workers int) reading {
	return reading{env: newEnv(workers), names: files(t, w.name, w.content), options: w.options, request: w.request, way: drain}
}

func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	for _, w := range workloads(b, rows) {
		for _, workers := range []int{1, 2} {
			b.Run(fmt.Sprintf("%s/workers=%d", w.name, workers), func(b *testing.B) {
				r := w.reading(b, workers)
				b.ReportAllocs()
				for b.Loop() {
					r.good(b)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

func BenchmarkTinyFiles(b *testing.B) {
	const count = 1000
	r := reading{env: newEnv(2), request: Request{Keys: by(b, "k")}, way: drain}
	for i := range count {
		r.names = append(r.names, files(b, fmt.Sprint(i, ".csv"), "k,v\na,1\n")...)
	}
	b.ReportAllocs()
	for b.Loop() {
		r.good(b)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/file")
}

func TestRowsAndBatchesAllocateNothing(t *testing.T) {
	const few, many = 2_000, 42_000
	allocations := func(w workload) float64 {
		r := w.reading(t, 1)
		return testing.AllocsPerRun(2, func() { r.good(t) })
	}
	large := workloads(t, many)
	for i, small := range workloads(t, few) {
		// A chunk takes a turn, which allocates. It holds thousands of rows, and a batch at most 256.
		if extra := allocations(large[i]) - allocations(small); extra >= (many-few)/256 {
			t.Errorf("%s: %d more rows take %.0f more allocations", small.name, many-few, extra)
		}
	}
}
