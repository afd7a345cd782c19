package mergesort

import (
	"fmt"
	"testing"
)

func benchmarkSort(b *testing.B, config Config, rows []row, stretch int) {
	b.SetBytes(int64(len(rows) * (len(rows[0].key) + len(rows[0].payload))))
	b.ReportAllocs()
	for b.Loop() {
		s, err := open(b.Context(), config)
		must(b, err)
		must(b, addStretches(s, rows, min(stretch, int(s.plan.RunMemory/200))))
		must(b, s.Merge(func(r *Range) error { return r.Wait() }))
		b.ReportMetric(float64(s.made.Load()), "runs")
		s.Close()
	}
}

func BenchmarkSort(b *testing.B) {
	rows := noise(2_000_000, 100)
	for _, memory := range []int64{1 << 30, 128 << 20} {
		for _, workers := range []int{2, 16, 64} {
			b.Run(fmt.Sprintf("%dMiB/%dworkers", memory>>20, workers), func(b *testing.B) {
				benchmarkSort(b, Config{Memory: memory, Workers: workers, InputSize: 200e6}, rows, len(rows))
			})
		}
	}
}

// BenchmarkManyRuns is mostly the merge, since runs this short sort in the cache.
func BenchmarkManyRuns(b *testing.B) {
	rows := noise(2_000_000, 100)
	for _, runs := range []int{200, 2000} {
		for _, workers := range []int{2, 64} {
			b.Run(fmt.Sprintf("%druns/%dworkers", runs, workers), func(b *testing.B) {
				config := Config{Memory: 16 << 20, Workers: 2, MergeMemory: 200 << 20, MergeWorkers: workers, InputSize: 200e6}
				benchmarkSort(b, config, rows, len(rows)/runs)
			})
		}
	}
}

func BenchmarkAddAndAll(b *testing.B) {
	rows := noise(1_000_000, 100)
	b.SetBytes(100e6)
	b.ReportAllocs()
	for b.Loop() {
		s, err := open(b.Context(), Config{Memory: 32 << 20})
		must(b, err)
		must(b, addOneByOne(nil, s, rows))
		count := 0
		for range s.All() {
			count++
		}
		if s.Close(); s.Err() != nil || count != len(rows) {
			b.Fatalf("%d rows: %v", count, s.Err())
		}
	}
}
