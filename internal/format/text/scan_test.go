package text

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func checkScan(t *testing.T, d Dialect, o ScanOptions, data []byte) {
	t.Helper()
	want, skipped := modelScan(d, o, data)
	bothTwins(t, func(t *testing.T) {
		s := NewScanner(d, o)
		sameEvents(t, want, scanAll(t, s, data), d, o, string(data))
		if s.Dropped().Blank != skipped {
			t.Fatalf("%+v %+v %q: skipped %d rows, want %d", d, o, data, s.Dropped().Blank, skipped)
		}
	})
}

func TestScanAgreesWithModel(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		d, o := settings(uint16(r.Uint32()))
		checkScan(t, d, o, randomText(r, d, o.Width, pick(r, 3, 30, 30, 30, 700)))
	}
}

func TestScanNoise(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 1))
		d, o := settings(uint16(r.Uint32()))
		alphabet := pick(r, "\"\",,\n\r a\t", "aaaaaaa\",\n", "\"\"\"\",\n", "\n\r", "a, \"\n")
		data := make([]byte, r.IntN(400))
		for i := range data {
			data[i] = alphabet[r.IntN(len(alphabet))]
		}
		checkScan(t, d, o, data)
		checkCuts(t, d, data, 37)
	}
}

func TestEachConstructAtEachOffset(t *testing.T) {
	padded := CSV()
	padded.Padded = true
	for _, tail := range []string{
		",b\r\n", ",b\r", ",\"b\"\r\n", ",\"b\"\"\"\n", ",\"\"\n", ",5\"\n", ",\"b\"c\n", ", \"b,\n\"\n", ",\"\r\n\"\r", ",\"b\" \n",
	} {
		for n := range 2*step + 2 {
			data := []byte(strings.Repeat("a", n) + tail + strings.Repeat("c,d\n", 40))
			checkScan(t, CSV(), ScanOptions{Width: 2, Columns: []int{0, 1}}, data)
			checkScan(t, padded, ScanOptions{Width: 2, Columns: []int{0, 1}}, data)
		}
	}
}

func TestManyColumns(t *testing.T) {
	for _, width := range []int{200, 5000, 20000, 40000} {
		all := make([]int, width)
		for c := range all {
			all[c] = width - 1 - c
		}
		data := []byte(strings.Repeat("1"+strings.Repeat(",", width-2)+",2\n", 3))
		data = append(data, randomText(rand.New(rand.NewPCG(2, 2)), CSV(), width, 2)...)
		checkScan(t, CSV(), ScanOptions{Width: width, Columns: all}, data)
		few := ScanOptions{Width: width, Columns: all[:3]}
		checkScan(t, CSV(), few, data)
		if n := NewScanner(CSV(), few).Memory(); n > 128<<10 {
			t.Errorf("a scanner of %d columns takes %d bytes", width, n)
		}
	}
}

// checkAgainstCSV compares with encoding/csv wherever that accepts the text. It knows no lone CR,
// drops blank lines and reads a quoted CRLF as LF.
func checkAgainstCSV(t *testing.T, data []byte) (compared bool) {
	records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil || len(records) == 0 || bytes.Count(data, []byte("\r")) != bytes.Count(data, []byte("\r\n")) {
		return false
	}
	o := ScanOptions{Width: len(records[0]), KeepEmpty: true}
	for c := range o.Width {
		o.Columns = append(o.Columns, c)
	}
	bothTwins(t, func(t *testing.T) {
		var got [][]string
		for _, e := range scanAll(t, NewScanner(CSV(), o), data) {
			for c, v := range e.Values {
				e.Values[c] = strings.ReplaceAll(strings.TrimPrefix(v, null), "\r\n", "\n")
			}
			if !isLineEnd(e.Row[0]) {
				got = append(got, e.Values)
			}
		}
		if !slices.EqualFunc(got, records, slices.Equal) {
			t.Fatalf("%q: got %q, want %q", data, got, records)
		}
	})
	return true
}

func TestScanAgreesWithEncodingCSV(t *testing.T) {
	compared := 0
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 3))
		if checkAgainstCSV(t, randomText(r, CSV(), 1+r.IntN(5), 1+r.IntN(20))) {
			compared++
		}
	}
	if compared < 150 {
		t.Errorf("only %d texts were compared", compared)
	}
}

func FuzzDelimited(f *testing.F) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 4))
		bits := uint16(r.Uint32())
		d, o := settings(bits)
		f.Add(bits, randomText(r, d, o.Width, 12))
	}
	f.Fuzz(func(t *testing.T, bits uint16, data []byte) {
		if bytes.Contains(data, []byte(null)) {
			return
		}
		d, o := settings(bits)
		checkScan(t, d, o, data)
		checkCuts(t, d, data, 1+len(data)/20)
		checkAgainstCSV(t, data)
	})
}

func TestRowErrors(t *testing.T) {
	for _, c := range []struct {
		text, says string
		column     int
		fatal      bool
	}{
		{"a\n", "1 field, not 2", 2, false},
		{"a,b,c\n", "3 fields, not 2", 3, false},
		{"a,\"b\"c\n", "text follows the closing quote of field 2", 2, false},
		{"a,\"b\nc,d\n", "unclosed", 2, true},
		{"\"a,b\nc,\"d\"\n", "later line", 1, true},
	} {
		s := NewScanner(CSV(), ScanOptions{Width: 2})
		s.Reset([]byte(c.text))
		var bad *RowError
		if err := s.Next(new(Batch)); !errors.As(err, &bad) || !strings.Contains(err.Error(), c.says) ||
			bad.Column != c.column || bad.Fatal != c.fatal {
			t.Errorf("%q: got %#v", c.text, err)
		}
	}
}

func TestGrowServesOnlyLongRowsWithEscapes(t *testing.T) {
	long := strings.Repeat("x", 3*BatchBytes)
	for d, rows := range map[Dialect][]string{
		CSV():   {"\"a\"\"\"\n", long + "\n", `"` + long + "\"\"\"\n"},
		JSONL(): {`{"k":"\n"}` + "\n", `{"k":"` + long + "\"}\n", `{"k":"\n` + long + "\"}\n"},
	} {
		var given []byte
		refusal := error(nil)
		s := NewScanner(d, ScanOptions{Width: 1, Columns: []int{0}, Paths: []string{"k"}, Grow: func(n int) ([]byte, error) {
			given = make([]byte, n)
			return given, refusal
		}})
		var b Batch
		s.Reset([]byte(strings.Join(rows, "")))
		for i := range rows {
			if err := s.Next(&b); err != nil || len(b.Rows) != 1 || (given != nil) != (i == 2) {
				t.Fatalf("%v row %d: error %v, %d rows, %d bytes asked for", d.Format, i, err, len(b.Rows), len(given))
			}
		}
		if v := b.Cols[0][0]; &v[0] != &given[0] || len(v) != len(long)+1 || cap(v) < len(v)+valueSlack {
			t.Errorf("%v: the value is not in the memory that was given", d.Format)
		}
		refusal = io.ErrClosedPipe
		if s.Reset([]byte(rows[2])); s.Next(&b) != refusal {
			t.Errorf("%v: the error of Grow was lost", d.Format)
		}
	}
}

func TestScanKeepsCapacityAndDoesNotAllocate(t *testing.T) {
	for _, shape := range shapes() {
		data, rows := shape.generate()
		data = slices.Grow(data, 100)
		bothTwins(t, func(t *testing.T) {
			s := NewScanner(shape.dialect, shape.options)
			var b Batch
			last := &data[:cap(data)][cap(data)-1]
			check := func(list [][]byte) {
				for _, v := range list {
					if &v[:cap(v)][cap(v)-1] != last {
						t.Fatalf("%s: %q has lost its capacity", shape.name, v)
					}
				}
			}
			allocs := testing.AllocsPerRun(3, func() {
				n := 0
				for s.Reset(data); s.Next(&b) == nil; n += len(b.Rows) {
					check(b.Rows)
					for _, values := range b.Cols {
						check(values)
					}
				}
				if n != rows {
					t.Fatalf("%s: got %d rows, want %d", shape.name, n, rows)
				}
			})
			if allocs > 0 {
				t.Errorf("%s: %v allocations", shape.name, allocs)
			}
		})
	}
}
