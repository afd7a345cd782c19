package source

import (
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// A batchDecoder turns the pieces of one reader into rows, keys and numbers.
type batchDecoder struct {
	format.Decoder
	in   *Input
	wait func() error // for the chunk's turn

	// These suit the piece's layout.
	layout    *layout
	decoding  decoding
	keyed     bool // Keys[0] is stored with the rows
	converter *rowConverter
	computer  *computer // nil if there are no steps

	// Of the decoded rows, those from next on are still to come, and fault is what is wrong with the first of them.
	rows  row.Batch
	next  int
	fault error
	long  bool // they are one long row

	// By ordinal, and so of all rows that the format gave.
	originals [][]byte
	positions []uint64 // empty until asked for

	kept     []uint16
	keptRows [][]byte
	keys     *keyMaker
	numbers  [][]decimal.Number
}

func newBatchDecoder(in *Input, wait func() error) *batchDecoder {
	s := in.selection
	d := &batchDecoder{in: in, wait: wait, keys: newKeyMaker(s, in.view.schema, in.memory.maxRow)}
	for range s.numbers {
		d.numbers = append(d.numbers, make([]decimal.Number, s.footprint.batchRows))
	}
	d.computer = newComputer(d)
	return d
}

// keyPartMemory is the heap that each part of a key takes in each reader's encoder.
const keyPartMemory = 160

// batchMemory returns the heap that a batchDecoder holds, apart from its format's decoder and a long row's scratch.
func (s *selection) batchMemory(batchRows int) int {
	const slice, number, position = 24, 16, 8
	memory := row.BatchRows*(position+slice*(1+len(s.keys))) + (3*slice+number*batchRows)*len(s.numbers) + s.guard.memory()
	memory += len(s.parsed) * (4*slice + 8*batchRows)
	if s.makesKeys() {
		memory += len(s.keys) * row.BatchBytes
	}
	for _, list := range s.keys {
		memory += len(list.specs) * keyPartMemory
	}
	return memory + len(s.checks.specs)*keyPartMemory
}

// begin gets ready for a new piece, whose numbers have the given format.
func (d *batchDecoder) begin(p *format.Piece, i *input, l *layout, numbers decimal.Format) (err error) {
	d.rows, d.next, d.fault = row.Batch{}, 0, nil
	d.keys.setFormat(numbers)
	if l != d.layout {
		err = d.fit(i, l)
	}
	if c := d.computer; c != nil {
		c.Start(&d.rows, numbers, nil)
		if c.file != i {
			c.file, c.filename = i, []byte(i.name)
			c.SetGiven(d.in.table.pathValues(i))
		}
	}
	d.Reset(p)
	return err
}

func (d *batchDecoder) fit(i *input, l *layout) (err error) {
	s, t := d.in.selection, d.in.table
	d.keyed = l.opaque || s.takesStoredKeys(l, t)
	// Rows with no header are known to be as wide as the table only once they are scanned.
	mayDiffer := l.schema.Header == nil && len(l.schema.Columns) != len(t.schema.Columns) && l.schema.Dialect.Format == text.Delimited
	wanted := decoding{storedKeys: d.keyed || s.part != nil}
	wanted.columns = !l.opaque && (l.header == nil || mayDiffer || s.needsColumns(d.keyed) || s.guard.needsCensus(i, l))
	if d.Decoder == nil || wanted != d.decoding || !d.layout.decodesLike(l) {
		if l.parquet {
			d.Decoder = &parquetDecoder{owner: d, shared: d.in.opener.parquet}
		} else {
			d.Decoder = d.in.opener.newDecoder(l, s.slots, wanted, d.grow)
		}
	}
	d.layout, d.decoding, d.converter = l, wanted, nil
	if s.strictMark || l.schema.Dialect.Sep == ';' && d.in.settings.numbers.Mark == 0 {
		d.keys.refuseOtherMark()
	}
	if l.converted {
		d.converter, err = newRowConverter(l, t)
	}
	if d.computer != nil {
		d.computer.SetConverter(d.converter.oneAtATime())
	}
	return err
}

// longText is how many times the row limit the text forms of a typed row's values may take.
const longText = 2

// grow supplies the scratch for a row's unescaped values, or for their text forms.
func (d *batchDecoder) grow(n int) ([]byte, error) {
	if memory := d.in.memory; n > longText*memory.maxRow {
		return nil, memory.tooLong(false)
	} else if n > memory.shortRow() {
		if err := d.beginLong(); err != nil {
			return nil, err
		}
		memory.garbage.Add(int64(n))
	}
	return make([]byte, n), nil
}

// beginLong waits for the turn, which is the permit for a long row's scratch. The collector would
// let that of several rows pile up, and only one is charged, so it is returned to the system here.
func (d *batchDecoder) beginLong() error {
	if d.long {
		return nil
	}
	d.long = true
	if err := d.wait(); err != nil {
		return err
	}
	if memory := d.in.memory; memory.garbage.Load() >= int64(memory.maxRow/4) {
		memory.sweep()
	}
	return nil
}

// reset lets go of the keys and the rewritten rows so far, and of all that would keep a long row's scratch alive.
func (d *batchDecoder) reset() {
	if d.long {
		for _, column := range d.rows.Cols {
			clear(column)
		}
		d.in.memory.garbage.Add(int64(d.converter.forget()))
		d.computer.forget()
		d.long = false
	}
	d.keys.reset()
	d.converter.reset()
}

// endPiece is reset after the last batch.
func (d *batchDecoder) endPiece() {
	d.reset()
	if p, ok := d.Decoder.(*parquetDecoder); ok {
		p.endPiece()
	}
}

// decode gets the next rows that the input's part has, with their null tokens applied. They may be none.
func (d *batchDecoder) decode() error {
	d.reset()
	d.next, d.positions = 0, d.positions[:0]
	if err := d.Next(&d.rows); err != nil {
		d.rows = row.Batch{}
		return err
	}
	s, memory := d.in.selection, d.in.memory
	d.originals = d.rows.Rows
	if s.part != nil {
		d.filter(s.part.keep)
	}
	if d.rows.Len() == 1 && len(d.rows.Rows[0]) > memory.shortRow() {
		if len(d.rows.Rows[0]) > memory.maxRow {
			return d.where(0).Wrap(memory.tooLong(false))
		}
		if err := d.beginLong(); err != nil {
			return err
		}
	}
	if d.decoding.columns {
		s.applyNulls(d.rows.Cols)
	}
	return nil
}

// filter drops some of the decoded rows, before any is handed out. The others keep their ordinals.
func (d *batchDecoder) filter(keep row.Filter) {
	d.kept = keep(&d.rows, d.kept[:0])
	if len(d.kept) < d.rows.Len() {
		d.keptRows = append(d.keptRows[:0], d.rows.Rows...) // the format's own list stays whole
		d.rows.Rows = d.keptRows
		d.rows.Keep(d.kept)
	}
}

// derive makes the keys and numbers of the decoded rows from the given one, and returns the first that is bad, or their end.
func (d *batchDecoder) derive(from int) (to int) {
	s := d.in.selection
	to = d.rows.Len()
	if d.keyed {
		d.keys.lists[0] = d.rows.Keys
	}
	if d.layout.opaque {
		return to
	}
	to, d.fault = d.keys.make(&d.rows, d.layout.schema.Dialect, d.keyed, from)
	for n, slot := range s.numbers {
		if s.computesNumbers(slot) || d.givenNumbers(slot) != nil {
			continue
		}
		if good, err := d.parseNumbers(slot, from, d.numbers[n][from:to]); err != nil {
			if s.explainNumber != nil {
				err = cmp.Or(s.explainNumber(n, d.rows.Cols[slot][from+good]), err)
			}
			to, d.fault = from+good, s.columnError(slot, err)
		}
	}
	for _, column := range s.currencies {
		if good, err := column.check(d.rows.Cols[column.slot][from:to], d.keys.format, d.wait); err != nil {
			to, d.fault = from+good, s.columnError(column.slot, err)
		}
	}
	if d.convertsLast() {
		if good, err := d.converter.convert(d.rows.Rows, from, to); err != nil {
			to, d.fault = good, err
		}
	}
	if rows := d.rows.Rows; len(rows) == 1 && to > from && s.makesKeys() && len(rows[0])+len(d.keys.lists[0][0]) > d.in.memory.maxRow {
		to, d.fault = from, key.ErrTooLong
	}
	return to
}

// parseNumbers is decimal.Format.ParseAll for the values of a slot. The options' marks are not those of a JSON number.
func (d *batchDecoder) parseNumbers(slot, from int, out []decimal.Number) (int, error) {
	values, format := d.rows.Cols[slot][from:][:len(out)], d.keys.format
	if d.rows.Kinds == nil || format.DecimalMark() == '.' && format.Thousands != '.' {
		return format.ParseAll(values, out)
	}
	for i, kind := range d.rows.Kinds[slot][from:][:len(out)] {
		own := format
		if kind == key.Number {
			own = decimal.Format{}
		}
		if _, err := own.ParseAll(values[i:i+1], out[i:i+1]); err != nil {
			return i, err
		}
	}
	return len(out), nil
}

// convertsLast reports whether rows are converted as they are handed out. Rows that are rewritten have been already.
func (d *batchDecoder) convertsLast() bool {
	return d.converter != nil && (d.computer == nil || !d.in.view.plan.Rewrites())
}

// skipFault steps over the row at fault.
func (d *batchDecoder) skipFault() (ordinal int, cause error) {
	ordinal, cause = d.rows.Ordinal(d.next), d.fault
	d.fault = nil
	d.next++
	return ordinal, cause
}

// publish shows some of the decoded rows as a batch.
func (d *batchDecoder) publish(b *Batch, from, to int) {
	s := d.in.selection
	b.first, b.Rows = from, d.rows.Rows[from:to]
	if d.convertsLast() {
		b.Rows = d.converter.rows[from:to]
	}
	b.LongValues = d.computer != nil && d.computer.long
	keys := d.keys.lists[:len(s.keys)]
	if b.Opaque != nil || s.stored {
		keys = d.keys.lists[:1]
	}
	b.Keys = b.Keys[:0]
	for _, list := range keys {
		b.Keys = append(b.Keys, list[from:to])
	}
	if b.Opaque != nil {
		return
	}
	d.publishParsed(b, from, to)
	for v, slot := range s.values {
		b.Values[v] = d.rows.Cols[slot][from:to]
		if d.rows.Kinds != nil {
			b.Kinds[v] = d.rows.Kinds[slot][from:to]
		}
	}
	for n, slot := range s.numbers {
		b.Numbers[n], b.NumberText[n] = d.numbers[n][from:to], d.rows.Cols[slot][from:to]
		if given := d.givenNumbers(slot); given != nil {
			b.Numbers[n] = given[from:to]
		}
	}
}

func (d *batchDecoder) publishParsed(b *Batch, from, to int) {
	if b.Parsed = b.Parsed[:0]; d.converter != nil || !d.decoding.columns {
		return
	}
	for _, slot := range d.in.selection.parsed {
		column := row.ParsedColumn{Values: d.rows.Cols[slot][from:to]}
		if w := &d.keys.words[slot]; w.whole {
			column.Words = w.words[from:to]
		}
		b.Parsed = append(b.Parsed, column)
	}
}

// givenNumbers returns the numbers of a slot if the format has given them, or else nil.
func (d *batchDecoder) givenNumbers(slot int) []decimal.Number {
	if slot < len(d.rows.Numbers) {
		return d.rows.Numbers[slot]
	}
	return nil
}

// original returns a row as it was read.
func (d *batchDecoder) original(ordinal int) []byte { return d.originals[ordinal] }

// place returns where the i-th of the decoded rows is in the piece.
func (d *batchDecoder) place(i int) format.Place { return d.Locate(d.rows.Ordinal(i)) }

func (d *batchDecoder) where(i int) Where { return d.Where(d.place(i)) }

func (d *batchDecoder) position(i int) uint64 {
	if len(d.positions) == 0 {
		d.positions = d.Positions(slices.Grow(d.positions, row.BatchRows))
	}
	return d.positions[d.rows.Ordinal(i)]
}

// spent reports whether all rows of the piece have been handed out.
func (d *batchDecoder) spent() bool {
	return d.next == d.rows.Len() && !d.computer.pending() && d.Spent()
}
