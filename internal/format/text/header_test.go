package text

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

func TestReadHead(t *testing.T) {
	for _, c := range []struct {
		text    string
		sep     byte
		quoting Quoting
		want    string // the separator, then the names with / between them
	}{
		{text: "a,b\n", want: ",a/b"},
		{text: "a;b\r\n", want: ";a/b"},
		{text: "a|b\r", want: "|a/b"},
		{text: "a\t\"b\n", want: "\ta/\"b"},
		{text: "\"a\tb\n", want: "\t\"a/b"},
		{text: "\"a\"\t\"b\"\n", quoting: Quoted, want: "\ta/b"},
		{text: "name\n", want: ",name"},
		{text: "\"a,b\";\"c,\"\"d\"\",e\"\n", want: `;a,b/c,"d",e`},
		{text: "a;\"b,\nc\"\n", want: ";a/b,\nc"},
		{text: "id;Price, net\n", want: ";id/Price, net"},
		{text: "a, b, c, d, e|f\n", want: ",a/b/c/d/e|f"},
		{text: "a,b,c,in|out\n", want: ",a/b/c/in|out"},
		{text: "Region , \"a,b\", c\n", want: ",Region /a,b/c"},
		{text: "a, b,c\n", want: ",a/ b/c"},
		{text: "a,b;c\n", sep: ';', want: ";a,b/c"},
		{text: "a  b\n", sep: ' ', want: " a//b"},
		{text: "sep=;\r\na,b;c\r\n", want: ";a,b/c"},
		{text: "\"sep=|\"\na|b\n", want: "|a/b"},
		{text: "sep=;;;\na;b\n", want: ";a/b"},
		{text: "sep=x,y\n", want: ",sep=x/y"},
		{text: "\n  \n;;\na;b\n", want: ";a/b"},
	} {
		text := c.text + "1\n"
		h, err := ReadHead([]byte(text), true, Dialect{Sep: c.sep}, c.quoting)
		if got := string(h.Dialect.Sep) + strings.Join(h.Names, "/"); err != nil || got != c.want || h.End != len(c.text) {
			t.Errorf("%q: got %q to %d, error %v; want %q", c.text, got, h.End, err, c.want)
		}
		if !strings.HasSuffix(c.text, h.Dialect.LineEnd) || h.Skipped == 0 && string(h.Header) != c.text {
			t.Errorf("%q: header %q, line end %q", c.text, h.Header, h.Dialect.LineEnd)
		}
		checkHeadPrefixes(t, []byte(text), c.sep, c.quoting)
	}
}

// checkHeadPrefixes checks that the result does not depend on how much of a pipe has arrived.
func checkHeadPrefixes(t *testing.T, text []byte, sep byte, quoting Quoting) {
	t.Helper()
	want, wantErr := ReadHead(text, true, Dialect{Sep: sep}, quoting)
	for size := range len(text) {
		got, err := ReadHead(text[:size], false, Dialect{Sep: sep}, quoting)
		if !errors.Is(err, ErrShort) && ((err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want)) {
			t.Fatalf("%q: got %+v, %v; from all of %q: %+v, %v", text[:size], got, err, text, want, wantErr)
		}
	}
}

func FuzzReadHead(f *testing.F) {
	for _, text := range []string{"sep=;\r\na;\"b\"\r\n1;2", "a, \"b\n\", c\n", "\n\t\na\tb|c\tc\n"} {
		f.Add([]byte(text), uint8(0))
	}
	f.Fuzz(func(t *testing.T, text []byte, quoting uint8) {
		checkHeadPrefixes(t, text[:min(len(text), 200)], 0, Quoting(quoting%3))
	})
}

func TestReadHeadErrors(t *testing.T) {
	for text, says := range map[string]string{
		"": "no header", "\n \n": "no header", "sep=;\n": "no header", "a,b;c\n": "-t", "a,\"b\n1,2\n": "unclosed",
	} {
		if _, err := ReadHead([]byte(text), true, Dialect{}, Quoted); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", text, err, says)
		}
	}
}

func TestSchemaSurvivesARawHeader(t *testing.T) {
	full := Schema{Dialect: Dialect{Format: Delimited, Sep: 0xa7, Quoted: true, Padded: true, LineEnd: "\r\n", BOM: true}, Header: []byte("a\r\n"), Ragged: true, Schema: row.Schema{Columns: []Column{{Name: "a", Type: "num", Nulls: []string{"-"}}}, Nulls: []string{"NA"}, Numbers: decimal.Format{Mark: ',', Thousands: '\u202f'}, Order: []rawfile.SortKey{{Spec: "a:num", Version: "1"}}, Unique: true}}
	for _, want := range []Schema{full, {Dialect: JSONL()}, {Dialect: Dialect{LineEnd: "\x00"}}} {
		if got, err := SchemaOf(want.RawHeader()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	for i, damage := range []func(*rawfile.Header){
		func(h *rawfile.Header) { h.Text = nil },
		func(h *rawfile.Header) { h.Text.Format = "xml" },
		func(h *rawfile.Header) { h.Text.Format = "lines" },
		func(h *rawfile.Header) { h.Text.Separator = "" },
		func(h *rawfile.Header) { h.Text.Separator = `"` },
		func(h *rawfile.Header) { h.Text.LineEnd = ";" },
		func(h *rawfile.Header) { h.DecimalMark = "x" },
		func(h *rawfile.Header) { h.Thousands = "ab" },
	} {
		h := full.RawHeader()
		damage(&h)
		if _, err := SchemaOf(h); err == nil {
			t.Errorf("damage %d was accepted", i)
		}
	}
}
