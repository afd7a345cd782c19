package diff

import (
	"cmp"
	"fmt"
	"math"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
)

// A keyedReducer settles the group of a key, which has one row of either side or of both, in any order.
type keyedReducer struct {
	*settler
	open    keyGroup
	buffers [2]mem.Buffer
}

// A keyGroup is what has been seen of a key.
type keyGroup struct {
	pair      [2]record // the first to arrive of each side, or nil
	positions [2]lowestTwo
	settled   bool
	failure   error
}

// lowestTwo are the two lowest of some positions.
type lowestTwo struct{ first, second uint64 }

const nowhere = math.MaxUint64

func (l *lowestTwo) add(position uint64) {
	l.first, l.second = min(l.first, position), min(l.second, max(l.first, position))
}

func newKeyedReducer(s *settler) *keyedReducer {
	r := &keyedReducer{settler: s, buffers: [2]mem.Buffer{s.buffer, s.buffer}}
	r.Close()
	return r
}

func (r *keyedReducer) Whole(b *batch, bounds []int) (err error) {
	for g, to := range bounds[1:] {
		from := bounds[g]
		first, last := record(b.Rows[from]), record(b.Rows[to-1])
		var pair [2]record
		pair[first.side()], pair[last.side()] = first, last
		if (first[0]|last[0])&failureFlag == 0 && to-from == 1+(first.side()^last.side()) {
			err = r.settle(pair)
		} else if err = r.Extend(nil, b, from, to); err == nil {
			err = r.Finish(nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *keyedReducer) Extend(_ []byte, b *batch, from, to int) error {
	g := &r.open
	for _, row := range b.Rows[from:to] {
		rec := record(row)
		if rec[0]&failureFlag != 0 {
			g.failure = cmp.Or(g.failure, r.out.faults.ofInputs[rec.side()])
			continue
		}
		g.positions[rec.side()].add(rec.position())
		if err := r.hold(rec); err != nil {
			return err
		}
	}
	return nil
}

// hold keeps the first record of a side. A long one that completes the pair is settled at once, since there is room
// for only one copy.
func (r *keyedReducer) hold(rec record) (err error) {
	g, side := &r.open, rec.side()
	switch {
	case g.pair[side] != nil || g.settled:
	case len(rec) > text.BatchBytes && g.pair[1-side] != nil:
		pair := g.pair
		pair[side], g.settled = rec, true
		return r.settle(pair)
	default:
		g.pair[side], err = r.buffers[side].Copy(rec)
	}
	return err
}

func (r *keyedReducer) MoveTo(carry pipeline.Reducer[[][]byte], _ []byte) error {
	defer r.Close()
	to := carry.(*keyedReducer)
	to.open.failure = cmp.Or(to.open.failure, r.open.failure)
	for side, rec := range r.open.pair {
		if rec == nil {
			continue
		}
		to.open.positions[side].add(r.open.positions[side].first)
		to.open.positions[side].add(r.open.positions[side].second)
		if err := to.hold(rec); err != nil {
			return err
		}
	}
	return nil
}

func (r *keyedReducer) Finish([]byte) error {
	defer r.Close()
	g := &r.open
	for side, positions := range g.positions {
		if positions.second != nowhere {
			return r.repeated(r.sides[side], positions)
		}
	}
	if g.failure != nil || g.settled {
		return g.failure
	}
	return r.settle(g.pair)
}

func (r *keyedReducer) repeated(s *side, positions lowestTwo) error {
	if !r.out.faults.precedes(s.index, positions.second) {
		return nil
	}
	advice := "add columns to --on, or leave it out to compare whole rows"
	if r.Apply {
		advice = "give the --on that made the changes, and apply one set of them at a time"
	}
	return r.fail(recordFault{fmt.Errorf("duplicate key: %s has the same; %s", s.where(positions.first), advice), s.index, positions.second})
}

func (r *keyedReducer) Full() bool { return false }

func (r *keyedReducer) Close() {
	r.open = keyGroup{positions: [2]lowestTwo{{nowhere, nowhere}, {nowhere, nowhere}}}
	r.buffers[oldSide].Reset()
	r.buffers[newSide].Reset()
}

// settle writes what the rows of one key give.
func (r *keyedReducer) settle(pair [2]record) error {
	old, now := pair[oldSide], pair[newSide]
	switch {
	case r.Apply:
		return r.apply(old, now)
	case old == nil:
		r.counts.Inserted++
		return r.write(now, inserted, nil)
	case now == nil:
		r.counts.Deleted++
		return r.write(old, deleted, nil)
	case r.sameBytes(old.row(), now.row()):
		r.counts.Unchanged++
		return nil
	}
	return r.update(pair)
}

func (r *keyedReducer) update(pair [2]record) error {
	c := r.tools().comparer
	differs, err := c.compare(pair)
	switch {
	case err != nil:
		return r.fail(err)
	case !differs:
		r.counts.Unchanged++
		return nil
	case r.WithOld:
		if err := r.write(pair[oldSide], before, nil); err != nil {
			return err
		}
	}
	r.counts.Updated++
	return r.write(pair[newSide], updated, c.changed)
}

func (r *keyedReducer) apply(old, change record) error {
	switch {
	case change == nil:
		r.counts.Unchanged++
		return r.write(old, noChange, nil)
	case change[0]&deleteFlag != 0:
		if old != nil {
			r.counts.Deleted++
		}
		return nil
	case old == nil:
		r.counts.Inserted++
	default:
		r.counts.Updated++
	}
	return r.write(change, noChange, nil)
}
