package mergesort

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var wordShapes = map[string]func(*rand.Rand) uint64{
	"uniform":  (*rand.Rand).Uint64,
	"few":      func(r *rand.Rand) uint64 { return r.Uint64N(5) << 40 },
	"narrow":   func(r *rand.Rand) uint64 { return 1<<63 - 500 + r.Uint64N(1000) },
	"skewed":   func(r *rand.Rand) uint64 { return r.Uint64() >> r.IntN(64) },
	"clusters": func(r *rand.Rand) uint64 { return (0x71+0x1d*r.Uint64N(2))<<56 | r.Uint64N(1e12)<<16 },
}

func drawWords(r *rand.Rand, n int, shape string) []uint64 {
	words := make([]uint64, n)
	for i := range words {
		words[i] = wordShapes[shape](r)
	}
	return words
}

func TestSortWordsAgreesWithSlices(t *testing.T) {
	for shape := range wordShapes {
		r := rand.New(rand.NewPCG(1, 2))
		for n := 0; n < 200_000; n += 1 + n/3 {
			words := drawWords(r, n, shape)
			want := slices.Sorted(slices.Values(words))
			if sortWords(words, make([]uint64, wordScratch(n))); !slices.Equal(words, want) || wordScratch(n) > 3*n {
				t.Fatalf("%d %s words are out of order, or take %d of scratch", n, shape, wordScratch(n))
			}
		}
	}
}

// Rows that are not words come so seldom that builders and ranges of both kinds meet, and builders change kind half way.
func TestWordsAgreeWithStableSort(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 3))
		rows, otherEvery, values := make([]row, r.IntN(40_000)), pick(r, 1<<30, 10_000, 300), pick[uint64](r, 3, 1000, 1<<56)
		for i := range rows {
			key := binary.LittleEndian.AppendUint64(nil, r.Uint64N(values))
			rows[i].key = key[:pick(r, 7, 7, r.IntN(8))]
			if r.IntN(otherEvery) == 0 {
				rows[i] = pick(r, row{key: key}, row{rows[i].key, fmt.Append(nil, i)})
			}
		}
		config := randomConfig(t, r)
		got, err := sortAll(t.Context(), config, rows)
		must(t, err)
		requireRows(t, got, naiveSort(rows, config))
	}
}

func BenchmarkSortWords(b *testing.B) {
	for _, shape := range []string{"uniform", "clusters"} {
		for _, n := range []int{27_000, 330_000} {
			b.Run(fmt.Sprint(shape, n), func(b *testing.B) {
				source := drawWords(rand.New(rand.NewPCG(1, 2)), n, shape)
				words, scratch := make([]uint64, n), make([]uint64, wordScratch(n))
				for b.Loop() {
					copy(words, source)
					sortWords(words, scratch)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/word")
			})
		}
	}
}
