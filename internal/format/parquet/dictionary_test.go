package parquet

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDictionaryNumbersArraysInTheirOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	d, numbers := newDictionaryBuilder(make([]byte, dictionaryMemory(mostEntries)), mostEntries), map[string]int32{}
	for range 20 {
		var page []byte
		var want []int32
		for range 2000 {
			value := make([]byte, []int{random.IntN(20), random.IntN(20), 256 + random.IntN(2)}[random.IntN(3)]) // zeros, like padding
			if n := min(len(value), 20); n > 0 {
				value[random.IntN(n)] = byte(random.IntN(3))
			}
			if _, known := numbers[string(value)]; !known {
				numbers[string(value)] = int32(len(numbers))
			}
			page, want = append(binary.LittleEndian.AppendUint32(page, uint32(len(value))), value...), append(want, numbers[string(value)])
		}
		got := make([]int32, len(want))
		if !d.encode(got, slices.Grow(page, pageSlack), 0) || !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got[:20], want[:20])
		}
	}
}

func TestDictionaryIsTriedAgainAfterItsRest(t *testing.T) {
	d, tried := newDictionaryBuilder(make([]byte, dictionaryMemory(fewestEntries)), fewestEntries), ""
	for group := range 16 {
		tried += map[bool]string{false: "x", true: "."}[d.closed]
		if repeats := group >= 12; !d.closed {
			d.used, d.closed = repeats, !repeats
		}
		d.endGroup()
	}
	if want := "xx.x..x...x...xx"; tried != want {
		t.Errorf("the groups that tried are %s, not %s", tried, want)
	}
}
