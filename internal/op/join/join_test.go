package join

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/sink"
)

// everyPath has settings that index the lookup, cut it into parts that fit, sort it, and merge it with and without overflow.
func everyPath() []setting {
	return []setting{
		{memory: 64 << 20, threads: 3}, {memory: 16 << 20, threads: 2}, {memory: 200 << 10, threads: 2}, {memory: 1, threads: 2},
		{memory: 16 << 20, threads: 2, sorted: true}, {memory: 16 << 20, threads: 2, sorted: true, indexLimit: 1 << 10},
	}
}

func lines(header string, n int, line func(i int) string) string {
	var b strings.Builder
	b.WriteString(header + "\n")
	for i := range n {
		b.WriteString(line(i) + "\n")
	}
	return b.String()
}

// expect runs a join of inputs that are in key order on every path.
func expect(t *testing.T, o Options, rows, lookup, want, wantErr string) {
	t.Helper()
	dir := t.TempDir()
	o.Rows, o.Lookup = writeFile(t, dir, "rows.csv", rows), writeFile(t, dir, "lookup.csv", lookup)
	for _, s := range everyPath() {
		got, _ := run(t, dir, o, s)
		if got.out != want || !strings.HasPrefix(got.err, wantErr) || wantErr == "" && got.err != "" {
			t.Errorf("with %+v: the error is %q, want %q; got %d bytes, want %d:\n%.200s", s, got.err, wantErr, len(got.out), len(want), got.out)
		}
	}
}

func TestMoreOpenRangesThanMemory(t *testing.T) {
	const n = 20_000
	order := rand.New(rand.NewPCG(1, 1)).Perm(n)
	lookup := lines("lo,hi,tag", n, func(i int) string { return fmt.Sprintf("%d,%d,t%d", order[i], order[i]+n, i) })
	points := []int{3 * n / 2, n, 2 * n, 3, 2*n - 5}
	rows := lines("v", len(points), func(i int) string { return fmt.Sprint(points[i]) })
	for _, first := range []bool{false, true} {
		want := []byte("v,tag\n")
		for _, point := range points {
			for i, lo := range order {
				if lo <= point && point <= lo+n {
					if want = fmt.Appendf(want, "%d,t%d\n", point, i); first {
						break
					}
				}
			}
		}
		expect(t, Options{Between: "v=lo..hi", Take: []string{"tag"}, First: first}, rows, lookup, string(want), "")
	}
}

// So many keys share a 32-bit hash now and then.
func TestManyKeys(t *testing.T) {
	const n = 200_000
	name := func(i int) string { return fmt.Sprint(99_950_000 + i/2) }
	dir := t.TempDir()
	o := Options{On: []string{"k"}, Mode: Left, First: true}
	o.Rows = writeFile(t, dir, "rows.csv", lines("k", 2*n, func(i int) string { return name(4 * i) }))
	o.Lookup = writeFile(t, dir, "lookup.csv", lines("k,i", 2*n, func(i int) string { return fmt.Sprint(name(i), ",", i) }))
	want := lines("k,i", 2*n, func(i int) string {
		if 4*i < 2*n {
			return fmt.Sprint(name(4*i), ",", 4*i)
		}
		return name(4*i) + ","
	})
	for _, memory := range []int64{64 << 20, 16 << 20} {
		if got, spilled := run(t, dir, o, setting{memory: memory, threads: 2}); got.out != want || (spilled > 0) != (memory == 16<<20) {
			t.Errorf("in %d bytes: %s; %d bytes were spilled, and the output has %d, want %d", memory, got.err, spilled, len(got.out), len(want))
		}
	}
}

func TestRowsAtTheLimit(t *testing.T) {
	x, y := strings.Repeat("x", 1<<20-16), strings.Repeat("y", 1<<20-16)
	expect(t, Options{On: []string{"k"}, Mode: Full},
		"k,a\n1,"+x+"\n2,"+x+"\n3,short\n", "k,b\n0,"+y+"\n2,"+y+"\n3,"+y+"\n3,short\n",
		"k,a,b\n1,"+x+",\n2,"+x+","+y+"\n3,short,"+y+"\n3,short,short\n0,,"+y+"\n", "")
	x = x[:len(x)/2]
	expect(t, Options{On: []string{"k"}}, "k\n"+x+"1\n"+x+"2\n", "k,b\n"+x+"2,found\n", "k,b\n"+x+"2,found\n", "")
}

func TestTheFirstErrorWins(t *testing.T) {
	const n = 30_000 // several chunks
	table := func(header, usual string, odd map[int]string) string {
		return lines(header, n, func(i int) string {
			if text, ok := odd[i]; ok {
				return fmt.Sprintf("%06d,%s", i, text)
			}
			return fmt.Sprintf("%06d,%s", i, usual)
		})
	}
	for _, c := range []struct {
		rows, lookup map[int]string
		to           format.Format
		want         string
	}{
		{map[int]string{20_000: "x,a", 29_000: "1,a,b"}, nil, format.Unknown, `rows.csv:20002: column "v"`},
		{map[int]string{25_000: "x,a"}, map[int]string{15_000: "0,5\n015000,1,9"}, format.Unknown, "rows.csv:15002: the row has more than one match"},
		{map[int]string{9: "x,a"}, map[int]string{15_000: "0,5\n015000,1,9"}, format.Unknown, `rows.csv:11: column "v"`},
		{map[int]string{9: "x,a"}, map[int]string{29_000: "5,0"}, format.Unknown, "lookup.csv:29002: the range ends before it starts"},
		{map[int]string{12_000: "1,a\tb", 12_001: "x,a"}, nil, format.TSV, `rows.csv:12002: column "note"`},
	} {
		o := Options{On: []string{"k"}, Between: "v=lo..hi", Strict: c.to == format.Unknown, Output: sink.Options{To: c.to}}
		expect(t, o, table("k,v,note", "1,a", c.rows), table("k,lo,hi", "0,5", c.lookup), "", c.want)
	}
}
