package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// bothTwins runs a test with the assembly routines, where there are any, and with the portable ones.
func bothTwins(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	if vector {
		test(t)
		vector = false
		defer func() { vector = true }()
	}
	test(t)
}

// schemaOf takes columns as NAME or NAME:TYPE.
func schemaOf(d Dialect, columns ...string) Schema {
	s := Schema{Dialect: d}
	for _, c := range columns {
		name, kind, _ := strings.Cut(c, ":")
		s.Columns = append(s.Columns, Column{Name: name, Type: kind})
	}
	return s
}

// An event is a row that a scan gave, good or bad.
type event struct {
	Row    string
	Offset int
	Values []string // null is the string null; a JSON value starts with its kind
	Bad    bool
	Fatal  bool
}

const null = "\x00null"

// scanAll also checks the promises of a batch.
func scanAll(t testing.TB, s *Scanner, data []byte) (events []event) {
	t.Helper()
	s.Reset(data)
	for {
		var b Batch
		err := s.Next(&b)
		if bad := (*RowError)(nil); errors.As(err, &bad) {
			events = append(events, event{Row: string(bad.Row), Offset: bad.Offset, Bad: true, Fatal: bad.Fatal})
			continue
		} else if err == io.EOF {
			return events
		} else if err != nil {
			t.Fatal(err)
		}
		size := 0
		for i, row := range b.Rows {
			e := event{Row: string(row), Offset: s.Offset(row)}
			for c, col := range b.Cols {
				switch {
				case col[i] == nil:
					e.Values = append(e.Values, null)
				case b.Kinds != nil:
					e.Values = append(e.Values, string('0'+rune(b.Kinds[c][i]))+string(col[i]))
				default:
					e.Values = append(e.Values, string(col[i]))
				}
				col[i] = []byte("changed by the caller")
			}
			events, size = append(events, e), size+len(row)
		}
		if n := len(b.Rows); n == 0 || n > BatchRows || n > 1 && size > BatchBytes+step {
			t.Fatalf("a batch has %d rows and %d bytes", n, size)
		}
	}
}

func sameEvents(t testing.TB, want, got []event, context ...any) {
	t.Helper()
	for i := range max(len(want), len(got)) {
		if i >= len(want) || i >= len(got) {
			t.Fatalf("vector %v, %.2000s: want %d rows, got %d", vector, fmt.Sprintf("%#v", context), len(want), len(got))
		}
		w, g := want[i], got[i]
		if w.Row != g.Row || w.Offset != g.Offset || w.Bad != g.Bad || w.Fatal != g.Fatal || !slices.Equal(w.Values, g.Values) {
			t.Fatalf("vector %v, %.2000s, row %d (-want +got):\n%s", vector, fmt.Sprintf("%#v", context), i, cmp.Diff(w, g))
		}
	}
}

// A modelRow is a row as a state machine reads it, a byte at a time.
type modelRow struct {
	from, to   int
	values     []string
	bad, fatal bool
	ended      bool
}

func modelRows(d Dialect, data []byte) (rows []modelRow) {
	const start, pad, plain, quoted, closed = 0, 1, 2, 3, 4
	var row modelRow
	var value []byte
	state := start
	endField := func() { row.values, value = append(row.values, string(value)), nil }
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case d.Format == Lines && c != d.End()[0]:
		case state == quoted && c == '"':
			state = closed
		case state == quoted, state == closed && c == '"':
			value, state = append(value, c), quoted
		case d.Format == Lines || c == '\n' || c == '\r':
			if d.Format != Lines && bytes.HasPrefix(data[i:], []byte("\r\n")) {
				i++
			}
			endField()
			row.to, row.ended = i+1, true
			rows, row, state = append(rows, row), modelRow{from: i + 1}, start
		case d.Format == JSONLines:
		case c == d.Sep:
			endField()
			if state = start; d.Padded {
				state = pad
			}
		case state == pad && c == ' ':
			state = start
		case state <= pad && c == '"' && d.Quoted:
			state = quoted
		default:
			if state == closed {
				row.bad, row.fatal = true, row.fatal || bytes.ContainsAny(value, "\r\n")
			}
			value, state = append(value, c), plain
		}
	}
	if row.to = len(data); row.from < row.to {
		endField()
		if state == quoted {
			row.bad, row.fatal = true, true
		}
		rows = append(rows, row)
	}
	return rows
}

// modelScan applies the rules for rows of lines and delimited text.
func modelScan(d Dialect, o ScanOptions, data []byte) (events []event, skipped int) {
	for _, row := range modelRows(d, data) {
		e := event{Row: string(data[row.from:row.to]), Offset: row.from}
		if d.Format == Lines {
			e.Row = strings.TrimSuffix(e.Row, d.End())
			events = append(events, e)
			continue
		}
		body := strings.TrimRight(e.Row, "\r\n")
		kept := o.Raw || o.Width == 1 && (body == "" || o.KeepEmpty) || o.KeepEmpty && len(row.values) > 1
		switch {
		case strings.Trim(body, " "+string(d.Sep)) == "" && !kept:
			skipped++
			continue
		case row.bad || len(row.values) != o.Width && !o.Ragged:
			e.Bad, e.Fatal = true, row.fatal
		default:
			if !row.ended {
				e.Row += d.End()
			}
			for _, c := range o.Columns {
				if c < len(row.values) && row.values[c] != "" {
					e.Values = append(e.Values, row.values[c])
				} else {
					e.Values = append(e.Values, null)
				}
			}
		}
		events = append(events, e)
	}
	return events, skipped
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// settings derives a dialect and options from some bits.
func settings(bits uint16) (Dialect, ScanOptions) {
	bit := func(i int) bool { return bits>>i&1 == 1 }
	d := Dialect{Format: Delimited, Sep: ",,\t "[bits&3], Quoted: bit(2) || bit(3), LineEnd: "\n"}
	d.Padded = bit(4) && bit(5) && d.Sep != ' '
	o := ScanOptions{Width: 1 + int(bits>>6&3), Ragged: bit(8) && bit(9), KeepEmpty: bit(10), Raw: bit(11) && bit(12)}
	o.Columns = [][]int{{0}, {o.Width - 1, 0}, {o.Width / 2, o.Width - 1, o.Width / 2}, {0, 1, 2, 3}}[bits>>13&3]
	if bits>>12 == 15 {
		return Dialect{LineEnd: "\n\x00"[bits&1:][:1]}, ScanOptions{}
	}
	return d, o
}

// randomText makes rows that are mostly good, with a kind and rate of damage that differ from text to text.
func randomText(r *rand.Rand, d Dialect, width, rows int) []byte {
	damage, quoting, long := pick(r, 0, 0, 1, 10, 200), pick(r, 0, 50, 1000), pick(r, 0, 0, 0, 0, 20)
	ends := pick(r, []string{"\n"}, []string{"\r\n"}, []string{"\r"}, []string{"\n", "\r\n", "\r"})
	sep := string(d.Sep)
	var b []byte
	for range rows {
		for c := range max(width, 1) {
			if c > 0 {
				b = append(append(b, sep...), pick(r, "", " ")...)
				if !d.Padded {
					b = bytes.TrimSuffix(b, []byte(" "))
					b = append(bytes.TrimSuffix(b, []byte(sep)), sep...)
				}
			}
			text := pick(r, "", "a", "12.5", "größe", "some more text", "x")
			if r.IntN(1000) < long {
				text = strings.Repeat("y", pick(r, 100, 100, 3000, 9000, BatchBytes-r.IntN(80), 40000))
			}
			if d.Quoted && r.IntN(1000) < quoting {
				text = `"` + text + pick(r, "", "", sep, `""`, "\n", "\r\n", `""""`+sep, "\r") + pick(r, "", "z") + `"`
			}
			if b = append(b, text...); r.IntN(1000) < damage {
				b = append(b, pick(r, `"`, `5"`, `x""`, sep, "\n", "\r", "\n \n", "\n"+sep+sep+"\n", " ", "\x00")...)
			}
		}
		b = append(b, pick(r, ends...)...)
	}
	return b[:max(0, len(b)-pick(r, 0, 0, 1, 2))]
}
