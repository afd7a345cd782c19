package window

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/spool"
)

// An evaluator writes the rows of one group at a time, in order, with their results.
type evaluator struct {
	steps      []step
	totals     []int // the results that are those of the whole group
	neighbours []neighbour
	ahead      int64 // how many rows it needs after the current one

	written         int64
	current         record
	order           heldBytes // the key of --order-by of the row before
	ranks           bool
	rank, denseRank int64

	values [][]byte
	kinds  []key.Kind
	format decimal.Format
	round  int
	editor *text.Editor
	out    *pipeline.RowOutlet
	maxRow int
	permit func() error
}

// A neighbour is the row at some distance from the current one.
type neighbour struct {
	record
	exists bool
	offset int64
	cursor *spool.Cursor
	read   int64 // rows, so far
}

// A step computes one operation that goes row by row.
type step struct {
	Op
	result    int
	column    int // in the record's numbers or values
	key       int // in its keys
	neighbour *neighbour

	held, heldKey heldBytes
	heldKind      key.Kind
	sum           state.RunningSum
	sessions      int64 // that have ended
	last          time.Time
	hasLast       bool
	text          []byte // of a number
}

// heldBytes are those of an earlier row. They are copied if the tape may move them.
type heldBytes struct {
	bytes  []byte
	copies bool
	buffer mem.Buffer
}

func (h *heldBytes) set(b []byte) (err error) {
	h.bytes = b
	if h.copies && len(b) > 0 {
		h.bytes, err = h.buffer.Copy(b)
	}
	return err
}

func (h *heldBytes) reset() {
	h.bytes = nil
	h.buffer.Reset()
}

func (w *operator) newEvaluator(tape *spool.Tape, out *pipeline.RowOutlet, room room, tapeMoves bool) *evaluator {
	held := heldBytes{copies: tapeMoves, buffer: room.buffer()}
	e := &evaluator{
		current: w.shape.newRecord(), order: held, ranks: w.count(rank, denseRank) > 0,
		values: make([][]byte, len(w.ops)), kinds: make([]key.Kind, len(w.ops)), format: w.resultFormat(), round: w.options.Round,
		out: out, maxRow: w.rowLimits()*room.Env.MaxRow() + mem.PageSize, permit: room.Permit,
	}
	for _, offset := range w.offsets {
		e.neighbours = append(e.neighbours, neighbour{record: w.shape.newRecord(), offset: offset, cursor: tape.NewCursor(room.buffer())})
		e.ahead = max(e.ahead, offset)
	}
	columns := make([]int, len(w.ops))
	for i, op := range w.ops {
		columns[i] = len(w.from.Columns) + i
		if op.function == wholeGroup {
			e.totals = append(e.totals, i)
			continue
		}
		s := step{Op: op, result: i, held: held, heldKey: held}
		s.sum.Format = w.from.Numbers
		s.locate(&w.shape)
		if n := slices.Index(w.offsets, op.offset()); n >= 0 {
			s.neighbour = &e.neighbours[n]
		}
		e.steps = append(e.steps, s)
	}
	e.editor = text.NewEditor(w.from, w.schema, columns)
	return e
}

// locate finds the step's column in the records.
func (s *step) locate(shape *shape) {
	if len(s.Columns) == 0 {
		return
	}
	spec := s.Columns[0]
	s.key, s.column = slices.Index(shape.keys, spec), slices.Index(shape.values, spec.Column)
	if s.likeAggregate().Func == "sum" {
		s.column = slices.Index(shape.numbers, spec.Column)
	}
}

// reset gets ready for another group.
func (e *evaluator) reset() {
	e.written, e.rank, e.denseRank = 0, 0, 0
	e.order.reset()
	for i := range e.neighbours {
		e.neighbours[i].read = 0
	}
	for i := range e.steps {
		s := &e.steps[i]
		s.held.reset()
		s.heldKey.reset()
		s.sum.Reset()
		s.sessions, s.hasLast = 0, false
		if cap(s.text) > longNumber {
			s.text = nil
		}
	}
}

// setTotals takes the results of the whole group.
func (e *evaluator) setTotals(values [][]byte, kinds []key.Kind) {
	for i, result := range e.totals {
		e.values[result], e.kinds[result] = values[i], kinds[i]
	}
}

// write writes further rows until it has written end of them. The tape has the group's first rows.
func (e *evaluator) write(groupKey []byte, cursor *spool.Cursor, end, rows int64) error {
	for ; e.written < end; e.written++ {
		data, err := cursor.Next()
		if err != nil {
			return err
		}
		e.current.decode(data)
		for i := range e.neighbours {
			if err := e.neighbours[i].moveTo(e.written, rows); err != nil {
				return err
			}
		}
		if err := e.evaluate(); err != nil {
			return err
		}
		if err := e.writeRow(groupKey); err != nil {
			return err
		}
	}
	return nil
}

func (n *neighbour) moveTo(current, rows int64) error {
	place := current + n.offset
	n.exists = 0 <= place && place < rows
	for ; n.exists && n.read <= place; n.read++ {
		data, err := n.cursor.Next()
		if err != nil {
			return err
		}
		n.decode(data)
	}
	return nil
}

func (e *evaluator) evaluate() (err error) {
	if e.ranks && (e.written == 0 || !bytes.Equal(e.current.order, e.order.bytes)) {
		e.rank = e.written + 1
		e.denseRank++
		err = e.order.set(e.current.order)
	}
	for i := 0; i < len(e.steps) && err == nil; i++ {
		switch s := &e.steps[i]; s.function {
		case rowNumber:
			e.setCount(s, e.written+1)
		case rank:
			e.setCount(s, e.rank)
		case denseRank:
			e.setCount(s, e.denseRank)
		case lag, lead:
			e.setValue(s, s.shifted(&e.current))
		case fill:
			err = s.offer(&e.current)
			e.setValue(s, value{s.held.bytes, s.heldKind})
		case cumMin, cumMax:
			err = s.offer(&e.current)
			e.setValue(s, s.extreme(e.format))
		case session:
			s.measureGap(&e.current)
			e.setCount(s, s.sessions+1)
		default:
			err = e.setSum(s)
		}
	}
	return err
}

func (e *evaluator) setValue(s *step, v value) {
	e.values[s.result], e.kinds[s.result] = v.bytes, v.kind
}

func (e *evaluator) setCount(s *step, n int64) {
	s.text = decimal.AppendUint(s.text[:0], uint64(n))
	e.setValue(s, value{s.text, key.Number})
}

// shifted returns the value of a lag or a lead.
func (s *step) shifted(current *record) value {
	switch {
	case s.neighbour == nil:
		return current.values[s.column]
	case s.neighbour.exists:
		return s.neighbour.values[s.column]
	}
	return value{}
}

// offer holds a row's value if it is the latest, the least or the greatest so far. A tie goes to the earlier row.
func (s *step) offer(r *record) error {
	v := r.values[s.column]
	if v.bytes == nil {
		return nil
	}
	if s.function != fill {
		k := r.keys[s.key].bytes
		if key.IsNull(k) || s.held.bytes != nil && !s.isBeatenBy(k) {
			return nil
		}
		if err := s.heldKey.set(k); err != nil {
			return err
		}
	}
	s.heldKind = v.kind
	return s.held.set(v.bytes)
}

// extreme returns the least or greatest value so far, as min and max write it.
func (s *step) extreme(format decimal.Format) value {
	if format.Accounting {
		var isAmount bool
		if s.text, isAmount = s.likeAggregate().AppendPlainExtreme(s.text[:0], s.held.bytes, s.heldKind, format); isAmount {
			return value{s.text, key.Number}
		}
	}
	return value{s.held.bytes, s.heldKind}
}

func (s *step) isBeatenBy(k []byte) bool {
	order := bytes.Compare(k, s.heldKey.bytes)
	return order != 0 && (order < 0) == (s.function == cumMin) && !s.Columns[0].SameNumber(k, s.heldKey.bytes)
}

// measureGap ends a session if a row's value is too far past the last one.
func (s *step) measureGap(r *record) {
	if s.measuresTime() {
		if k := r.keys[s.key].bytes; !key.IsNull(k) {
			at := key.DecodeTime(k)
			if s.hasLast && at.Sub(s.last) > s.duration {
				s.sessions++
			}
			s.last, s.hasLast = at, true
		}
		return
	}
	// The sum is the last value and the gap.
	if n := &r.numbers[s.column]; n.State != decimal.Null {
		if s.sum.Len() > 0 && s.sum.Below(n.Number, n.text) {
			s.sessions++
		}
		s.sum.Reset()
		s.sum.Add(n.Number, n.text)
		s.sum.Add(s.gap, nil)
	}
}

// longNumber is the length from which only the holder of the turn has the heap for a number.
const longNumber = 1 << 10

func (e *evaluator) setSum(s *step) error {
	n := &e.current.numbers[s.column]
	if n.State == decimal.Big && len(n.text) > longNumber || len(s.text) > longNumber {
		if err := e.permit(); err != nil {
			return err
		}
	}
	s.sum.Add(n.Number, n.text)
	if s.neighbour != nil && s.neighbour.exists {
		old := &s.neighbour.numbers[s.column]
		s.sum.Remove(old.Number, old.text)
	}
	switch {
	case s.sum.Len() == 0:
		e.setValue(s, value{})
		return nil
	case s.function == movingMean:
		s.text = s.sum.AppendMean(s.text[:0], e.format)
	default:
		s.text = s.sum.AppendSum(s.text[:0], e.format)
	}
	if e.round >= 0 {
		s.text = e.format.Round(s.text, 0, e.round)
	}
	e.setValue(s, value{s.text, key.Number})
	return nil
}

func (e *evaluator) writeRow(groupKey []byte) error {
	own := e.current.row
	size := e.editor.Bound(own, e.values)
	if size > text.BatchBytes {
		size = e.editor.TightBound(own, e.values)
	}
	if size > e.maxRow {
		return fmt.Errorf("the row %s with its results takes more than %s; raise -S",
			row.Quote(string(own[:min(len(own), longNumber)])), mem.FormatSize(int64(e.maxRow-mem.PageSize)))
	}
	space, err := e.out.Space(size)
	if err != nil {
		return err
	}
	if space, err = e.editor.Append(space, own, e.values, e.kinds); err != nil {
		return err
	}
	e.out.Commit(groupKey, space, e.current.pos)
	return nil
}
