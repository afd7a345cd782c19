package slab

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/mem"
)

func randomKeys(r *rand.Rand, n, variety, longest int) [][]byte {
	keys := make([][]byte, n)
	for i := range keys {
		// Zeros at the end, and what lies behind a key, must not confuse it with another.
		text := strconv.Itoa(r.IntN(variety)) + strings.Repeat("\x00", r.IntN(longest))
		keys[i] = []byte(text + strings.Repeat(strconv.Itoa(i), r.IntN(2)*16))[:len(text)*min(r.IntN(50), 1)]
	}
	return keys
}

func TestTableMatchesAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 24 {
		scope := mem.NewRoot(64 << 20)
		table, err := NewTable(scope, "test", 64<<10<<r.IntN(7), Shape{KeyWidth: []int{Narrow, Wide}[round%2], StateWidth: 8})
		if err != nil {
			t.Fatal(err)
		}
		counts := FieldOf[int](table.Slab, table.KeyWidth())
		variety, longest := 1<<r.IntN(18), []int{1, 9, 40}[round%3]
		records, seen := map[string]uint32{}, map[string]int{}
		for range 200 {
			keys, got := randomKeys(r, r.IntN(table.Step()+1), variety, longest), make([]uint32, MaxStep)
			table.Lookup(keys, got)
			for i, k := range keys {
				if _, known := records[string(k)]; !known {
					records[string(k)] = uint32(len(records))
				}
				if got[i] != records[string(k)] || string(table.Key(got[i])) != string(k) || *counts.At(got[i]) != seen[string(k)] {
					t.Fatalf("%q has record %d, want %d", k, got[i], records[string(k)])
				}
				*counts.At(got[i])++
				seen[string(k)]++
			}
			if table.Full() {
				table.Reset(r.IntN(table.Len()))
				clear(records)
				clear(seen)
			}
		}
		table.Close()
		if scope.Left() != scope.Budget() {
			t.Fatalf("a closed table holds %v", scope.Uses())
		}
	}
}

func TestASlabPastItsBudgetSaysSo(t *testing.T) {
	s, err := New(mem.NewRoot(128<<10), "test", 64<<10, 8)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if s.Alloc(60 << 10); s.Err() != nil || s.Full() {
		t.Errorf("within its size: full %v, %v", s.Full(), s.Err())
	}
	if s.Alloc(40 << 10); s.Err() != nil || !s.Full() {
		t.Errorf("within the budget: full %v, %v", s.Full(), s.Err())
	}
	if ref := s.Alloc(100 << 10); s.Err() == nil || len(s.At(ref)) < 100<<10 {
		t.Errorf("past the budget: %d bytes, %v", len(s.At(ref)), s.Err())
	}
}
