package state

import (
	"bytes"
	"encoding/binary"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/groupsort"
	"github.com/xsort/xsort/internal/op/agg/slab"
)

// A valueSorter puts the entries of value sets in order, with equal ones combined, however many there are. A hash
// table combines what it can hold, and a group sort sorts the rest.
//
// In the group sort, a value set's entries lie in a section of their own. The key is the section and what orders the
// entry; the payload is its count, its position, and its item unless that is the key.
type valueSorter struct {
	table   *slab.Table
	tallies slab.Field[tally]
	step    tallyStep

	sorted   *groupsort.Sorter
	resorted *groupsort.Sorter // for a second order, made from the first
	drained  bool              // sorted holds entries of the group that is still open
	ahead    bool              // sorted stands on an entry that has not been read
	totals   []uint64          // by value set: how many values it has put in sorted
	encoders []*key.Encoder

	held, building slab.Buffer
	count          [8]byte
}

type tally struct{ count, pos uint64 }

type tallyStep struct {
	items       [slab.MaxStep][]byte
	count, pos  [slab.MaxStep]uint64
	records     [slab.MaxStep]uint32
	n, itemSize int
}

const (
	// smallSet is a size at which hashing saves less than it costs.
	smallSet = 200
	// trialItems are enough to tell that a value set has millions of different ones.
	trialItems = 16 << 10
	// longTallied is the longest item that goes through the table.
	longTallied = 1 << 10
)

func (f *Finisher) needTable() (err error) {
	if f.table != nil {
		return nil
	}
	if f.table, err = slab.NewTable(f.env.Memory, "a group's values", f.room.Scratch, slab.Wide, slab.SizeOf[tally]()); err != nil {
		return err
	}
	if f.tallies = slab.FieldOf[tally](f.table.Slab, slab.Wide); f.env.RunLimit > 0 {
		f.table.SetLimit(int(f.env.RunLimit))
	}
	return nil
}

// tallyStep adds the step's entries to the table, and reports whether that is full.
func (f *Finisher) tallyStep() bool {
	s := &f.step
	f.table.Lookup(s.items[:s.n], s.records[:s.n])
	for i, record := range s.records[:s.n] {
		t := f.tallies.At(record)
		t.count, t.pos = t.count+s.count[i], max(t.pos, ^s.pos[i]) // inverted, so that zero is the latest
	}
	s.n, s.itemSize = 0, 0
	return f.table.Full()
}

// Drain takes the values out of a group that is not complete, so that their slab can be reset.
// The group must be the next that this finisher is given.
func (f *Finisher) Drain(s *Store, group uint32) error {
	if !f.drained {
		f.restart()
		f.drained = true
	}
	for _, p := range f.layout.valueSets {
		if err := f.pour(s.valueSet(p), group); err != nil {
			return err
		}
		*s.valueSet(p).chains.At(group) = chain{}
	}
	return nil
}

func (f *Finisher) restart() {
	f.sorted.Reset()
	clear(f.totals)
	f.drained, f.ahead = false, false
}

// eachValueSet calls visit with each value set, in the order of their sections.
func (f *Finisher) eachValueSet(s *Store, group uint32, visit func(b *valueSet) error) error {
	defer f.restart()
	if f.drained {
		if err := f.Drain(s, group); err != nil {
			return err
		}
		f.sorted.Sort()
	}
	for _, p := range f.layout.valueSets {
		if err := visit(s.valueSet(p)); err != nil {
			return err
		}
	}
	return nil
}

// load makes a value set's entries ready for walk, and returns how many values they stand for.
func (f *Finisher) load(b *valueSet, group uint32) (n uint64, err error) {
	if !f.drained {
		f.restart()
		if err = f.pour(b, group); err == nil {
			f.sorted.Sort()
		}
	}
	return f.totals[f.layout.setIndex(b.part)], err
}

// pour puts a value set's entries in the group sort. Once the table has found hardly any to combine, the rest go past it.
func (f *Finisher) pour(b *valueSet, group uint32) error {
	hash := b.kind != listSet && b.size(group) > smallSet
	if hash {
		if err := f.needTable(); err != nil {
			return err
		}
		f.table.Reset(0)
	}
	s, positional, hashed := &f.step, b.positional(), 0
	for chunk := range b.chunks(group) {
		for r := (reader{data: chunk}); r.more(); {
			e := r.entry(positional)
			if !hash || len(e.item) > longTallied {
				if err := f.sortEntry(b, e); err != nil {
					return err
				}
				continue
			}
			s.items[s.n], s.count[s.n], s.pos[s.n] = e.item, e.count, e.pos
			s.n, s.itemSize, hashed = s.n+1, s.itemSize+len(e.item), hashed+1
			if s.n < slab.MaxStep && s.itemSize <= recordSize {
				continue
			}
			full := f.tallyStep()
			if n := f.table.Len(); full || n > trialItems && hashed-n < n/256 {
				hash, hashed = hashed-n >= n/8, 0
				if err := f.sortTallies(b); err != nil {
					return err
				}
			}
		}
	}
	if !hash {
		return nil
	}
	f.tallyStep()
	return f.sortTallies(b)
}

func (f *Finisher) sortTallies(b *valueSet) error {
	n := f.table.Len()
	defer f.table.Reset(0)
	for record := range uint32(n) {
		t := f.tallies.At(record)
		if err := f.sortEntry(b, entry{f.table.Key(record), t.count, ^t.pos}); err != nil {
			return err
		}
	}
	return f.table.Err()
}

// itemIsKey reports whether any order will do, and equal values have equal items.
func (p *part) itemIsKey() bool {
	return p.kind == tallySet && p.byBytes && !p.queries.has(querySet)
}

// appendSection takes one byte unless there are many value sets, so that short keys stay short.
func (l *Layout) appendSection(dst []byte, section int) []byte {
	if 2*len(l.valueSets) > 1<<8 {
		dst = append(dst, byte(section>>16), byte(section>>8))
	}
	return append(dst, byte(section))
}

func (f *Finisher) sortEntry(b *valueSet, e entry) error {
	room := len(e.item) + fieldSlack
	if b.kind != listSet && !b.itemIsKey() {
		room += len(e.item)
	}
	row, err := f.building.Room(f.building.Start(), room)
	if err != nil {
		return err
	}
	err = f.sortEntryIn(row, b, e)
	f.building.Start()
	return err
}

func (f *Finisher) sortEntryIn(row []byte, b *valueSet, e entry) (err error) {
	index := f.layout.setIndex(b.part)
	f.totals[index] += e.count
	if row, err = f.appendOrder(f.layout.appendSection(row, 2*index), b, e); err != nil {
		return err
	}
	keyLen := len(row)
	if row = appendUint(appendUint(row, e.count), e.pos); !b.itemIsKey() {
		row = append(row, e.item...)
	}
	if err := f.sorted.Add(row[:keyLen], nil, row[keyLen:]); err != nil || !b.queries.has(queryMAD) {
		return err
	}
	f.layout.appendSection(row[:0], 2*index+1) // the distances from the median take a second pass
	return f.sorted.Add(row[:keyLen], nil, row[keyLen:])
}

func (f *Finisher) appendOrder(dst []byte, b *valueSet, e entry) ([]byte, error) {
	switch {
	case b.kind == listSet:
		return binary.BigEndian.AppendUint64(dst, e.pos), nil
	case b.itemIsKey():
		return append(dst, e.item...), nil
	case b.kind == tallySet:
		value, kind := valueOf(e.item)
		return f.appendKey(dst, b, value, kind)
	case e.item[0] == longItem:
		return f.appendKey(dst, b, e.item[1:], key.Number)
	}
	coef, scale := numberOf(e.item)
	return key.AppendNumber(dst, decimal.Number{Coef: coef, Scale: int32(scale), State: decimal.Small}), nil
}

func (f *Finisher) appendKey(dst []byte, b *valueSet, value []byte, kind key.Kind) ([]byte, error) {
	encoder := &f.encoders[f.layout.setIndex(b.part)]
	if *encoder == nil {
		spec := b.spec
		if b.kind == numberSet {
			spec.Type = key.TypeNum
		}
		*encoder = f.layout.newEncoder(spec, f.layout.options.Format)
	}
	defer (*encoder).Reset()
	return (*encoder).AppendValue(dst, 0, value, kind)
}

// walk visits a loaded value set's entries in order, each value once and in its earliest spelling.
// pass is 0, or for the second walk of a value set that is asked for mad, 1.
func (f *Finisher) walk(b *valueSet, pass int, visit func(entry) error) error {
	var sectionBytes [3]byte
	section := f.layout.appendSection(sectionBytes[:0], 2*f.layout.setIndex(b.part)+pass)
	var current entry
	var order []byte
	for f.ahead = f.ahead || f.sorted.Next(); f.ahead; f.ahead = f.sorted.Next() {
		k, payload := f.sorted.Entry()
		if c := bytes.Compare(k[:len(section)], section); c < 0 {
			continue
		} else if c > 0 {
			break
		}
		r := reader{data: payload}
		e := entry{count: r.uint(), pos: r.uint()}
		k, e.item = k[len(section):], payload[r.at:]
		if current.count > 0 && b.kind != listSet && bytes.Equal(k, order) {
			if e.count += current.count; e.pos >= current.pos {
				current.count = e.count
				continue
			}
		} else if current.count > 0 {
			if err := visit(current); err != nil {
				return err
			}
		}
		held, err := f.held.Room(f.held.Start(), len(k)+len(e.item)+8)
		if err != nil {
			return err
		}
		held = append(append(held, k...), e.item...)
		if order, current = held[:len(k)], (entry{held[len(k):], e.count, e.pos}); b.itemIsKey() {
			current.item = order
		}
	}
	if err := f.sorted.Err(); err != nil || current.count == 0 {
		return err
	}
	return visit(current)
}

// resort keeps an entry for walkResorted, under another key.
func (f *Finisher) resort(order []byte, e entry) error {
	return f.resorted.Add(order, appendUint(f.count[:0], e.count), e.item)
}

func (f *Finisher) walkResorted(visit func(entry) error) error {
	defer f.resorted.Reset()
	for f.resorted.Sort(); f.resorted.Next(); {
		_, payload := f.resorted.Entry()
		r := reader{data: payload}
		e := entry{count: r.uint()}
		e.item = payload[r.at:]
		if err := visit(e); err != nil {
			return err
		}
	}
	return f.resorted.Err()
}
