package text

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func modelLines(d Dialect, data []byte) int {
	if d.Format == Lines {
		return bytes.Count(data, []byte(d.End()))
	}
	return bytes.Count(data, []byte("\n")) + bytes.Count(data, []byte("\r")) - bytes.Count(data, []byte("\r\n"))
}

// checkCuts cuts each stride-th prefix of data: afresh, and with a cutter that is fed as a pipe would feed it.
func checkCuts(t *testing.T, d Dialect, data []byte, stride int) {
	t.Helper()
	var ends []int
	for _, row := range modelRows(d, data) {
		if row.ended {
			ends = append(ends, row.to)
		}
	}
	bothTwins(t, func(t *testing.T) {
		cutter, taken := Cutter{Dialect: d}, 0
		for size := 0; size <= len(data); size += stride {
			first, want := 0, 0
			for _, end := range ends {
				if end < size || end == size && (d.Format == Lines || data[end-1] == '\n') {
					if want = end; first == 0 {
						first = end
					}
				}
			}
			if n, lines := d.Cut(data[:size], false); n != want || lines != modelLines(d, data[:want]) {
				t.Fatalf("%+v %q: cut at %d after %d lines, want %d", d, data[:size], n, lines, want)
			}
			if n := d.FirstRow(data[:size], false); n != first {
				t.Fatalf("%+v %q: the first row has %d bytes, want %d", d, data[:size], n, first)
			}
			if n, lines := cutter.Cut(data[taken:size], false); taken+n != want || lines != modelLines(d, data[taken:want]) {
				t.Fatalf("%+v %q: resumed cut at %d after %d lines, want %d", d, data[taken:size], n, lines, want-taken)
			}
			taken = want
		}
		rest := data[taken:]
		if n, lines := cutter.Cut(rest, true); n != len(rest) || lines != modelLines(d, d.Terminate(bytes.Clone(rest))) {
			t.Fatalf("%+v %q: last cut at %d after %d lines", d, rest, n, lines)
		}
	})
}

func TestCutAtEveryBoundary(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 5))
		d, o := settings(uint16(r.Uint32()))
		data := randomText(r, d, o.Width, 50)
		if seed%10 == 0 {
			d = JSONL()
		}
		checkCuts(t, d, data, 1+len(data)/1000)
	}
}

func TestCutWhereNoQuoteRevealsTheState(t *testing.T) {
	for _, row := range []string{"\"\",\"\"\n", "\"\n\",\",\"\n", "\"\"\"\n\"\"\",\n", "\n"} {
		checkCuts(t, CSV(), []byte(strings.Repeat(row, 3000)), 211)
		checkCuts(t, CSV(), []byte(`"`+strings.Repeat(row, 3000)), 211)
	}
}

// A cutter that looked again at what it has seen would find the line end that this test plants there.
func TestCutterLooksOnlyAtNewBytes(t *testing.T) {
	for _, piece := range []string{"a", `"a",`, `""`, "\"\n\","} {
		buf := []byte("xx," + strings.Repeat(piece, 4000))
		c := Cutter{Dialect: CSV()}
		for size := 100; size < len(buf); size += 700 {
			if n, _ := c.Cut(buf[:size], false); n != 0 {
				t.Fatalf("%q: cut at %d", piece, n)
			}
			buf[0] = '\n'
		}
	}
}
