package window

import (
	"github.com/xsort/xsort/internal/aggregate/groupsort"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/spool"
)

// A reducer is the pipeline.Reducer of windows. It keeps the open group on a tape.
//
// A worker's tape stays in memory, and its group is evaluated when it has ended. Only the carry's tape may go to
// disk, so the carry writes each row as soon as it has all the rows that the results need.
type reducer struct {
	scope  *mem.Scope
	memory []byte
	tape   *spool.Tape
	cursor *spool.Cursor // at the first row that has not been written
	rows   int64         // of the open group
	fullAt int           // the room on the tape below which the group should move to the carry

	evaluator *evaluator // nil for the first group of a segment
	totals    *totaler   // nil without results of the whole group
	eager     bool
}

func (w *operator) newReducer(role pipeline.Role, out *pipeline.RowOutlet, room room) (pipeline.Reducer[records], error) {
	r := &reducer{scope: room.Env.Memory, eager: role == pipeline.CarriedGroup && len(w.totals) == 0}
	if role == pipeline.FirstGroup && w.sortsGroups() {
		return w.newSortingReducer(nil, room), nil
	}
	var err error
	if r.memory, err = r.scope.Alloc("a group's rows", room.tape); err != nil {
		return nil, err
	}
	r.startTape(role, room)
	if role != pipeline.FirstGroup {
		r.evaluator = w.newEvaluator(r.tape, out, room, role == pipeline.CarriedGroup)
	}
	if role != pipeline.FirstGroup && len(w.totals) > 0 {
		if r.totals, err = w.newTotaler(room); err != nil {
			return nil, err
		}
	}
	if w.sortsGroups() {
		return w.newSortingReducer(r, room), nil
	}
	return r, nil
}

func (r *reducer) startTape(role pipeline.Role, room room) {
	limit := len(r.memory)
	if room.Env.RunLimit > 0 { // small groups are to try what large ones do
		limit = min(limit, int(room.Env.RunLimit))
	}
	if role == pipeline.CarriedGroup {
		r.tape = spool.NewTape(room.Codec, r.memory[:limit])
	} else {
		r.tape = spool.NewTape(nil, r.memory)
		r.fullAt = max(heldBatch, len(r.memory)-limit)
	}
	r.cursor = r.tape.NewCursor(room.buffer())
}

func (r *reducer) Close() {
	r.reset()
	if r.totals != nil {
		r.totals.close()
	}
	r.scope.Free(r.memory)
}

func (r *reducer) reset() {
	r.rows = 0
	r.tape.Reset()
	if r.evaluator != nil {
		r.evaluator.reset()
	}
}

func (r *reducer) Full() bool { return r.tape.Room() < r.fullAt }

func (r *reducer) Extend(key []byte, b *recordBatch, from, to int) error {
	return r.add(key, b.Rows[from:to]...)
}

func (r *reducer) add(key []byte, records ...[]byte) error {
	for _, record := range records {
		if err := r.tape.Add(record); err != nil {
			return err
		}
	}
	r.rows += int64(len(records))
	if !r.eager {
		return nil
	}
	return r.evaluator.write(key, r.cursor, r.rows-r.evaluator.ahead, r.rows)
}

func (r *reducer) Finish(key []byte) error {
	defer r.reset()
	if r.totals != nil {
		defer r.totals.reset()
		values, kinds, err := r.totals.compute(r.cursor, r.rows)
		if err != nil {
			return err
		}
		r.evaluator.setTotals(values, kinds)
		r.cursor.Rewind()
	}
	return r.evaluator.write(key, r.cursor, r.rows, r.rows)
}

func (r *reducer) Whole(b *recordBatch, bounds []int) error { return eachGroup(r, b, bounds) }

func eachGroup(r pipeline.Reducer[records], b *recordBatch, bounds []int) error {
	for i, start := range bounds[:len(bounds)-1] {
		key := b.Keys[start]
		if err := r.Extend(key, b, start, bounds[i+1]); err != nil {
			return err
		}
		if err := r.Finish(key); err != nil {
			return err
		}
	}
	return nil
}

func (r *reducer) MoveTo(carry pipeline.Reducer[records], key []byte) error {
	defer r.reset()
	to := carry.(*reducer)
	for range r.rows {
		record, _ := r.cursor.Nearby() // the tape is in memory
		if err := to.add(key, record); err != nil {
			return err
		}
	}
	return nil
}

// A sortingReducer puts each group in the order of --order-by, and then passes it on.
type sortingReducer struct {
	held   *groupsort.Sorter
	record record
	next   *reducer // nil for the first group of a segment
}

func (w *operator) newSortingReducer(next *reducer, room room) *sortingReducer {
	config := room.sorter
	config.Env, config.LongRows, config.Codec, config.Permit = room.Env, room.LongRows, room.Codec, room.Permit
	return &sortingReducer{held: groupsort.New(config), record: w.shape.newRecord(), next: next}
}

func (s *sortingReducer) Close() {
	s.held.Close()
	if s.next != nil {
		s.next.Close()
	}
}

// Full allows for each record's key, which the sorter holds a second time.
func (s *sortingReducer) Full() bool { return s.held.Len() > 0 && !s.held.Fits(2*heldBatch) }

func (s *sortingReducer) Extend(_ []byte, b *recordBatch, from, to int) error {
	for _, record := range b.Rows[from:to] {
		if err := s.add(record); err != nil {
			return err
		}
	}
	return nil
}

func (s *sortingReducer) add(record []byte) error {
	s.record.decode(record)
	return s.held.Add(s.record.order, nil, record)
}

// drain visits the held records in order, and forgets them.
func (s *sortingReducer) drain(visit func(record []byte) error) error {
	defer s.held.Reset()
	s.held.Sort()
	for s.held.Next() {
		record, err := s.held.Payload()
		if err != nil {
			return err
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	return s.held.Err()
}

func (s *sortingReducer) Finish(key []byte) error {
	if err := s.drain(func(record []byte) error { return s.next.add(key, record) }); err != nil {
		s.next.reset()
		return err
	}
	return s.next.Finish(key)
}

func (s *sortingReducer) Whole(b *recordBatch, bounds []int) error { return eachGroup(s, b, bounds) }

func (s *sortingReducer) MoveTo(carry pipeline.Reducer[records], _ []byte) error {
	return s.drain(carry.(*sortingReducer).add)
}
