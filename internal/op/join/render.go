package join

import (
	"bytes"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// mostGrowth is the most bytes that any format makes of one: \u0000 in JSON.
const mostGrowth = 6

// A projector rewrites one side's rows for the output, on one goroutine. Its errors are rowFaults.
// Unlike those of text.Projectors, its results are parts of records and of joined rows, which keep to the row limit.
type projector struct {
	own    *text.Projector
	long   *text.Projector // if not nil, all workers use this one for long rows, in turn, so that only its scratch grows
	toJSON bool            // from delimited text
	maxRow int

	plain    *text.RowWriter // if not nil, it writes the projector's cells, whose numbers have been respelled
	fragment bool
}

// newProjectors returns one for each worker.
func newProjectors(workers, maxRow int, from text.Schema, projection text.Projection, needsScratch bool) ([]projector, error) {
	p := projector{maxRow: maxRow, toJSON: from.Dialect.Format != text.JSONLines && projection.To.Format == text.JSONLines}
	if projection.Strict && projection.To.Format != text.Delimited {
		var err error
		if p.plain, err = newPlainWriter(from, projection); err != nil {
			return nil, err
		}
		p.fragment = projection.Fragment
	}
	projectors := make([]projector, workers)
	for i := range mem.Apart(workers) {
		var err error
		if p.own, err = text.NewProjector(from, projection); err != nil {
			return nil, err
		}
		if i == 0 && workers > 1 && needsScratch {
			p.long, _ = text.NewProjector(from, projection) // it has just succeeded
		}
		projectors[i] = p
	}
	return projectors, nil
}

// newPlainWriter returns the writer of a projection for plain numbers. Its own would read them by the input's format.
func newPlainWriter(from text.Schema, projection text.Projection) (*text.RowWriter, error) {
	written := text.Schema{Dialect: projection.To}
	projection.To = text.JSONL() // which keeps the columns as they are declared
	p, err := text.NewProjector(from, projection)
	if err != nil {
		return nil, err
	}
	if projection.Fragment {
		written.Columns = []text.Column{{Name: "\x00"}} // stands for the columns before it
	}
	written.Columns = append(written.Columns, p.Schema().Columns...)
	return text.NewRowWriter(written), nil
}

func (p *projector) project(projector *text.Projector, dst, row []byte) ([]byte, error) {
	if p.plain == nil {
		return projector.Append(dst, row)
	}
	values, kinds, err := projector.Cells(row)
	if err == nil && !p.fragment {
		return p.plain.AppendRow(dst, values, kinds)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		dst, err = p.plain.Field(dst, 1+i, values[i], kinds[i])
	}
	return dst, err
}

func (p *projector) append(dst, row []byte, t turn.Waiter) (_ []byte, err error) {
	projector, start := p.own, len(dst)
	if len(row) > text.BatchBytes && p.long != nil {
		if err := t.Wait(); err != nil {
			return dst, err
		}
		projector = p.long
	}
	if p.toJSON && len(row) > p.maxRow/mostGrowth && escapedSize(row) > 3*p.maxRow/2 {
		return dst, tooLong("the row as JSON", p.maxRow) // before any memory is spent on it
	}
	if dst, err = p.project(projector, dst, row); err != nil {
		return dst, rowFault{err}
	}
	if len(dst)-start > p.maxRow {
		return dst, tooLong("the row in the output's format", p.maxRow)
	}
	return dst, nil
}

// escapedSize returns the size of a row once the control characters that JSON has no short escape for are escaped.
func escapedSize(row []byte) int {
	size := len(row)
	for _, c := range row {
		if c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			size += mostGrowth - 1
		}
	}
	return size
}

// A textRenderer writes the lookup's part of joined rows, on one goroutine. Its errors are rowFaults.
type textRenderer struct {
	*shape
	projector projector
	spelled   [64]byte // room for a usual key that is rewritten
}

// roomFor returns the most that the text and the key values of a lookup row are likely to take.
func (r *textRenderer) roomFor(row []byte) int {
	if r.verbatim {
		return len(row) + len(r.nullText) + len(r.keyPlaces)*(record.Frame+len(r.spelled))
	}
	return mostGrowth*len(row) + len(r.nullText) + r.frame
}

// appendText appends the taken columns of a lookup row.
func (r *textRenderer) appendText(dst, row []byte, t turn.Waiter) ([]byte, error) {
	if r.json != nil && r.json.takesAll {
		return r.json.appendMembers(dst, row)
	}
	return r.projector.append(dst, row, t)
}

// appendKeyValues appends the keys of lookup row i as the output writes them, each as a field of a record.
func (r *textRenderer) appendKeyValues(dst []byte, b *source.Batch, i int) ([]byte, error) {
	for part, place := range r.keyPlaces {
		k, kind := &r.fullKeys[part], key.Text
		if r.lookup.isJSON() {
			kind = b.Kinds[part][i]
		}
		value, err := k.spell(r.spelled[:0], b.Values[part][i], kind)
		if err != nil {
			return dst, rowFault{err}
		}
		if !r.lookup.isJSON() && len(value) > 0 && value[len(value)-1] <= '9' { // not inf or NaN
			kind = k.kind
		}
		var start int
		dst, start = record.BeginField(dst)
		if dst, err = r.keyWriter.Field(dst, place, value, kind); err != nil {
			return dst, rowFault{err}
		}
		dst = record.EndField(dst, start)
	}
	return dst, nil
}

// A rowRenderer puts joined rows together, on one goroutine.
type rowRenderer struct {
	*shape
	projector projector // if the shape converts
	renamer   *jsonRenamer
	end       []byte // of a line
	fields    [][]byte
}

// emptyField starts a joined row whose own part is empty. The row could otherwise look blank, and be skipped by its reader.
var emptyField = []byte(`""`)

// body returns a delimited row without its line end, as it starts a joined row.
func (r *rowRenderer) body(row []byte) []byte {
	body := r.left.Dialect.Body(row)
	if len(body) == 0 && r.left.Dialect.Quoted {
		return emptyField
	}
	return body
}

// appendJoined appends a row of ROWS with a lookup row's text.
func (r *rowRenderer) appendJoined(dst, row, text []byte, t turn.Waiter) (_ []byte, err error) {
	start := len(dst)
	if !r.converts {
		dst = append(dst, row...)
	} else if dst, err = r.projector.append(dst, row, t); err != nil {
		return dst, err
	}
	if r.renamer != nil {
		dst, err = r.renamer.join(dst, start, text, t)
		return append(dst, r.end...), err
	}
	body, err := r.left.Dialect.Sealed(r.body(dst[start:]))
	if err != nil {
		return dst, rowFault{err}
	}
	dst = append(dst[:start], body...)
	at := len(dst)
	if r.left.Ragged {
		dst, at = r.square(dst, start)
	}
	dst = slices.Insert(dst, at, text...)
	return append(dst, r.end...), nil
}

// square pads the ragged row at dst[start:] if it is short, and returns where its last column ends.
// The extra fields of a long one then follow the lookup's columns, which stay under their names.
func (r *rowRenderer) square(dst []byte, start int) (_ []byte, end int) {
	d, width := r.dialect(), len(r.left.Columns)
	r.fields = d.RawFields(r.fields[:0], dst[start:])
	if len(r.fields) > width {
		extra := cap(dst) - cap(r.fields[width])
		return dst, bytes.LastIndex(dst[:extra], []byte(d.Separator()))
	}
	for range width - len(r.fields) {
		dst = append(append(dst, d.Sep), d.SepTail...)
		if d.Padded {
			dst = append(dst, ' ')
		}
	}
	return dst, len(dst)
}

// appendLeftover appends a lookup row that no row took.
func (r *rowRenderer) appendLeftover(dst, keyValues, text []byte) []byte {
	r.fields = slices.Grow(r.fields[:0], len(r.left.Columns))[:len(r.left.Columns)]
	clear(r.fields)
	for _, place := range r.keyPlaces {
		var field []byte
		field, keyValues = record.CutField(keyValues)
		if r.fields[place] == nil { // of two keys in one column, the first counts
			r.fields[place] = field
		}
	}
	start := len(dst)
	for place, field := range r.fields {
		if field == nil {
			dst, _ = r.keyWriter.Field(dst, place, nil, key.Text) // every format can hold a null
		}
		dst = append(dst, field...)
	}
	if r.json != nil && len(r.fields) == 0 && len(text) > 0 {
		dst = append(dst, '{')
		text = text[len(","):]
	}
	return r.keyWriter.End(append(dst, text...), start)
}
