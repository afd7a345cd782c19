package diff

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/spool"
)

// heldBytes is the room for the records of an open group: those that make a reducer full, and one more batch.
const heldBytes = text.BatchBytes + pipeline.MergedBatchBytes + text.BatchRows*binary.MaxVarintLen32

// A repeatsReducer settles a group of equal rows. Each side's come in input order, and those that the other side has
// no partner for are the changes. Equal rows may differ in ignored columns or in spelling, so all are held until
// their numbers are known.
type repeatsReducer struct {
	*settler
	tally tally
	held  []byte // records, each after its length

	// Only the carry has these, for what held has no room for.
	codec  *spool.Codec
	block  []byte
	rest   spool.Spool
	writer *spool.Writer
	long   mem.Buffer
}

// A tally counts the records of a group.
type tally struct {
	rows    [2]int64 // of each side, without the deletions
	deletes int64
	failure error
}

func newRepeatsReducer(s *settler, role pipeline.Role, env *job.Env) *repeatsReducer {
	r := &repeatsReducer{settler: s, held: make([]byte, 0, heldBytes), long: s.buffer}
	if role == pipeline.CarriedGroup {
		r.codec, r.block = spool.NewCodec(env), make([]byte, spool.MaxBlock)
	}
	return r
}

// count reports whether a record has a row that may be written.
func (r *repeatsReducer) count(t *tally, rec record) bool {
	switch {
	case rec[0]&failureFlag != 0:
		t.failure = cmp.Or(t.failure, r.out.faults.ofInputs[rec.side()])
	case rec[0]&deleteFlag != 0:
		t.deletes++
	default:
		t.rows[rec.side()]++
		return true
	}
	return false
}

func (r *repeatsReducer) Whole(b *batch, bounds []int) error {
	for g, to := range bounds[1:] {
		var t tally
		group := b.Rows[bounds[g]:to]
		for _, rec := range group {
			r.count(&t, rec)
		}
		if t.failure != nil {
			return t.failure
		}
		if !r.settle(t) {
			continue
		}
		var seen tally
		for _, rec := range group {
			if err := r.writeNext(t, &seen, rec); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle counts a group's changes, and reports whether any of its rows may have to be written.
func (r *repeatsReducer) settle(t tally) bool {
	old, now := t.rows[oldSide], t.rows[newSide]
	if r.Apply {
		gone := min(old, t.deletes)
		r.counts = r.counts.plus(Counts{Inserted: now, Deleted: gone, Unchanged: old - gone})
		return true
	}
	same := min(old, now)
	r.counts = r.counts.plus(Counts{Inserted: now - same, Deleted: old - same, Unchanged: same})
	return old != now
}

// writeNext writes the next record of a group if it belongs in the result.
func (r *repeatsReducer) writeNext(all tally, seen *tally, rec record) error {
	if !r.count(seen, rec) {
		return nil
	}
	side := rec.side()
	switch nth := seen.rows[side]; {
	case !r.Apply && nth > all.rows[1-side]:
		return r.write(rec, [...]change{deleted, inserted}[side], nil)
	case r.Apply && (side == newSide || nth <= all.rows[oldSide]-all.deletes):
		return r.write(rec, noChange, nil)
	}
	return nil
}

func (r *repeatsReducer) Extend(_ []byte, b *batch, from, to int) error {
	for _, rec := range b.Rows[from:to] {
		if err := r.hold(rec); err != nil {
			return err
		}
	}
	return nil
}

func (r *repeatsReducer) hold(rec record) error {
	r.count(&r.tally, rec)
	if r.writer == nil && len(r.held)+binary.MaxVarintLen32+len(rec) <= cap(r.held) {
		r.held = append(binary.AppendUvarint(r.held, uint64(len(rec))), rec...)
		return nil
	}
	if r.writer == nil {
		r.writer = new(r.rest.NewWriter(r.codec, r.block))
	}
	return r.writer.Put(rec)
}

// eachHeld gives up the open group's records, in order.
func (r *repeatsReducer) eachHeld(use func(record) error) error {
	for held := r.held; len(held) > 0; {
		size, width := binary.Uvarint(held)
		if err := use(held[width:][:size]); err != nil {
			return err
		}
		held = held[width:][size:]
	}
	if r.writer == nil {
		return nil
	}
	if err := r.writer.Flush(); err != nil {
		return err
	}
	room := func(size int) ([]byte, error) {
		buf, err := r.long.Grow(r.long.Reset(), size)
		return buf[:min(size, cap(buf))], err
	}
	for reader := r.rest.Drain(r.codec, r.block); ; {
		rec, err := reader.Next(room)
		if err == nil {
			err = use(rec)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *repeatsReducer) MoveTo(carry pipeline.Reducer[[][]byte], _ []byte) error {
	defer r.Close()
	return r.eachHeld(carry.(*repeatsReducer).hold)
}

func (r *repeatsReducer) Finish([]byte) error {
	defer r.Close()
	if r.tally.failure != nil || !r.settle(r.tally) {
		return r.tally.failure
	}
	var seen tally
	return r.eachHeld(func(rec record) error { return r.writeNext(r.tally, &seen, rec) })
}

func (r *repeatsReducer) Full() bool { return len(r.held) > text.BatchBytes }

func (r *repeatsReducer) Close() {
	r.tally, r.held = tally{}, r.held[:0]
	if r.writer != nil {
		r.rest.Close()
		r.long.Reset()
		r.rest, r.writer = spool.Spool{}, nil
	}
}
