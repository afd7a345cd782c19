package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"sort"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
)

// This file guards the order of columns with no type. Each chunk takes a census of them, which travels
// in its Counts: so it is added up in input order, kept by a checkpoint, and judged by Finish.

const (
	// guardedParts bounds the memory for a key of very many columns, such as a whole row.
	guardedParts = 64
	// earlyLine is where, in the first input, a column that is beyond doubt is refused without reading on.
	earlyLine = 10_000
)

// An orderGuard is the columns that a job has to judge.
type orderGuard struct {
	columns   []guardedColumn
	use       guard.Use
	checksKey bool // disorder may come from a column's spelling
	wholeRow  bool // the user has named no key, so a modifier has no place to go
}

type guardedColumn struct {
	spec       key.Spec
	slot       int
	list, part int // of a key that is made of it with no type; list is -1 if there is none
}

// A Census has that of each guarded column. Nil is that of no rows. It never changes once made.
type Census struct{ Columns []guard.Census }

func (c *Census) column(i int) *guard.Census {
	if c == nil || i >= len(c.Columns) {
		return new(guard.Census)
	}
	return &c.Columns[i]
}

func (c *Census) plus(d *Census) *Census {
	if c == nil || d == nil {
		return cmp.Or(c, d)
	}
	sum := &Census{make([]guard.Census, max(len(c.Columns), len(d.Columns)))}
	for i := range sum.Columns {
		sum.Columns[i] = c.column(i).Plus(*d.column(i))
	}
	return sum
}

// resolveGuard lists those of the ordered columns that have no type.
func (in *Input) resolveGuard(r Request, ordered keyList) {
	g := orderGuard{use: r.Use, checksKey: r.OrderedKey, wholeRow: r.OrderedKey && len(r.Keys) > 0 && len(r.Keys[0]) == 0}
	for i, spec := range ordered.specs {
		if spec.Typed() || r.Use != guard.TakesLeast && len(g.columns) == guardedParts {
			continue
		}
		column := guardedColumn{spec: spec, slot: ordered.slots[i], list: -1}
		for k := 0; k < len(in.keys) && column.list < 0; k++ {
			if part := slices.Index(in.keys[k].specs, spec); part >= 0 {
				column.list, column.part = k, part
			}
		}
		g.columns = append(g.columns, column)
	}
	in.guard = g
}

// guardMemory returns the heap that one reader takes for its census.
func (in *Input) guardMemory() int { return len(in.guard.columns) * guard.CounterMemory }

// A chunkCensus counts the guarded columns of a reader's chunks.
type chunkCensus struct {
	counters []guard.Counter
	before   *Census // of some chunks before this one
	firstRow *Census // set where the first row may turn out to be out of order
	counted  bool
	// pastEarlyLine stays set, since a reader's chunks come in input order.
	pastEarlyLine bool
}

// beginCensus gets ready for a new chunk.
func (c *Chunk) beginCensus() {
	s, columns := &c.census, c.in.guard.columns
	if s.counters == nil {
		s.counters = make([]guard.Counter, len(columns))
	}
	for i := range s.counters {
		s.counters[i].Reset()
		s.counters[i].Trim = columns[i].spec.Trim
	}
	s.before, s.firstRow, s.counted = c.lane.census(), nil, false
}

// census returns that of the chunks that are done, up to the first that is not.
func (l *lane) census() *Census {
	l.countsMu.Lock()
	defer l.countsMu.Unlock()
	return l.counts.Census
}

// sum returns the census of the chunk's rows so far.
func (s *chunkCensus) sum() *Census {
	if !s.counted {
		return nil
	}
	sum := &Census{make([]guard.Census, len(s.counters))}
	for i := range s.counters {
		sum.Columns[i] = s.counters[i].Census()
	}
	return sum
}

// needsCensus reports whether the rows of an input have to be counted.
func (in *Input) needsCensus(i *input, l *layout) bool {
	return len(in.guard.columns) > 0 && !l.opaque && i.census == nil
}

// guardRows counts the scanned rows that have been picked, and one more if that is out of order. It
// returns the end of those that may be handed out.
func (c *Chunk) guardRows(from, to int) int {
	if !c.in.needsCensus(c.input, c.layout) {
		return to
	}
	next, end := from, to
	if c.err != nil {
		end++
	}
	if c.in.check != Unchecked && !c.hasTurn && !c.census.counted && next < end {
		c.count(next, next+1, false)
		c.census.firstRow = c.census.sum()
		next++
	}
	if row := c.earlyRow(from, to); row >= 0 {
		c.count(next, row+1, false)
		if err := c.judgeEarly(); err != nil {
			c.err = err
			return row
		}
		next = row + 1
	}
	c.count(next, end, next == from)
	return to
}

// count adds some of the scanned rows to the census. justEncoded says that the encoders started at the first of them.
func (c *Chunk) count(from, to int, justEncoded bool) {
	place := func(row int) guard.Place {
		where := c.where(c.locate(from + row))
		return guard.Place{Input: c.input.index, Line: where.Line, Origin: where.Origin}
	}
	for i := range c.in.guard.columns {
		column := &c.in.guard.columns[i]
		if from == to || c.census.before != nil && c.census.before.column(i).IsText() {
			continue
		}
		b := guard.Batch{Values: c.scanned.Cols[column.slot][from:to], Format: c.numbersIn}
		if c.scanned.Kinds != nil {
			b.Kinds = c.scanned.Kinds[column.slot][from:to]
		}
		if c.in.guard.use == guard.TakesLeast && b.StartsWithNumber() {
			continue
		}
		if justEncoded && column.list >= 0 && (column.list > 0 || !c.keyed) {
			b.Others = c.encoders[column.list].Others(column.part)
		}
		c.census.counters[i].Add(b, place)
		c.census.counted = true
	}
}

// earlyRow returns the one of those scanned rows that is on earlyLine, or -1.
func (c *Chunk) earlyRow(from, to int) int {
	if c.input != c.in.lead || c.census.pastEarlyLine || from == to {
		return -1
	}
	line := func(row int) int64 { return c.where(c.locate(row)).Line }
	if c.census.pastEarlyLine = line(from) > earlyLine; c.census.pastEarlyLine || line(to-1) < earlyLine {
		return -1
	}
	row := from + sort.Search(to-from, func(i int) bool { return line(from+i) >= earlyLine })
	if line(row) != earlyLine {
		return -1
	}
	return row
}

// judgeEarly waits for the rows before the chunk, and refuses a column that they and the chunk's leave in no doubt.
func (c *Chunk) judgeEarly() error {
	if err := c.Wait(); err != nil {
		return err
	}
	census := c.lane.census().plus(c.census.sum())
	for i := range c.in.guard.columns {
		if column := census.column(i); column.Overwhelming() {
			return c.in.judgeColumn(i, column)
		}
	}
	return nil
}

// blameSpelling replaces the chunk's error, if it is disorder, with a refusal of the key's values up to
// that row, if there is one: the rows may well be in the order that the user means. The chunk has the turn.
func (c *Chunk) blameSpelling(err error) error {
	if _, ok := errors.AsType[*DisorderError](err); !ok || !c.in.guard.checksKey {
		return err
	}
	own := c.census.sum()
	if c.order.failure != nil && c.census.firstRow != nil {
		own = c.census.firstRow
	}
	return cmp.Or(c.in.judge(c.lane.census().plus(own)), err)
}

// judge returns the refusal of the first guarded column that has one.
func (in *Input) judge(census *Census) error {
	for i := range in.guard.columns {
		if err := in.judgeColumn(i, census.column(i)); err != nil {
			return err
		}
	}
	return nil
}

func (in *Input) judgeColumn(i int, census *guard.Census) error {
	column := in.guard.columns[i]
	refusal := census.Judge(column.spec, in.guard.use, in.schema.Numbers)
	if refusal == nil {
		return nil
	}
	where := Where{Line: refusal.Place.Line, Origin: refusal.Place.Origin}
	if index := refusal.Place.Input; index >= 0 && index < len(in.inputs) {
		where.Name = in.inputs[index].name
	}
	if in.guard.wholeRow {
		return where.Errorf("%w (with no --by, a modifier goes in --types COLUMN:MODIFIER)", in.columnError(column.slot, refusal))
	}
	return where.Wrap(in.columnError(column.slot, refusal))
}

// A storedCensus is that of one column, as a raw file records it. So files that are merged by their
// stored keys or states, whole or in parts, get the verdict of all the rows that they were made from.
type storedCensus struct {
	Column string
	Trim   bool `json:",omitempty"`
	Least  bool `json:",omitempty"` // taken for guard.TakesLeast, which leaves numbers out
	guard.Census
}

// storedAs returns an empty census under the name of a guarded column.
func (in *Input) storedAs(column guardedColumn) storedCensus {
	return storedCensus{Column: column.spec.Column, Trim: column.spec.Trim, Least: in.guard.use == guard.TakesLeast}
}

// loadCensus returns what the records of a raw input say of the guarded columns, or nil if one of them says too little.
func (in *Input) loadCensus(i *input) (total *Census) {
	for _, body := range in.ledger.Censuses(i.index) {
		var list []storedCensus
		if json.Unmarshal(body, &list) != nil {
			return nil
		}
		census := new(Census)
		for _, column := range in.guard.columns {
			want := in.storedAs(column)
			at := slices.IndexFunc(list, func(s storedCensus) bool {
				return s.Column == want.Column && s.Trim == want.Trim && s.Least == want.Least
			})
			if at < 0 || !list[at].Valid() {
				return nil
			}
			census.Columns = append(census.Columns, list[at].At(i.index))
		}
		total = total.plus(census)
	}
	return total
}

// loadCensuses spares the count of the raw files whose keys the job takes as they are. If those are all
// its inputs, the verdict is known at once.
func (in *Input) loadCensuses() error {
	if len(in.guard.columns) == 0 {
		return nil
	}
	var total *Census
	for _, i := range in.inputs {
		if i.segments == 1 && !i.opaque() && slices.Equal(i.header.Order, in.keyOrder) && in.meansTheSame(i.header) {
			i.census = in.loadCensus(i)
		}
		total = total.plus(i.census)
	}
	if slices.ContainsFunc(in.inputs, func(i *input) bool { return i.census == nil }) {
		return nil
	}
	return in.judge(total)
}

// finishCensus passes the verdict on all rows, and leaves their census for a raw output to record.
func (in *Input) finishCensus(counted *Census) error {
	if len(in.guard.columns) == 0 {
		return nil
	}
	total := counted
	for _, i := range in.inputs {
		if i.census == nil && in.ledger.HasStates(i.index) {
			i.census = in.loadCensus(i)
		}
		total = total.plus(i.census)
	}
	if err := in.judge(total); err != nil || in.ledger == nil {
		return err
	}
	if use := in.guard.use; use != guard.Sorts && use != guard.TakesLeast { // the output has only some of the rows
		return nil
	}
	list := make([]storedCensus, len(in.guard.columns))
	for i, column := range in.guard.columns {
		list[i] = in.storedAs(column)
		list[i].Census = total.column(i).At(0)
	}
	body, err := json.Marshal(list)
	in.ledger.SetCensus(body)
	return err
}
