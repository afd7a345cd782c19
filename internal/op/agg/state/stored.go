package state

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/op/agg/slab"
)

// Version numbers the encoding of records, and the parts that each operation has.
const Version = 1

// appendShortItem appends the item of coef / 10^scale, with no trailing zero in its fraction.
func appendShortItem(dst []byte, coef int64, scale int) []byte {
	for ; scale > 0 && coef%10 == 0; scale-- {
		coef /= 10
	}
	length := len(dst) + (bits.Len64(zigzag(coef))+15)>>3
	return binary.LittleEndian.AppendUint64(append(dst, byte(scale)), zigzag(coef))[:length]
}

// appendItemOf appends the one item that all spellings of a number have when they are stored.
func appendItemOf(dst []byte, x *exact) []byte {
	if coef := x.coef.Int64(); x.coef.IsInt64() && -1e18 < coef && coef < 1e18 && x.scale < longItem {
		return appendShortItem(dst, coef, x.scale)
	}
	digits := x.coef.Append(nil, 10)
	zeros := min(len(digits)-len(bytes.TrimRight(digits, "0")), x.scale)
	digits, scale := digits[:len(digits)-min(zeros, len(digits)-1)], x.scale-zeros
	if x.coef.Sign() == 0 {
		scale = 0
	}
	if coef, err := strconv.ParseInt(string(digits[:min(len(digits), 24)]), 10, 64); err == nil && -1e18 < coef && coef < 1e18 && scale < longItem {
		return appendShortItem(dst, coef, scale)
	}
	return strconv.AppendInt(append(append(append(dst, longItem), digits...), 'e'), int64(-scale), 10)
}

// Records hands emit the records in which a group is stored. They depend only on the group's rows and
// their order: equal values are combined, and positions are replaced by the order of the entries.
// Each record is valid during the call.
func (f *Finisher) Records(s *Store, group uint32, emit func(record []byte) error) error {
	w := setWriter{packer: packer{buffer: &f.row, emit: emit, record: append(f.row.Start(), 0)}, buffer: &f.texts}
	for i, a := range s.parts[:len(s.parts)-len(f.layout.valueSets)] {
		if p, ok := a.(*picker); ok {
			p.choices.At(group).pos = 0
		}
		if err := w.whole(i, a, group); err != nil {
			return err
		}
	}
	err := f.eachValueSet(s, group, func(b *valueSet) error {
		w.valueSet, w.entries = b, f.texts.Start()
		if err := f.storeValueSet(b, group, &w); err != nil {
			return err
		}
		return w.endPiece()
	})
	if err != nil {
		return err
	}
	return w.flush()
}

func (f *Finisher) storeValueSet(b *valueSet, group uint32, w *setWriter) error {
	r := &f.ranks
	if b.kind == numberSet {
		numbers, scale, err := f.unpack(b, group)
		if err != nil || numbers != nil {
			for slices.Sort(numbers); len(numbers) > 0 && err == nil; {
				n := 1
				for n < len(numbers) && numbers[n] == numbers[0] {
					n++
				}
				r.item = appendShortItem(r.item[:0], numbers[0], scale)
				err, numbers = w.add(entry{item: r.item, count: uint64(n)}), numbers[n:]
			}
			return err
		}
	}
	if _, err := f.load(b, group); err != nil {
		return err
	}
	switch {
	case b.kind == numberSet:
		return f.walk(b, 0, func(e entry) error {
			r.calc.reset()
			r.item = appendItemOf(r.item[:0], r.calc.exactOf(e.item))
			return w.add(entry{item: r.item, count: e.count})
		})
	case b.kind == tallySet && b.positional():
		defer f.resorted.Reset()
		err := f.walk(b, 0, func(e entry) error {
			r.text = binary.BigEndian.AppendUint64(r.text[:0], e.pos)
			return f.resort(r.text, e)
		})
		if err != nil {
			return err
		}
		return f.walkResorted(w.add)
	}
	return f.walk(b, 0, w.add)
}

// pieceEntries keeps the positions in a stored record short.
const pieceEntries = 1 << 10

// A setWriter cuts a value set into pieces.
type setWriter struct {
	packer
	buffer   *slab.Buffer
	valueSet *valueSet
	entries  []byte
	n        uint64
}

func (w *setWriter) add(e entry) (err error) {
	if w.n == pieceEntries || len(w.entries) >= recordSize {
		if err := w.endPiece(); err != nil {
			return err
		}
	}
	if w.entries, err = w.buffer.Room(w.entries, len(e.item)+entrySlack); err != nil {
		return err
	}
	e.pos = w.n
	w.entries, w.n = appendEntry(w.entries, e, w.valueSet.positional()), w.n+1
	return nil
}

func (w *setWriter) endPiece() error {
	err := w.piece(w.valueSet.index, w.entries)
	w.entries, w.n = w.buffer.Start(), 0
	return err
}
