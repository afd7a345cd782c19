package agg

import (
	"encoding/binary"
	"math"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/job"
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

// ranks reports whether a filter keeps the best keys of each group, and not a count.
func (r *rows) ranks() bool { return len(r.orderBy) > 0 && r.choice != Unique }

// filterWidth returns the bytes that a filter keeps for a group.
func (r *rows) filterWidth() int {
	if r.ranks() {
		return int(min(max(r.n, 1), mostRanked)) * slab.SizeOf[uint64]()
	}
	return slab.SizeOf[int64]()
}

func (r *rows) filterShape(keyWidth int) slab.Shape {
	return slab.Shape{KeyWidth: keyWidth, StateWidth: r.filterWidth(), Reserve: keyReserve}
}

// A filter is one worker's part in sorting whole rows. For each key it remembers how many rows it has let
// through or, under --order-by, the first bytes of their best keys. A worker's rows come in input order, so
// one that is not among the best so far can never be chosen. Forgetting a key only lets more rows through.
type filter struct {
	*splitter
	env       *job.Env
	tableSize int
	table     *slab.Table // made at the first batch
	bypass    hashBypass

	groups             [slab.MaxStep]uint32
	passed             [slab.MaxStep]int
	sortKeys, payloads [slab.MaxStep][]byte
	chunk              *source.Chunk
	buffer             mem.Buffer
}

func (r *rows) newFilter(grant mem.Grant) *filter {
	f := &filter{splitter: r.newSplitter(), env: r.job.Env.ForStage(grant), tableSize: r.filterTable(grant)}
	f.buffer = mem.Buffer{Scope: grant.Scope, Permit: func() error { return f.chunk.Wait() }}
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
	if !f.filters() || pipeline.IsLong(b) || f.bypass.skips(len(keys)) {
		return f.passAll(len(keys)), nil
	}
	groupKeys := f.groupKeys(keys)
	if f.table == nil {
		if f.table, err = slab.NewTable(f.env.Memory, tablePurpose, f.tableSize, f.filterShape(slab.WidthFor(groupKeys))); err != nil {
			return nil, err
		}
		applyRunLimit(f.env, f.table)
		f.bypass.worthwhile = min(worthwhileGroups(f.in, b, f.env.Workers), f.table.Capacity())
	}
	passed = f.passed[:0]
	for at := 0; at < len(keys); {
		groups, before := f.groups[:min(len(keys)-at, f.table.Step())], f.table.Len()
		f.table.Lookup(groupKeys[at:at+len(groups)], groups)
		if f.ranks() {
			passed = f.passBest(passed, at, groups, keys, groupKeys)
		} else {
			passed = f.passFirst(passed, at, groups)
		}
		f.bypass.observeStep(groups, before, f.table.Len())
		if f.table.Full() {
			f.table.Reset(f.table.Len())
		}
		at += len(groups)
	}
	return passed, f.table.Err()
}

func (f *filter) passAll(n int) []int {
	for i := range n {
		f.passed[i] = i
	}
	return f.passed[:n]
}

func (f *filter) passFirst(passed []int, at int, groups []uint32) []int {
	counts, most := slab.FieldOf[int64](f.table.Slab, f.table.KeyWidth()), f.n
	if f.choice == Unique {
		most = 2 // the second tells that the first is not alone
	}
	for i, group := range groups {
		if count := counts.At(group); *count < most {
			*count++
			passed = append(passed, at+i)
		}
	}
	return passed
}

// passBest keeps, for each group, the scores of its best rows so far: the worst first, and 0 for none.
// A score is the first word of a row's order, inverted where the least is the best.
func (f *filter) passBest(passed []int, at int, groups []uint32, keys, groupKeys [][]byte) []int {
	const scoreSize = 8
	scores := slab.FieldOf[uint64](f.table.Slab, f.table.KeyWidth())
	for i, group := range groups {
		order := keys[at+i][len(groupKeys[at+i]):]
		score, worst := swar.Load(order), *scores.At(group)
		// The tail takes the later of two equal rows. The head takes it only if its score may hide a better key.
		beats := score >= worst
		if f.choice == Head {
			score = math.MaxUint64 - score
			beats = score > worst || score == worst && (len(order) > scoreSize || score == 0)
		}
		if !beats {
			continue
		}
		passed = append(passed, at+i)
		best := scores.Array(group, max(int(f.n), 1))
		place := 1
		for ; place < len(best) && best[place] < score; place++ {
			best[place-1] = best[place]
		}
		best[place-1] = score
	}
	return passed
}
