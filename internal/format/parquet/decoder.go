package parquet

import (
	"errors"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/spool"
)

const (
	// maxCells bounds the entries of all vectors, so that many leaves mean fewer rows and not more memory.
	maxCells = 8 << 10
	// leafMemory covers a leafReader with its decoders of deltas, and cellMemory an entry of its vector.
	leafMemory = 2 << 10
	cellMemory = 40
)

// ErrTooLong is the error for a row that is longer than the limit.
var ErrTooLong = errors.New("the row is too long")

// A Want is a value that a batch is to have a vector of.
type Want struct {
	typed.Ref
	// NumberOnly says that the value is used only in arithmetic, so that Batch.Numbers may stand in for its text.
	NumberOnly bool
	// TimeOnly says that Batch.Times may.
	TimeOnly bool
	// MayBeCoded says that Batch.Coded may. It is set for one value at most, and only with NoRows.
	MayBeCoded bool
}

// DecoderOptions say what decoders make of the pieces that a survey has seen.
type DecoderOptions struct {
	Env    *job.Env
	Survey *Survey
	Wants  []Want
	// NoRows says that only the wanted values are of use. The rows of a batch may then be empty.
	NoRows bool
	// LateRows says that a filter comes first, so batches may have row.Batch.MakeRows.
	LateRows bool
}

// BatchRows returns the most rows of a batch.
func (o *DecoderOptions) BatchRows() int {
	return max(1, min(row.BatchRows, maxCells/max(1, o.Survey.leaves(), 4*len(o.Wants))))
}

// Memory returns what one decoder takes, apart from a long row and the text of its values.
func (o *DecoderOptions) Memory() int64 {
	return int64(o.BufferSize()) + mem.PageSize + o.heap()
}

// BufferSize returns the part of Memory that is given to NewDecoder. The rest is on the heap.
func (o *DecoderOptions) BufferSize() int {
	bands, pages := o.bands()
	return aligned(o.Survey.packed+packedSlack) + pages + (len(bands)-1)*spool.MaxBlock + rowBufferSize(len(o.Survey.buffers)) + typed.PickerMemory
}

// bands leaves most of the cap to the other stages and threads.
func (o *DecoderOptions) bands() ([]band, int) {
	const capShare = 5
	return o.Survey.bands(int(o.Env.Cap / capShare))
}

func (o *DecoderOptions) heap() int64 {
	const perColumn = 96
	vectors := o.Survey.leaves() + len(o.Wants) + 2
	heap := o.Survey.heap()
	if bands, _ := o.bands(); len(bands) > 1 {
		heap += spool.CodecMemory(o.Env) + int64(len(bands))*spool.Overhead
	}
	return heap + int64(vectors*(leafMemory+cellMemory*o.BatchRows())+perColumn*len(o.Survey.buffers)+typed.PickerMemory)
}

// A Decoder turns pieces into batches, on one goroutine.
type Decoder struct {
	options DecoderOptions
	pages   pageReader
	columns []columnReader
	// Only the last band of the columns is read while rows are made, and usually there is no other.
	staged   []stagedBand
	last     band
	codec    *spool.Codec
	longPart spool.Room

	active []columnReader  // of the band at hand
	flat   []*columnReader // those that are read, and not nested
	nested bool            // there are others, which only making the rows reads

	group  *rowGroup
	at, to int64 // the next row that no vector has had, and the end of the piece
	err    error // due after the rows that are made
	// The vectors have count rows, of which those before next have been used.
	next, count int
	step        int // the most rows of a vector

	rowMaker
	makeLate func([]int32) int // makeChosenRows, bound once
	made     [][]byte          // rows that no batch has had
	first    int64             // the first row of the last batch
	handed   int               // its rows

	refs       []typed.Ref // with the types of the file at hand
	picker     *typed.Picker
	cols       [][][]byte
	numbers    [][]decimal.Number
	times      [][]key.Time
	text       []byte
	coded      *leafReader // may give codes
	codedValue func(int32) []byte
	batch      row.Batch
	empty      [][]byte
}

// A columnReader gives the fields of one column.
type columnReader struct {
	source
	leaves []leafReader // of the file at hand, with the capacity for those of any
	vector *leafReader  // the only one, unless the column is nested or constant
}

// LongMemory supplies what only one decoder at a time has room for.
type LongMemory struct {
	MaxRow int
	// Row returns some more than MaxRow bytes, and Text n bytes for the values of one row. Each must last until the batch
	// after the one that has the row.
	Row  func() ([]byte, error)
	Text func(n int) ([]byte, error)
}

// NewDecoder returns a decoder that works in a buffer of BufferSize.
func NewDecoder(options DecoderOptions, buffer []byte) *Decoder {
	d := &Decoder{options: options, step: options.BatchRows(), columns: make([]columnReader, len(options.Survey.buffers))}
	cut := func(size int) (part []byte) {
		part, buffer = buffer[:size:size], buffer[size:]
		return part
	}
	d.pages.packed = cut(aligned(options.Survey.packed + packedSlack))
	bands, pages := options.bands()
	d.addLeaves(bands, cut(pages))
	for _, b := range bands[:len(bands)-1] {
		d.staged = append(d.staged, stagedBand{band: b, block: cut(spool.MaxBlock)})
	}
	d.last, d.longPart = bands[len(bands)-1], d.roomInRow
	if len(d.staged) > 0 {
		d.codec = spool.NewCodec(options.Env)
	}
	d.rowMaker = rowMaker{short: cut(rowBufferSize(len(d.columns))), rows: make([][]byte, 0, d.step)}
	d.makeLate = d.makeChosenRows
	d.text = cut(typed.PickerMemory)
	for _, want := range options.Wants {
		d.refs, d.cols = append(d.refs, want.Ref), append(d.cols, make([][]byte, d.step))
		if leaves := d.columns[want.Column].leaves; want.MayBeCoded && len(leaves) == 1 && len(d.staged) == 0 {
			d.coded, d.codedValue = &leaves[0], leaves[0].dictionary.value
			d.coded.codes = make([]int32, d.step)
		}
		d.numbers, d.times = append(d.numbers, nil), append(d.times, nil)
		if want.NumberOnly {
			d.numbers[len(d.refs)-1] = make([]decimal.Number, d.step)
		} else if want.TimeOnly {
			d.times[len(d.refs)-1] = make([]key.Time, d.step)
		}
	}
	d.picker, d.empty = typed.NewPicker(d.refs, func(n int) ([]byte, error) { return d.long.Text(n) }), make([][]byte, d.step)
	d.batch = row.Batch{Cols: make([][][]byte, len(d.refs)), Numbers: make([][]decimal.Number, len(d.refs)), Times: make([][]key.Time, len(d.refs))}
	return d
}

// addLeaves gives the leaves of each band their buffers in the same memory.
func (d *Decoder) addLeaves(bands []band, memory []byte) {
	indexes, lengths := make([]int32, d.step), make([]int64, d.step)
	for _, b := range bands {
		rest := memory
		cut := func(size int) (part []byte) {
			part, rest = rest[:aligned(size):aligned(size)], rest[aligned(size):]
			return part
		}
		for c := b.from; c < b.to; c++ {
			for _, sizes := range d.options.Survey.buffers[c] {
				d.columns[c].leaves = append(d.columns[c].leaves, leafReader{
					pages: &d.pages, pageBuffer: cut(sizes.page), dictionaryBuffer: cut(sizes.dictionary),
					valueReader: valueReader{scratch: cut(sizes.scratch), indexes: indexes, lengths: lengths},
					words:       make([]int64, d.step), values: make([][]byte, d.step), reps: make([]int32, d.step), defs: make([]int32, d.step),
				})
			}
			d.columns[c].leaves = slices.Clip(d.columns[c].leaves)
		}
	}
}

// Reset starts on a piece.
func (d *Decoder) Reset(piece Piece, long LongMemory) {
	d.long = long
	if err := d.stage(piece); err != nil {
		d.err, d.made, d.carried = err, nil, nil
		return
	}
	if d.group != piece.group || d.at > piece.From || d.err != nil || d.next < d.count || len(d.staged) > 0 {
		d.enter(piece.group, d.last)
	}
	d.begin(piece)
}

// begin goes forward to the first row of a piece.
func (d *Decoder) begin(piece Piece) {
	d.first, d.handed, d.made, d.carried = piece.From, 0, nil, nil
	d.next, d.count, d.to = 0, 0, piece.To
	if d.err == nil {
		d.err = d.skip(piece.From - d.at)
	}
	d.at = piece.From
}

func (d *Decoder) enter(g *rowGroup, b band) {
	d.group, d.at, d.err, d.active, d.flat, d.nested = g, g.first, nil, d.columns[b.from:b.to], d.flat[:0], false
	for c := range d.active {
		column := &d.active[c]
		column.source, column.vector = g.file.binding[b.from+c], nil
		if column.field == nil {
			continue
		}
		if len(column.field.leaves) > cap(column.leaves) {
			d.err = errors.New("it has changed while it was read")
			return
		}
		column.leaves = column.leaves[:len(column.field.leaves)]
		for i := range column.leaves {
			l := &column.field.leaves[i]
			column.leaves[i].begin(g.file, l, g.chunks[l.index])
		}
		if column.field.typ.IsNested() {
			d.nested = true
		} else {
			column.vector, d.flat = &column.leaves[0], append(d.flat, column)
		}
	}
	for i, ref := range d.refs {
		if f := g.file.binding[ref.Column].field; f != nil {
			d.refs[i].Type = f.typ
		}
	}
	d.picker.Want(d.refs)
}

func (d *Decoder) skip(rows int64) error {
	for c := 0; c < len(d.active) && rows > 0; c++ {
		column := &d.active[c]
		for i := 0; column.field != nil && i < len(column.leaves); i++ {
			var err error
			if r := &column.leaves[i]; column.field.typ.IsNested() {
				err = r.skipRows(rows)
			} else {
				err = r.skipEntries(rows, len(r.defs))
			}
			if err != nil {
				return column.field.blame(err)
			}
		}
	}
	return nil
}

// Row returns the number in its file, from 0, of the first row of the last batch, or of the row that Next failed on.
func (d *Decoder) Row() int64 { return d.first }

// Next fills b with at least one row, or returns io.EOF after the last.
func (d *Decoder) Next(b *row.Batch) error {
	d.first, d.handed = d.first+int64(d.handed), 0
	inVectors := !d.nested && len(d.staged) == 0
	startsVectors := len(d.made) == 0 && d.carried == nil && d.next == d.count
	if err := d.advance(inVectors); err != nil {
		return err
	}
	switch rows := d.made; {
	case len(rows) == 0 && d.options.NoRows:
		return d.publish(b, d.empty[:d.count])
	case len(rows) == 0:
		clear(d.rows[:d.count])
		err := d.publish(b, d.rows[:d.count])
		b.MakeRows = d.makeLate
		return err
	case inVectors && startsVectors && len(rows) == d.count && !d.options.NoRows && d.pickFromVectors():
		d.made = nil
		return d.publish(b, rows)
	}
	n, err := d.picker.Pick(d.made, d.cols)
	if err != nil {
		return err
	}
	d.batch.Coded = row.Coded{}
	for i := range d.cols {
		d.batch.Cols[i], d.batch.Numbers[i], d.batch.Times[i] = d.cols[i][:n], nil, nil
	}
	rows := d.made[:n]
	d.made = d.made[n:]
	return d.publish(b, rows)
}

// advance makes rows if there are none, unless it can pick the values from the vectors and the rows can wait.
func (d *Decoder) advance(inVectors bool) error {
	for len(d.made) == 0 {
		switch {
		case d.carried != nil || d.next < d.count && d.err == nil:
			d.made = d.makeRows()
		case d.err != nil:
			return d.err
		case d.at == d.to:
			return d.finish()
		default:
			if d.err = d.readVectors(); d.err == nil && inVectors && d.rowsCanWait() && d.pickFromVectors() {
				d.next = d.count
				return nil
			}
			if d.coded != nil && d.err == nil {
				d.coded.decode(d.count)
			}
		}
	}
	return nil
}

func (d *Decoder) rowsCanWait() bool {
	return d.options.NoRows || d.options.LateRows && d.longestRow() <= row.BatchBytes
}

func (d *Decoder) publish(b *row.Batch, rows [][]byte) error {
	*b = d.batch
	b.Rows, d.handed = rows, len(rows)
	return nil
}

// finish checks, at the end of a row group, that its nested columns end too.
func (d *Decoder) finish() error {
	for c := 0; c < len(d.active) && d.at == d.group.first+d.group.rows; c++ {
		column := &d.active[c]
		for i := 0; column.field != nil && i < len(column.leaves); i++ {
			if r := &column.leaves[i]; r.next < r.count || r.left > 0 || r.chunk.entries > 0 {
				d.err = column.field.blame(damaged("it has more values than its row group has rows"))
				return d.err
			}
		}
	}
	return io.EOF
}

// readVectors reads the next rows of the columns that are not nested.
func (d *Decoder) readVectors() (err error) {
	n := int(min(int64(d.step), d.to-d.at))
	for _, column := range d.flat {
		if n, err = column.vector.available(n); err != nil {
			return column.field.blame(err)
		}
	}
	for _, column := range d.flat {
		if err := column.vector.read(n); err != nil {
			return column.field.blame(err)
		}
	}
	d.at, d.next, d.count = d.at+int64(n), 0, n
	return nil
}
