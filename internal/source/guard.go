package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"sort"

	"github.com/xsort/xsort/internal/coverage"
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
	selection *selection
	inputs    inputList
	columns   []guardedColumn
	use       guard.Use
	checksKey bool // disorder may come from a column's spelling
	wholeRow  bool // the user has named no key, so a modifier has no place to go
}

type guardedColumn struct {
	spec       key.Spec
	use        guard.Use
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

// newOrderGuard lists those of the ordered columns that have no type. The extremes come first among them.
func newOrderGuard(s *selection, inputs inputList, r Request, ordered keyList) *orderGuard {
	g := &orderGuard{selection: s, inputs: inputs, use: r.Use, checksKey: r.OrderedKey, wholeRow: r.OrderedKey && len(r.Keys) > 0 && len(r.Keys[0]) == 0}
	for i, spec := range ordered.specs {
		column := guardedColumn{spec: spec, use: r.Use, slot: ordered.slots[i], list: -1}
		if i < len(r.Extremes) {
			column.use = guard.TakesLeast
		}
		if spec.Typed() || len(g.columns) >= len(r.Extremes)+guardedParts {
			continue
		}
		for k := 0; k < len(s.keys) && column.list < 0; k++ {
			if part := slices.Index(s.keys[k].specs, spec); part >= 0 {
				column.list, column.part = k, part
			}
		}
		g.columns = append(g.columns, column)
	}
	return g
}

// memory returns the heap that one reader takes for its census.
func (g *orderGuard) memory() int { return len(g.columns) * guard.CounterMemory }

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
	s, columns := &c.census, c.in.selection.guard.columns
	if s.counters == nil {
		s.counters = make([]guard.Counter, len(columns))
	}
	for i := range s.counters {
		s.counters[i].Reset()
		s.counters[i].Trim = columns[i].spec.Trim
	}
	s.before, s.firstRow, s.counted = c.queue.counts.soFar().Census, nil, false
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
func (g *orderGuard) needsCensus(i *input, l *layout) bool {
	return len(g.columns) > 0 && !l.opaque && i.census == nil
}

// guardRows counts the decoded rows that have been picked, and one more if that is out of order. It
// returns the end of those that may be handed out.
func (c *Chunk) guardRows(from, to int) int {
	if !c.in.selection.guard.needsCensus(c.input, c.layout) {
		return to
	}
	next, end := from, to
	if c.err != nil {
		end++
	}
	if c.in.selection.check != Unchecked && !c.hasTurn && !c.census.counted && next < end {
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

// count adds some of the decoded rows to the census. justEncoded says that the encoders started at the first of them.
func (c *Chunk) count(from, to int, justEncoded bool) {
	place := func(row int) guard.Place {
		where := c.decoder.where(from + row)
		return guard.Place{Input: c.input.index, Line: where.Line, Origin: where.Origin}
	}
	for i := range c.in.selection.guard.columns {
		column := &c.in.selection.guard.columns[i]
		if from == to || c.census.before != nil && c.census.before.column(i).IsText() {
			continue
		}
		b := guard.Batch{Values: c.decoder.rows.Cols[column.slot][from:to], Format: c.format}
		if c.decoder.rows.Kinds != nil {
			b.Kinds = c.decoder.rows.Kinds[column.slot][from:to]
		}
		if column.use == guard.TakesLeast && b.StartsWithNumber() {
			continue
		}
		if justEncoded && column.list >= 0 && (column.list > 0 || !c.decoder.keyed) {
			b.Others = c.decoder.keys.encoders[column.list].Others(column.part)
		}
		c.census.counters[i].Add(b, place)
		c.census.counted = true
	}
}

// earlyRow returns the one of those decoded rows that is on earlyLine, or -1.
func (c *Chunk) earlyRow(from, to int) int {
	if c.input != c.in.table.lead || c.census.pastEarlyLine || from == to {
		return -1
	}
	line := func(row int) int64 { return c.decoder.where(row).Line }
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
	census := c.queue.counts.soFar().Census.plus(c.census.sum())
	for i := range c.in.selection.guard.columns {
		if column := census.column(i); column.Overwhelming() {
			return c.in.selection.guard.judgeColumn(i, column)
		}
	}
	return nil
}

// blameSpelling replaces the chunk's error, if it is disorder, with a refusal of the key's values up to
// that row, if there is one: the rows may well be in the order that the user means. The chunk has the turn.
func (c *Chunk) blameSpelling(err error) error {
	if _, ok := errors.AsType[*DisorderError](err); !ok || !c.in.selection.guard.checksKey {
		return err
	}
	own := c.census.sum()
	if c.order.failure != nil && c.census.firstRow != nil {
		own = c.census.firstRow
	}
	return cmp.Or(c.in.selection.guard.judge(c.queue.counts.soFar().Census.plus(own)), err)
}

// judge returns the refusal of the first guarded column that has one.
func (g *orderGuard) judge(census *Census) error {
	for i := range g.columns {
		if err := g.judgeColumn(i, census.column(i)); err != nil {
			return err
		}
	}
	return nil
}

func (g *orderGuard) judgeColumn(i int, census *guard.Census) error {
	column := g.columns[i]
	refusal := census.Judge(column.spec, column.use, g.selection.view.schema.Numbers)
	if refusal == nil {
		return nil
	}
	where := Where{Line: refusal.Place.Line, Origin: refusal.Place.Origin}
	if index := refusal.Place.Input; index >= 0 && index < len(g.inputs) {
		where.Name = g.inputs[index].name
	}
	if g.wholeRow {
		return where.Errorf("%w (with no --by, a modifier goes in --types COLUMN:MODIFIER)", g.selection.columnError(column.slot, refusal))
	}
	if column.use == guard.TakesLeast {
		return where.Errorf("%w (a modifier goes last, as in max:day:date or argmax:day:price:date)", g.selection.columnError(column.slot, refusal))
	}
	return where.Wrap(g.selection.columnError(column.slot, refusal))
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
func (g *orderGuard) storedAs(column guardedColumn) storedCensus {
	return storedCensus{Column: column.spec.Column, Trim: column.spec.Trim, Least: column.use == guard.TakesLeast}
}

// loadCensus returns what the records of a raw input say of the guarded columns, or nil if one of them says too little.
func (g *orderGuard) loadCensus(i *input, ledger *coverage.Ledger) (total *Census) {
	for _, body := range ledger.Censuses(i.index) {
		var list []storedCensus
		if json.Unmarshal(body, &list) != nil {
			return nil
		}
		census := new(Census)
		for _, column := range g.columns {
			want := g.storedAs(column)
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

// load spares the count of the raw files whose keys the job takes as they are. If those are all
// its inputs, the verdict is known at once.
func (g *orderGuard) load(t *table, ledger *coverage.Ledger) error {
	if len(g.columns) == 0 || g.selection.view.plan != nil { // a stored census has the rows that a filter drops
		return nil
	}
	var total *Census
	for _, i := range g.inputs {
		if i.segments == 1 && !i.opaque() && slices.Equal(i.header.Order, g.selection.keyOrder) && t.meansTheSame(i.header) {
			i.census = g.loadCensus(i, ledger)
		}
		total = total.plus(i.census)
	}
	if slices.ContainsFunc(g.inputs, func(i *input) bool { return i.census == nil }) {
		return nil
	}
	return g.judge(total)
}

// finish passes the verdict on all rows, and leaves their census for a raw output to record.
func (g *orderGuard) finish(counted *Census, ledger *coverage.Ledger) error {
	if len(g.columns) == 0 {
		return nil
	}
	total := counted
	for _, i := range g.inputs {
		if i.census == nil && ledger.HasStates(i.index) {
			i.census = g.loadCensus(i, ledger)
		}
		total = total.plus(i.census)
	}
	if err := g.judge(total); err != nil || ledger == nil {
		return err
	}
	if g.use != guard.Sorts { // the output has only some of the rows
		return nil
	}
	list := make([]storedCensus, len(g.columns))
	for i, column := range g.columns {
		list[i] = g.storedAs(column)
		list[i].Census = total.column(i).At(0)
	}
	body, err := json.Marshal(list)
	ledger.SetCensus(body)
	return err
}
