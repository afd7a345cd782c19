package state

import "github.com/xsort/xsort/internal/mem"

// A record is the number of a part, and then that part and any number of the following ones.
// Usually it is a whole state; a larger state is cut between parts, and its value sets into pieces.

// recordSize is where a state is cut, so that its records fit the blocks of a run.
const recordSize = 16 << 10

// AppendRecord appends a group's state as one record, unless it is too large for that.
func (s *Store) AppendRecord(dst []byte, group uint32) ([]byte, bool) {
	size := 0
	for _, a := range s.parts {
		size += a.size(group)
	}
	if size > recordSize {
		return dst, false
	}
	dst = appendUint(dst, 0)
	for _, a := range s.parts {
		dst = a.encode(dst, group)
	}
	return dst, true
}

// prefetchGroups are as many as Prefetch looks at. Their values should fit the cache.
const prefetchGroups = 48

// Prefetch speeds up AppendRecord for consecutive groups. Call it before each.
func (s *Store) Prefetch(group uint32) {
	const cached = 2 << 20 // a table that small was filled too lately to have left the caches
	if group%prefetchGroups == 0 && s.values.Used() > cached {
		for _, p := range s.layout.valueSets {
			s.valueSet(p).prefetch(group, min(prefetchGroups, s.slab.Len()-int(group)))
		}
	}
}

// Split hands a state of any size to emit, as one record or more. Each is valid during the call.
func (s *Store) Split(group uint32, buffer *mem.Buffer, emit func(record []byte) error) error {
	defer s.endStep()
	p := newPacker(buffer, emit)
	for i, a := range s.parts {
		set, isSet := a.(*valueSet)
		if !isSet || a.size(group) <= recordSize {
			if err := p.whole(i, a, group); err != nil {
				return err
			}
			continue
		}
		for chunk := range set.chunks(group) {
			if err := p.piece(i, chunk); err != nil {
				return err
			}
		}
	}
	return p.flush()
}

// A packer builds the records of one state.
type packer struct {
	buffer *mem.Buffer
	emit   func(record []byte) error
	record []byte
	next   int // the part that may follow
}

// newPacker starts the first record, so that a state with no parts has one too.
func newPacker(buffer *mem.Buffer, emit func(record []byte) error) packer {
	return packer{buffer: buffer, emit: emit, record: appendUint(buffer.Reset(), 0)}
}

// open makes the record ready for size bytes of a part.
func (p *packer) open(part, size int) error {
	if part != p.next || len(p.record) >= recordSize {
		if err := p.flush(); err != nil {
			return err
		}
	}
	return p.extend(part, size)
}

// extend is open for a part that may follow in the record, however long that is.
func (p *packer) extend(part, size int) (err error) {
	if p.record, err = p.buffer.Grow(p.record, size+2*maxUintSize); err != nil {
		return err
	}
	if len(p.record) == 0 {
		p.record = appendUint(p.record, uint64(part))
	}
	p.next = part + 1
	return nil
}

func (p *packer) flush() (err error) {
	if len(p.record) > 0 {
		err = p.emit(p.record)
	}
	p.record = p.buffer.Reset()
	return err
}

// whole adds a part in one piece.
func (p *packer) whole(part int, a accumulator, group uint32) error {
	if err := p.open(part, a.size(group)); err != nil {
		return err
	}
	p.record = a.encode(p.record, group)
	return nil
}

// piece adds some entries of a value set.
func (p *packer) piece(part int, entries []byte) error {
	if err := p.open(part, maxUintSize+len(entries)); err != nil {
		return err
	}
	p.record = append(appendUint(p.record, uint64(len(entries))), entries...)
	return nil
}
