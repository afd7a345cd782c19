package parquet

import (
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/row"
)

// shortValue is how much is copied in one move, whatever the length of a value that is no longer.
const shortValue = 32

// rowSlack is room for a word or a short value in each column, so that only longer ones have to ask for it.
func rowSlack(columns int) int { return (columns+2)*(shortValue+1)&^7 + pageSlack }

// rowBufferSize holds a batch, and any row after it that is not long.
func rowBufferSize(columns int) int { return 2*row.BatchBytes + 2*rowSlack(columns) }

// A rowMaker is the part of a Decoder that puts fields together.
type rowMaker struct {
	short []byte
	long  LongMemory

	buf     []byte // short, or the long buffer
	start   int    // of the row that is being made
	rows    [][]byte
	carried []byte // a row that the last batch had no room for
}

// makeRows returns the next rows of the vectors: a batch of them, or one long row.
func (d *Decoder) makeRows() [][]byte {
	rows, buf := d.rows[:0], d.short[:0]
	if carried := d.carried; carried != nil {
		d.carried = nil
		if len(carried) > row.BatchBytes {
			return append(rows, carried)
		}
		buf = append(buf, carried...)
		rows = append(rows, buf)
	}
	for d.next < d.count && d.err == nil && len(buf) <= row.BatchBytes {
		d.buf, d.start = buf, len(buf)
		if d.err = d.makeRow(d.next); d.err != nil {
			break
		}
		d.next++
		made := d.buf[d.start:]
		if isLong := &d.buf[0] != &d.short[0]; isLong || len(d.buf) > row.BatchBytes && len(rows) > 0 {
			d.carried = made
			break
		}
		rows, buf = append(rows, made), d.buf
	}
	return rows
}

// longestRow returns a bound on the rows of the vectors, where no column is nested.
func (d *Decoder) longestRow() (size int) {
	for c := range d.active {
		column, longest := &d.active[c], 0
		if r := column.vector; r != nil && !r.isWord {
			for _, value := range r.values[:d.count] {
				longest = max(longest, len(value))
			}
		}
		size += typed.WordRoom + longest + len(column.constant)
	}
	return size
}

// makeChosenRows is row.Batch.MakeRows for vectors that have no row longer than a batch.
func (d *Decoder) makeChosenRows(indexes []int32) int {
	rows := d.rows[:d.count]
	d.buf = d.short[:0]
	for n, i := range indexes {
		d.start = len(d.buf)
		_ = d.makeRow(int(i)) // only a long or nested row can fail
		if len(d.buf) > row.BatchBytes {
			return n
		}
		rows[i] = d.buf[d.start:]
	}
	return len(indexes)
}

// makeRow appends row i of the vectors to d.buf.
func (d *Decoder) makeRow(i int) error {
	if err := d.appendStaged(); err != nil {
		return err
	}
	buf, at := d.buf[:cap(d.buf)], len(d.buf)
	for c := range d.active {
		column := &d.active[c]
		if r := column.vector; r != nil && !r.isNull(i) {
			if r.isWord {
				at = typed.PutWord(buf, at, r.words[i])
				continue
			}
			if value := r.values[i]; len(value) <= shortValue && r.typ.Kind != typed.Decimal {
				buf[at] = byte(len(value) + 1)
				*(*[shortValue]byte)(buf[at+1:]) = [shortValue]byte(value[:shortValue])
				at += 1 + len(value)
				continue
			}
		}
		d.buf = buf[:at]
		if err := d.appendField(column, i); err != nil {
			return err
		}
		buf, at = d.buf[:cap(d.buf)], len(d.buf)
	}
	d.buf = buf[:at]
	if at-d.start > d.long.MaxRow {
		return ErrTooLong
	}
	return nil
}

// reserve makes room for n more bytes of the row, with the slack after them.
func (d *Decoder) reserve(n int) error {
	if len(d.buf)+n+rowSlack(len(d.columns)) <= cap(d.buf) {
		return nil
	}
	made := d.buf[d.start:]
	if len(made)+n > d.long.MaxRow {
		return ErrTooLong
	}
	long, err := d.long.Row()
	if err != nil {
		return err
	}
	if len(made)+n+rowSlack(len(d.columns)) > cap(long) {
		return ErrTooLong
	}
	d.buf, d.start = append(long[:0], made...), 0
	return nil
}

func (d *Decoder) appendField(column *columnReader, i int) error {
	switch r := column.vector; {
	case r != nil:
		if err := d.reserve(r.fieldRoom(i)); err != nil {
			return err
		}
		d.buf = r.appendField(d.buf, i)
	case column.field != nil:
		return d.appendNested(column)
	case column.constant == nil:
		d.buf = append(d.buf, typed.Null)
	default:
		if err := d.reserve(len(column.constant)); err != nil {
			return err
		}
		d.buf = append(d.buf, column.constant...)
	}
	return nil
}

var errNesting = damaged("its levels describe no value")

// appendNested takes one row's entries from each leaf of a column.
func (d *Decoder) appendNested(column *columnReader) error {
	offset, nulls := len(d.buf)-d.start, 0
	d.buf = typed.Begin(d.buf)
	for i := range column.leaves {
		isNull, err := d.appendEntries(&column.leaves[i], column.field)
		if err != nil {
			return err
		}
		if isNull {
			nulls++
		}
	}
	start := d.start + offset
	switch {
	case nulls == len(column.leaves):
		return nil
	case nulls > 0 || !column.field.typ.Check(d.buf[start+1:]):
		return column.field.blame(errNesting)
	}
	d.buf = typed.End(d.buf, start)
	return nil
}

func (d *Decoder) appendEntries(r *leafReader, f *field) (isNull bool, err error) {
	for first := true; ; first = false {
		found, err := r.peek()
		if err != nil {
			return false, f.blame(err)
		}
		var rep, def int32
		if found {
			rep, def = r.levels()
		}
		switch {
		case rep == 0 && !first:
			return isNull, nil
		case !found || first && rep != 0 || isNull || uint32(rep) > uint32(r.maxRep) || def < f.present && !first:
			return false, f.blame(errNesting)
		case def < f.present:
			isNull = true
		default:
			if err := d.reserve(typed.EntryHead + r.fieldRoom(r.next)); err != nil {
				return false, err
			}
			d.buf = r.appendField(append(d.buf, byte(rep), byte(def-f.present)), r.next)
		}
		r.next++
	}
}

// skipRows passes over the entries of some rows of a nested column.
func (r *leafReader) skipRows(rows int64) error {
	for ; ; r.next++ {
		found, err := r.peek()
		if err != nil {
			return err
		}
		if !found {
			return errNesting
		}
		if rep, _ := r.levels(); rep == 0 {
			if rows--; rows < 0 {
				return nil
			}
		}
	}
}
