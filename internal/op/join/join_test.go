package join

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/rawfile"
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

func TestBoundsAtTheLimit(t *testing.T) {
	for modifier, digits := range map[string]string{"": strings.Repeat("1", 300<<10), ":text": strings.Repeat("1", 200<<10)} {
		lookup := lines("lo,hi,tag", 4, func(i int) string { return fmt.Sprint(digits, 2*i, ",", digits, 2*i+2, ",t", i) })
		rows := lines("v", 3, func(i int) string { return fmt.Sprint(digits, 4*i+1) })
		want := lines("v,tag", 2, func(i int) string { return fmt.Sprint(digits, 4*i+1, ",t", 2*i) })
		expect(t, Options{Between: "v" + modifier + "=lo..hi", Take: []string{"tag"}}, rows, lookup, want, "")
	}
}

// The type of the ranges is that of the lookup's first bound, however many windows come before it.
func TestALateFirstBound(t *testing.T) {
	const n = 60_000
	lookup := lines("k,lo", n, func(i int) string { return fmt.Sprintf("%06d,", i) }) + "999999,5\n"
	expect(t, Options{On: []string{"k"}, AsOf: "v=lo"}, "k,v\n000001,2024-01-01\n", lookup, "", `rows.csv:2: column "v": "2024-01-01" is a date`)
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

// The model's tables fit a chunk or two. These have dozens, and keys with rows enough to outgrow a window.
func TestLargeInputsOnEveryPath(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	table := func(header string, n int, rest func() string) string {
		keys := make([]int, n)
		for i := range keys {
			keys[i] = oneOf(r, r.IntN(20_000), r.IntN(20_000), r.IntN(20_000), 5000*r.IntN(4))
		}
		slices.Sort(keys)
		return lines(header, n, func(i int) string { return fmt.Sprintf("%d,%s,%050d", keys[i], rest(), i) })
	}
	dir := t.TempDir()
	rows := writeFile(t, dir, "rows.csv", table("k,v,note", 25_000, func() string { return fmt.Sprint(r.IntN(5000)) }))
	lookup := writeFile(t, dir, "lookup.csv", table("k,lo,hi,tag", 40_000, func() string {
		lo := r.IntN(5000)
		return fmt.Sprint(lo, ",", lo+oneOf(r, 0, 1, 3))
	}))
	for _, o := range []Options{
		{Mode: Full, Between: "v=lo..hi"}, {Mode: Full, First: true}, {Mode: Anti, AsOf: "v=lo"},
	} {
		o.On, o.Rows, o.Lookup = []string{"k"}, rows, lookup
		want, _ := run(t, dir, o, setting{memory: 64 << 20, threads: 1})
		if want.err != "" || len(want.out) < 100_000 {
			t.Fatalf("the join in memory wrote %d bytes: %s", len(want.out), want.err)
		}
		for _, s := range []setting{
			{memory: 256 << 20, threads: 8}, {memory: 16 << 20, threads: 8}, {memory: 100 << 10, threads: 3},
			{memory: 256 << 20, threads: 8, sorted: true}, {memory: 20 << 20, threads: 3, sorted: true},
			{memory: 64 << 20, threads: 5, sorted: true, indexLimit: 100 << 10},
		} {
			if got, _ := run(t, dir, o, s); got != want {
				t.Errorf("the %v join differs with %+v: %d bytes, not %d; %s", o.Mode, s, len(got.out), len(want.out), got.err)
			}
		}
	}
}

// Chunks after the first that is out of order are joined too, with windows that others have done with.
func TestDisorderOnManyWorkers(t *testing.T) {
	const n, period = 200_000, 70_000
	dir := t.TempDir()
	o := Options{On: []string{"k"}, Mode: Full}
	o.Rows = writeFile(t, dir, "rows.csv", lines("k,note", n, func(i int) string { return fmt.Sprint(i%period, ",some text") }))
	o.Lookup = writeFile(t, dir, "lookup.csv", lines("k,i", period, func(i int) string { return fmt.Sprint(i, ",", i) }))
	for _, s := range []setting{{memory: 16 << 20, threads: 1}, {memory: 64 << 20, threads: 8}, {memory: 64 << 20, threads: 8, indexLimit: 4 << 10}} {
		s.sorted = true
		if got, _ := run(t, dir, o, s); !strings.HasPrefix(got.err, fmt.Sprintf("rows.csv:%d: disorder", period+2)) {
			t.Errorf("with %+v the error is %q", s, got.err)
		}
	}
}

func TestTemporaryDataIsCompressed(t *testing.T) {
	text := strings.Repeat("again and ", 20)
	dir := t.TempDir()
	o := Options{On: []string{"k"}}
	o.Rows = writeFile(t, dir, "rows.csv", lines("k", 5000, func(i int) string { return fmt.Sprint(i) }))
	o.Lookup = writeFile(t, dir, "lookup.csv", lines("k,text", 5000, func(i int) string { return fmt.Sprint(i, ",", text) }))
	_, plain := run(t, dir, o, setting{memory: 600 << 10, threads: 2, codec: rawfile.None})
	_, packed := run(t, dir, o, setting{memory: 600 << 10, threads: 2, codec: rawfile.Snappy})
	if plain < 2*5000*int64(len(text)) || packed > plain/4 {
		t.Errorf("records and matches take %d bytes as they are, and %d with snappy", plain, packed)
	}
}

func TestObjectsWithManyFields(t *testing.T) {
	object := func(n int, name string) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, `,"`+name+`":%d`, i, i)
		}
		return b.String()
	}
	join := func(fields int, memory int64) outcome {
		// The first rows do not show the fields, so each is renamed as it comes.
		first := strings.Repeat(`{"k":null}`+"\n", 100)
		dir := t.TempDir()
		o := Options{On: []string{"k"}}
		o.Rows = writeFile(t, dir, "rows.jsonl", first+`{"k":1,"a\u005fb":0`+object(fields, "%x")+"}\n")
		o.Lookup = writeFile(t, dir, "lookup.jsonl", first+`{"k":1,"a_b":1,"a_b_2":2`+object(fields, "%x")+"}\n")
		got, _ := run(t, dir, o, setting{memory: memory, threads: 2})
		return got
	}
	for _, fields := range []int{3, 30_000} {
		want := `{"k":1,"a\u005fb":0` + object(fields, "%x") + `,"a_b_3":1,"a_b_2":2` + object(fields, "%x_2") + "}\n"
		if got := join(fields, 16<<20); got.out != want {
			t.Errorf("%d fields: %s\n%.200s\nwant\n%.200s", fields, got.err, got.out, want)
		}
	}
	if got := join(70_000, 16<<20); !strings.HasPrefix(got.err, "rows.jsonl:101: the joined row has more than") {
		t.Errorf("too many fields give the error %q", got.err)
	}
}
