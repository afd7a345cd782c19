package source

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A picker turns the bytes of a reader's chunks into rows, keys and numbers.
type picker struct {
	chunk *Chunk

	// For the layout of the chunk.
	fitted    *layout
	scanner   *text.Scanner
	converter *text.Projector
	keyed     bool // Keys[0] is stored with the rows
	noted     bool // the tally has the fields of the first row
	bare      bool // the rows of a raw file need no scanning

	// Of the scanned rows, those from done to wanted are still to come, and bad is what is wrong with the first of them.
	scanned      text.Batch
	done, wanted int
	bad          error
	long         bool // they are one long row

	encoders  []encoder // for each list of keys
	checker   encoder
	lines     *key.LineEncoder
	numbersIn decimal.Format

	keys      [][][]byte
	numbers   [][]decimal.Number
	converted [][]byte
	fields    [][]byte
	text      []byte // of the converted rows

	// For raw input.
	frame     frame
	nextFrame int
	block     rawfile.Block
	blockRow  int // the first of the scanned rows
	blockNext int
	decoder   rawfile.Decoder
	packed    []byte
	rows      [][]byte
	stored    [][]byte
}

// An encoder makes one list of keys from the scanner's columns.
type encoder struct {
	*key.Encoder
	matched bool
	plain   []bool
	slots   []int
	cols    [][][]byte
	kinds   [][]key.Kind
	keys    [][]byte
}

func newPicker(in *Input, c *Chunk) *picker {
	p := &picker{chunk: c, numbersIn: in.schema.Numbers, keys: make([][][]byte, max(1, len(in.keys)))}
	for _, list := range in.keys {
		e := in.newEncoder(list)
		if in.match != nil && e.Encoder != nil {
			e.SetFormat(in.match.format)
			e.matched = true
			for _, spec := range list.specs {
				e.plain = append(e.plain, !in.match.kinds && spec.Type != key.TypeNum)
			}
		}
		p.encoders = append(p.encoders, e)
	}
	if len(in.checks.specs) > 0 {
		p.checker = in.newEncoder(in.checks)
	}
	if in.line != nil && !in.line.Identity() {
		p.lines = key.NewLineEncoder(*in.line, in.env.MaxRow())
	}
	for range in.numerals {
		p.numbers = append(p.numbers, make([]decimal.Number, in.batchRows))
	}
	b := &c.batch
	b.Values, b.Kinds = make([][][]byte, len(in.values)), make([][]key.Kind, len(in.values))
	b.Numbers, b.NumberText = make([][]decimal.Number, len(in.numerals)), make([][][]byte, len(in.numerals))
	return p
}

func (in *Input) newEncoder(list keyList) encoder {
	e := encoder{slots: list.slots, keys: make([][]byte, text.BatchRows)}
	if len(list.specs) > 0 {
		e.Encoder = key.NewEncoder(list.specs, in.schema.Numbers, in.env.MaxRow())
		if e.cols = make([][][]byte, len(list.slots)); in.schema.Dialect.Format == text.JSONLines {
			e.kinds = make([][]key.Kind, len(list.slots))
		}
	}
	return e
}

func (in *Input) makesKeys() bool {
	if in.line != nil {
		return !in.line.Identity()
	}
	return len(in.keys) > 0
}

// pickerMemory returns the heap that one reader holds, apart from the scratch of a long row.
func (in *Input) pickerMemory(scanner *text.Scanner) int64 {
	const slice = 24
	memory := scanner.Memory() + text.BatchRows*slice*(1+len(in.keys)) + (3*slice+16*scanner.MaxRows())*len(in.numerals)
	memory += in.guardMemory()
	if in.makesKeys() {
		memory += len(in.keys) * text.BatchBytes
	}
	for _, list := range in.keys {
		memory += len(list.specs) * keyPartMemory
	}
	if in.mayConvert() {
		memory += text.BatchBytes
	}
	if in.rejects.file != nil {
		memory += rejectBufferSize
	}
	if codec := in.rawCodec(); codec >= 0 {
		memory += rawfile.DecoderMemory(rawfile.Codec(codec)) + rawfile.MaxBlockSize + 2*slice*text.BatchRows
	}
	return int64(memory)
}

func (in *Input) newScanner(l *layout, grow func(int) ([]byte, error)) *text.Scanner {
	options := in.scanOptions(l)
	options.Grow = grow
	for _, s := range in.slots {
		if in.schema.Dialect.Format == text.JSONLines {
			options.Paths = append(options.Paths, s.name)
		} else {
			options.Columns = append(options.Columns, l.place(s.column))
		}
	}
	return text.NewScanner(l.schema.Dialect, options)
}

// begin gets ready for the reader's new chunk.
func (p *picker) begin() error {
	c := p.chunk
	p.done, p.wanted, p.bad = 0, 0, nil
	p.nextFrame, p.blockRow, p.blockNext = 0, 0, 0
	p.block.SetBuffer(nil)
	if c.format != p.numbersIn {
		p.numbersIn = c.format
		p.eachOwnEncoder(func(e *key.Encoder) { e.SetFormat(c.format) })
	}
	if c.layout != p.fitted {
		if err := p.fit(c.layout); err != nil {
			return c.input.where().Wrap(err)
		}
	}
	if p.scanner != nil {
		p.scanner.Reset(c.data)
	}
	return nil
}

func (p *picker) fit(l *layout) (err error) {
	in, old := p.chunk.in, p.fitted
	p.fitted, p.converter, p.keyed = l, nil, l.opaque || in.hasKeys(l)
	scans := len(in.values)+len(in.numerals)+len(in.checks.slots) > 0 || in.needsCensus(p.chunk.input, l)
	for k, list := range in.keys {
		scans = scans || len(list.slots) > 0 && (k > 0 || !p.keyed)
	}
	ragged := l.schema.Header == nil && len(l.schema.Columns) != len(in.schema.Columns) && l.schema.Dialect.Format == text.Delimited
	p.bare = l.opaque || l.header != nil && !scans && !ragged
	switch {
	case p.bare:
		p.scanner = nil
	case p.scanner == nil || !old.scansLike(l):
		p.scanner = in.newScanner(l, p.grow)
	}
	if in.strictMark || l.schema.Dialect.Sep == ';' && in.numbers.Mark == 0 {
		p.eachOwnEncoder((*key.Encoder).RefuseOtherMark)
	}
	if l.converted {
		from := text.Schema{Dialect: l.schema.Dialect, Schema: row.Schema{Columns: make([]text.Column, len(in.schema.Columns))}}
		p.converter, err = text.NewProjector(from, text.Projection{To: in.schema.Dialect, Columns: l.columns})
	}
	return err
}

func (l *layout) scansLike(other *layout) bool {
	return l.schema.Dialect == other.schema.Dialect && (l.header == nil) == (other.header == nil) && slices.Equal(l.columns, other.columns)
}

func (p *picker) grow(n int) ([]byte, error) {
	if n > p.chunk.in.longRow {
		if err := p.beginLong(); err != nil {
			return nil, err
		}
		p.chunk.in.garbage.Add(int64(n))
	}
	return make([]byte, n), nil
}

// beginLong waits for the turn, which is the permit for a long row's scratch. The collector would
// let that of several rows pile up, and only one is charged, so it is returned to the system here.
func (p *picker) beginLong() error {
	if p.long {
		return nil
	}
	in := p.chunk.in
	err := p.chunk.Wait()
	if p.long = true; err == nil && in.garbage.Load() >= int64(in.env.MaxRow()/4) {
		in.sweep()
	}
	return err
}

// sweep returns to the system the large pieces of heap that are no longer used.
func (in *Input) sweep() {
	if in.garbage.Swap(0) > 0 {
		debug.FreeOSMemory()
	}
}

func (p *picker) eachEncoder(do func(*key.Encoder)) {
	for _, e := range p.encoders {
		if e.Encoder != nil {
			do(e.Encoder)
		}
	}
	if p.checker.Encoder != nil {
		do(p.checker.Encoder)
	}
}

// eachOwnEncoder leaves out those that match another input.
func (p *picker) eachOwnEncoder(do func(*key.Encoder)) {
	if p.chunk.in.match == nil {
		p.eachEncoder(do)
	} else if p.checker.Encoder != nil {
		do(p.checker.Encoder)
	}
}

// reset lets go of the keys and the rewritten rows so far.
func (p *picker) reset() {
	if p.long {
		p.forget()
	}
	p.eachEncoder((*key.Encoder).Reset)
	if p.lines != nil {
		p.lines.Reset()
	}
	if p.text = p.text[:0]; cap(p.text) > 4*text.BatchBytes {
		p.text = nil
	}
}

// end leaves nothing large behind, since the next turn may need the room.
func (p *picker) end() {
	in := p.chunk.in
	p.reset()
	if in.schema.Dialect.Format == text.JSONLines && len(in.slots) > 0 && !p.fitted.opaque {
		in.tally.see(p.scanner, len(in.slots))
	}
}

// forget drops the references that would keep a long row's scratch alive.
func (p *picker) forget() {
	garbage := 2 * cap(p.text) // with the converter's own
	for _, column := range p.scanned.Cols {
		clear(column)
	}
	clear(p.converted)
	p.chunk.in.garbage.Add(int64(garbage))
	p.long = false
}

// prepare readies rows that have just been scanned.
func (p *picker) prepare() error {
	c, rows := p.chunk, p.scanned.Rows
	if len(rows) == 1 && len(rows[0]) > c.in.longRow && p.wanted > p.done {
		if len(rows[0]) > c.in.env.MaxRow() {
			return c.where(c.locate(0)).Wrap(c.in.tooLong(false))
		}
		if err := p.beginLong(); err != nil {
			return err
		}
	}
	if !p.bare {
		c.in.applyNulls(p.scanned.Cols)
	}
	if c.Seq == 0 && !p.noted && p.scanned.Kinds != nil {
		p.noted = true
		c.in.tally.noteFields(rows[0])
	}
	return nil
}

func (in *Input) applyNulls(cols [][][]byte) {
	for _, slot := range in.nullSlots {
		in.slots[slot].nulls.Apply(cols[slot])
	}
}

// pick makes the keys and numbers of the scanned rows from the given one, and returns the first that is bad, or their end.
func (p *picker) pick(from int) int {
	in, to := p.chunk.in, p.wanted
	if p.keyed {
		p.keys[0] = p.stored
	}
	if p.fitted.opaque {
		return to
	}
	for k := range p.encoders {
		if k > 0 || !p.keyed {
			to = p.encode(k, from, to)
		}
	}
	if p.checker.Encoder != nil {
		to = p.encodeColumns(&p.checker, from, to)
	}
	for n, slot := range in.numerals {
		if good, err := p.numbersIn.ParseAll(p.scanned.Cols[slot][from:to], p.numbers[n][from:to]); err != nil {
			to, p.bad = from+good, in.columnError(slot, err)
		}
	}
	if p.converter != nil {
		to = p.convert(from, to)
	}
	if rows := p.scanned.Rows; len(rows) == 1 && to > from && in.makesKeys() && len(rows[0])+len(p.keys[0][0]) > in.env.MaxRow() {
		to, p.bad = from, key.ErrTooLong
	}
	return to
}

func (p *picker) encode(k, from, to int) int {
	e, rows := &p.encoders[k], p.scanned.Rows
	p.keys[k] = e.keys
	switch {
	case e.Encoder != nil:
		return p.encodeColumns(e, from, to)
	case p.lines != nil:
		n, err := p.lines.Encode(rows, from, to, e.keys)
		p.bad = err
		return n
	}
	p.keys[k] = rows
	return to
}

func (p *picker) encodeColumns(e *encoder, from, to int) int {
	for part, slot := range e.slots {
		if slot == wholeRow {
			e.cols[part] = p.bodies(e.cols[part][:0])
		} else if e.cols[part] = p.scanned.Cols[slot]; p.scanned.Kinds != nil && !(e.matched && e.plain[part]) {
			e.kinds[part] = p.scanned.Kinds[slot]
		}
	}
	n, err := e.Encode(e.cols, e.kinds, from, to, e.keys)
	if bad, ok := errors.AsType[*key.ValueError](err); ok {
		if p.bad = bad.Err; e.slots[bad.Part] != wholeRow {
			p.bad = p.chunk.in.columnError(e.slots[bad.Part], bad.Err)
		}
	}
	return n
}

// bodies appends the scanned rows without their line ends.
func (p *picker) bodies(dst [][]byte) [][]byte {
	for _, row := range p.scanned.Rows {
		dst = append(dst, p.fitted.schema.Dialect.Body(row))
	}
	return dst
}

func (p *picker) convert(from, to int) int {
	if p.converted == nil {
		p.converted = make([][]byte, text.BatchRows)
	}
	for i := from; i < to; i++ {
		start := len(p.text)
		p.text = slices.Grow(p.text, len(p.scanned.Rows[i])+len(p.scanned.Rows[i])/16)
		err := p.checkWidth(p.scanned.Rows[i])
		if err == nil {
			p.text, err = p.converter.Append(p.text, p.scanned.Rows[i])
		}
		if err != nil {
			p.bad = fmt.Errorf("the row cannot be written like those of %s: %w", p.chunk.in.lead.where(), err)
			return i
		}
		p.converted[i] = p.text[start:]
	}
	return to
}

// checkWidth refuses a ragged row whose last fields would be lost in putting its columns in another order.
func (p *picker) checkWidth(row []byte) error {
	if l := p.fitted; l.columns != nil && p.chunk.in.schema.Ragged {
		if p.fields = l.schema.Dialect.RawFields(p.fields[:0], row); len(p.fields) > len(l.columns) {
			return errors.New("it has more fields than its header, whose columns are in another order; put them in the same order")
		}
	}
	return nil
}

// publish shows some of the scanned rows as a batch.
func (p *picker) publish(b *Batch, from, to int) {
	in, keys := p.chunk.in, p.keys[:len(p.encoders)]
	b.first, b.Rows = from, p.scanned.Rows[from:to]
	if p.converter != nil {
		b.Rows = p.converted[from:to]
	}
	if b.Opaque != nil || in.stored {
		keys = p.keys[:1]
	}
	b.Keys = b.Keys[:0]
	for _, list := range keys {
		b.Keys = append(b.Keys, list[from:to])
	}
	if b.Opaque != nil {
		return
	}
	for v, slot := range in.values {
		if b.Values[v] = p.scanned.Cols[slot][from:to]; p.scanned.Kinds != nil {
			b.Kinds[v] = p.scanned.Kinds[slot][from:to]
		}
	}
	for n, slot := range in.numerals {
		b.Numbers[n], b.NumberText[n] = p.numbers[n][from:to], p.scanned.Cols[slot][from:to]
	}
}
