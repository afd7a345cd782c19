package agg

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/aggregate/state"
)

// salesFile writes rows with few regions, some products and many customers. If sorted, the products are in order.
func salesFile(t testing.TB, rows int, sorted bool) string {
	const products = 20_000
	r := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	text.WriteString("region,product,customer,qty,amount\n")
	for i := range rows {
		product := r.IntN(products)
		if sorted {
			product = i * products / rows
		}
		fmt.Fprintf(&text, "r%d,%d,C%08d,%d,%d.%02d\n", r.IntN(100), product, r.IntN(rows), 1+r.IntN(50), r.IntN(5000), r.IntN(100))
	}
	return writeFile(t, "sales.csv", text.String())
}

// A workload is a job on a salesFile.
type workload struct {
	name    string
	options Options
}

// workloads take each path that a row can: the tables, past them, the stream of groups, and the filter.
func workloads() []workload {
	aggregate := func(by, ops string) Options {
		return Options{By: specsOf(strings.Fields(by)), Ops: must(state.ParseOps(ops))}
	}
	sorted := func(o Options) Options {
		o.Sorted = true
		return o
	}
	product := specsOf([]string{"product"})
	return []workload{
		{"few-groups", aggregate("region", "count,sum:amount,mean:qty")},
		{"some-groups", aggregate("product", "count,min:amount,first:customer")},
		{"many-groups", aggregate("customer", "count,sum:amount,max:qty")},
		{"moments", aggregate("region", "kurtosis:amount,corr:qty:amount,geomean:qty")},
		{"median", aggregate("product", "median:amount,distinct:customer")},
		{"lists", aggregate("product", "list:qty,set:region,mode:qty")},
		{"totals", aggregate("", "sum:amount,p90:amount")},
		{"sorted", sorted(aggregate("product", "count,sum:amount,median:qty"))},
		{"count-rows", Options{Count: true}},
		{"head", Options{By: product, Choice: Head, N: 2, OrderBy: specsOf([]string{"amount"})}},
		{"tail", sorted(Options{By: product, Choice: Tail, N: 2})},
		{"distinct", Options{By: product, Choice: Distinct, KeepOrder: true}},
	}
}

// salesFiles makes a file of so many rows in each order, and returns the function that gives a workload its own.
func salesFiles(t testing.TB, rows int) func(workload) Options {
	files := map[bool]string{false: salesFile(t, rows, false), true: salesFile(t, rows, true)}
	return func(w workload) Options {
		w.options.Files = []string{files[w.options.Sorted]}
		return w.options
	}
}

// Run it with -cpu 2,16 to see what more workers cost.
func BenchmarkJobs(b *testing.B) {
	withFile := salesFiles(b, 1_000_000)
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			options := withFile(w)
			b.SetBytes(must(os.Stat(options.Files[0])).Size())
			b.ReportAllocs()
			for b.Loop() {
				mustRun(b, settings{memory: 256 << 20, workers: runtime.GOMAXPROCS(0), stdout: io.Discard}, options)
			}
		})
	}
}

func TestRowsAndGroupsCostNoAllocations(t *testing.T) {
	const few, many, rowsPerAllocation = 40_000, 160_000, 100
	small, large := salesFiles(t, few), salesFiles(t, many)
	for _, w := range workloads() {
		mustRun(t, settings{memory: 64 << 20, workers: 1, stdout: io.Discard}, small(w)) // builds the tables that a process makes once
		for _, workers := range []int{1, 4} {
			allocations := func(options Options) int {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				mustRun(t, settings{memory: 64 << 20, workers: workers, stdout: io.Discard}, options)
				runtime.ReadMemStats(&after)
				return int(after.Mallocs - before.Mallocs)
			}
			if more := allocations(large(w)) - allocations(small(w)); more > (many-few)/rowsPerAllocation {
				t.Errorf("%s on %d workers: %d more allocations for %d more rows", w.name, workers, more, many-few)
			}
		}
	}
}
