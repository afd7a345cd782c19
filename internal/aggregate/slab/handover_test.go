package slab

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xsort/xsort/internal/mem"
)

func TestAKeyHasOneSharedRecordWhicheverWayItComes(t *testing.T) {
	const partitions, size, steps = 5, 1 << 20, 4
	r := rand.New(rand.NewPCG(3, 4))
	for round := range 18 {
		scope := mem.NewRoot(64 << 20)
		shape := Shape{KeyWidth: []int{Narrow, Wide}[round%2], StateWidth: 8, Updated: round%4 < 2, Hasher: NewHasher()}
		own, err := NewTable(scope, "test", size, shape)
		if err != nil {
			t.Fatal(err)
		}
		shared := make([]*Table, partitions)
		for i := range shared {
			shared[i] = SharedTableIn(make([]byte, size), scope, "test", shape)
		}
		count := func(table *Table, record uint32) *int { return FieldOf[int](table.Slab, shape.KeyWidth).At(record) }
		items, records := NewPartitions(partitions, steps*MaxStep), make([]uint32, MaxStep)
		variety, longest, want := 1<<r.IntN(13), []int{1, 9, 40}[round%3], map[string]int{}
		for range 20 {
			staged := r.IntN(2) == 0
			for range steps {
				keys := randomKeys(r, r.IntN(MaxStep+1), variety, longest)
				if staged {
					own.Append(keys, records)
				} else {
					own.Lookup(keys, records)
				}
				for i, k := range keys {
					want[string(k)]++
					*count(own, records[i])++
				}
			}
			if !staged {
				own.DropIndex()
			}
			items.Sort(0, own.Hashes())
			for p, table := range shared {
				for from := range slices.Chunk(items.Items(p), MaxStep) {
					table.LookupFrom(own, from, records)
					for i, record := range from {
						*count(table, records[i]) += *count(own, record)
					}
				}
			}
			own.Reset(0)

			keys := randomKeys(r, MaxStep, variety, longest)
			items.Sort(0, own.HashKeys(keys))
			for p, table := range shared {
				for _, item := range items.Items(p) {
					table.LookupFor(own, keys[item:item+1], records)
					want[string(keys[item])]++
					*count(table, records[0])++
				}
			}
		}
		got, held := map[string]int{}, 0
		for _, table := range shared {
			held += table.Len()
			for record := range uint32(table.Len()) {
				got[string(table.Key(record))] = *count(table, record)
			}
		}
		if !maps.Equal(got, want) || held != len(want) {
			t.Fatalf("round %d: %d records for %d keys; the counts agree: %v", round, held, len(want), maps.Equal(got, want))
		}
		scope.Close()
	}
}

func TestPartitionsHaveEachItemOnceHoweverSkewed(t *testing.T) {
	const first, most = 7, 1000
	r := rand.New(rand.NewPCG(5, 6))
	for _, count := range []int{1, 3, 64, MaxPartitions} {
		p := NewPartitions(count, most)
		for round := range 60 {
			hashes, want := make([]uint64, []int{0, 1, most, r.IntN(most)}[round%4]), make([][]uint32, count)
			hot, hotShare := r.IntN(count), []float64{0, 0.3, 1}[round%3]
			for i := range hashes {
				partition := hot
				if r.Float64() >= hotShare {
					partition = r.IntN(count)
				}
				middle := (2*uint64(partition) + 1) << 31 / uint64(count)
				hashes[i] = middle<<32 | uint64(r.Uint32())
				if i%5 != 0 {
					want[partition] = append(want[partition], uint32(first+i))
				}
			}
			p.Sort(first, hashes)
			p.Keep(func(item uint32) bool { return (item-first)%5 != 0 })
			for i := range count {
				if !slices.Equal(p.Items(i), want[i]) {
					t.Fatalf("partition %d of %d has %v, want %v", i, count, p.Items(i), want[i])
				}
			}
		}
	}
}
