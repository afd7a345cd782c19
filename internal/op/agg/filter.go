package agg

import (
	"encoding/binary"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/swar"
)

// mostRanked is the largest N for which a filter remembers the best keys of --order-by: four cache lines for a group.
const mostRanked = 32

// filters reports whether some rows can be known, before the sort, not to be chosen.
func (r *rows) filters() bool {
	switch {
	case r.job.Env.KeepRuns != "" || r.choice == Repeated: // kept runs hold every row
		return false
	case r.choice == Unique:
		return true
	case len(r.orderBy) > 0:
		return r.n <= mostRanked
	}
	return r.choice == Head
}

// ranks reports whether a filter judges rows by their keys of --order-by, and not by their places.
func (r *rows) ranks() bool { return len(r.orderBy) > 0 && r.choice != Unique }

// remembered returns how many rows of a group a filter must know of to drop a further one.
func (r *rows) remembered() int64 {
	if r.choice == Unique {
		return 2 // the second tells that the first is not alone
	}
	return r.n
}

// sharesFilters reports whether there are few enough such rows for tables of their scores.
func (r *rows) sharesFilters() bool { return r.filters() && r.remembered() <= mostRanked }

// scoresPerGroup returns the most words that a filter keeps for a group: a score for each such row, or else their count.
func (r *rows) scoresPerGroup() int {
	if r.sharesFilters() {
		return max(int(r.remembered()), 1)
	}
	return 1
}

func (r *rows) filterWidth() int { return r.scoresPerGroup() * slab.SizeOf[uint64]() }

// A filterStage drops rows that cannot be chosen, before they are sorted. Its tables have, for each key, the scores
// of the best rows so far, and a row that does not beat the worst of them is dropped. Forgetting a key only lets more
// rows through. As with states, a worker's private table comes first, and each step is skipped while it does not pay.
type filterStage struct {
	tableMaker
	job    *rows
	shared *sharedTables // nil where the workers are few
}

func (r *rows) newFilterStage(grant mem.Grant) *filterStage {
	// Rows cannot wait for a later batch as states do, so this leaves a few of them for each lock.
	const mostPartitions = slab.MaxStep / 8
	s := &filterStage{job: r, tableMaker: tableMaker{
		env: r.job.Env.ForStage(grant), memory: r.divideTables(grant, r.leastFilterTable(), usualPrivateShare, mostPartitions),
		stateWidth: r.filterWidth(), reserve: keyReserve,
	}}
	if !r.sharesFilters() {
		s.memory = tableMemory{private: s.memory.private + wholePagesIn(s.memory.partitions*s.memory.shared/grant.Workers)}
	}
	s.shared = s.newShared()
	if s.shared == nil && !r.ranks() {
		s.stateWidth = slab.SizeOf[uint64]() // only a count
	}
	return s
}

// A filter is one worker's part in the stage.
type filter struct {
	*splitter
	stage *filterStage

	private                     stateTable // made at the first batch
	round                       round
	privateBypass, sharedBypass hashBypass

	// These describe a batch.
	rowKeys  [][]byte // of the groups
	stepKeys [][]byte
	scores   [slab.MaxStep]uint64
	tieLoses [slab.MaxStep]bool // to an earlier row
	passes   [slab.MaxStep]bool
	passed   [slab.MaxStep]int
	groups   [slab.MaxStep]uint32
	added    int // keys that were new to the shared tables

	sortKeys, payloads [slab.MaxStep][]byte
	chunk              *source.Chunk
	buffer             mem.Buffer
}

func (s *filterStage) newFilter(worker int) *filter {
	f := &filter{splitter: s.job.newSplitter(), stage: s}
	f.buffer = mem.Buffer{Scope: s.env.Memory, Permit: func() error { return f.chunk.Wait() }}
	if s.shared != nil {
		f.round, f.stepKeys = s.shared.newRound(worker, slab.MaxStep), make([][]byte, slab.MaxStep)
	}
	return f
}

// add is a pipeline.AddFunc.
func (f *filter) add(builder *mergesort.Builder, c *source.Chunk, b *source.Batch) error {
	f.chunk = c
	keys := f.sortKeysOf(b)
	passed, err := f.pass(b, keys)
	if err != nil || len(passed) == 0 {
		return err
	}
	payloads := f.payloads[:len(passed)]
	for i, row := range passed {
		f.sortKeys[i], payloads[i] = keys[row], b.Rows[row]
	}
	if f.rowIsKey {
		clear(payloads)
	}
	if f.reorders {
		defer f.buffer.Reset()
		if err := f.prependPositions(payloads, passed, b.Pos(0)); err != nil {
			return err
		}
	}
	return builder.AddBatch(f.sortKeys[:len(passed)], payloads)
}

// prependPositions replaces each payload by a copy behind the position of its row.
func (f *filter) prependPositions(payloads [][]byte, rows []int, first uint64) error {
	size := posSize * len(payloads)
	for _, payload := range payloads {
		size += len(payload)
	}
	packed, err := f.buffer.Grow(f.buffer.Reset(), size)
	if err != nil {
		return err
	}
	for i, row := range rows {
		start := len(packed)
		packed = binary.LittleEndian.AppendUint64(packed, first+uint64(row))
		packed = append(packed, payloads[i]...)
		payloads[i] = packed[start:]
	}
	return nil
}

// pass returns the rows of a batch that may be chosen.
func (f *filter) pass(b *source.Batch, keys [][]byte) (passed []int, err error) {
	passed = f.passed[:len(keys)]
	for i := range passed {
		passed[i] = i
	}
	skipsPrivate := f.privateBypass.skips(len(keys))
	skipsShared := f.stage.shared == nil || f.sharedBypass.skips(len(keys))
	if !f.filters() || pipeline.IsLong(b) || skipsPrivate && skipsShared {
		return passed, nil
	}
	f.rowKeys = f.groupKeys(keys)
	if f.private.Table == nil {
		if err := f.makePrivateTable(b); err != nil {
			return nil, err
		}
	}
	if f.ranks() {
		f.scoreOrders(keys)
	}
	if !skipsPrivate {
		if passed, err = f.passPrivate(len(keys)); err != nil {
			return nil, err
		}
	}
	if skipsShared || len(passed) == 0 {
		return passed, nil
	}
	return f.passShared(passed, b.Pos(0))
}

func (f *filter) makePrivateTable(first *source.Batch) (err error) {
	s := f.stage
	s.chooseKeyWidth(f.rowKeys)
	if f.private, err = s.newPrivate(); err != nil {
		return err
	}
	f.privateBypass.worthwhile = min(worthwhileGroups(f.in, first, s.env.Workers, usualRowsPerGroup), f.private.Capacity())
	f.sharedBypass.worthwhile = min(worthwhileGroups(f.in, first, 1, usualRowsPerGroup), s.capacity())
	return nil
}

// scoreOrders scores each row by the first word of its key of --order-by. The best has the highest score.
func (f *filter) scoreOrders(keys [][]byte) {
	const scoreSize = 8
	for i, k := range keys {
		order := k[len(f.rowKeys[i]):]
		f.scores[i] = swar.Load(order)
		if f.choice == Head {
			f.scores[i] = ^f.scores[i]
		}
		// The tail takes the later of two equal rows. Equal scores are equal keys only if those are short, and 0 is also no row.
		f.tieLoses[i] = f.choice == Head && len(order) <= scoreSize && f.scores[i] != 0
	}
}

// passPrivate returns those of a batch's n rows that pass the private table. A worker's rows come in input order,
// so without --order-by it only has to count them.
func (f *filter) passPrivate(n int) (passed []int, err error) {
	table, ranks, most := f.private, f.ranks(), uint64(f.remembered())
	scores, perGroup := slab.FieldOf[uint64](table.Slab, table.KeyWidth()), f.scoresPerGroup()
	passed = f.passed[:0]
	for at := 0; at < n; at += table.Step() {
		groups, before := f.groups[:min(n-at, table.Step())], table.Len()
		table.Lookup(f.rowKeys[at:at+len(groups)], groups)
		for i, group := range groups {
			row, count := at+i, scores.At(group)
			switch {
			case ranks && enterScore(scores.Array(group, perGroup), f.scores[row], f.tieLoses[row]):
				passed = append(passed, row)
			case !ranks && *count < most:
				*count++
				passed = append(passed, row)
			}
		}
		f.privateBypass.observeStep(groups, before, table.Len())
		if table.Full() {
			table.Reset(table.Len())
		}
	}
	return passed, table.Err()
}

// passShared returns those of some rows that pass the shared tables. first is the position of the batch.
// Workers come in any order there, so a tie cannot be decided, and without --order-by the earliest row is the best.
func (f *filter) passShared(rows []int, first uint64) (passed []int, err error) {
	keys := f.stepKeys[:len(rows)]
	for i, row := range rows {
		keys[i] = f.rowKeys[row]
		if !f.ranks() {
			f.scores[row] = ^(first + uint64(row))
		}
	}
	f.round.items.Sort(0, f.private.HashKeys(keys))
	f.added = 0
	err = f.round.visit(func(table stateTable, items []uint32) error { return f.enterShared(table, rows, items) }, nil)
	f.round.observe(&f.sharedBypass, len(rows), f.added)
	passed = rows[:0]
	for i, row := range rows {
		if f.passes[i] {
			passed = append(passed, row)
		}
	}
	return passed, err
}

// enterShared sets passes for some items, which are places in rows.
func (f *filter) enterShared(table stateTable, rows []int, items []uint32) error {
	scores, perGroup := slab.FieldOf[uint64](table.Slab, table.KeyWidth()), f.scoresPerGroup()
	for step := range slices.Chunk(items, table.Step()) {
		keys, before := f.stepKeys[:len(step)], table.Len()
		for i, item := range step {
			keys[i] = f.rowKeys[rows[item]]
		}
		table.LookupFor(f.private.Table, keys, f.groups[:len(step)])
		for i, item := range step {
			f.passes[item] = enterScore(scores.Array(f.groups[i], perGroup), f.scores[rows[item]], false)
		}
		f.added += table.Len() - before
		if table.Full() {
			f.round.empty(table)
		}
	}
	return table.Err()
}

// enterScore puts a score among the best of a group, and reports whether it is one of them. They are in order,
// the worst first, and 0 stands for none.
func enterScore(best []uint64, score uint64, tieLoses bool) bool {
	if score < best[0] || score == best[0] && tieLoses {
		return false
	}
	place := 1
	for ; place < len(best) && best[place] < score; place++ {
		best[place-1] = best[place]
	}
	best[place-1] = score
	return true
}
