package agg

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/mem"
)

// Groups of all sizes, with values of all lengths, take each way through the log of a shared table.
func TestValuesPassThroughTheSharedTablesWhole(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	var rows []modelRow
	for id := range 120_000 {
		group, length := r.IntN(oneOf(r, 2, 40, 2000, 2000, 200_000)), 1+r.IntN(oneOf(r, 4, 12, 12, 40, 40))
		if id%100 == 0 {
			length = 200 + r.IntN(100)
		}
		rows = append(rows, modelRow{"id": strconv.Itoa(id), "k": fmt.Sprint("k", group), "t": randomLetters(r, length), "x": strconv.Itoa(r.IntN(1 << r.IntN(60)))})
	}
	by, ops := []string{"k"}, []string{"list:t", "distinct:t", "median:x"}
	want, file := modelResults(rows, by, ops), writeFile(t, "in.csv", tableOf(rows, []string{"id", "k", "t", "x"}))
	for _, s := range []settings{{memory: 32 << 20, workers: 4}, {memory: 256 << 20, workers: 16}} {
		got, meter, err := runJob(t, s, Options{By: specsOf(by), Ops: namedOps(ops), Files: []string{file}})
		if err != nil || meter.Threads.Load() < 3 {
			t.Fatalf("on %d threads: %v", meter.Threads.Load(), err)
		}
		sameText(t, "results", got, want)
	}
}

func TestFewKeysAreNoticedWithoutATrial(t *testing.T) {
	scope := mem.NewRoot(1 << 20)
	defer scope.Close()
	table := must(slab.NewTable(scope, "test", 64<<10, slab.Shape{KeyWidth: slab.Narrow}))
	r := rand.New(rand.NewPCG(8, 8))
	for name, c := range map[string]struct {
		key  func(row int) int
		want bool
	}{
		"50 keys":         {func(int) int { return r.IntN(50) }, true},
		"500 keys":        {func(int) int { return r.IntN(500) }, true},
		"many keys":       {func(int) int { return r.IntN(50_000) }, false},
		"sorted keys":     {func(row int) int { return row / 100 }, false},
		"one in two rows": {func(row int) int { return row % 2 * row }, false},
	} {
		var watch fewKeysWatch
		seen, keys := false, make([][]byte, slab.MaxStep)
		for row := 0; row < bypassedRows/2; row += len(keys) {
			for i := range keys {
				keys[i] = strconv.AppendInt(keys[i][:0], int64(c.key(row+i)), 10)
			}
			seen = watch.sees(table, keys) || seen
		}
		if seen != c.want {
			t.Errorf("%s: seen %v", name, seen)
		}
	}
}

func TestRowsOfFewKeysAreHashedAgainAfterManyKeys(t *testing.T) {
	const many, few = 500_000, 1_000_000 // the change comes early in the second pause
	var input []byte
	for i := range many + few {
		k := i
		if i >= many {
			k = i % 50
		}
		input = append(strconv.AppendInt(input, int64(k), 10), '\n')
	}
	_, meter, err := runJob(t, settings{memory: 16 << 20, workers: 1}, Options{Count: true, Files: []string{writeFile(t, "in", string(input))}})
	// A row that goes past the tables takes about 5 bytes.
	if spilled := meter.SpilledRawBytes.Load(); err != nil || spilled > 8*many {
		t.Errorf("%d bytes spilled: %v", spilled, err)
	}
}
