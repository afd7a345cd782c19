package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// The sample is the first rows, within limits that depend on no setting.
const (
	sampleRows  = 100
	sampleBytes = 1 << 20 // the longest row at the smallest cap
	sampleCells = 10_000
	sampleValue = 80 // bytes of a value: no usual number is longer
)

// A sample settles the decimal mark from the first rows.
// Rows are handed out while those so far raise no doubt, so a stream flows; a
// doubt holds them up until the whole sample is there, so the verdict is the same for any pipe.
type sample struct {
	in      *Input
	format  decimal.Format
	settled bool
	unclear byte  // the mark to take if there is none but unclear evidence; 0 makes that an error
	marks   []int // the slots that show the mark
	left    int   // rows

	cells  [][][]byte // cells[slot][row]
	places []samplePlace

	feed    *feed
	scanner *text.Scanner
	layout  *layout
	scanned int64 // the offset up to which the feed's rows are in the sample
	limit   int64
}

type samplePlace struct {
	where  Where
	offset int64
}

// newSample returns the sample that the selection calls for, or nil.
func (in *Input) newSample(marks []int) *sample {
	if len(marks) == 0 {
		return nil
	}
	s := &sample{in: in, format: in.schema.Numbers, marks: marks}
	s.unclear, s.format.Mark = s.format.Mark, 0
	s.left = min(sampleRows, max(2, sampleCells/len(marks)))
	s.cells = make([][][]byte, len(in.slots))
	return s
}

// numbers returns the format that holds for the rows so far.
func (s *sample) numbers() decimal.Format {
	if s.settled {
		return s.format
	}
	format, _, _ := s.format.Settle(nil)
	return format
}

// add scans rows, of which the first is at the given place.
func (s *sample) add(f *feed, rows []byte, first samplePlace) {
	if s.layout != f.layout {
		s.layout, s.scanner = f.layout, s.in.newScanner(f.layout, nil)
	}
	var batch text.Batch
	counted := 0
	for s.scanner.Reset(rows); s.left > 0; {
		if errors.Is(s.scanner.Next(&batch), io.EOF) {
			return
		}
		s.in.applyNulls(batch.Cols)
		for i, row := range batch.Rows[:min(s.left, len(batch.Rows))] {
			offset := s.scanner.Offset(row)
			if f.raw == nil {
				first.where.Line += int64(f.dialect().CountLines(rows[counted:offset]))
				first.offset, counted = first.offset+int64(offset-counted), offset
			}
			s.places, s.left = append(s.places, first), s.left-1
			if f.raw != nil {
				first.where.Line++
			}
			for _, slot := range s.marks {
				value := batch.Cols[slot][i]
				s.cells[slot] = append(s.cells[slot], bytes.Clone(value[:min(len(value), sampleValue)]))
			}
		}
	}
}

// settle looks for the decimal mark, and reports whether a value so far hangs on it. Only at the
// end of the sample may it settle on no evidence, or fail with the row that is unclear.
func (s *sample) settle(final bool) (doubt bool, row int, err error) {
	if s.settled {
		return false, 0, nil
	}
	var values [][]byte
	for row := range s.places {
		for _, slot := range s.marks {
			values = append(values, s.cells[slot][row])
		}
	}
	format, index, err := s.format.Settle(values)
	// Evidence is what a later value cannot overturn.
	withPoint, _, _ := s.format.Settle(append(values, []byte("0.5")))
	switch {
	case err == nil && (final || format == withPoint):
		s.format, s.settled = format, true
		return false, 0, nil
	case !final:
		return slices.ContainsFunc(values, func(v []byte) bool { return format.IsNumber(v) != withPoint.IsNumber(v) }) || err != nil, 0, nil
	case s.unclear != 0:
		s.format.Mark, s.settled = s.unclear, true
		return false, 0, nil
	}
	s.format, s.settled = s.numbers(), true
	return true, index / len(s.marks), s.in.columnError(s.marks[index%len(s.marks)], err)
}

// conclude passes the verdict on what the feed has to offer. A refusal takes the place of its row,
// so that an error in an earlier row is still the one reported.
func (f *feed) conclude() {
	s := f.sample
	f.sample = nil
	if _, row, err := s.settle(true); err != nil {
		place := s.places[row]
		f.stop, f.stopErr, s.left = place.offset, place.where.Wrap(err), 0
	}
	if s.left == 0 {
		s.cells, s.places, s.scanner = nil, nil, nil
	}
}

// sampleText judges pending rows. It reads on while there are none, they are in doubt, or more says so.
func (f *feed) sampleText(more func() bool) {
	s := f.sample
	if s.feed != f {
		s.feed, s.scanned, s.limit = f, f.offset, f.offset+sampleBytes
	}
	d := f.dialect()
	for cutter := (text.Cutter{Dialect: d}); ; f.more() {
		start, end := min(int(s.scanned-f.offset), len(f.pending)), int(s.limit-f.offset)
		full := len(f.pending) > end
		window := f.pending[start:min(end, len(f.pending))]
		n := 0
		if len(window) > 0 {
			n, _ = cutter.Cut(window, f.eof && !full)
		}
		if n > 0 {
			first := samplePlace{f.here(), s.scanned}
			first.where.Line += int64(d.CountLines(f.pending[:start]))
			s.add(f, window[:n], first)
			s.scanned += int64(n)
		}
		if full {
			s.left = 0
		}
		if s.left == 0 || f.ended() {
			f.conclude()
			return
		}
		if s.scanned > f.offset && f.stream.pipe != nil {
			if doubt, _, _ := s.settle(false); !doubt && !more() {
				return
			}
		}
	}
}

// sampleFrame judges the next frame of a raw file. A frame is the same on any pipe, so each has its verdict.
func (f *feed) sampleFrame() {
	s := f.sample
	block := f.peekBlock()
	if s.feed == f && s.scanned > f.offset {
		return
	}
	if s.feed, s.scanned = f, f.offset+1; block != nil && !f.layout.opaque {
		s.add(f, block.Payloads(), samplePlace{f.here(), 0})
	}
	if f.conclude(); s.left > 0 {
		f.sample = s
	}
}

// takeSample judges as many of the lead's rows as Select has to, or can without waiting.
func (in *Input) takeSample(s *sample, lateMark bool) error {
	f := in.lead.feed
	if in.main.sample = s; s == nil {
		return nil
	}
	if f == nil || f.layout.opaque {
		s.format, s.settled = s.numbers(), true
		return nil
	}
	f.sample = s
	mustWait := func() bool { return !s.settled && !lateMark }
	switch {
	case f.stream.pipe != nil && !mustWait():
	case f.raw != nil:
		f.sampleFrame()
	default:
		f.sampleText(mustWait)
	}
	in.schema.Numbers = s.numbers()
	if in.partial { // all shards agree on the lead's rows, and on no others
		f.sample, in.main.sample = nil, nil
		return f.stopErr
	}
	return nil
}

// firstFields returns the top-level fields in the first rows of JSON Lines.
func (in *Input) firstFields() (names []string) {
	f := in.lead.feed
	if f == nil || f.layout.opaque {
		return nil
	}
	var rows []byte
	if f.raw == nil {
		rows = f.peekRows(sampleRows)
	} else if block := f.peekBlock(); block != nil {
		rows = block.Payloads()
	}
	known := map[string]bool{}
	for count, seen := 0, 0; count < sampleRows && len(rows) > 0; count++ {
		n := text.JSONL().FirstRow(rows, true)
		if seen += n; count > 0 && seen > sampleBytes {
			break
		}
		for _, name := range text.JSONNames(rows[:n]) {
			if !known[name] && len(names) < sampleCells {
				known[name], names = true, append(names, name)
			}
		}
		rows = rows[n:]
	}
	return names
}

// withFields puts the fields of the first rows before the columns that JSON Lines has already, if they are wanted.
func (in *Input) withFields(schema text.Schema) text.Schema {
	if !in.options.ListFields || schema.Dialect.Format != text.JSONLines {
		return schema
	}
	var columns []text.Column
	declared := slices.Clone(schema.Columns)
	for _, name := range in.firstFields() {
		column := text.Column{Name: name}
		if i := slices.IndexFunc(declared, func(c text.Column) bool { return c.Name == name }); i >= 0 {
			column = declared[i]
			declared = slices.Delete(declared, i, i+1)
		}
		columns = append(columns, column)
	}
	schema.Columns = append(columns, declared...)
	return schema
}

// columnError names the column of a slot in an error about one of its values.
func (in *Input) columnError(slot int, err error) error {
	s := in.slots[slot]
	if in.schema.Dialect.Format == text.Delimited && in.schema.Header == nil {
		return fmt.Errorf("column %d: %w", s.column+1, err)
	}
	return fmt.Errorf("column %s: %w", row.Quote(s.name), err)
}
