package state

import (
	"fmt"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/spool"
)

// Style says how results are written.
type Style struct {
	Schema  text.Schema // of the rows
	ListSep string
	Round   int // decimals, or -1
	// Numeric says for each column whether its values, which came as text, are known to be numbers.
	Numeric []bool
	// NumericLists has the listed columns that are declared as numbers.
	NumericLists map[string]bool
	// KeysLast puts the results before the keys.
	KeysLast bool
}

// Room is the memory that a Finisher may use.
type Room struct {
	// Env.Memory has the next three, which only value sets need.
	Env *job.Env
	// Scratch holds the numbers or the different values of one set.
	Scratch int
	// GroupSort and ExternalSort are for each of up to two sorts: in memory, and once a group outgrows that.
	GroupSort    int
	ExternalSort int64

	// LongRows has room for long values and rows.
	LongRows *mem.Scope
	// Codec is as in groupsort.Config.
	Codec *spool.Codec
	// Permit waits until the caller is the only worker who may use those two, ExternalSort, or much heap.
	Permit func() error
}

func (r Room) buffer() mem.Buffer { return mem.Buffer{Scope: r.LongRows, Permit: r.Permit} }

// maxResults is the longest row of results. It has room for a row at the limit and as much again.
func (r Room) maxResults() int { return 2 * r.Env.MaxRow() }

func errLongResults(limit int) error {
	return fmt.Errorf("the results of one group take more than %s; raise -S", mem.FormatSize(int64(limit)))
}

// A Finisher turns complete states into rows of results, or into records that can be stored.
type Finisher struct {
	layout *Layout
	style  Style
	room   Room
	writer *text.RowWriter
	format decimal.Format
	bare   bool // a number needs no quotes

	calc      calculator
	row       mem.Buffer
	evaluator *evaluator // nil without value sets
}

// NewFinisher returns a finisher, which takes its memory when it first needs it.
func (l *Layout) NewFinisher(style Style, room Room) *Finisher {
	f := &Finisher{layout: l, style: style, room: room, writer: text.NewRowWriter(style.Schema), format: style.Schema.Numbers, row: room.buffer()}
	d := style.Schema.Dialect
	if d.Format == text.JSONLines {
		f.format = decimal.Format{}
	}
	f.bare = d.Format == text.Lines || d.Format == text.JSONLines || d.Format == text.Delimited &&
		d.Sep != f.format.DecimalMark() && d.Sep != '-' && !decimal.IsDigit(d.Sep)
	if l.HasValueSets() {
		f.evaluator = newEvaluator(l, style, room, f.writer)
	}
	return f
}

// SetFormat changes the decimal mark of delimited text whose separator is neither mark.
func (f *Finisher) SetFormat(format decimal.Format) { f.format = format }

// Release gives back what the last row took, if it was long.
func (f *Finisher) Release() {
	f.row.Reset()
	f.calc.reset()
	if f.evaluator != nil {
		f.evaluator.release()
	}
}

// Close gives back all the memory.
func (f *Finisher) Close() {
	f.Release()
	if f.evaluator != nil {
		f.evaluator.values.close()
	}
}

// Drain takes the entries out of the value sets of a group that is not complete, so that their slab can be reset.
// The group must be the next that this finisher is given.
func (f *Finisher) Drain(s *Store, group uint32) error { return f.evaluator.values.drain(s, group) }

// Row returns a group's row, with its line end: the values of its key, and its results.
// It is valid until the next call.
func (f *Finisher) Row(s *Store, group uint32, keys [][]byte, kinds []key.Kind) (row []byte, err error) {
	row = f.row.Reset()
	if f.evaluator != nil {
		if err := f.evaluator.answerAll(s, group); err != nil {
			return nil, err
		}
	}
	results, keysAt, resultsAt := f.layout.results, 0, len(keys)
	if f.style.KeysLast {
		keysAt, resultsAt = len(results), 0
	}
	if f.evaluator != nil || !s.slab.OnlyRecords() { // growing a long row would take its memory twice
		if row, err = f.roomFor(row, f.textSize(s, group, keys)); err != nil {
			return nil, err
		}
	}
	column := 0
	if keysAt == 0 {
		row, column = f.writer.Start(row, keys)
	}
	if column == len(keys) && column > 0 && f.bare && f.style.Round < 0 {
		row, column = f.appendShort(row, column, s, group)
	}
	for ; column < len(keys)+len(results); column++ {
		if i := column - keysAt; uint(i) < uint(len(keys)) {
			row, err = f.appendValue(row, column, keys[i], kinds[i])
		} else {
			row, err = f.appendResult(row, column, &results[column-resultsAt], s, group)
		}
		if err != nil {
			return nil, err
		}
	}
	return f.writer.End(row, 0), nil
}

// appendShort is appendResult for the usual results of delimited text, from the first on, which has the given column.
// It returns the column at which it stops.
func (f *Finisher) appendShort(row []byte, column int, s *Store, group uint32) ([]byte, int) {
	sep := f.style.Schema.Dialect.Sep
	for i := range f.layout.results {
		if cap(row)-len(row) < fieldSlack {
			break
		}
		switch r := &f.layout.results[i]; {
		case r.form == counted && len(r.parts) == 1:
			if n := s.count(r.parts[0], group); n < 10 {
				row = append(row, sep, '0'+byte(n))
			} else {
				row = decimal.AppendUint(append(row, sep), n)
			}
		case r.form == summed:
			coef, scale, ok := s.adder(r.parts[0]).short(group)
			if !ok || scale >= fieldSlack/2 {
				return row, column
			}
			row = f.format.Append(append(row, sep), coef, scale)
		default:
			return row, column
		}
		column++
	}
	return row, column
}

// textSize returns the length of the texts in a group's row.
func (f *Finisher) textSize(s *Store, group uint32, keys [][]byte) (size int) {
	if f.evaluator != nil {
		size = len(f.evaluator.text)
	}
	for _, value := range keys {
		size += len(value)
	}
	for i := range f.layout.results {
		if r := &f.layout.results[i]; r.form == picked {
			value, _ := s.extremum(r.parts[0]).result(group)
			size += len(value)
		}
	}
	return size
}

// fieldSlack covers a separator, a short name, and a number that is not long.
const fieldSlack = 512

// roomForText is what a field of n bytes usually takes with its quotes and escapes. One with more grows on the heap.
func roomForText(n int) int { return n + n/16 + fieldSlack }

func (f *Finisher) roomFor(row []byte, n int) ([]byte, error) {
	if cap(row)-len(row) < roomForText(n) {
		return f.growRow(row, n)
	}
	return row, nil
}

func (f *Finisher) growRow(row []byte, n int) ([]byte, error) {
	if limit := f.room.maxResults(); len(row)+n > limit {
		return nil, errLongResults(limit)
	}
	room := roomForText(n)
	if room > mem.SmallBuffer { // the short fields that follow must not make it move again
		room += min(len(f.style.Numeric)*fieldSlack, mem.SmallBuffer)
	}
	return f.row.Grow(row, room)
}

func (f *Finisher) appendValue(row []byte, column int, value []byte, kind key.Kind) ([]byte, error) {
	row, err := f.roomFor(row, len(value))
	if err != nil {
		return nil, err
	}
	if kind == key.Text && f.style.Numeric[column] {
		kind = key.Number
	}
	return f.writer.Field(row, column, value, kind)
}

// amount reads a value that --accounting may have spelled with a currency or parentheses.
func amount(format decimal.Format, value []byte, kind key.Kind) (n decimal.Number, ok bool) {
	if !format.Accounting || kind == key.Number || !format.IsNumber(value) {
		return n, false
	}
	n, err := format.Parse(value)
	return n, err == nil && n.State == decimal.Small && n.Scale <= decimal.SmallDigits
}

// AppendPlainExtreme appends an amount that is the result of min or max as a plain number. It reports false for other values.
func (op Op) AppendPlainExtreme(dst, value []byte, kind key.Kind, format decimal.Format) ([]byte, bool) {
	n, ok := amount(format, value, kind)
	if !ok || !op.isNumericExtreme() {
		return dst, false
	}
	return format.Append(dst, n.Coef, int(n.Scale)), true
}

func (f *Finisher) appendResult(row []byte, column int, r *result, s *Store, group uint32) ([]byte, error) {
	row, err := f.roomFor(row, 0)
	if err != nil {
		return nil, err
	}
	switch r.form {
	case constant:
		return f.appendValue(row, column, r.text, key.Text)
	case picked:
		value, kind := s.extremum(r.parts[0]).result(group)
		if n, ok := amount(f.format, value, kind); ok && r.extreme {
			start := f.writer.Open(row, column)
			return f.endNumber(f.format.Append(start, n.Coef, int(n.Scale)), column, len(start))
		}
		return f.appendValue(row, column, value, kind)
	case answered:
		return f.appendAnswer(row, column, r)
	case counted:
		n := s.count(r.parts[0], group)
		if len(r.parts) == 2 {
			n -= min(n, s.count(r.parts[1], group))
		}
		start := f.writer.Open(row, column)
		if n < 10 && f.bare { // as it is where groups are many
			return append(start, '0'+byte(n)), nil
		}
		return f.endNumber(decimal.AppendUint(start, n), column, len(start))
	case summed:
		if coef, scale, ok := s.adder(r.parts[0]).short(group); ok && scale < fieldSlack/2 {
			start := f.writer.Open(row, column)
			row = f.format.Append(start, coef, scale)
			if f.bare && f.style.Round < 0 {
				return row, nil
			}
			return f.endNumber(row, column, len(start))
		}
	}
	return f.appendCalculated(row, column, r, operands{&f.calc, s, r.parts, group})
}

// appendCalculated appends a result that takes exact arithmetic.
func (f *Finisher) appendCalculated(row []byte, column int, r *result, o operands) (_ []byte, err error) {
	if o.digits() > manyDigits {
		if err := f.room.Permit(); err != nil {
			return nil, err
		}
	}
	f.calc.reset()
	var x *exact
	switch {
	case r.form == subtracted:
		x = o.spread()
	case r.form == summed:
		if o.store.adder(r.parts[0]).cells.At(o.group).places != 0 {
			x = o.sum(0)
		}
	case o.count(0) > 0:
		if v, defined := r.statistic(o); defined {
			return f.appendFloat(row, column, v)
		}
	}
	return f.appendExact(row, column, x, false)
}

func (f *Finisher) appendFloat(row []byte, column int, v float) ([]byte, error) {
	const bitsPerDigit = 3 // rounded down
	row, err := f.roomFor(row, max(v.exp, -v.exp)/bitsPerDigit)
	if err != nil {
		return nil, err
	}
	start := f.writer.Open(row, column)
	return f.endNumber(v.append(start, f.format), column, len(start))
}

func (f *Finisher) appendAnswer(row []byte, column int, r *result) ([]byte, error) {
	a := &f.evaluator.answers[f.layout.setIndex(r.parts[0])][r.answer]
	if a.isText {
		return f.appendValue(row, column, f.evaluator.text[a.start:a.end], a.kind)
	}
	return f.appendExact(row, column, a.number, true)
}

// appendExact appends x, or null for nil. With trim it leaves out trailing zeros.
func (f *Finisher) appendExact(row []byte, column int, x *exact, trim bool) ([]byte, error) {
	if x == nil {
		return f.writer.Field(row, column, nil, key.Text)
	}
	row, err := f.roomFor(row, x.room())
	if err != nil {
		return nil, err
	}
	row = f.writer.Open(row, column)
	start := len(row)
	row = x.append(row, f.format)
	if trim {
		if f.style.Round >= 0 {
			row = f.format.Round(row, start, f.style.Round)
		}
		row = f.format.TrimZeros(row, start)
	}
	return f.endNumber(row, column, start)
}

// endNumber rounds the number in row[start:], and quotes it if it holds the separator.
func (f *Finisher) endNumber(row []byte, column, start int) ([]byte, error) {
	if f.style.Round >= 0 {
		row = f.format.Round(row, start, f.style.Round)
	}
	if f.bare {
		return row, nil
	}
	return f.writer.Requote(row, start, column, key.Number)
}
