package rawfmt

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/owned"
	"github.com/xsort/xsort/internal/row"
)

// ErrNoField is wrapped by the error of a whole file of JSON Lines in which no row had a selected field.
// A program to which the field is optional can ignore it.
var ErrNoField = errors.New("no row has the field")

// Select chooses the columns that [Reader.Scan] reads, in a file that holds a table: delimited text, JSON Lines
// or the typed rows of Parquet. A column is a name or a number from 1, as the commands take it. In JSON Lines it is
// a field, and a.b is the field b within a.
//
// Each segment's columns are found anew, so they may differ in order and dialect. A field of JSON Lines that is in no
// scanned row, and not in the header, is taken to be misspelled: Err reports [ErrNoField] at the end of the file.
func (r *Reader) Select(columns ...string) error {
	r.selection = nil
	if len(columns) == 0 {
		return errors.New("rawfmt: Select needs a column")
	}
	s := &selection{names: slices.Clone(columns), found: make([]bool, len(columns))}
	if err := s.bind(r.Header(), r.Segment()); err != nil {
		return fmt.Errorf("rawfmt: %w", err)
	}
	r.selection = s
	return nil
}

// Scan copies the selected columns of the current row into the variables that dest points to, one for each column.
// It reads values as the commands do, by the dialect, null tokens, number format and date formats in the header.
// A variable may be of these types:
//
//	string           the text, without quotes and escapes; a nested value is JSON, and a binary one base64
//	[]byte           the same, but a binary value is its own bytes
//	int, int64       a whole number that fits
//	uint64           the same
//	float64          the nearest float to a number, or inf, -inf or NaN
//	textkey.Decimal  an exact number
//	bool             true or false, t or f, yes or no, 1 or 0
//	time.Time        a date or a time, in UTC; it is ISO 8601 unless the column declares a format
//
// It may also be a pointer to one of these, which a null sets to nil. Otherwise a null gives an empty string or a nil
// []byte, and is an error for the other types. After an error the reader can go on to the next row.
func (r *Reader) Scan(dest ...any) error {
	s := r.selection
	switch {
	case s == nil:
		return errors.New("rawfmt: Scan needs columns; call Select first")
	case !r.onRow:
		return errors.New("rawfmt: Scan has no row; call it only after Next has returned true")
	case len(dest) != len(s.names):
		return fmt.Errorf("rawfmt: Scan got %d variables for %d columns", len(dest), len(s.names))
	}
	if s.segment != r.Segment() {
		if err := s.bind(r.Header(), r.Segment()); err != nil {
			return fmt.Errorf("rawfmt: segment %d: %w", r.Segment(), err)
		}
	}
	if err := s.split(r.reader.Payload()); err != nil {
		return fmt.Errorf("rawfmt: row %d: %w", r.rows, err)
	}
	for i := range dest {
		if err := s.field(i).store(dest[i]); err != nil {
			return fmt.Errorf("rawfmt: row %d: column %s: %w", r.rows, row.Quote(s.names[i]), err)
		}
	}
	return nil
}

// A selection is the chosen columns, bound to the header of one segment.
type selection struct {
	names   []string
	found   []bool // in a header, or in a row of an earlier segment
	scanned bool   // any row

	segment int
	columns []column
	scanner *text.Scanner
	batch   text.Batch // of the current row alone
	copier  owned.Copier
}

func (s *selection) bind(h Header, segment int) error {
	if h.Payload != PayloadText {
		return fmt.Errorf("the file holds %.20q, not a table", h.Payload)
	}
	schema, err := text.SchemaOf(h)
	if err != nil {
		return err
	}
	options := text.ScanOptions{Width: len(schema.Columns), Ragged: schema.Ragged, Raw: true}
	if options.Types, err = typed.OfAll(schema.Columns); err != nil {
		return err
	}
	resolver, columns := schema.Resolver(), make([]column, len(s.names))
	for i, name := range s.names {
		spec, index, err := resolver.Resolve(key.Spec{Column: name})
		if err != nil {
			return err
		}
		if columns[i], err = newColumn(spec, schema.NullsOf(index), schema.Numbers); err != nil {
			return err
		}
		s.found[i] = s.found[i] || index != row.Unlisted
		if schema.Dialect.Format == text.JSONLines {
			options.Paths = append(options.Paths, name)
		} else {
			options.Columns = append(options.Columns, index)
		}
	}
	s.noteFound()
	s.segment, s.columns, s.scanner = segment, columns, text.NewScanner(schema.Dialect, options)
	return nil
}

func (s *selection) split(payload []byte) error {
	s.scanned = true
	s.scanner.Reset(payload)
	err := s.scanner.Next(&s.batch)
	if err == io.EOF || err == nil && len(s.batch.Rows[0]) != len(payload) {
		return fmt.Errorf("%w: it is not one whole row with its line end", ErrDamaged)
	}
	return err
}

func (s *selection) field(i int) field {
	f := field{column: &s.columns[i], text: s.batch.Cols[i][0], copier: &s.copier}
	if f.nulls.Has(f.text) {
		f.text = nil
	}
	if s.batch.Kinds != nil {
		f.kind = s.batch.Kinds[i][0]
	}
	return f
}

func (s *selection) noteFound() {
	if s.scanner != nil {
		for i, seen := range s.scanner.Seen() {
			s.found[i] = s.found[i] || seen
		}
	}
}

// checkFound is for the end of the file. A nil selection lacks nothing.
func (s *selection) checkFound() error {
	if s == nil || !s.scanned {
		return nil
	}
	s.noteFound()
	if i := slices.Index(s.found, false); i >= 0 {
		return fmt.Errorf("rawfmt: %w %s; check its name", ErrNoField, row.Quote(s.names[i]))
	}
	return nil
}
