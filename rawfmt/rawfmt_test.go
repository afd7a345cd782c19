package rawfmt_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/rawfmt"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type header = rawfmt.Header

func textHeader(format string, change func(*header)) header {
	h := header{Payload: rawfmt.PayloadText, Text: &rawfmt.Text{Format: format}}
	if format == "delimited" {
		h.Text.Separator, h.Text.Quoted, h.Text.Header = ",", true, []byte("id,name\n")
		h.Columns = []rawfmt.Column{{Name: "id", Type: "num"}, {Name: "name"}}
	}
	change(&h)
	return h
}

func unchanged(*header) {}

func csv(change func(*header)) header { return textHeader("delimited", change) }

// write adds keys and payloads in turn, and returns the error of Close, which must repeat that of any Add.
func write(t *testing.T, h header, rows ...string) error {
	t.Helper()
	var file bytes.Buffer
	w := rawfmt.NewWriter(&file, h, rawfmt.Snappy)
	var errAdd error
	for i := 0; i < len(rows); i += 2 {
		errAdd = w.Add([]byte(rows[i]), []byte(rows[i+1]))
	}
	err := w.Close()
	if _, errRead := rawfmt.ReadSegments(bytes.NewReader(file.Bytes()), int64(file.Len())); (errRead == nil) != (err == nil) {
		t.Errorf("writing gave %v, and reading %v", err, errRead)
	}
	if len(rows) > 0 && !errors.Is(err, errAdd) {
		t.Errorf("Add gave %v, and Close %v", errAdd, err)
	}
	return err
}

func TestWriterRefusesHeadersThatWouldBeMisread(t *testing.T) {
	for name, h := range map[string]header{
		"unknown feature":          {Requires: []string{"x"}},
		"unknown payload":          {Payload: "json"},
		"states":                   {Payload: rawfmt.PayloadStates},
		"unique with no order":     {Unique: true},
		"msgpack as keys":          {Payload: rawfmt.PayloadMsgpack, RowIsKey: true},
		"text with no dialect":     {Payload: rawfmt.PayloadText},
		"a dialect for bytes":      csv(func(h *header) { h.Payload = "" }),
		"unknown format":           textHeader("csv", unchanged),
		"no separator":             csv(func(h *header) { h.Text.Separator = "" }),
		"unknown line end":         csv(func(h *header) { h.Text.LineEnd = ";" }),
		"no columns":               csv(func(h *header) { h.Columns, h.Text.Header = nil, nil }),
		"unknown type":             csv(func(h *header) { h.Columns[1].Type = "varchar" }),
		"a table as keys":          csv(func(h *header) { h.RowIsKey = true }),
		"one mark for two things":  csv(func(h *header) { h.DecimalMark, h.Thousands = ".", "." }),
		"names in another order":   csv(func(h *header) { h.Text.Header = []byte("name,id\n") }),
		"too few names":            csv(func(h *header) { h.Text.Header = []byte("id\n") }),
		"header with no line end":  csv(func(h *header) { h.Text.Header = []byte("id,name") }),
		"a row in the header line": csv(func(h *header) { h.Text.Header = []byte("id,name\n1,a\n") }),
		"a row above the header":   csv(func(h *header) { h.Text.Header = []byte("1,a\nid,name\n") }),
		"comment with no line end": csv(func(h *header) { h.Text.Preamble = []byte("# note") }),
		"a header line for JSON":   textHeader("jsonl", func(h *header) { h.Text.Header = []byte("id\n") }),
	} {
		if write(t, h) == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestWriterHoldsRowsAgainstTheHeader(t *testing.T) {
	spec, err := key.ParseSpec("name")
	must(t, err)
	name := [][]byte{[]byte("a")}
	keys := make([][]byte, 1)
	_, err = key.NewEncoder([]key.Spec{spec}, decimal.Format{}, 100).Encode([][][]byte{name}, nil, 0, 1, keys)
	must(t, err)
	byName := csv(func(h *header) { h.Order = []rawfmt.SortKey{{Spec: "name", Version: spec.Version()}} })
	ownOrder := csv(func(h *header) { h.Order = []rawfmt.SortKey{{Spec: "mine"}} })
	table, ragged := csv(unchanged), csv(func(h *header) { h.Text.Ragged = true })

	for _, c := range []struct {
		header    header
		good, bad []string
	}{
		{table, []string{"", "1,\"a\nb\"\r\n", "", ",\n"}, []string{"", "1,a"}},
		{table, nil, []string{"", "1,a\n2,b\n"}},
		{table, nil, []string{"", "1,a,b\n"}},
		{table, nil, []string{"", "1,\"a\n"}},
		{table, nil, []string{"", "one,a\n"}},
		{table, nil, []string{"1,a\n", ""}},
		{csv(func(h *header) { h.Text.Header = []byte("sep=,\r\n\"id\",name\r\n") }), []string{"", "1,a\n"}, []string{"", "\n"}},
		{ragged, []string{"", "1\n", "", "2,b,c\n"}, []string{"", "1\r", "", "\n"}},
		{byName, []string{string(keys[0]), "1,a\n"}, []string{string(keys[0]), "1,b\n"}},
		{ownOrder, []string{"1", "2,b\n", "2", "1,a\n"}, []string{"2", "1,a\n", "1", "2,b\n"}},
		{textHeader("lines", unchanged), []string{"", "a\r", "", ""}, []string{"", "a\n"}},
		{textHeader("lines", func(h *header) { h.Text.LineEnd = "\x00" }), []string{"", "a\n"}, []string{"", "a\x00b"}},
		{textHeader("lines", func(h *header) { h.RowIsKey = true }), []string{"a", ""}, []string{"a\nb", ""}},
		{textHeader("jsonl", unchanged), []string{"", "{\"a\":1}\n"}, []string{"", "{\"a\":1}"}},
		{textHeader("jsonl", unchanged), nil, []string{"", "{\"a\":\n1}\n"}},
		{header{RowIsKey: true}, []string{"a", ""}, []string{"a", "lost"}},
		{header{Payload: rawfmt.PayloadMsgpack}, []string{"", "\x91\x01"}, []string{"", "\x01\x02"}},
	} {
		if err := write(t, c.header, c.good...); err != nil {
			t.Errorf("%q: %v", c.good, err)
		}
		if write(t, c.header, c.bad...) == nil {
			t.Errorf("%q is accepted", c.bad)
		}
	}
}

func TestWriterTakesTheRowsThatTheCommandsWrote(t *testing.T) {
	paths, err := filepath.Glob("../internal/e2e/testdata/stored/*/*.raw")
	if len(paths) == 0 {
		t.Fatal("no stored files", err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		r, err := rawfmt.NewReader(bytes.NewReader(data))
		must(t, err)
		if h := r.Header(); h.Payload == rawfmt.PayloadStates || h.Text != nil && h.Text.Format == "typed" {
			continue // only the commands may write these
		}
		w := rawfmt.NewWriter(io.Discard, r.Header(), rawfmt.None)
		for r.Next() && w.Add(r.BorrowKey(), r.BorrowPayload()) == nil {
		}
		if err := errors.Join(r.Err(), w.Close()); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

const rowCount = 30_000 // several blocks

func numbered(t *testing.T) *bytes.Reader {
	var file bytes.Buffer
	w := rawfmt.NewWriter(&file, header{}, rawfmt.Zstd)
	for i := range rowCount {
		must(t, w.Add(fmt.Append(nil, i), fmt.Append(nil, -i)))
	}
	must(t, w.Close())
	return bytes.NewReader(file.Bytes())
}

func TestRowsAreSafeToKeepAndToAppendTo(t *testing.T) {
	r, err := rawfmt.NewReader(numbered(t))
	must(t, err)
	var kept [][]byte
	for r.Next() {
		for _, part := range [][]byte{r.Key(), r.Payload(), r.BorrowKey(), r.BorrowPayload()} {
			_ = append(part, "spoilt"...)
		}
		kept = append(kept, r.Key(), r.Payload())
	}
	must(t, r.Err())
	for i := range rowCount {
		if key, payload := string(kept[2*i]), string(kept[2*i+1]); key != fmt.Sprint(i) || payload != fmt.Sprint(-i) {
			t.Fatalf("row %d is %q, %q", i, key, payload)
		}
	}
}

func TestIndexLeadsToEachBlock(t *testing.T) {
	file := numbered(t)
	segments, err := rawfmt.ReadSegments(file, file.Size())
	must(t, err)
	blocks := int64(0)
	for entry, err := range segments[0].Index() {
		must(t, err)
		if r := segments[0].ReaderFrom(entry); !r.Next() || string(r.Key()) != fmt.Sprint(entry.Row) {
			t.Errorf("the block of row %d starts with %q: %v", entry.Row, r.Key(), r.Err())
		}
		blocks++
	}
	if s := segments[0]; blocks < 2 || blocks != s.Blocks || s.Rows != rowCount || s.Codec != rawfmt.Zstd {
		t.Errorf("%d blocks in %+v", blocks, s)
	}
}

func TestMaxRow(t *testing.T) {
	var file bytes.Buffer
	w := rawfmt.NewWriter(&file, header{}, rawfmt.None)
	must(t, errors.Join(w.Add(nil, make([]byte, 100_000)), w.Close()))
	r, err := rawfmt.NewReader(&file)
	must(t, err)
	r.MaxRow = 99_999
	if r.Next() || !errors.Is(r.Err(), rawfmt.ErrTooLong) {
		t.Errorf("got %v", r.Err())
	}
}
