package text

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
)

const (
	// mostGrowth is the most bytes that any format makes of one: \u0000 in JSON.
	mostGrowth = 6
	// fieldOverhead covers a row's punctuation, or that of a ragged row's extra field with the number that names it.
	fieldOverhead = 16
	// columnMemory is the heap that a projector was measured to take for each column, rounded up.
	columnMemory = 256
	// extraFieldMemory is that for each extra field of a ragged row, in lists that grow by appending.
	extraFieldMemory = 64
	// fewExtraFields is how many of those a worker's own projector takes.
	fewExtraFields = 256
	// wideColumns is the width from which the workers share one projector, since one each would outweigh their buffers.
	wideColumns = 512
	// piece is how much of a long value is converted at a time.
	piece = 4 << 10
	// pieceBuffer holds a converted piece, and makes writes few.
	pieceBuffer = 64 << 10
	// strippedSize holds an ordinary row without its omitted fields, in a slice that grows by appending.
	strippedSize = 2 * BatchBytes
	// overAnyBuffer is the Bound of a row that only the shared projector has room for.
	overAnyBuffer = 1 << 30
)

// Projectors are the projectors of one output. Each worker has its own for ordinary rows. The holder of the turn
// uses a shared one for a long row, and writes that in pieces, so that it needs no room for the result.
type Projectors struct {
	from       Schema
	projection Projection
	longRows   int // how many times the row limit a row may take
	overhead   int // the most that names and punctuation add to a row
	perExtra   int // and to each extra field of a ragged row
	copies     int // the most times that a value is written

	types []*typed.Type // of typed rows whose nested values become text

	shared  *Projector
	scratch []byte // for the unquoted values of a long row
	pieces  *bufio.Writer
}

// NewProjectors returns projectors for rows that take at most longRows times the row limit.
func NewProjectors(from Schema, projection Projection, longRows int) (*Projectors, error) {
	shared, err := NewProjector(from, projection)
	if err != nil {
		return nil, err
	}
	ps := &Projectors{from: from, projection: projection, longRows: longRows, shared: shared, overhead: fieldOverhead}
	ps.perExtra = fieldOverhead + len(projection.To.SepTail)
	for _, open := range shared.writer.opens {
		ps.overhead += len(open.text) + len("null")
	}
	ps.copies = 1 + repeatedValues(projection)
	ps.allowForTypes()
	return ps, nil
}

// repeatedValues returns how many of the chosen columns are the same as another, or lie within another.
func repeatedValues(projection Projection) (repeats int) {
	columns, paths := map[int]bool{}, map[string]bool{}
	for _, column := range projection.Columns {
		columns[column] = true
	}
	for _, path := range projection.Paths {
		paths[path] = true
	}
	for path := range paths {
		for i := range len(path) {
			if path[i] == '.' && paths[path[:i]] {
				repeats++
			}
		}
	}
	return repeats + len(projection.Columns) - len(columns) + len(projection.Paths) - len(paths)
}

// Schema describes the projected rows.
func (ps *Projectors) Schema() Schema { return ps.shared.to }

// Need declares their memory, as a format.Writer does.
func (ps *Projectors) Need() mem.Need {
	each := int64(columnMemory * max(len(ps.from.Columns), len(ps.shared.to.Columns)))
	need := mem.Need{Least: each + 2*pieceBuffer + 2*mem.PageSize, LongRows: float64(ps.longRows)}
	if ps.from.Ragged {
		each += fewExtraFields * extraFieldMemory
		need.LongRows *= 1 + 1.0/extraFieldShare
	}
	if ps.projection.Omit != nil {
		each += strippedSize + columnMemory*int64(len(ps.projection.Omit))
		need.Least += 2 * mem.PageSize
		need.LongRows *= 2
	}
	if !ps.Shared() {
		need.PerWorker = each
	}
	return need
}

// UnknownColumnsNeed declares what to add to the need of projectors whose columns will be known only after the plan.
// Columns beyond those that workers have their own projectors for need the surplus.
func UnknownColumnsNeed() mem.Need {
	const usual, most = wideColumns * columnMemory, 100_000 * columnMemory
	return mem.Need{Least: 3 * usual, PerWorker: usual, More: most} // one worker has two, and the shared one
}

// extraFieldShare is the fraction of a long row's memory that the lists of its extra fields may take besides.
const extraFieldShare = 4

// Start takes the memory for long rows.
func (ps *Projectors) Start(grant mem.Grant) (err error) {
	ps.shared.scratch = nil // it may be that of an earlier phase
	ps.scratch, err = grant.Scope.Alloc("converting a long row", ps.longRows*grant.MaxRow+mem.PageSize)
	if err == nil && ps.projection.Omit != nil {
		ps.shared.stripped, err = grant.Scope.Alloc("dropping fields of a long row", ps.longRows*grant.MaxRow+mem.PageSize)
	}
	return err
}

// Shared reports whether ForWorker returns the shared projector, which only the holder of the turn may use.
func (ps *Projectors) Shared() bool { return len(ps.from.Columns) > wideColumns }

// ForWorker returns a projector for rows whose Bound fits a worker's buffer.
func (ps *Projectors) ForWorker() *Projector {
	if ps.Shared() {
		return ps.shared
	}
	p, _ := NewProjector(ps.from, ps.projection) // it has not failed for the shared one
	return p
}

// Bound returns the most bytes that a row's projection may take in any format.
func (ps *Projectors) Bound(row []byte) int {
	bound := mostGrowth*ps.copies*len(row) + ps.overhead
	if ps.projection.Omit != nil && len(row) > BatchBytes {
		return overAnyBuffer
	}
	if ps.types != nil {
		return bound + 2*ps.copies*ps.textBound(row) // in CSV each quote is doubled
	}
	if !ps.from.Ragged {
		return bound
	}
	extra := bytes.Count(row, []byte{ps.from.Dialect.Sep}) + 1 - len(ps.from.Columns)
	if ps.from.Dialect.Blanks {
		extra += bytes.Count(row, []byte{' '})
	}
	if extra > fewExtraFields {
		return overAnyBuffer
	}
	return bound + max(extra, 0)*ps.perExtra
}

// Blame returns a projector's error as one about the row.
func (ps *Projectors) Blame(row []byte, err error) error {
	const shown = 60
	return fmt.Errorf("cannot convert the row %q: %w", escape.Cut(ps.from.Shown(row), shown), err)
}

// growScratch prepares the shared projector for a row of any length.
func (ps *Projectors) growScratch(row []byte) error {
	if ps.from.Ragged {
		fields, _, _ := ps.from.Dialect.split(row, func(int, []byte) {})
		if most := len(ps.scratch) / extraFieldShare / extraFieldMemory; fields-len(ps.from.Columns) > most {
			return fmt.Errorf("%w: it has %d fields", mem.ErrBudget, fields)
		}
	}
	ps.shared.scratch = ps.scratch[:0]
	return ps.checkLongText(row)
}

// LongCells is Projector.Cells for a row of any length. Only the holder of the turn may call it.
func (ps *Projectors) LongCells(row []byte) ([][]byte, error) {
	err := ps.growScratch(row)
	var values [][]byte
	if err == nil {
		values, _, err = ps.shared.Cells(row)
	}
	if err != nil {
		return nil, ps.Blame(row, err)
	}
	return values, nil
}

// WriteLong writes the projection of a row of any length, or nothing if that fails. Only the holder of the turn may call it.
func (ps *Projectors) WriteLong(w io.Writer, row []byte) error {
	if ps.pieces == nil {
		ps.pieces = bufio.NewWriterSize(nil, pieceBuffer)
	}
	ps.pieces.Reset(w)
	err := ps.growScratch(row)
	if err == nil {
		err = ps.shared.writePieces(ps.pieces, row)
	}
	if err != nil {
		return ps.Blame(row, err)
	}
	return ps.pieces.Flush() // which reports any failed write
}

// writePieces is Append for a long row. If it fails, it has written nothing.
func (p *Projector) writePieces(w *bufio.Writer, row []byte) (err error) {
	if p.whole {
		row = p.strip(row)
	}
	switch {
	case p.to.Dialect.Format == Typed:
		half := cap(p.scratch) / 2
		fields, err := p.Append(p.scratch[half:half], row)
		_, _ = w.Write(fields)
		return err
	case p.whole && p.packer != nil:
		return p.packer.stream(w, p.scratch, func() ([]byte, error) { return p.packer.appendObject(nil, row, p.ruleFor) })
	case p.whole:
		_, _ = w.Write(p.from.Dialect.Body(row))
		_, _ = w.WriteString(p.to.Dialect.End())
		return nil
	}
	var values [][]byte
	var kinds []key.Kind
	switch {
	case p.verbatim && p.strict:
		values, err = p.strictFields(row)
	case p.verbatim && !p.from.Dialect.OpenEnded(row):
		values = p.rawFields(row)
	default:
		values, kinds, err = p.Cells(row)
	}
	switch {
	case err != nil:
		return err
	case p.packer != nil:
		return p.packer.stream(w, p.spareScratch(), func() ([]byte, error) { return p.packer.appendRow(nil, values, kinds, false) })
	}
	return p.writeFields(w, values, kinds)
}

// spareScratch returns the scratch that Cells has left. It holds any one value that needed none.
func (p *Projector) spareScratch() []byte { return p.scratch[len(p.scratch):] }

// writeFields writes values, or fields as they are to be written if kinds is nil.
func (p *Projector) writeFields(w *bufio.Writer, values [][]byte, kinds []key.Kind) error {
	d := &p.to.Dialect
	for c, kind := range kinds {
		if !p.isPlainText(values[c], kind) {
			if _, err := p.fieldInScratch(values[c], kind); err != nil {
				return p.writer.blame(c, err)
			}
		}
	}
	misleads := d.Format == Delimited && d.Quoted && misleadsUnquoted(values)
	for c, value := range values {
		_, _ = w.Write(p.writer.Open(w.AvailableBuffer(), c))
		switch {
		case c == 0 && misleads, kinds == nil && p.strict && hasStrayQuote(value):
			writeQuoted(w, value, appendQuoted)
		case kinds == nil:
			_, _ = w.Write(value)
		default:
			p.writeValue(w, value, kinds[c])
		}
	}
	if len(values) == 0 && d.Format == JSONLines {
		_ = w.WriteByte('{')
	}
	_, _ = w.WriteString(p.writer.end)
	return nil
}

// misleadsUnquoted reports whether RowWriter.End would quote the first of these fields.
func misleadsUnquoted(values [][]byte) bool {
	if len(values) == 1 && string(values[0]) == endOfData {
		return true
	}
	return !slices.ContainsFunc(values, func(value []byte) bool { return len(bytes.TrimLeft(value, " ")) > 0 })
}

// isPlainText reports whether a value is text that the format can hold, which is what may grow as it is written.
func (p *Projector) isPlainText(value []byte, kind key.Kind) bool {
	d := &p.to.Dialect
	if d.Format == JSONLines {
		return value != nil && kind <= key.String && utf8.Valid(value)
	}
	return !d.Rare() && (d.Quoted || fieldEnd(value, 0, d.Sep) == len(value))
}

// fieldInScratch returns any other value as it is to be written.
func (p *Projector) fieldInScratch(value []byte, kind key.Kind) ([]byte, error) {
	if p.to.Dialect.Format == JSONLines {
		return appendJSON(p.spareScratch(), value, kind, p.writer.numbers)
	}
	return p.to.Dialect.AppendField(p.spareScratch(), value, kind)
}

// writeValue writes a value that writeFields has checked.
func (p *Projector) writeValue(w *bufio.Writer, value []byte, kind key.Kind) {
	switch d := &p.to.Dialect; {
	case !p.isPlainText(value, kind):
		field, _ := p.fieldInScratch(value, kind)
		_, _ = w.Write(field)
	case d.Format == JSONLines:
		writeQuoted(w, value, appendJSONString)
	case d.Quoted && needsQuotes(value, d.Sep):
		writeQuoted(w, value, appendQuoted)
	default:
		_, _ = w.Write(value)
	}
}

// writeQuoted writes a value between quotes, given the function that appends a short one so.
func writeQuoted(w *bufio.Writer, value []byte, quote func(dst, value []byte) []byte) {
	_ = w.WriteByte('"')
	for len(value) > 0 {
		if w.Available() < mostGrowth*piece+len(`""`) {
			_ = w.Flush()
		}
		next := escape.Cut(value, piece)
		quoted := quote(w.AvailableBuffer(), next)
		_, _ = w.Write(quoted[1 : len(quoted)-1])
		value = value[len(next):]
	}
	_ = w.WriteByte('"')
}
