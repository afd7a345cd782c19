// Package text turns bytes into rows and fields, and back: lines, delimited text and JSON Lines.
//
// A Dialect says how rows are written, and a Schema adds what the columns are. Reading has two steps.
// Dialect.Cut finds where the whole rows of a buffer end, which is cheap enough to do under a lock; a Scanner
// then checks those rows and picks the wanted columns, a Batch at a time. A RowWriter builds rows from values,
// and a Projector rewrites rows for another format or other columns.
//
// The package does no I/O. The slices that it hands out are borrowed: they point into the caller's buffer or
// into scratch that the next call reuses. Functions may read the spare capacity of a value, and those that append
// may write to the spare capacity of dst. A Cutter, Scanner or Projector serves one goroutine.
package text

import (
	"fmt"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A Format is a way to write rows.
type Format uint8

// The formats.
const (
	Lines     Format = iota // bytes up to the line end, with no fields
	Delimited               // CSV, TSV and the like
	JSONLines               // one JSON object a line
	Typed                   // the rows of package typed, whose values are text only once they are picked
)

var formatNames = [...]string{Lines: "lines", Delimited: "delimited", JSONLines: "jsonl", Typed: "typed"}

// String returns the name that raw files record.
func (f Format) String() string { return formatNames[f] }

// A Dialect says how rows and fields are written. The zero value is lines that end in LF.
type Dialect struct {
	Format Format
	Sep    byte // between the fields of delimited text; not a line end, nor a quote if Quoted
	Quoted bool // fields may be quoted as in RFC 4180
	Padded bool // one space after a separator is no part of the value
	// These make a dialect rare: see rare.go.
	Escape  byte   // if not 0, it takes its special meaning from the byte after it
	Blanks  bool   // any run of spaces and tabs separates, and Sep is a tab
	SepTail string // the bytes of the separator after Sep
	// LineEnd ends the rows that are written; empty means "\n". Lines are also read by it, and there it is one
	// byte ("\x00" under -z). The other formats are read with LF, CRLF and CR alike.
	LineEnd string
	BOM     bool // the text began with a byte order mark
	// Comment, if not empty, starts the lines that are no rows. It matters only to reading.
	Comment string
}

// CSV returns the dialect of RFC 4180, with LF line ends.
func CSV() Dialect { return Dialect{Format: Delimited, Sep: ',', Quoted: true, LineEnd: "\n"} }

// TSV returns the dialect of tab-separated text without quoting.
func TSV() Dialect { return Dialect{Format: Delimited, Sep: '\t', LineEnd: "\n"} }

// JSONL returns the dialect of JSON Lines.
func JSONL() Dialect { return Dialect{Format: JSONLines, LineEnd: "\n"} }

// End returns the line end to write.
func (d Dialect) End() string {
	if d.LineEnd == "" && d.Format != Typed {
		return "\n"
	}
	return d.LineEnd
}

// A Schema describes rows of text.
type Schema struct {
	row.Schema
	Dialect Dialect
	// Header is the header line as it was read, with its line end and any `sep=` line before it, but without
	// a byte order mark. It is nil if there is none.
	Header []byte
	// Preamble is the comment lines above the header or the first row. They stay on top of rows in the same format.
	Preamble []byte
	Ragged   bool // rows may have more or fewer fields than there are columns
}

// Resolver returns a new resolver of the columns.
func (s Schema) Resolver() *row.Resolver { return row.NewResolver(s.Columns, s.Naming()) }

// Naming returns how options refer to the columns.
func (s Schema) Naming() row.Naming {
	switch {
	case s.Dialect.Format == Lines:
		return row.NoColumns
	case s.Dialect.Format == JSONLines:
		return row.AnyField
	case s.Header == nil:
		return row.NumberOnly
	}
	return row.NameOrNumber
}

// escapedFormat is what raw files call delimited text with an escape, so that a reader that knows none refuses it.
const escapedFormat = "escaped"

// mostStoredPreamble leaves half of a raw file's header to the columns.
const mostStoredPreamble = 512 << 10

// RawHeader returns the header of a raw file that holds such rows as its payloads.
func (s Schema) RawHeader() rawfile.Header {
	d := s.Dialect
	h := rawfile.Header{
		Payload: rawfile.PayloadText, Columns: s.Columns, Nulls: s.Nulls, Order: s.Order, Unique: s.Unique, Origin: s.Origin,
		Accounting: s.Numbers.Accounting,
		Text: &rawfile.Text{
			Format: d.Format.String(), Quoted: d.Quoted, Padded: d.Padded, Ragged: s.Ragged,
			LineEnd: d.End(), BOM: d.BOM, Header: s.Header, Blanks: d.Blanks,
		},
	}
	if d.Format == Typed {
		h.Text.Header = nil // it only repeats the names
	}
	if len(s.Preamble) <= mostStoredPreamble {
		h.Text.Preamble = s.Preamble
	}
	if d.Format == Delimited && !d.Blanks {
		h.Text.Separator = d.Separator()
	}
	if d.Escape != 0 {
		h.Text.Format, h.Text.Escape = escapedFormat, string([]byte{d.Escape})
	}
	if s.Numbers.Mark != 0 {
		h.DecimalMark = string([]byte{s.Numbers.Mark})
	}
	if s.Numbers.Thousands != 0 {
		h.Thousands = string(s.Numbers.Thousands)
	}
	return h
}

// SchemaOf returns the schema that the header of a raw file records. It is an error if the header has no text
// dialect, or one that this release cannot read.
func SchemaOf(h rawfile.Header) (Schema, error) {
	if h.Text == nil {
		return Schema{}, fmt.Errorf("the raw file holds %.20q rows, not text", h.Payload)
	}
	d, err := dialectOf(h.Text)
	if err != nil {
		return Schema{}, err
	}
	if _, err := typed.OfAll(h.Columns); err != nil {
		return Schema{}, fmt.Errorf("the raw file has a type that this release cannot read: %w", err)
	}
	if d.Format == Typed {
		return TypedSchema(row.Schema{Columns: h.Columns, Nulls: h.Nulls, Order: h.Order, Unique: h.Unique, Origin: h.Origin}), nil
	}
	s := Schema{
		Schema:  row.Schema{Columns: h.Columns, Nulls: h.Nulls, Order: h.Order, Unique: h.Unique},
		Dialect: d, Header: h.Text.Header, Preamble: h.Text.Preamble, Ragged: h.Text.Ragged,
	}
	s.Numbers.Accounting = h.Accounting
	switch h.DecimalMark {
	case "":
	case ".", ",":
		s.Numbers.Mark = h.DecimalMark[0]
	default:
		return Schema{}, unreadable("decimal mark", h.DecimalMark)
	}
	if h.Thousands != "" {
		if utf8.RuneCountInString(h.Thousands) != 1 {
			return Schema{}, unreadable("thousands separator", h.Thousands)
		}
		s.Numbers.Thousands, _ = utf8.DecodeRuneInString(h.Thousands)
	}
	return s, nil
}

func dialectOf(t *rawfile.Text) (Dialect, error) {
	d := Dialect{Quoted: t.Quoted, Padded: t.Padded, LineEnd: t.LineEnd, BOM: t.BOM}
	knownEnd := d.End() == "\n" || d.End() == "\r\n" || d.End() == "\r"
	switch t.Format {
	case Lines.String():
		knownEnd = len(d.End()) == 1
	case Typed.String():
		return TypedRows(), nil
	case JSONLines.String():
		d.Format = JSONLines
	case Delimited.String(), escapedFormat:
		d.Format, d.Blanks, d.Sep = Delimited, t.Blanks, '\t'
		if t.Separator != "" {
			d.SetSeparator(t.Separator)
		}
		if len(t.Escape) == 1 {
			d.Escape = t.Escape[0]
		}
		if (t.Separator == "") != t.Blanks || isLineEnd(d.Sep) || d.Sep == '"' && t.Quoted || t.Padded && d.SepTail != "" {
			return d, unreadable("separator", t.Separator)
		}
		if (d.Escape != 0) != (t.Format == escapedFormat) || d.CheckSyntax() != nil {
			return d, unreadable("separator and escape", t.Separator+t.Escape)
		}
	default:
		return d, unreadable("text format", t.Format)
	}
	if !knownEnd {
		return d, unreadable("line end", t.LineEnd)
	}
	return d, nil
}

func unreadable(what, value string) error {
	return fmt.Errorf("the raw file has the %s %.20q, which this release cannot read", what, value)
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }
