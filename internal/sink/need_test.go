//go:build !race

package sink

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A shape is rows that strain some part of an output's memory.
type shape struct {
	schema text.Schema
	rows   [][]byte
}

func shapes(maxRow int) map[string]shape {
	table := func(columns int) shape {
		var names []string
		for i := range columns {
			names = append(names, fmt.Sprint("column ", i))
		}
		row := []byte(strings.Repeat(`"a""b",`, columns-1) + "z\n")
		return shape{csvSchema(names...), slices.Repeat([][]byte{row}, 600_000/len(row))}
	}
	long, ragged := table(2), table(2)
	for _, size := range []int{maxRow - 8, 15_000} { // the second just fits a worker's buffer
		long.rows = append(long.rows, []byte(`"`+strings.Repeat("\x01\"\"", size/3)+"\",z\n"))
	}
	ragged.schema.Ragged = true
	ragged.rows = slices.Repeat([][]byte{append(bytes.Repeat([]byte("a,"), 250), '\n'), append(bytes.Repeat([]byte("a,"), 4000), '\n')}, 50)
	return map[string]shape{"long": long, "ragged": ragged, "500 columns": table(500), "20,000 columns": table(20_000)}
}

// The scope holds the mapped memory to the need. This holds the heap to what is left of it.
func TestHeapStaysWithinTheNeed(t *testing.T) {
	const noise = 32 << 10 // of the test itself, and of the runtime
	for shapeName, s := range shapes(mem.MaxRow(mem.MinCap)) {
		for _, options := range []Options{
			{Path: "o.gz"}, {Path: "o.jsonl.zst"}, {Path: "o.msgpack"}, {Path: "o.raw"}, {Path: "o.raw", Columns: row.Selection{Keep: []row.Pick{{Column: "2"}, {Column: "1"}}}},
			{Path: "o", To: format.CSV, Columns: row.Selection{Keep: []row.Pick{{Column: "2"}, {Column: "1"}}}}, {Path: "o", To: format.Table},
		} {
			for _, workers := range []int{1, 4} {
				name := fmt.Sprintf("%s to %s %v %v on %d", shapeName, options.Path, options.To, options.Columns, workers)
				env, _ := newEnv(t, workers)
				inFile := options
				inFile.Path = filepath.Join(t.TempDir(), options.Path)
				before := liveHeap()
				out, err := create(env, inFile, s.schema)
				must(t, err)
				writers := slices.Clone(out.writers)
				must(t, writeAll(env, out, s.rows, rand.New(rand.NewPCG(3, 3))))
				heap, declared := liveHeap()-before, int64(0)
				for _, use := range env.Memory.Uses() {
					if use.Purpose == heapPurpose {
						declared = use.Bytes
					}
				}
				if heap > declared+noise {
					t.Errorf("%s: the heap is %s, and %s are declared", name, mem.FormatSize(heap), mem.FormatSize(declared))
				}
				must(t, out.Commit())
				runtime.KeepAlive(writers)
			}
		}
	}
}

func TestRowsAreWrittenWithoutAllocating(t *testing.T) {
	rows := slices.Repeat([][]byte{[]byte("north,\"a \"\"b\"\"\",12.50\n")}, 256)
	for _, to := range append(Formats(), format.Unknown) {
		env, _ := newEnv(t, 1)
		out, err := create(env, Options{Path: filepath.Join(t.TempDir(), "o"), To: to}, csvSchema("a", "b", "c"))
		must(t, err)
		w := out.NewWriter()
		for range 100 { // past the sample of a table
			w.AddAll(nil, rows)
		}
		perBatch := testing.AllocsPerRun(500, func() {
			w.AddAll(nil, rows)
			for _, row := range rows {
				w.Commit(nil, append(w.Space(len(row)), row...))
			}
		})
		if must(t, w.End()); perBatch > 2 {
			t.Errorf("%v: %v allocations for %d rows", to, perBatch, 2*len(rows))
		}
		out.Abort()
	}
}
