package state

import (
	"encoding/binary"
	"slices"

	"github.com/xsort/xsort/internal/mem"
)

// Version numbers the encoding of records, and the parts that each operation has.
const Version = 1

// Records hands emit the records in which a group is stored. They depend only on the group's rows and
// their order: equal values are combined, and positions are replaced by the order of the entries.
// Each record is valid during the call.
func (f *Finisher) Records(s *Store, group uint32, emit func(record []byte) error) error {
	defer s.endStep()
	p := newPacker(&f.row, emit)
	for i, a := range s.parts[:len(s.parts)-len(f.layout.valueSets)] {
		if e, ok := a.(*extremum); ok {
			e.choices.At(group).pos = 0
		}
		if err := p.whole(i, a, group); err != nil {
			return err
		}
	}
	if f.evaluator == nil {
		return p.flush()
	}
	w := setWriter{packer: p, values: f.evaluator.values, calc: &f.calc, buffer: &f.evaluator.texts}
	if err := w.values.eachSet(s, group, func(set *valueSet) error { return w.write(set, group) }); err != nil {
		return err
	}
	return w.flush()
}

// pieceEntries keeps the positions in a stored record short.
const pieceEntries = 1 << 10

// A setWriter stores value sets, cut into pieces.
type setWriter struct {
	packer
	values *valueSorter
	calc   *calculator
	buffer *mem.Buffer

	set     *valueSet
	entries []byte // of the piece
	n       uint64
}

func (w *setWriter) write(set *valueSet, group uint32) (err error) {
	w.set, w.entries = set, w.buffer.Reset()
	if set.kind == numberSet {
		err = w.addNumbers(group)
	} else {
		err = w.addValues(group)
	}
	if err != nil {
		return err
	}
	return w.endPiece()
}

func (w *setWriter) addNumbers(group uint32) error {
	numbers, scale, err := w.values.inMemory(w.set, group)
	if err != nil {
		return err
	}
	if numbers != nil {
		return w.addUnpacked(numbers, scale)
	}
	if _, err := w.values.load(w.set, group); err != nil {
		return err
	}
	var item []byte
	return w.values.walk(w.set, 0, func(e entry, _ []byte) error {
		w.calc.reset()
		item = appendItemOf(item[:0], w.calc.exactOf(e.item))
		return w.add(entry{item: item, count: e.count})
	})
}

func (w *setWriter) addUnpacked(numbers []int64, scale int) error {
	var item [shortNumberRoom]byte
	slices.Sort(numbers)
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0] {
			n++
		}
		if err := w.add(entry{item: appendShortItem(item[:0], numbers[0], scale), count: uint64(n)}); err != nil {
			return err
		}
		numbers = numbers[n:]
	}
	return nil
}

func (w *setWriter) addValues(group uint32) error {
	if _, err := w.values.load(w.set, group); err != nil {
		return err
	}
	if w.set.kind == listSet || !w.set.positional() {
		return w.values.walk(w.set, 0, func(e entry, _ []byte) error { return w.add(e) })
	}
	var order [8]byte
	err := w.values.walk(w.set, 0, func(e entry, _ []byte) error {
		binary.BigEndian.PutUint64(order[:], e.pos)
		return w.values.resort(order[:], e)
	})
	if err != nil {
		return err
	}
	return w.values.walkResorted(w.add)
}

func (w *setWriter) add(e entry) (err error) {
	if w.n == pieceEntries || len(w.entries) >= recordSize {
		if err := w.endPiece(); err != nil {
			return err
		}
	}
	if w.entries, err = w.buffer.Grow(w.entries, len(e.item)+entrySlack); err != nil {
		return err
	}
	e.pos = w.n
	w.entries = appendEntry(w.entries, e, w.set.positional())
	w.n++
	return nil
}

func (w *setWriter) endPiece() error {
	err := w.piece(w.set.index, w.entries)
	w.entries, w.n = w.buffer.Reset(), 0
	return err
}
