package source

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf16"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
)

// A model is a random table of the columns n, a and b, with what reading it must give.
type model struct {
	text     string
	good     [][]string
	lines    []int // of the good rows
	rejected string
	skipped  int64
}

func newModel(random *rand.Rand, rows int, flaws bool) (m model) {
	pieces := []string{"x", "word", ",", ";", `"`, "\n", " ", "é", "12"}
	field := func() string {
		var text strings.Builder
		for range random.IntN(4) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if random.IntN(400) == 0 {
			text.WriteString(strings.Repeat("long", 1<<random.IntN(16)))
		}
		return text.String()
	}
	order, sep := random.Perm(3), rune(",;"[random.IntN(2)])
	end := []string{"\n", "\r\n", "\r"}[random.IntN(3)]
	var text strings.Builder
	line := 1
	write := func(values []string, width int) string {
		var row strings.Builder
		w := csv.NewWriter(&row)
		w.Comma = sep
		_ = w.WriteAll([][]string{[]string{values[order[0]], values[order[1]], values[order[2]], "extra"}[:width]})
		line += strings.Count(row.String(), "\n")
		written := strings.TrimSuffix(row.String(), "\n") + end
		text.WriteString(written)
		return written
	}
	write([]string{"n", "a", "b"}, 3)
	for i := range rows {
		values := []string{fmt.Sprint(i), field(), field()}
		switch flaw := random.IntN(30); {
		case flaw == 0:
			text.WriteString(end)
			line, m.skipped = line+1, m.skipped+1
		case flaw == 1 && flaws:
			m.rejected += write(values, 4)
		case flaw == 2 && flaws:
			values[0] = "none"
			m.rejected += write(values, 3)
		default:
			m.good, m.lines = append(m.good, values), append(m.lines, line)
			write(values, 3)
		}
	}
	if m.text = text.String(); random.IntN(2) == 0 && !strings.HasSuffix(m.text, end+end) {
		m.text = strings.TrimSuffix(m.text, end)
	}
	return m
}

func utf16Of(text string) string {
	out := []byte("\xff\xfe")
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func pack(random *rand.Rand, text string) string {
	switch random.IntN(4) {
	case 0:
		text = "\xef\xbb\xbf" + text
	case 1:
		text = utf16Of(text)
	}
	half := random.IntN(len(text))
	switch random.IntN(4) {
	case 0:
		return gzipOf(text[:half]) + gzipOf(text[half:])
	case 1:
		return zstdOf(text[:half], 1<<10) + zstdOf(text[half:], 64<<10)
	}
	return text
}

func TestTablesAgreeWithTheModel(t *testing.T) {
	files(t)
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		r := reading{env: newEnv(1 + random.IntN(4)), way: anyWay(random), options: Options{Reject: "bad"}}
		r.request = Request{Keys: by(t, "n:num"), Values: []string{"n", "a", "b"}}
		var want []record
		var rejected string
		var skipped int64
		for i := range 1 + random.IntN(3) {
			m := newModel(random, 20+random.IntN(1<<random.IntN(12)), true)
			name, content := fmt.Sprint("f", i), pack(random, m.text)
			if r.env.Stdin == nil && random.IntN(3) == 0 {
				name, r.env.Stdin = "-", &trickle{content, 1 << (4 + random.IntN(14)), random}
			} else {
				files(t, name, content)
			}
			for k, values := range m.good {
				want = append(want, record{Values: values, Where: fmt.Sprintf("%s:%d", name, m.lines[k])})
			}
			r.names, rejected, skipped = append(r.names, name), rejected+m.rejected, skipped+m.skipped
		}
		got, err := r.run(t)
		if err != nil || len(got) != len(want) {
			t.Fatalf("seed %d: %d rows and %v, want %d", seed, len(got), err, len(want))
		}
		for i, row := range got {
			if !slices.Equal(row.Values, want[i].Values) || row.Where != want[i].Where || i > 0 && row.Pos <= got[i-1].Pos {
				t.Fatalf("seed %d: row %d is %.300v, want %.300v", seed, i, row, want[i])
			}
			reader := csv.NewReader(strings.NewReader(strings.TrimRight(row.Row, "\r\n")))
			reader.Comma = rune(r.schema.Dialect.Sep)
			fields, err := reader.Read()
			for c, name := range r.schema.Names() {
				if err != nil || fields[c] != row.Values[strings.Index("nab", name)] {
					t.Fatalf("seed %d: row %.300q does not fit the header %q: %v", seed, row.Row, r.schema.Header, err)
				}
			}
		}
		if bad, _ := os.ReadFile("bad"); string(bad) != string(r.schema.Header)+rejected {
			t.Fatalf("seed %d: rejected %.300q, want %.300q", seed, bad, rejected)
		}
		meter := r.env.Meter
		if meter.RowsSkipped.Load() != skipped || meter.RowsIn.Load()-meter.RowsRejected.Load() != int64(len(want)) {
			t.Fatalf("seed %d: counted %d rows, %d skipped; want %d, %d", seed, meter.RowsIn.Load(), meter.RowsSkipped.Load(), len(want), skipped)
		}
	}
}

func TestLinesAreBytes(t *testing.T) {
	files(t)
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		want := []string{"\xff\xfe"}
		for range random.IntN(500) {
			want = append(want, strings.Repeat([]string{"", "\r", `"`, "ab"}[random.IntN(4)], random.IntN(3)<<(random.IntN(200)/199*random.IntN(19))))
		}
		want = append(want, "last")
		r := reading{env: newEnv(1 + random.IntN(4)), way: anyWay(random), request: Request{Keys: [][]key.Spec{nil}}}
		r.options.Zero = seed%2 == 0
		text := strings.Join(want, "\x00\n"[seed%2:][:1])
		r.names, r.env.Stdin = append(files(t, "f", text), "-"), &trickle{text, 1 << (6 + random.IntN(12)), random}
		if got := r.good(t); !slices.Equal(rowsOf(got), slices.Concat(want, want)) || got[0].Key != want[0] {
			t.Fatalf("seed %d: %d lines differ from the %d given", seed, len(got), 2*len(want))
		}
	}
}

func TestWorkersReadAFileSideBySide(t *testing.T) {
	files(t)
	var claimed atomic.Bool
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 8))
		first, second := newModel(random, 2000, false), newModel(random, 500, false)
		r := reading{names: files(t, "a", "\xef\xbb\xbf"+first.text, "b", second.text), request: Request{Values: []string{"a"}}, way: byCursor}
		if seed%2 == 0 {
			r.options.Shard = Fraction{1 + random.IntN(3), 3}
		}
		want := r.good(t)
		r.env, r.way = newEnv(2+random.IntN(6)), func(in *Input) ([]record, error) {
			size := 1 << (10 + random.IntN(5))
			for i, buf := range in.memory.chunks {
				in.memory.chunks[i] = buf[:size]
			}
			var all []record
			err := in.Each(func(worker int, c *Chunk) error {
				if !c.piece.Long && &c.piece.Data[0] != &in.memory.chunks[worker][0] { // it lies behind the room of a claim
					claimed.Store(true)
				}
				return collect(c, &all)
			})
			return all, err
		}
		if got := r.good(t); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: %d rows, want %d", seed, len(got), len(want))
		}
	}
	if !claimed.Load() {
		t.Error("nothing was read ahead")
	}
}

func TestWorkersReadARawFileSideBySide(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	var text strings.Builder
	for range 150_000 { // large enough for that once stored, with plain blocks and compressed ones
		fmt.Fprintf(&text, "%x%x%x,%s\n", random.Uint64(), random.Uint64(), random.Uint64(), strings.Repeat("z", text.Len()>>22*40))
	}
	whole := staged(t, "k,v\n"+text.String(), "", Options{})
	flipped := []byte(whole)
	flipped[len(whole)/2] ^= 1
	names := files(t, "whole.raw", whole, "flipped.raw", string(flipped), "shrinks.raw", whole)
	for _, way := range []way{byEach, byReaders(1 << 20)} {
		rows := reading{env: newEnv(2), names: []string{names[0], names[0]}, way: way}.good(t)
		if strings.Join(rowsOf(rows), "") != text.String()+text.String() {
			t.Errorf("%d rows that are not those of the file, twice", len(rows))
		}
		reading{env: newEnv(2), names: names[1:2], way: way}.fails(t, "flipped.raw", "damaged")
	}
	reading{env: newEnv(2), names: names[2:], way: func(in *Input) ([]record, error) {
		must(t, os.Truncate(names[2], int64(len(whole)/2)))
		return byEach(in)
	}}.fails(t, "shrinks.raw", "shrunk")
}

func TestTheFirstErrorWins(t *testing.T) {
	text := "n,v\n" + numberedRows(12000, "%d,1\n") + "x,1\n" + numberedRows(12000, "%d,1,too many\n")
	names := files(t, "f.csv", text)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		r := reading{env: newEnv(1 + random.IntN(6)), names: names, way: anyWay(random), request: Request{Keys: by(t, "n:num")}}
		got, err := r.run(t)
		if wantError(t, err, `f.csv:12002: column "n": "x"`); len(got) != 12000 {
			t.Fatalf("seed %d: %d rows came before the error", seed, len(got))
		}
	}
}

func TestOrderIsCheckedAtEveryRow(t *testing.T) {
	files(t)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 4))
		lines := strings.Split(numberedRows(600, "%05d\n"), "\n")[:600]
		bad, check := 1+random.IntN(len(lines)-1), Ascending+Order(seed%2)
		if lines[bad] = lines[bad-1]; check == Ascending {
			lines[bad-1] += "x"
		}
		r := reading{env: newEnv(3), names: files(t, "f", strings.Join(lines, "\n")), way: anyWay(random)}
		r.request = Request{Line: &key.LineOrder{}, Check: check}
		got, err := r.run(t)
		if want := fmt.Sprintf("f:%d: disorder: %s", bad+1, lines[bad]); fmt.Sprint(err) != want || len(got) != bad {
			t.Fatalf("seed %d: %d rows and %v, want %s", seed, len(got), err, want)
		}
		if disorder, ok := err.(*DisorderError); !ok || disorder.Unwrap() != job.ErrDisorder { //nolint:errorlint // the very type
			t.Fatalf("%v is no disorder", err)
		}
	}
}

func TestShardsHoldEveryRowOnce(t *testing.T) {
	files(t)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 5))
		whole := reading{request: Request{Values: []string{"n"}}}
		for i := range 1 + random.IntN(3) {
			text := newModel(random, random.IntN(1<<random.IntN(11)), false).text
			switch seed % 3 {
			case 0:
				text = staged(t, text, "", Options{}) + staged(t, text, "n", Options{})
			case 1:
				text = "n\tv\r\n" + numberedRows(random.IntN(300), "%d\t\"\r\n")
			}
			whole.names = append(whole.names, files(t, fmt.Sprint("f", i), text)...)
		}
		want, n := whole.good(t), 1+random.IntN(9)
		cuts, err := Cuts(newEnv(1), whole.names, Options{Columns: []string{"n"}}, n)
		must(t, err)
		var shards, ranges []record
		for j := range n {
			r := whole
			r.options, r.way = Options{Shard: Fraction{j + 1, n}}, anyWay(random)
			shards = append(shards, r.good(t)...)
		}
		for _, cut := range cuts {
			r := whole
			r.options = Options{ByteRange: cut}
			ranges = append(ranges, r.good(t)...)
		}
		for _, got := range [][]record{shards, ranges} {
			if !slices.Equal(rowsOf(got), rowsOf(want)) {
				t.Fatalf("seed %d: %d pieces have %d rows of %d", seed, n, len(got), len(want))
			}
			for i, row := range got {
				if i > 0 && row.Pos <= got[i-1].Pos || row.Where != want[i].Where && !strings.Contains(row.Where, "from byte") {
					t.Fatalf("seed %d: %.100v follows position %d, and should be at %s", seed, row, got[max(0, i-1)].Pos, want[i].Where)
				}
			}
		}
	}
}

func TestSeekGoesOnAfterAnyChunk(t *testing.T) {
	files(t)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 6))
		whole := reading{env: newEnv(1), request: Request{Keys: by(t, "n:num")}, options: Options{Reject: "bad"}}
		for i := range 3 {
			text := pack(random, newModel(random, 300, seed%2 == 0).text)
			if seed < 2 && i == 0 { // many buffers of a plain file, which readers fetch ahead
				text = newModel(random, 40_000, true).text
			} else if random.IntN(3) == 0 {
				text = staged(t, newModel(random, 900, false).text, "", Options{})
			}
			whole.names = append(whole.names, files(t, fmt.Sprint("f", i), text)...)
		}
		var want []record
		var ends []Position
		var before []int
		whole.way = func(in *Input) ([]record, error) {
			for r, buf := in.NewReader(), make([]byte, 4500); ; {
				c, err := r.Read(buf)
				if err != nil {
					return nil, nil
				}
				must(t, collect(c, &want))
				ends, before = append(ends, c.End()), append(before, len(want))
				must(t, c.Done(nil))
			}
		}
		whole.good(t)
		rejected, _ := os.ReadFile("bad")
		r, at := whole, random.IntN(len(ends))
		r.env, r.way = newEnv(2), func(in *Input) ([]record, error) {
			must(t, in.Seek(ends[at]))
			return byEach(in)
		}
		if got := r.good(t); !reflect.DeepEqual(append(want[:before[at]:before[at]], got...), want) {
			t.Fatalf("seed %d: %d rows after %+v, want %d", seed, len(got), ends[at], len(want)-before[at])
		}
		again, _ := os.ReadFile("bad")
		if got, want := r.env.Meter, whole.env.Meter; string(again) != string(rejected) ||
			got.RowsIn.Load() != want.RowsIn.Load() || got.RowsSkipped.Load() != want.RowsSkipped.Load() {
			t.Fatalf("seed %d: the rejected rows or the counts differ after %+v", seed, ends[at])
		}
	}
}

func TestPartsAreBalancedAndKeepGroupsWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	var names []string
	const fileCount, rows, parts = 5, 8000, 4
	for i := range fileCount {
		var text strings.Builder
		text.WriteString("g,v\n")
		for range rows {
			fmt.Fprintf(&text, "%d,%d\n", int(random.ExpFloat64()*50)*(i+1), random.IntN(1000))
		}
		names = append(names, files(t, fmt.Sprint(i, ".raw"), staged(t, text.String(), "g,v", Options{}))...)
	}
	whole := reading{names: names, request: Request{Keys: by(t, "g")}}
	var all []string
	highest := ""
	for j := range parts {
		r := whole
		r.options.Part, r.way = Fraction{j + 1, parts}, byInputs
		got := r.good(t)
		slices.SortFunc(got, func(a, b record) int { return strings.Compare(a.Key, b.Key) })
		if mean := fileCount * rows / parts; len(got) < mean*8/10 || len(got) > mean*12/10 || got[0].Key <= highest {
			t.Fatalf("part %d has %d rows from %q, after %q", j+1, len(got), got[0].Key, highest)
		}
		all, highest = append(all, rowsOf(got)...), got[len(got)-1].Key
	}
	if !slices.Equal(slices.Sorted(slices.Values(all)), slices.Sorted(slices.Values(rowsOf(whole.good(t))))) {
		t.Fatal("the parts are not the whole")
	}
	whole.options.Part, whole.request.Keys = Fraction{1, 2}, by(t, "v")
	whole.fails(t, "0.raw: --part needs files in the order of the job's keys")
}

func FuzzInput(f *testing.F) {
	for _, seed := range []string{"k,v\na,1\n", "sep=;\nk;v\r\"a\";1,5", "\xff\xfek\x00", "{\"k\":\"$5\"}\n", gzipOf("k\n1\n"), "t\n\nk\tv\n", staged(f, "k\n1\n", "k", Options{})} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(readsTheSameInPieces)
}

func readsTheSameInPieces(t *testing.T, text string, piece uint8) {
	request := Request{Keys: by(t, "k"), OrderedKey: true}
	want, wantErr := (&reading{env: piped(text, 1<<20), request: request, way: byCursor}).run(t)
	got, err := (&reading{env: piped(text, 1+int(piece)), request: request, way: byReaders(3 + int(piece))}).run(t)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q in small pieces: %v, %v\nin one: %v, %v", text, got, err, want, wantErr)
	}
}

func TestAnyTextReadsTheSameInPieces(t *testing.T) {
	starts := []string{"", "k\n", "k,v\n", "k;v\r", "sep=;\r\n", "v, k\r\n", "\xef\xbb\xbf", "{\"k\":1}\n"}
	pieces := []string{"k", ",", ";", "\t", "\n", "\n", "\r", "\r\n", `"`, " ", "1", "1", ".234", "$5", "{}", "\x00"}
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 9))
		text := starts[random.IntN(len(starts))]
		for range random.IntN(14) {
			text += pieces[random.IntN(len(pieces))]
		}
		readsTheSameInPieces(t, text, uint8(random.IntN(4)))
	}
}
