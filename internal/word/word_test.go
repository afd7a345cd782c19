package word

import (
	"bytes"
	"encoding/binary"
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
