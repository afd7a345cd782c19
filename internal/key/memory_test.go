//go:build !race

package key

import (
	"runtime"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCollationStaysWithinItsMemory(t *testing.T) {
	const batchBytes, batchRows = 32 << 10, 256
	declared := CollationMemory(1, batchBytes) - CollationMemory(0, batchBytes)
	specs, _ := ParseSpecs("k:locale=de")
	NewEncoder(specs, decimal.Format{}, 1) // what the libraries build once counts among the tables
	for _, unit := range []string{"a", "ß", "\ufdfa", "㌀", "\xff", "\x00", "a\u0301\u0302"} {
		for _, rows := range []int{1, 8, batchRows} {
			values, keys := make([][]byte, rows), make([][]byte, rows)
			for i := range values {
				values[i] = []byte(strings.Repeat(unit, batchBytes/rows/len(unit)))
			}
			before := liveHeap()
			e := NewEncoder(specs, decimal.Format{}, 1<<20)
			for range 2 { // the first batch grows the scratch, and the second reuses it
				e.Reset()
				if _, err := e.Encode([][][]byte{values}, nil, 0, rows, keys); err != nil {
					t.Fatal(err)
				}
				held := liveHeap() - before
				if e.out.long != nil {
					held += int64(len(e.out.buf))
				}
				if held > declared {
					t.Errorf("%d rows of %q hold %d bytes, and %d are declared", rows, unit, held, declared)
				}
			}
			runtime.KeepAlive(keys)
			runtime.KeepAlive(values)
			e.Reset()
		}
	}
}

func TestLongCopiesAreDeclared(t *testing.T) {
	value := []byte("0" + strings.Repeat("1", 2*longKey) + "A")
	mapped := func(all ...*scratch) (n int) {
		for _, s := range all {
			if s.long != nil {
				n++
			}
		}
		return n
	}
	for _, text := range []string{"k", "k:natural", "k:nocase", "k:trim:locale=de"} {
		e := mustEncoder(t, text, decimal.Format{})
		mustKey(t, e, string(value), Text)
		if got, want := mapped(&e.folded), LongCopies([]Spec{e.parts[0].Spec}); got != want {
			t.Errorf("%s: %d copies, and %d are declared", text, got, want)
		}
		e.Reset()
	}
	for _, order := range []LineOrder{
		{Options: Numeric}, {Options: Fold}, {Options: Fold, Stable: true}, {Options: Fold | Dictionary}, {Options: Fold | Printable, Locale: "de"},
	} {
		e := NewLineEncoder(order, 1<<22)
		if _, err := e.Encode([][]byte{value}, 0, 1, make([][]byte, 1)); err != nil {
			t.Fatal(err)
		}
		if got, want := mapped(&e.kept, &e.folded), order.LongCopies(); got != want {
			t.Errorf("%v: %d copies, and %d are declared", order, got, want)
		}
		e.Reset()
	}
}
