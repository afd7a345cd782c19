package state

import (
	"fmt"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/agg/groupsort"
	"github.com/xsort/xsort/internal/op/agg/slab"
)

// Style says how results are written.
type Style struct {
	Schema  text.Schema // of the rows
	ListSep string
	Round   int // decimals, or -1
	// Numeric says for each column whether its values, which came as text, are known to be numbers.
	Numeric []bool
	// NumericLists names the listed columns that are declared as numbers.
	NumericLists []string
	// KeysLast puts the results before the keys.
	KeysLast bool
}

// Room is the memory that a Finisher may use for value sets.
type Room struct {
	// Scratch holds the numbers or the different values of one value set, and GroupSort those that must be sorted.
	Scratch, GroupSort int
	// Sort is for each of up to two sorts of a group that outgrows those, once Permit allows.
	Sort   int64
	Permit func() error
}

// A Finisher turns complete states into rows of results, or into records that can be stored.
type Finisher struct {
	layout *Layout
	style  Style
	writer *text.RowWriter
	format decimal.Format
	bare   bool // a number needs no quotes
	maxRow int

	calc calculator
	row  slab.Buffer

	env     *job.Env
	room    Room
	answers [][]answer // by value set, then as its queries say
	texts   slab.Buffer
	text    []byte // of the answers
	ranks   ranks
	valueSorter
}

// An answer is a result that a value set has given.
type answer struct {
	number     *exact // or else a text, or else null
	start, end int
	kind       key.Kind
	isText     bool
}

// NewFinisher returns a finisher, which takes its memory when it first needs it.
func (l *Layout) NewFinisher(env *job.Env, style Style, room Room) *Finisher {
	f := &Finisher{layout: l, style: style, env: env, room: room, format: style.Schema.Numbers, maxRow: 2 * env.MaxRow()}
	f.writer = text.NewRowWriter(style.Schema)
	d := style.Schema.Dialect
	if d.Format == text.JSONLines {
		f.format = decimal.Format{}
	}
	f.bare = d.Format != text.Delimited || d.Sep != f.format.DecimalMark() && d.Sep != '-' && !decimal.IsDigit(d.Sep)
	buffer := slab.Buffer{Arena: env.Memory, Permit: room.Permit}
	f.row, f.texts, f.held, f.building = buffer, buffer, buffer, buffer
	config := groupsort.Config{Env: env, Size: room.GroupSort, Limit: env.RunLimit, Long: 2 * room.GroupSort, SortMemory: room.Sort, Permit: room.Permit}
	f.sorted, f.resorted = groupsort.New(config), groupsort.New(config)
	f.totals = make([]uint64, len(l.valueSets))
	f.encoders = make([]*key.Encoder, len(l.valueSets))
	for _, p := range l.valueSets {
		f.answers = append(f.answers, make([]answer, len(p.queries.list)))
	}
	return f
}

// SetFormat changes the decimal mark of delimited text whose separator is neither mark.
func (f *Finisher) SetFormat(format decimal.Format) { f.format = format }

// Release gives back what the last row took, if it was long.
func (f *Finisher) Release() {
	f.row.Start()
	f.texts.Start()
	f.held.Start()
	f.building.Start()
}

// Close gives back all the memory.
func (f *Finisher) Close() {
	f.Release()
	f.table.Close()
	f.sorted.Close()
	f.resorted.Close()
}

// setIndex returns a value set's place among the value sets, which are the last parts.
func (l *Layout) setIndex(p *part) int { return p.index - (len(l.parts) - len(l.valueSets)) }

// Row returns a group's row, with its line end: the values of its key, and its results.
// It is valid until the next call.
func (f *Finisher) Row(s *Store, group uint32, keys [][]byte, kinds []key.Kind) (row []byte, err error) {
	f.calc.reset()
	if len(f.answers) > 0 {
		if err := f.queryValueSets(s, group); err != nil {
			return nil, err
		}
	}
	results, keysAt, resultsAt := f.layout.results, 0, len(keys)
	if row = f.row.Start(); f.style.KeysLast {
		keysAt, resultsAt = len(results), 0
	}
	if !s.slab.OnlyRecords() { // growing a long row would take its memory twice
		if row, err = f.roomFor(row, f.textSize(s, group, keys)); err != nil {
			return nil, err
		}
	}
	column := 0
	if keysAt == 0 {
		row, column = f.writer.Start(row, keys)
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

// textSize returns the length of the values in a group's row, and of its numbers if they are usual.
func (f *Finisher) textSize(s *Store, group uint32, keys [][]byte) int {
	const usualField = 32
	size := len(f.text) + usualField*(len(keys)+len(f.layout.results))
	for _, value := range keys {
		size += len(value)
	}
	for i := range f.layout.results {
		if r := &f.layout.results[i]; r.formula == picked {
			value, _ := s.picker(r.parts[0]).result(group)
			size += len(value)
		}
	}
	return size
}

// fieldSlack covers a separator, a short name, and a number that is not long.
const fieldSlack = 512

func (f *Finisher) roomFor(row []byte, n int) ([]byte, error) {
	if cap(row)-len(row) < n+n/16+fieldSlack {
		return f.growRow(row, n)
	}
	return row, nil
}

func (f *Finisher) growRow(row []byte, n int) ([]byte, error) {
	if len(row)+n > f.maxRow {
		return nil, f.tooLong()
	}
	return f.row.Room(row, n+n/16+fieldSlack)
}

func (f *Finisher) tooLong() error {
	return fmt.Errorf("the results of one group take more than %s; raise -S", mem.FormatSize(int64(f.maxRow)))
}

func (f *Finisher) appendValue(row []byte, column int, value []byte, kind key.Kind) ([]byte, error) {
	row, err := f.roomFor(row, len(value))
	if err != nil {
		return nil, err
	}
	return f.writer.Field(row, column, value, f.kindIn(column, kind))
}

func (f *Finisher) kindIn(column int, kind key.Kind) key.Kind {
	if kind == key.Text && f.style.Numeric[column] {
		return key.Number
	}
	return kind
}

func (f *Finisher) appendResult(row []byte, column int, r *result, s *Store, group uint32) ([]byte, error) {
	row, err := f.roomFor(row, 0)
	if err != nil {
		return nil, err
	}
	var x *exact
	switch r.formula {
	case constant:
		return f.appendValue(row, column, r.text, key.Text)
	case picked:
		value, kind := s.picker(r.parts[0]).result(group)
		return f.appendValue(row, column, value, kind)
	case answered:
		return f.appendAnswer(row, column, r)
	case counted, difference:
		n := s.count(r.parts[0], group)
		if r.formula == difference {
			n -= min(n, s.count(r.parts[1], group))
		}
		start := f.writer.Open(row, column)
		if n < 10 && f.bare { // as it is where groups are many
			return append(start, '0'+byte(n)), nil
		}
		return f.endNumber(decimal.AppendUint(start, n), len(start))
	case total:
		adder := s.adder(r.parts[0])
		if coef, scale, ok := adder.short(group); ok && scale < fieldSlack/2 {
			start := f.writer.Open(row, column)
			if row = f.format.Append(start, coef, scale); f.bare && f.style.Round < 0 {
				return row, nil
			}
			return f.endNumber(row, len(start))
		}
		if adder.cells.At(group).places != 0 {
			x = adder.value(group, &f.calc)
		}
	case spread:
		x = s.spreadOf(r, group, &f.calc)
	default:
		if v, ok := s.statistic(r, group, &f.calc); ok {
			if row, err = f.roomFor(row, max(v.exp, -v.exp)/3); err != nil {
				return nil, err
			}
			start := f.writer.Open(row, column)
			return f.endNumber(v.append(start, f.format), len(start))
		}
	}
	return f.appendExact(row, column, x, false)
}

func (f *Finisher) appendAnswer(row []byte, column int, r *result) ([]byte, error) {
	a := &f.answers[f.layout.setIndex(r.parts[0])][r.answer]
	if a.isText {
		return f.appendValue(row, column, f.text[a.start:a.end], a.kind)
	}
	return f.appendExact(row, column, a.number, true)
}

// appendExact appends x, or null for nil.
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
	if row = x.append(row, f.format); trim {
		if f.style.Round >= 0 {
			row = f.format.Round(row, start, f.style.Round)
		}
		row = f.format.TrimZeros(row, start)
	}
	return f.endNumber(row, start)
}

// endNumber rounds the number in row[start:], and quotes it if it holds the separator.
func (f *Finisher) endNumber(row []byte, start int) ([]byte, error) {
	if f.style.Round >= 0 {
		row = f.format.Round(row, start, f.style.Round)
	}
	if f.bare {
		return row, nil
	}
	quoted, err := f.style.Schema.Dialect.AppendField(row, row[start:], key.Number)
	return append(quoted[:start], quoted[len(row):]...), err
}
