package rawfmt_test

import (
	"bytes"
	encodingcsv "encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/xsort/xsort/extsort/textkey"
	"github.com/xsort/xsort/rawfmt"
)

func fileOf(t *testing.T, h header, rows ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	w := rawfmt.NewWriter(&file, h, rawfmt.Snappy)
	for _, row := range rows {
		must(t, w.Add(nil, []byte(row)))
	}
	must(t, w.Close())
	return file.Bytes()
}

func selected(t *testing.T, file []byte, columns ...string) *rawfmt.Reader {
	t.Helper()
	r, err := rawfmt.NewReader(bytes.NewReader(file))
	must(t, err)
	must(t, r.Select(columns...))
	return r
}

func delimited(text rawfmt.Text, names ...string) header {
	h := header{Payload: rawfmt.PayloadText, Text: &text}
	if text.Format = "delimited"; text.Escape != "" {
		text.Format = "escaped"
	}
	for _, name := range names {
		h.Columns = append(h.Columns, rawfmt.Column{Name: name})
	}
	return h
}

// The segments of one file hold the same kinds of row in several dialects, and with their columns in other orders.
func TestScanReadsWhatOtherWritersWrote(t *testing.T) {
	type row struct {
		Note *string `json:"note"`
		N    int64   `json:"n"`
	}
	viaCSV := func(separator rune, fields ...string) string {
		var line strings.Builder
		w := encodingcsv.NewWriter(&line)
		w.Comma = separator
		must(t, w.WriteAll([][]string{fields}))
		return line.String()
	}
	orElse := func(note *string, null string) string {
		if note == nil {
			return null
		}
		return *note
	}
	ownNull := delimited(rawfmt.Text{Separator: "\t", Quoted: true, Header: []byte("N\tnote\n")}, "N", "note")
	ownNull.Columns[1].Nulls, ownNull.Nulls = []string{"7"}, []string{"NA"}
	escaper := strings.NewReplacer(`\`, `\\`, ",", `\,`, "\n", "\\\n")
	dialects := []struct {
		header header
		write  func(row) string
	}{
		{delimited(rawfmt.Text{Separator: ",", Quoted: true, Header: []byte("note,x,n\n")}, "note", "x", "n"),
			func(r row) string { return viaCSV(',', orElse(r.Note, ""), "a,\n", fmt.Sprint(r.N)) }},
		{ownNull, func(r row) string { return viaCSV('\t', fmt.Sprint(r.N), orElse(r.Note, []string{"7", "NA"}[r.N&1])) }},
		{delimited(rawfmt.Text{Separator: ",", Escape: `\`, Header: []byte("note,n\n")}, "note", "n"),
			func(r row) string { return fmt.Sprintf("%s,%d\n", escaper.Replace(orElse(r.Note, "")), r.N) }},
		{textHeader("jsonl", unchanged), func(r row) string {
			line, err := json.Marshal(r)
			must(t, err)
			return string(line) + "\n"
		}},
	}
	random, letters := rand.New(rand.NewPCG(1, 2)), []string{"a", "é", `"`, ",", "\t", "\n", `\`, " ", "<"}
	var file []byte
	var want, got []row
	for _, dialect := range dialects {
		var lines []string
		for i := range 4000 {
			r := row{N: random.Int64N(40) - 20}
			if size := random.IntN(30); size > 3 {
				note := ""
				for range size {
					note += letters[random.IntN(len(letters))]
				}
				if i == 1000 || i == 1001 {
					note = strings.Repeat(note, 100_000/size)
				}
				r.Note = &note
			}
			want, lines = append(want, r), append(lines, dialect.write(r))
		}
		file = append(file, fileOf(t, dialect.header, lines...)...)
	}
	r := selected(t, file, "n", "note")
	for r.Next() {
		var next row
		must(t, r.Scan(&next.N, &next.Note))
		got = append(got, next)
	}
	if must(t, r.Err()); !reflect.DeepEqual(got, want) {
		t.Errorf("the %d rows differ from the %d that were written", len(got), len(want))
	}
}

func decimalOf(t *testing.T, text string) textkey.Decimal {
	d, err := textkey.ParseDecimal(text)
	must(t, err)
	return d
}

func TestScanConvertsAsTheHeaderSays(t *testing.T) {
	german := func(h *header) { h.DecimalMark, h.Thousands = ",", "." }
	accounting := func(h *header) { h.Accounting, h.Thousands = true, "," }
	declared := func(name string) func(*header) { return func(h *header) { h.Columns[0].Type = name } }
	const refused = true
	for _, c := range []struct {
		text    string
		change  func(*header)
		want    any
		refused bool
	}{
		{"", unchanged, "", false},
		{"", unchanged, []byte(nil), false},
		{"", unchanged, (*int)(nil), false},
		{"", unchanged, 0, refused},
		{"", unchanged, 0.0, refused},
		{"", unchanged, false, refused},
		{"", unchanged, time.Time{}, refused},
		{"", unchanged, textkey.Decimal{}, refused},
		{" -010 ", unchanged, -10, false},
		{"7.00", unchanged, new(7), false},
		{"1e3", unchanged, int64(1000), false},
		{"7.5", unchanged, 0, refused},
		{"-9223372036854775808", unchanged, int64(math.MinInt64), false},
		{"9223372036854775808", unchanged, int64(0), refused},
		{"18446744073709551615", unchanged, uint64(math.MaxUint64), false},
		{"18446744073709551616", unchanged, uint64(0), refused},
		{"-1", unchanged, uint64(0), refused},
		{"1e999999999", unchanged, 0, refused},
		{"1.234", german, 1234, false},
		{"-1.234,50", german, -1234.5, false},
		{",5e1", german, decimalOf(t, ".5e1"), false},
		{"1.5", german, 0.0, refused},
		{"($1,234.50)", accounting, decimalOf(t, "-1234.50"), false},
		{"-inf", unchanged, math.Inf(-1), false},
		{"inf", unchanged, textkey.Decimal{}, refused},
		{"1e999", unchanged, 0.0, refused},
		{"0x10", unchanged, 0.0, refused},
		{"Yes", unchanged, true, false},
		{"2024-02-29T01:00:00.5+02:00", unchanged, time.Date(2024, 2, 28, 23, 0, 0, 5e8, time.UTC), false},
		{"01/03/2024", declared("date=%d/%m/%Y"), time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC), false},
		{"01/03/2024", unchanged, time.Time{}, refused},
		{"AP8=", declared("base64"), []byte{0, 255}, false},
		{"AP8=", unchanged, []byte("AP8="), false},
		{"1", unchanged, int8(0), refused},
	} {
		h := delimited(rawfmt.Text{Separator: ";"}, "1", "2")
		c.change(&h)
		r, got := selected(t, fileOf(t, h, c.text+";x\n"), "1"), reflect.New(reflect.TypeOf(c.want))
		r.Next()
		if err := r.Scan(got.Interface()); (err != nil) != c.refused || !reflect.DeepEqual(got.Elem().Interface(), c.want) {
			t.Errorf("%q as %T: got %v, %v", c.text, c.want, got.Elem(), err)
		} else if err != nil && !strings.HasPrefix(err.Error(), `rawfmt: row 1: column "1": `) {
			t.Errorf("the error lacks its place: %v", err)
		}
	}
}

func TestScanReadsTheFieldsOfJSONLines(t *testing.T) {
	file := fileOf(t, textHeader("jsonl", func(h *header) { h.DecimalMark, h.Columns = ",", []rawfmt.Column{{Name: "declared"}} }),
		`{"a":{"b":1.5},"s":""}`+"\n", `{"a":{"b":"2,5"},"s":[1, 2]}`+"\n", `{"s":null}`+"\n")
	r := selected(t, file, "a.b", "s", "declared")
	var got []any
	for r.Next() {
		var b *float64
		var s, declared *string
		must(t, r.Scan(&b, &s, &declared))
		got = append(got, b, s)
	}
	if must(t, r.Err()); !reflect.DeepEqual(got, []any{new(1.5), new(""), new(2.5), new("[1, 2]"), (*float64)(nil), (*string)(nil)}) {
		t.Errorf("got %v", got)
	}

	for r = selected(t, file, "misspelled"); r.Next(); must(t, r.Err()) {
		must(t, r.Scan(new(string)))
	}
	if !errors.Is(r.Err(), rawfmt.ErrNoField) {
		t.Errorf("got %v", r.Err())
	}
}

func TestScanReadsTheTypedRowsOfParquet(t *testing.T) {
	file, err := os.ReadFile("../internal/e2e/testdata/stored/typed/rows.raw")
	must(t, err)
	type row struct {
		flag  *bool
		u64   uint64
		d9    *textkey.Decimal
		zoned *time.Time
		fixed []byte
		lists string
	}
	r := selected(t, file, "bool", "u64", "d9", "zoned", "fixed", "lists")
	for _, want := range []row{
		{new(true), 7778961656703135618, new(decimalOf(t, "1799132.25")), new(time.Unix(1, 811851000).UTC()), []byte("\x29\x64\xea\x9a\xf4"), "[[1,4802749]]"},
		{nil, 5787620081580088010, new(decimalOf(t, "-7059533.44")), new(time.Date(1969, 7, 12, 12, 39, 8, 294694000, time.UTC)), []byte("\x1f\x2a\xfe\xce\xef"), "[[18232434]]"},
		{nil, 13966785042261406932, nil, nil, []byte("\x8d\xb9\xe4\x78\x42"), "[]"},
	} {
		var got row
		r.Next()
		if must(t, r.Scan(&got.flag, &got.u64, &got.d9, &got.zoned, &got.fixed, &got.lists)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestMisuseOfSelectAndScanIsAnError(t *testing.T) {
	requireError := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	open := func(file []byte) *rawfmt.Reader {
		r, err := rawfmt.NewReader(bytes.NewReader(file))
		must(t, err)
		return r
	}
	requireError(open(fileOf(t, header{})).Select("id"), "not a table")
	requireError(open(fileOf(t, textHeader("lines", unchanged))).Select("id"), "lines")

	other := fileOf(t, delimited(rawfmt.Text{Separator: ",", Header: []byte("id\n")}, "id"), "3\n")
	r, name := open(append(fileOf(t, csv(unchanged), "1,Ada\n", "2,7\n"), other...)), ""
	requireError(r.Scan(&name), "Select first")
	requireError(r.Select(), "needs a column")
	requireError(r.Select("nme"), `did you mean "name"`)
	must(t, r.Select("name"))
	requireError(r.Scan(&name), "no row")
	r.Next()
	requireError(r.Scan(&name, &name), "2 variables")
	requireError(r.Scan(name), "address")
	requireError(r.Scan(new(int)), "Ada")
	r.Next()
	must(t, r.Scan(new(int)))
	r.Next()
	requireError(r.Scan(&name), `segment 1: no column "name"`)
	r.Next()
	requireError(r.Scan(&name), "no row")
}

func BenchmarkScan(b *testing.B) {
	file, _ := io.ReadAll(semicolonTable(strings.SplitAfter(strings.Repeat("north;3;1.234,50\n", 100_000), "\n")[:100_000]...))
	for b.Loop() {
		r, err := rawfmt.NewReader(bytes.NewReader(file))
		if err != nil || r.Select("region", "qty") != nil {
			b.Fatal("the file is refused")
		}
		for r.Next() {
			var region string
			var qty int
			if err := r.Scan(&region, &qty); err != nil {
				b.Fatal(err)
			}
		}
	}
}
