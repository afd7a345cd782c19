package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/record"
)

func encode(e record.Entry) []byte {
	b := record.AppendHead(nil, e.Ordinal, e.Inert)
	for _, field := range [][]byte{e.Text, e.Key, e.From, e.Limit, e.KeyValues} {
		b = record.AppendField(b, field)
	}
	return record.Pad(b)
}

// value is longer than a word, so that the search has ties to settle.
func value(n int) []byte { return fmt.Appendf(nil, "%010d", n) }

func randomKey(r *rand.Rand, keys int) []byte {
	n := r.IntN(keys)
	return fmt.Appendf(nil, "%0*d", 4+n%8, n) // some are short, and some long
}

// matches finds by a scan the texts that a point matches among the entries of its key, which are in lookup order.
func matches(ranges Ranges, entries []record.Entry, point []byte) (texts []string) {
	var latest []byte
	for _, e := range entries {
		switch {
		case e.Inert, ranges != NoRanges && string(e.From) > string(point):
		case ranges == NoRanges, ranges == Between && string(point) < string(e.Limit):
			texts = append(texts, string(e.Text))
		case ranges == AsOf && string(e.From) >= string(latest):
			texts, latest = []string{string(e.Text)}, e.From
		}
	}
	return texts
}

// The records come in any order, and are enough for several segments and buckets.
func TestAgainstAScan(t *testing.T) {
	const rows, points = 50_000, 1000
	for seed, c := range []struct {
		ranges Ranges
		keys   int
	}{{NoRanges, 30_000}, {NoRanges, 40}, {Between, 30_000}, {Between, 3000}, {Between, 5}, {AsOf, 900}} {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		rule, keys := Rule{Keyed: true, Ranges: c.ranges, Full: true}, c.keys
		byKey, records := map[string][]record.Entry{}, make([][]byte, rows)
		for i := range records {
			from := r.IntN(points)
			e := record.Entry{
				Ordinal: uint64(i), Inert: r.IntN(50) == 0, Text: fmt.Append(nil, i), Key: randomKey(r, keys),
				From: value(from), Limit: value(from + 1 + r.IntN(points)),
			}
			byKey[string(e.Key)] = append(byKey[string(e.Key)], e)
			records[i] = encode(e)
		}
		r.Shuffle(rows, func(i, j int) { records[i], records[j] = records[j], records[i] })

		// The memory is just what IndexSize asks for, and has been used before.
		used := int64(record.Align + len(slices.Concat(records...)))
		size := max(rule.IndexSize(used, rows, int64(len(byKey))), used/3*4+tableAlign) + tableAlign
		x := New(rule, slices.Repeat([]byte{0xFF}, Fit(size, 0)))
		for _, rec := range records {
			if !x.Add(rec, 1) {
				t.Fatalf("seed %d: no room for record %d", seed, x.Len())
			}
		}
		if !x.Build(1 + seed) {
			t.Fatalf("seed %d: no room for the tables", seed)
		}

		var p Prober
		taken := map[string]bool{}
		for range 100 {
			key, point := randomKey(r, keys+1), value(r.IntN(2*points))
			p.Find(x, [][]byte{key}, [][]byte{point})
			var got []string
			take := func(text []byte) error {
				got = append(got, string(text))
				taken[string(text)] = true
				return nil
			}
			if p.Count(0) == One {
				_ = take(p.Take(0))
			} else if p.Count(0) == Several {
				_ = p.TakeAll(0, nil, take)
			}
			if want := matches(rule.Ranges, byKey[string(key)], point); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %s at %s has %d matches, want %d", seed, key, point, len(got), len(want))
			}
		}
		left := 0
		_ = x.EachLeftover(func(rec []byte) error {
			if !taken[string(record.Decode(rec).Text)] {
				left++
			}
			return nil
		})
		if left != rows-len(taken) {
			t.Errorf("seed %d: %d rows are left over, want %d", seed, left, rows-len(taken))
		}
	}
}

// Fast copies read up to a slice's capacity.
func TestTrimmedRecordsReachNoFreedMemory(t *testing.T) {
	scope := mem.NewRoot(1 << 20)
	defer scope.Close()
	block, err := scope.Alloc("index", 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	x := New(Rule{Keyed: true}, block)
	x.Add(encode(record.Entry{Key: []byte("k")}), 1)
	x.Trim(scope)
	if last := x.Segment(x.Segments() - 1); cap(last) != len(last) {
		t.Errorf("%d bytes of records have a capacity of %d", len(last), cap(last))
	}
}
