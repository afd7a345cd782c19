//go:build unix

package text

import (
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// fenced returns memory between two pages that fault when touched.
func fenced(t *testing.T) []byte {
	page := os.Getpagesize()
	all, err := unix.Mmap(-1, 0, 3*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(all) })
	memory := all[page : 2*page : 2*page]
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return memory
}

// The assembly and the unchecked loops are out of the runtime's sight, so the hardware checks their bounds.
func TestNothingIsTouchedOutsideABuffer(t *testing.T) {
	in, out := fenced(t), fenced(t)
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 11))
		d, o := settings(uint16(r.Uint32()))
		for _, text := range [][]byte{randomText(r, d, o.Width, 20), randomJSONLines(r, 8)} {
			text = text[:min(len(text), len(in))]
			for _, data := range [][]byte{in[:len(text)], in[len(in)-len(text):]} {
				copy(data, text)
				checkScan(t, d, o, data)
				checkCuts(t, d, data, max(1, len(data)))
				checkJSON(t, []string{"a"}, data)
			}
		}
	}
	for size := range 40 {
		value := in[len(in)-size:]
		for i := range value {
			value[i] = 'x'
		}
		for room := range 100 {
			for _, d := range []Dialect{CSV(), JSONL()} {
				w := NewRowWriter(schemaOf(d, "a", "a rather long name"))
				want, _ := w.AppendRow(nil, [][]byte{value, value}, nil)
				if got, _ := w.AppendRow(out[len(out)-room:][:0], [][]byte{value, value}, nil); string(got) != string(want) {
					t.Fatalf("with room for %d bytes: got %q, want %q", room, got, want)
				}
			}
		}
	}
}
