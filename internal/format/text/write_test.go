package text

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// checkWrite writes two values in each format, and reads them back with the standard library and with a scanner.
func checkWrite(t *testing.T, a, b []byte) {
	t.Helper()
	values := [][]byte{a, b}
	for _, room := range []int{0, 4096} {
		write := func(d Dialect) ([]byte, error) {
			dst := append(make([]byte, 0, room), "kept"...)
			row, err := NewRowWriter(schemaOf(d, "a", "b")).AppendRow(dst, values, nil)
			if !bytes.HasPrefix(row, []byte("kept")) || err != nil && len(row) != len(dst) {
				t.Fatalf("%q: got %q, %v", values, row, err)
			}
			return row[len(dst):], err
		}
		row, _ := write(CSV())
		record, err := csv.NewReader(bytes.NewReader(row)).Read()
		lf := func(v []byte) string { return strings.ReplaceAll(string(v), "\r\n", "\n") }
		if err != nil || !slices.Equal(record, []string{lf(a), lf(b)}) {
			t.Fatalf("%q as CSV is %q, which reads as %q, %v", values, row, record, err)
		}
		both := string(a) + string(b)
		if needed := strings.ContainsAny(both, ",\"\r\n") || strings.Trim(both, " ") == ""; needed != bytes.Contains(row, []byte(`"`)) {
			t.Fatalf("%q as CSV is %q", values, row)
		}

		padded := Dialect{Format: Delimited, Sep: ';', Quoted: true, Padded: true, LineEnd: "\r\n"}
		row, _ = write(padded)
		got := scanAll(t, NewScanner(padded, ScanOptions{Width: 2, Columns: []int{0, 1}}), row)
		if len(got) != 1 || got[0].Bad || strings.ReplaceAll(strings.Join(got[0].Values, "/"), null, "") != string(a)+"/"+string(b) {
			t.Fatalf("%q as padded text is %q, which reads as %+v", values, row, got)
		}

		row, err = write(TSV())
		if (err != nil) != strings.ContainsAny(both, "\t\r\n") || err == nil && string(row) != string(a)+"\t"+string(b)+"\n" {
			t.Fatalf("%q as TSV is %q, %v", values, row, err)
		}

		var object struct{ A, B string }
		if row, err = write(JSONL()); (err == nil) != (utf8.Valid(a) && utf8.Valid(b)) ||
			err == nil && (json.Unmarshal(row, &object) != nil || object.A != string(a) || object.B != string(b)) {
			t.Fatalf("%q as JSON is %q, %v", values, row, err)
		}
	}
}

func TestWrittenValuesReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 8))
	value := func() []byte {
		var v []byte
		for range pick(r, 0, 1, 3, 7, 8, 9, 15, 16, 17, 32, 40) {
			if r.IntN(12) > 0 {
				v = append(v, 'x')
			} else {
				v = append(v, pick(r, ",", ";", "\"", "\n", "\r", "\t", " ", "\\", "\x00", "\x1f", "é", "\xff", "!", "#", "\v")...)
			}
		}
		const beyond = "\",\n\xff\",\n\xff\",\n\xff\",\n\xff"
		return append(v, beyond...)[: len(v) : len(v)+r.IntN(len(beyond)+1)]
	}
	for range 5000 {
		checkWrite(t, value(), value())
	}
}

func FuzzWrite(f *testing.F) {
	f.Add([]byte("a,\"b\""), []byte(" é\n"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		if !bytes.Contains(slices.Concat(a, b), []byte(null)) {
			checkWrite(t, a, b)
		}
	})
}

func TestJSONNumbers(t *testing.T) {
	german := decimal.Format{Mark: ',', Thousands: '.'}
	for _, c := range []struct {
		format     decimal.Format
		text, want string
	}{
		{text: "7.50", want: "7.50"}, {text: "+7", want: "7"}, {text: "007", want: "7"}, {text: " -00.50 ", want: "-0.50"},
		{text: ".5", want: "0.5"}, {text: "5.", want: "5"}, {text: "+1.E+03", want: "1e3"}, {text: "000", want: "0"},
		{text: "1e99999", want: "1e99999"}, {text: "0123456789012345678901234567890", want: "123456789012345678901234567890"},
		{decimal.Format{Mark: ','}, "7,50", "7.50"}, {german, "1.234", "1234"}, {german, "-1.234.567,8", "-1234567.8"},
		{text: "NaN", want: "NaN"}, {text: "-Infinity", want: "-Infinity"}, {text: "0x1F"}, {text: "1,5"}, {text: "-"}, {text: "1.2.3"},
	} {
		w := NewRowWriter(Schema{Dialect: JSONL(), Schema: row.Schema{Numbers: c.format, Columns: []Column{{Name: "n"}}}})
		row, err := w.AppendRow(nil, [][]byte{[]byte(c.text)}, []key.Kind{key.Number})
		if (err != nil) != (c.want == "") || err == nil && string(row) != `{"n":`+c.want+"}\n" {
			t.Errorf("%q: got %q, %v; want %q", c.text, row, err, c.want)
		}
	}
}

func TestRowsOfNullsAndLists(t *testing.T) {
	for d, want := range map[Dialect]string{
		CSV():             "\"\"\n" + `"1;a""b"` + "\n",
		TSV():             "\n" + `1;a"b` + "\n",
		JSONL():           `{"v":null}` + "\n" + `{"v":[1,"a\"b"]}` + "\n",
		{LineEnd: "\x00"}: "\x00" + `1;a"b` + "\x00",
	} {
		w := NewRowWriter(schemaOf(d, "v"))
		got, _ := w.AppendRow(nil, [][]byte{nil}, nil)
		list, _ := w.AppendItem(nil, 0, []byte("1"), key.Number, ";")
		list, _ = w.AppendItem(list, 1, []byte(`a"b`), key.Text, ";")
		list, kind := w.EndList(list)
		if got, _ = w.AppendRow(got, [][]byte{list}, []key.Kind{kind}); string(got) != want {
			t.Errorf("%+v: got %q, want %q", d, got, want)
		}
	}
}

func TestHeaderReadsBack(t *testing.T) {
	for names, want := range map[string]string{
		"a b/c": "a b,c\n", "a,b/c": "\"a,b\",c\n", "a;b/c": "\"a;b\",c\n", "a;b/c/d": "a;b,c,d\n", "a/ b": "a,\" b\"\n",
		"a|b": "\"a|b\"\n", "/": "\"\",\n", "\ufeffa/b": "\"\ufeffa\",b\n",
	} {
		if got, err := NewRowWriter(schemaOf(CSV(), strings.Split(names, "/")...)).Header(); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v; want %q", names, got, err, want)
		}
	}
	for d, name := range map[Dialect]string{TSV(): "a\tb", JSONL(): "\xe9"} {
		if _, err := NewRowWriter(schemaOf(d, name)).Header(); err == nil {
			t.Errorf("%v holds the name %q", d.Format, name)
		}
	}
}
