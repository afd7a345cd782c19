package agg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source"
)

// A stateBatch is some rows, or records of states, with the keys of their groups.
type stateBatch = pipeline.GroupBatch[stateRows]

type stateRows struct {
	values  *state.Rows // or else:
	records [][]byte
	stored  *source.Batch // where the records come from, if that is a file
	reading *state.Reading
}

// step returns how many of the rows a slab may take at a time.
func (r *stateRows) step(s *slab.Slab) int {
	if r.values == nil {
		return s.Step()
	}
	return min(s.Step(), r.values.Step())
}

// An intake turns one worker's batches of input into those of the operations.
type intake struct {
	rows     state.Rows
	accepted *rawfile.Header // the last header of states
	reading  *state.Reading
	noKeys   [slab.MaxStep][]byte
}

// prepare checks a batch. If the job hashes values, they stand in for the keys of rows.
func (t *intake) prepare(r *results, from *source.Batch, b *stateBatch) error {
	if from.Opaque != nil {
		return t.prepareStored(r, from, b)
	}
	rows := &t.rows
	b.Rows = stateRows{values: rows}
	rows.Values, rows.Kinds, rows.Keys = from.Values, from.Kinds, from.Keys
	rows.Numbers, rows.NumberText, rows.Format = from.Numbers, from.NumberText, from.Format
	switch {
	case r.keyed:
		b.Keys, rows.Keys = from.Keys[0], from.Keys[1:]
	case r.keyValue >= 0:
		b.Keys = from.Values[r.keyValue]
	default:
		b.Keys = t.noKeys[:from.Len()]
	}
	if r.layout.Unordered() {
		rows.Pos = unorderedPositions[:from.Len()]
	} else if r.layout.Positional() {
		rows.Pos = positions(rows.Pos, from)
	}
	if row, err := r.layout.Check(rows, from.Len(), b.Wait); err != nil {
		return cmp.Or(b.Wait(), from.Errorf(row, "%w", err))
	}
	b.Long = b.Long || rows.Huge()
	return nil
}

func (t *intake) prepareStored(r *results, from *source.Batch, b *stateBatch) (err error) {
	where := source.Where{Name: r.in.Name(from.Input())}
	if from.Opaque != t.accepted {
		if t.reading, err = r.accepts(from.Opaque); err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
		t.accepted = from.Opaque
	}
	b.Keys, b.Rows = from.Keys[0], stateRows{records: from.Rows, stored: from, reading: t.reading}
	if t.reading.OtherRelease || b.Long {
		if err := b.Wait(); err != nil {
			return err
		}
	}
	if t.reading.OtherRelease {
		b.Keys, err = r.rekeyer.Keys(from.Opaque, b.Keys, from.Rows, r.job.Env.MaxRow())
	}
	if err == nil {
		b.Keys, err = t.reading.Keys(b.Keys)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}

// mergeStored adds records that have been in a file. Those of an input take its place in the order.
func mergeStored(store *state.Store, b *stateBatch, from int, groups []uint32) error {
	input := b.Rows.stored
	for i, group := range groups {
		origin := state.Origin{Reading: b.Rows.reading, Wait: b.Wait}
		if input != nil && store.Unordered() {
			origin.Pos = state.UnorderedPos
		} else if input != nil {
			origin.Pos = input.Pos(from + i)
		}
		err := store.MergeStored(b.Rows.records[from+i], group, origin)
		if err != nil && input != nil {
			return cmp.Or(b.Wait(), input.Errorf(from+i, "%w", err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

var unorderedPositions = slices.Repeat([]uint64{state.UnorderedPos}, slab.MaxStep)

// positions numbers a batch's rows in input order. Every row moves the input's position on by one at least.
func positions(dst []uint64, b *source.Batch) []uint64 {
	first := b.Pos(0)
	dst = slices.Grow(dst[:0], b.Len())[:b.Len()]
	for i := range dst {
		dst[i] = first + uint64(i)
	}
	return dst
}
