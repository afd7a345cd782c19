package text

import (
	"bytes"
	"slices"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
)

// WithColumns returns the schema of rows whose columns have been replaced by these, which may be more.
// Lines become a CSV table, whose first column is the line.
func (s Schema) WithColumns(columns []Column) (_ Schema, err error) {
	to := s
	to.Columns = columns
	if s.Dialect.Format == Lines {
		to.Dialect, to.Preamble = CSV(), nil
	}
	to.Dialect = to.Dialect.ForResults()
	writer := NewRowWriter(to)
	if to.Header, err = writer.Header(); err != nil || s.Dialect.Format != Delimited {
		return to, err
	}
	if s.Header == nil {
		to.Header = nil
		return to, nil
	}
	if s.Dialect.Blanks {
		return to, nil
	}
	body := s.Dialect.Body(s.Header)
	to.Header = slices.Clone(body)
	if len(columns) > len(s.Columns) {
		to.Header, _ = s.Dialect.Sealed(to.Header) // Header has checked it
	}
	for column := len(s.Columns); column < len(columns); column++ {
		name := []byte(columns[column].Name)
		if s.Dialect.Quoted && bytes.ContainsAny(name, separators) { // it could be taken for the separator
			to.Header = s.Dialect.appendInQuotes(writer.Open(to.Header, column), name)
		} else {
			to.Header, _ = writer.Field(to.Header, column, name, key.Text) // Header has checked it
		}
	}
	to.Header = append(to.Header, s.Header[len(body):]...)
	return to, nil
}

// An Editor sets some columns of rows. The rest of each row keeps its bytes. It serves one goroutine.
type Editor struct {
	from    Dialect
	width   int // of the rows that it is given
	ragged  bool
	columns []int      // that it sets, in rising order
	writer  *RowWriter // for delimited text
	members *memberEditor
}

// NewEditor returns an editor that takes rows from one schema to what WithColumns has made of it.
// The columns are in rising order, and include all new ones.
func NewEditor(from, to Schema, columns []int) *Editor {
	e := &Editor{from: from.Dialect, width: max(len(from.Columns), 1), ragged: from.Ragged, columns: columns}
	if from.Dialect.Format != JSONLines {
		e.writer = NewRowWriter(to)
		return e
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = to.Columns[column].Name
	}
	e.members = newMemberEditor(names)
	return e
}

// Clone returns an editor for another goroutine.
func (e *Editor) Clone() *Editor {
	clone := *e
	if e.members != nil {
		clone.members = newMemberEditor(e.members.names)
	}
	return &clone
}

// Bound returns the most bytes that Append adds to dst for short values.
func (e *Editor) Bound(row []byte, values [][]byte) int {
	bound := len(row) + e.frame()
	if e.from.Format == Lines || e.from.SepTail != "" {
		bound += len(row)
	}
	for _, value := range values {
		bound += mostGrowth * len(value)
	}
	return bound
}

// TightBound is Bound for long values, and takes a pass over them.
func (e *Editor) TightBound(row []byte, values [][]byte) int {
	bound := len(row) + e.frame()
	if e.from.Format == Lines {
		bound += bytes.Count(row, []byte{'"'})
	} else if e.from.OpenEnded(row) {
		bound += len(row)
	}
	for _, value := range values {
		bound += len(value) + bytes.Count(value, []byte{'"'})
		if e.from.Escape != 0 {
			bound += len(value)
		}
		for i := 0; e.members != nil && i < len(value); i++ {
			if value[i] < ' ' || value[i] == '\\' {
				bound += mostGrowth - 1
			}
		}
	}
	return bound
}

// frame returns the most that punctuation and names add to a row.
func (e *Editor) frame() int {
	frame := (fieldOverhead + len(e.from.SepTail)) * (len(e.columns) + 1)
	if e.from.Format == Typed {
		frame += typed.FieldGrowth * len(e.columns)
	}
	if e.ragged {
		frame += (len(", ") + len(e.from.SepTail)) * e.width
	}
	if e.members != nil {
		frame += e.members.namesSize
	}
	return frame
}

// Append appends a row of a Batch with a value for each of the editor's columns. After an error dst is as it was.
func (e *Editor) Append(dst, row []byte, values [][]byte, kinds []key.Kind) ([]byte, error) {
	var edited []byte
	var err error
	switch {
	case e.members != nil:
		edited, err = e.members.edit(dst, row, values, kinds)
	case e.from.Format == Typed:
		edited, err = e.appendTypedFields(dst, row, values)
	case e.from.Format == Lines:
		edited, err = e.appendLine(dst, row, values)
	case e.from.Blanks:
		edited, err = e.appendWithTabs(dst, row, values)
	default:
		edited, err = e.appendFields(dst, row, values)
	}
	if err != nil {
		return dst, err
	}
	return edited, nil
}

func (e *Editor) appendLine(dst, line []byte, values [][]byte) (_ []byte, err error) {
	start := len(dst)
	if e.columns[0] > 0 {
		dst, err = e.writer.Field(dst, 0, line, key.Text)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		dst, err = e.writer.Field(dst, e.columns[i], values[i], key.Text)
	}
	return e.writer.End(dst, start), err
}

// appendWithTabs is appendFields for a row between runs of blanks.
func (e *Editor) appendWithTabs(dst, row []byte, values [][]byte) (_ []byte, err error) {
	d, start := &e.from, len(dst)
	at, more := d.firstField(row), true
	width := max(e.width, e.columns[len(e.columns)-1]+1)
	for column, i := 0, 0; err == nil && (column < width || more); column++ {
		var raw []byte
		if more && (column < e.width || column >= width) {
			end, _ := d.field(row, at)
			raw = row[at:end]
			at, more = d.nextField(row, end)
		}
		if i < len(e.columns) && e.columns[i] == column {
			dst, err = e.writer.Field(dst, column, values[i], key.Text)
			i++
		} else {
			dst = append(e.writer.Open(dst, column), raw...)
		}
	}
	return e.writer.End(dst, start), err
}

// appendFields gives a ragged row the fields that it lacks, and puts new columns before any extra ones.
func (e *Editor) appendFields(dst, row []byte, values [][]byte) (_ []byte, err error) {
	d, start := &e.from, len(dst)
	body := d.Body(row)
	lineEnd := row[len(body):]
	if d.SepTail != "" && (e.columns[len(e.columns)-1] >= e.width || e.ragged) {
		if body, err = d.Sealed(body); err != nil {
			return nil, err
		}
	}
	// The fields before the column are in dst, and body[done:] is what follows them.
	column, done := e.width, len(body)
	if e.ragged || e.columns[0] < e.width {
		column, done = 0, 0
	} else {
		dst = append(dst, body...)
	}
	for i, edited := range e.columns {
		for from := done; column < min(edited, e.width); column, from = column+1, done {
			done = e.passField(body, column, done)
			if column > 0 && done == from {
				dst = e.writer.Open(dst, column)
			}
			dst = append(dst, body[from:done]...)
		}
		if edited < e.width {
			column, done = column+1, e.passField(body, column, done)
		}
		if dst, err = e.writer.Field(dst, edited, values[i], key.Text); err != nil {
			return nil, err
		}
	}
	dst = append(dst, body[done:]...)
	if e.columns[0] < e.width { // the row may have become blank
		dst = e.writer.End(dst, start)
		dst = dst[:len(dst)-len(d.End())]
	}
	return append(dst, lineEnd...), nil
}

// passField returns the end of a field, given that of the one before. That is the same if the row has no more.
func (e *Editor) passField(body []byte, column, done int) int {
	if column > 0 && done == len(body) {
		return done
	}
	if column > 0 {
		done, _ = e.from.nextField(body, done)
	}
	end, _ := e.from.field(body, done)
	return end
}
