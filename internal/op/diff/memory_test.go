package diff

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TestWideTablesTakeWhatTheyDeclare measures the heap that grows with the columns, once a pair of rows has been compared and written.
func TestWideTablesTakeWhatTheyDeclare(t *testing.T) {
	if testing.Short() {
		t.Skip("under the race detector, memory is counted differently")
	}
	wide := func(value string) snapshot {
		s := snapshot{columns: []string{"id", "n"}, rows: []modelRow{{"id": "1", "n": value}}}
		for i := range 5000 {
			s.columns = append(s.columns, fmt.Sprint("column", i))
			s.rows[0][s.columns[2+i]] = value
		}
		return s
	}
	for _, c := range []struct {
		old, now string
		types    []string
	}{{".csv", ".csv", nil}, {".jsonl", ".csv", []string{"n:num"}}, {".tsv", ".jsonl", nil}, {".jsonl", ".jsonl", nil}} {
		texts := [2]string{wide("1").text(c.old), wide("2").text(c.now)}
		op := New(Options{Old: writeInput(t, "old"+c.old, texts[oldSide]), New: writeInput(t, "new"+c.now, texts[newSide]), On: []key.Spec{{Column: "id"}}})
		op.options.New.Options.Types = c.types
		var pair [2]record
		for side, text := range texts {
			lastLine := text[strings.LastIndexByte(text[:len(text)-1], '\n')+1:]
			pair[side] = append(make(record, shortTag), lastLine...)
			pair[side][0] = byte(side)
		}
		env := newEnv(t, inMemory)
		before := liveHeap()
		j, err := pipeline.Open(env, op)
		if err != nil {
			t.Fatal(err)
		}
		if err := j.Enter(mergePhase, 0); err != nil {
			t.Fatal(err)
		}
		grant := j.Grant(mergePhase, compareStage)
		s := &settler{result: op.result, out: &outlet{Writer: op.out.NewWriter()}, maxRow: grant.MaxRow, buffer: mem.Buffer{Scope: grant.Scope}}
		if err := newKeyedReducer(s).settle(pair); err != nil || s.counts.Updated != 1 {
			t.Fatal(s.counts, err)
		}
		used, declared := liveHeap()-before, op.compareNeed().Least
		if t.Logf("%s and %s: %d bytes of %d", c.old, c.now, used, declared); used > declared || used < declared/3 {
			t.Errorf("%s and %s take %d bytes, and declare %d", c.old, c.now, used, declared)
		}
		runtime.KeepAlive(s)
		j.Close()
	}
}
