package swar

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

// within returns text as a slice with that much capacity to spare, filled with other bytes.
func within(text []byte, spare int, filler byte) []byte {
	whole := append(bytes.Clone(text), bytes.Repeat([]byte{filler}, spare)...)
	return whole[:len(text):len(whole)]
}

func TestAgainstPlainLoops(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789"), 10)
	for n := range 80 {
		for _, spare := range []int{0, 1, 7, 31, 32, 64} {
			a := within(text[:n], spare, '#')
			if want := binary.BigEndian.Uint64(append(bytes.Clone(a), make([]byte, 8)...)); Load(a) != want {
				t.Fatalf("Load of %d bytes and %d spare: %x", n, spare, Load(a))
			}
			dst := make([]byte, n+Slack)
			if Copy(dst, a); !bytes.Equal(dst[:n], a) {
				t.Fatalf("Copy of %d bytes and %d spare: %q", n, spare, dst)
			}
			for shared := range n + 1 {
				for _, rest := range []string{"", "x", "x123456789012345678901234567890123456789"} {
					b := within(append(bytes.Clone(text[:shared]), rest...), spare, '#')
					if CommonPrefix(a, b) != shared || CommonPrefix(b, a) != shared {
						t.Fatalf("%q and %q with %d spare share %d", a, b, spare, CommonPrefix(a, b))
					}
				}
			}
		}
	}
}

func TestJoin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		j := Joint{Limit: random.IntN(3000), StopLen: random.IntN(200) - 1, EndLen: random.IntN(2), End: '|'}
		list := make([][]byte, random.IntN(30))
		var want []byte
		taken := 0
		for i := range list {
			text := make([]byte, random.IntN(1<<random.IntN(10)))
			for k := range text {
				text[k] = byte(random.Uint32())
			}
			if list[i] = within(text, random.IntN(40), '#'); taken == i && len(want)+len(text) < j.Limit && len(text) != j.StopLen {
				want, taken = append(append(want, text...), "|"[:j.EndLen]...), taken+1
			}
		}
		dst := bytes.Repeat([]byte{'?'}, j.Limit+2*Slack)
		n, size := Join(dst[:j.Limit+Slack], list, j)
		if n != taken || !bytes.Equal(dst[:size], want) || bytes.Count(dst[j.Limit+Slack:], []byte{'?'}) != Slack {
			t.Fatalf("%+v: took %d slices of %d, as %q", j, n, taken, dst[:size])
		}
	}
}

func TestPrefetchingReachesTheLastByteAndChangesNothing(t *testing.T) {
	memory := bytes.Repeat([]byte{1, 2, 3}, 40)
	before := bytes.Clone(memory)
	Prefetch([][]byte{nil, memory, memory[119:], memory[120:]})
	PrefetchToWrite(&memory[119])
	PrefetchSpanToWrite(nil)
	PrefetchSpanToWrite(memory[:65])
	for _, prefetch := range []func([]byte, int, int, []uint32){PrefetchRecords, PrefetchRecordsToWrite} {
		prefetch(memory, 8, 64, nil)
		prefetch(memory, 8, 64, []uint32{0, 14, 7}) // the width of record 14 ends past the memory
	}
	if !bytes.Equal(memory, before) {
		t.Errorf("the memory has become %v", memory)
	}
}
