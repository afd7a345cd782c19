package window

import (
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/spool"
)

// A totaler computes the operations of --agg over one group at a time. A row's position is its place in the group.
type totaler struct {
	layout       *state.Layout
	slab, values *slab.Slab // values has the value sets, so that they can be drained; without any it is slab
	store        *state.Store
	finisher     *state.ValueFinisher
	permit       func() error

	record record
	// For each column of rows, its place in the record.
	numberPlaces, valuePlaces, keyPlaces []int
	rows                                 state.Rows
	group                                [text.BatchRows]uint32 // all 0
}

func (w *operator) newTotaler(room room) (t *totaler, err error) {
	layout, columns := w.layout, w.layout.Columns()
	t = &totaler{
		layout: layout, permit: room.Permit, record: w.shape.newRecord(),
		numberPlaces: places(columns.Numbers, w.shape.numbers),
		valuePlaces:  places(columns.Values, w.shape.values),
		keyPlaces:    places(columns.Keys, w.shape.keys),
	}
	t.rows = state.Rows{
		Values: vectors[[]byte](t.valuePlaces), Kinds: vectors[key.Kind](t.valuePlaces), Keys: vectors[[]byte](t.keyPlaces),
		Numbers: vectors[decimal.Number](t.numberPlaces), NumberText: vectors[[]byte](t.numberPlaces),
		Pos: make([]uint64, text.BatchRows), Format: w.from.Numbers,
	}
	if t.slab, err = slab.New(room.Env.Memory, "a group's state", w.stateSize(), layout.Width()); err != nil {
		return nil, err
	}
	t.values = t.slab
	if layout.HasValueSets() {
		if t.values, err = slab.New(room.Env.Memory, "a group's values", room.values, 0); err != nil {
			return nil, err
		}
	}
	for _, s := range []*slab.Slab{t.slab, t.values} {
		s.OverflowInto(room.LongRows)
		s.SetLimit(s.Size() - w.stepReserve())
	}
	if room.Env.RunLimit > 0 && t.values != t.slab {
		t.values.SetLimit(int(room.Env.RunLimit))
	}
	t.store = layout.NewStore(t.slab, 0, t.values)
	t.finisher = layout.NewValueFinisher(w.totalsStyle(), room.Room)
	return t, nil
}

func places[T comparable](wanted, all []T) []int {
	list := make([]int, len(wanted))
	for i, item := range wanted {
		list[i] = slices.Index(all, item)
	}
	return list
}

func vectors[T any](columns []int) [][]T {
	list := make([][]T, len(columns))
	for i := range list {
		list[i] = make([]T, text.BatchRows)
	}
	return list
}

func (w *operator) totalsStyle() state.Style {
	style := state.Style{ListSep: w.options.ListSep, Round: w.options.Round, NumericLists: w.columns.NumericLists(w.layout)}
	style.Schema.Dialect, style.Schema.Numbers = w.from.Dialect, w.resultFormat()
	return style
}

// compute reads a group's rows, and returns its results. They last until reset.
func (t *totaler) compute(cursor *spool.Cursor, rows int64) ([][]byte, []key.Kind, error) {
	t.slab.Extend(1)
	for done := int64(0); done < rows; {
		n, size, err := t.readBatch(cursor, done)
		if err != nil {
			return nil, nil, err
		}
		if err := t.addBatch(n, size); err != nil {
			return nil, nil, err
		}
		done += int64(n)
	}
	return t.finisher.Values(t.store, 0)
}

// readBatch fills t.rows, and returns their number and their bytes.
func (t *totaler) readBatch(cursor *spool.Cursor, pos int64) (n, size int, err error) {
	data, err := cursor.Next()
	for ok := err == nil; ok; data, ok = cursor.Nearby() {
		t.record.decode(data)
		t.setRow(n, uint64(pos)+uint64(n))
		n++
		if size += len(data); n == text.BatchRows || size > text.BatchBytes/2 {
			break
		}
	}
	return n, size, err
}

func (t *totaler) setRow(i int, pos uint64) {
	rows, r := &t.rows, &t.record
	rows.Pos[i] = pos
	for c, place := range t.numberPlaces {
		rows.Numbers[c][i], rows.NumberText[c][i] = r.numbers[place].Number, r.numbers[place].text
	}
	for c, place := range t.valuePlaces {
		rows.Values[c][i], rows.Kinds[c][i] = r.values[place].bytes, r.values[place].kind
	}
	for c, place := range t.keyPlaces {
		rows.Keys[c][i] = r.keys[place].bytes
	}
}

func (t *totaler) addBatch(n, size int) error {
	if _, err := t.layout.Check(&t.rows, n, t.permit); err != nil {
		return err
	}
	if t.rows.Huge() || size > text.BatchBytes || t.slab.Full() { // only the holder of the turn may overflow
		if err := t.permit(); err != nil {
			return err
		}
	}
	t.store.Add(&t.rows, 0, t.group[:n])
	if err := cmp.Or(t.slab.Err(), t.values.Err()); err != nil || t.values == t.slab || !t.values.Full() {
		return err
	}
	defer t.values.Reset()
	return t.finisher.Drain(t.store, 0)
}

func (t *totaler) reset() {
	t.finisher.Release()
	t.slab.Reset()
	t.values.Reset()
}

func (t *totaler) close() {
	t.finisher.Close()
	if t.values != t.slab {
		t.values.Close()
	}
	t.slab.Close()
}
