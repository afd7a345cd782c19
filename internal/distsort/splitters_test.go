package distsort

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/xsort/xsort/internal/format/text"
)

func TestSearchAgreesWithComparingWholeKeys(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 2))
		front := oneOf(r, "", "", "common")
		draw := func(front string, n int) (keys [][]byte) {
			for range n {
				key := []byte(front)
				for range r.IntN(6) { // pieces that tie in the first word and in the next
					key = append(key, oneOf(r, "\x00", "a", "\xff", "\x00\x00\x00\x00\x00\x00\x00\x00", "north-east", "\xff\xff\xff\xff\xff\xff\xff\xff")...)
				}
				keys = append(keys, key)
			}
			return keys
		}
		bounds := append(draw(front, oneOf(r, 2, 8, 64, 512)-1), nil)
		slices.SortFunc(bounds, bytes.Compare)
		keys := append(draw(front, text.BatchRows/2), draw(front[:len(front)/2], text.BatchRows/2)...)
		for i, got := range new(search).run(newSplitters(bounds), keys) {
			if want := sort.Search(len(bounds), func(j int) bool { return bytes.Compare(bounds[j], keys[i]) > 0 }) - 1; int(got) != want {
				t.Fatalf("seed %d: %q is in range %d, want %d", seed, keys[i], got, want)
			}
		}
	}
}
