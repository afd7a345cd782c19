package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	"github.com/xsort/xsort/internal/aggregate/groupsort"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
)

// A valueSorter puts the entries of a group's value sets in order, with equal ones combined, however many there are.
// A hash table combines what it can hold, and a group sort orders the result.
//
// In the sort, each set has a section of its own. The key is the section and what orders the entry; the payload
// is its count, its position, and its item unless that is the key.
type valueSorter struct {
	layout *Layout
	room   Room
	tallies

	sorted   *groupsort.Sorter
	resorted *groupsort.Sorter // for a second order, made from the first
	drained  bool              // sorted holds entries of the group that is still open
	ahead    bool              // sorted stands on an entry that has not been read
	totals   []uint64          // by set: how many values it has put in sorted
	encoders []*key.Encoder    // by set

	order, current mem.Buffer
	head           [3 * maxUintSize]byte // of a payload
}

// longOrder is where the key of a value is cut. The SHA-256 of the whole key follows, so equal values stay
// neighbours, but those that differ only past the cut are in no useful order.
const longOrder = 1 << 10

func newValueSorter(l *Layout, room Room) *valueSorter {
	config := groupsort.Config{
		Env: room.Env, Size: room.GroupSort, Limit: room.Env.RunLimit, ExternalMemory: room.ExternalSort,
		LongRows: room.LongRows, Codec: room.Codec, Permit: room.Permit,
	}
	return &valueSorter{
		layout: l, room: room, tallies: tallies{env: room.Env, size: room.Scratch},
		sorted: groupsort.New(config), resorted: groupsort.New(config),
		totals: make([]uint64, len(l.valueSets)), encoders: make([]*key.Encoder, len(l.valueSets)),
		order: room.buffer(), current: room.buffer(),
	}
}

func (s *valueSorter) close() {
	s.table.Close()
	s.sorted.Close()
	s.resorted.Close()
	s.current.Reset()
}

// drain moves the entries of a group that is not complete into the sort.
func (s *valueSorter) drain(store *Store, group uint32) error {
	if !s.drained {
		s.restart()
		s.drained = true
	}
	for _, p := range s.layout.valueSets {
		set := store.valueSet(p)
		if err := s.addSet(set, group); err != nil {
			return err
		}
		*set.chains.At(group) = chain{}
	}
	return nil
}

func (s *valueSorter) restart() {
	s.sorted.Reset()
	s.current.Reset()
	clear(s.totals)
	s.drained, s.ahead = false, false
}

// eachSet calls visit with each value set of a complete group, in the order of their sections.
func (s *valueSorter) eachSet(store *Store, group uint32, visit func(*valueSet) error) error {
	defer s.restart()
	if s.drained {
		if err := s.drain(store, group); err != nil {
			return err
		}
		s.sorted.Sort()
	}
	for _, p := range s.layout.valueSets {
		if err := visit(store.valueSet(p)); err != nil {
			return err
		}
	}
	return nil
}

// inMemory is tallies.unpack, for a set that has not been drained.
func (s *valueSorter) inMemory(set *valueSet, group uint32) (numbers []int64, scale int, err error) {
	if s.drained {
		return nil, 0, nil
	}
	return s.unpack(set, group)
}

// load makes a set's entries ready for walk, and returns how many values they stand for.
func (s *valueSorter) load(set *valueSet, group uint32) (n uint64, err error) {
	if !s.drained {
		s.restart()
		if err := s.addSet(set, group); err != nil {
			return 0, err
		}
		s.sorted.Sort()
	}
	return s.totals[s.layout.setIndex(set.part)], nil
}

// addSet puts a set's entries in the sort.
func (s *valueSorter) addSet(set *valueSet, group uint32) error {
	return s.combine(set, group, func(e entry) error { return s.add(set, e) })
}

// itemIsKey reports whether any order will do, and equal values have equal items.
func (p *part) itemIsKey() bool {
	return p.kind == tallySet && p.byBytes && !p.queries.has(querySet)
}

// maxSectionSize is enough for more sets than fit any memory.
const maxSectionSize = 3

// appendSection appends the section of a set for one of two walks. It takes one byte unless there are
// many sets, so that short keys stay short.
func (l *Layout) appendSection(dst []byte, set *valueSet, walk int) []byte {
	section := 2*l.setIndex(set.part) + walk
	if 2*len(l.valueSets) > 1<<8 {
		dst = append(dst, byte(section>>16), byte(section>>8))
	}
	return append(dst, byte(section))
}

func (s *valueSorter) add(set *valueSet, e entry) error {
	s.totals[s.layout.setIndex(set.part)] += e.count
	if set.kind == numberSet && len(e.item) > manyDigits {
		if err := s.room.Permit(); err != nil {
			return err
		}
	}
	room := longOrder + fieldSlack
	if set.kind != listSet && !set.itemIsKey() {
		room = max(room, roomForText(len(e.item)))
	}
	k, err := s.order.Grow(s.order.Reset(), room)
	if err != nil {
		return err
	}
	defer s.order.Reset()
	if k, err = s.appendOrder(s.layout.appendSection(k, set, 0), set, e); err != nil {
		return err
	}
	head, item := appendUint(appendUint(s.head[:0], e.count), e.pos), e.item
	if set.itemIsKey() && len(item) <= longOrder {
		item = nil
	}
	if err := s.sorted.Add(k, head, item); err != nil || !set.queries.has(queryMAD) {
		return err
	}
	s.layout.appendSection(k[:0], set, 1) // the distances from the median take a second walk
	return s.sorted.Add(k, head, item)
}

// appendOrder appends what orders an entry within its set.
func (s *valueSorter) appendOrder(dst []byte, set *valueSet, e entry) ([]byte, error) {
	switch {
	case set.kind == listSet:
		return binary.BigEndian.AppendUint64(dst, e.pos), nil
	case set.itemIsKey():
		return appendCut(dst, e.item), nil
	case set.kind == tallySet:
		value, kind := valueOf(e.item)
		whole, err := s.appendKey(dst, set, value, kind)
		return appendCut(whole[:len(dst)], whole[len(dst):]), err
	case e.item[0] == longItem:
		return s.appendKey(dst, set, e.item[1:], key.Number)
	}
	coef, scale := numberOf(e.item)
	return key.AppendNumber(dst, decimal.Number{Coef: coef, Scale: int32(scale), State: decimal.Small}), nil
}

// appendCut appends a key, cut as longOrder says. It may lie at the end of dst already.
func appendCut(dst, k []byte) []byte {
	if len(k) <= longOrder {
		return append(dst, k...)
	}
	digest := sha256.Sum256(k)
	dst = append(dst, k[:longOrder]...)
	return append(dst, digest[:]...)
}

func (s *valueSorter) appendKey(dst []byte, set *valueSet, value []byte, kind key.Kind) ([]byte, error) {
	i := s.layout.setIndex(set.part)
	if s.encoders[i] == nil {
		spec := set.spec
		if set.kind == numberSet {
			spec.Type = key.TypeNum
		}
		s.encoders[i] = s.layout.newEncoder(spec, s.layout.options.Format)
	}
	defer s.encoders[i].Reset()
	return s.encoders[i].AppendValue(dst, 0, value, kind)
}

// walk visits a loaded set's entries in order, with what ordered them: each value once, and in its earliest spelling.
// number is 0, or 1 for the second walk of a set that is asked for mad.
func (s *valueSorter) walk(set *valueSet, number int, visit func(e entry, order []byte) error) error {
	var sectionBytes [maxSectionSize]byte
	section := s.layout.appendSection(sectionBytes[:0], set, number)
	var current entry // not yet visited, since equal ones may follow
	var order []byte
	for s.advanceIn(section) {
		k := s.sorted.Key()[len(section):]
		same := current.count > 0 && bytes.Equal(k, order)
		if current.count > 0 && !same {
			if err := visit(current, order); err != nil {
				return err
			}
		}
		e, err := s.readEntry(k)
		switch {
		case err != nil:
			return err
		case set.kind == listSet:
			if err := visit(e, k); err != nil {
				return err
			}
			continue
		case same && e.pos >= current.pos:
			current.count += e.count
			continue
		case same:
			e.count += current.count
		}
		held, err := s.current.Grow(s.current.Reset(), len(k)+len(e.item)+maxUintSize)
		if err != nil {
			return err
		}
		held = append(append(held, k...), e.item...)
		order, current = held[:len(k)], entry{held[len(k):], e.count, e.pos}
	}
	if err := s.sorted.Err(); err != nil || current.count == 0 {
		return err
	}
	return visit(current, order)
}

// advanceIn moves to the next entry of a section, and reports whether there is one.
func (s *valueSorter) advanceIn(section []byte) bool {
	for s.ahead || s.sorted.Next() {
		order := bytes.Compare(s.sorted.Key()[:len(section)], section)
		s.ahead = order > 0
		if order >= 0 {
			return order == 0
		}
	}
	return false
}

// readEntry returns the entry that the sort stands on, given its order.
func (s *valueSorter) readEntry(order []byte) (entry, error) {
	payload, err := s.sorted.Payload()
	if err != nil {
		return entry{}, err
	}
	r := reader{data: payload}
	e := entry{count: r.uint(), pos: r.uint(), item: order}
	if r.more() {
		e.item = payload[r.at:]
	}
	return e, nil
}

// resort keeps an entry for walkResorted, under another key.
func (s *valueSorter) resort(order []byte, e entry) error {
	return s.resorted.Add(order, appendUint(s.head[:0], e.count), e.item)
}

func (s *valueSorter) walkResorted(visit func(entry) error) error {
	defer s.resorted.Reset()
	s.resorted.Sort()
	for s.resorted.Next() {
		payload, err := s.resorted.Payload()
		if err != nil {
			return err
		}
		r := reader{data: payload}
		count := r.uint()
		if err := visit(entry{item: payload[r.at:], count: count}); err != nil {
			return err
		}
	}
	return s.resorted.Err()
}
