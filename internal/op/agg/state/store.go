package state

import (
	"cmp"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/op/agg/slab"
)

// An accumulator is one part of the states in a store.
type accumulator interface {
	// add adds row from+i to groups[i].
	add(rows *Rows, from int, groups []uint32)
	encode(dst []byte, group uint32) []byte
	// merge adds to a group what encode wrote.
	merge(group uint32, r *reader)
	// size is an upper bound on what encode writes.
	size(group uint32) int
}

// A Store is the states in a slab's records, one group to a record. A zeroed record is a group with no rows.
type Store struct {
	layout *Layout
	slab   *slab.Slab
	values *slab.Slab // holds the value sets
	parts  []accumulator

	calc   calculator
	parser parser
	reader reader
	batch  *stateBatch

	key, other []byte // for the pickers

	// wait is set while a record from a file is merged, and mixed is what Classify would say about it.
	wait  func() error
	mixed error
}

// NewStore returns the store whose states start at an offset in the records of s. The value sets' values go in
// values, which may be s.
func (l *Layout) NewStore(s *slab.Slab, offset int, values *slab.Slab) *Store {
	store := &Store{layout: l, slab: s, values: values, parser: parser{format: l.options.Format}}
	for _, p := range l.parts {
		var a accumulator
		switch at := offset + p.offset; {
		case p.kind < productSum:
			a = &counter{p, slab.FieldOf[uint64](s, at)}
		case p.kind < pick:
			a = &adder{p, store, slab.FieldOf[sum](s, at)}
		case p.kind == pick:
			a = newPicker(store, p, at)
		default:
			a = &valueSet{part: p, store: store, chains: slab.FieldOf[chain](s, at)}
		}
		store.parts = append(store.parts, a)
	}
	return store
}

// SetFormat changes how numbers are written, before the first with a decimal mark.
func (s *Store) SetFormat(format decimal.Format) {
	s.parser.format = format
	for _, a := range s.parts {
		if p, ok := a.(*picker); ok {
			p.encoder = nil
		}
	}
}

func (s *Store) scratch() *calculator {
	s.calc.reset()
	return &s.calc
}

// Add adds row from+i to groups[i]. The layout must have classified the rows.
func (s *Store) Add(rows *Rows, from int, groups []uint32) {
	for _, p := range s.parts {
		p.add(rows, from, groups)
	}
}

// A record is the number of a part, and then that part and any number of the following ones.
// Usually it is a whole state; a larger state is cut between parts, and its value sets into pieces.
const recordSize = 16 << 10

// AppendRecord appends a group's state as one record, unless it is too large for that.
func (s *Store) AppendRecord(dst []byte, group uint32) ([]byte, bool) {
	size := 0
	for _, p := range s.parts {
		size += p.size(group)
	}
	if size > recordSize {
		return dst, false
	}
	dst = append(dst, 0)
	for _, p := range s.parts {
		dst = p.encode(dst, group)
	}
	return dst, true
}

// prefetchGroups are as many as Prefetch looks at. Their values should fit the cache.
const prefetchGroups = 16

// Prefetch prepares for writing the records of groups in turn, when it is called with each of them.
func (s *Store) Prefetch(group uint32) {
	if group%prefetchGroups == 0 {
		for _, p := range s.layout.valueSets {
			s.valueSet(p).prefetch(group, min(prefetchGroups, s.slab.Len()-int(group)))
		}
	}
}

// A packer builds the records of one state.
type packer struct {
	buffer *slab.Buffer
	emit   func(record []byte) error
	record []byte
	next   int // the part that may follow
}

// open makes the record ready for size bytes of a part.
func (p *packer) open(part, size int) (err error) {
	if part != p.next || len(p.record) >= recordSize {
		if err := p.flush(); err != nil {
			return err
		}
	}
	if p.record, err = p.buffer.Room(p.record, size+16); err == nil && len(p.record) == 0 {
		p.record = appendUint(p.record, uint64(part))
	}
	p.next = part + 1
	return err
}

func (p *packer) flush() (err error) {
	if len(p.record) > 0 {
		err = p.emit(p.record)
	}
	p.record = p.buffer.Start()
	return err
}

// whole adds a part in one piece.
func (p *packer) whole(part int, a accumulator, group uint32) error {
	err := p.open(part, a.size(group))
	if err == nil {
		p.record = a.encode(p.record, group)
	}
	return err
}

func (p *packer) piece(part int, entries []byte) error {
	err := p.open(part, 8+len(entries))
	if err == nil {
		p.record = append(appendUint(p.record, uint64(len(entries))), entries...)
	}
	return err
}

// Split hands a state of any size to emit, as one record or more. Each is valid during the call.
func (s *Store) Split(group uint32, buffer *slab.Buffer, emit func(record []byte) error) (err error) {
	p := packer{buffer: buffer, emit: emit, record: append(buffer.Start(), 0)}
	for i, a := range s.parts {
		if b, isSet := a.(*valueSet); isSet && a.size(group) > recordSize {
			for chunk := range b.chunks(group) {
				if err = p.piece(i, chunk); err != nil {
					break
				}
			}
		} else {
			err = p.whole(i, a, group)
		}
		if err != nil {
			return err
		}
	}
	return p.flush()
}

// SplitRow is Add and Split for one long row, in an empty store that it leaves empty. It holds one part at a time.
func (s *Store) SplitRow(rows *Rows, row int, buffer *slab.Buffer, emit func(record []byte) error) error {
	p := packer{buffer: buffer, emit: emit, record: append(buffer.Start(), 0)}
	for i, a := range s.parts {
		s.slab.Extend(1)
		a.add(rows, row, []uint32{0})
		err := cmp.Or(p.whole(i, a, 0), s.slab.Err())
		if s.slab.Reset(); err != nil {
			return err
		}
	}
	return p.flush()
}

func (s *Store) merge(record []byte, group uint32, base uint64) bool {
	r := &s.reader
	r.data, r.at, r.base, r.failed = record, 0, base, false
	for next := r.uint(); r.more() && next < uint64(len(s.parts)); next++ {
		s.parts[next].merge(group, r)
	}
	return r.whole()
}

// MergeStored adds a record from a file to a group, and pos to its positions, which a Finisher keeps
// below the record's length. It trusts nothing in the record. wait waits for the turn.
func (s *Store) MergeStored(record []byte, group uint32, pos uint64, wait func() error) error {
	s.wait, s.mixed = wait, nil
	ok := s.merge(record, group, pos)
	if s.wait = nil; !ok {
		return ErrDamaged
	}
	return s.mixed
}

// admit checks a stored value that is ordered by value.
func (s *Store) admit(p *part, value []byte, n decimal.Number) {
	if number := n.State != decimal.Null; p.class == nil && !number {
		s.reader.fail()
	} else if p.class != nil && s.mixed == nil {
		s.mixed = p.class.admit(value, number, s.parser.format, s.wait)
	}
}

// Count returns a group's rows. The layout must have the operation count.
func (s *Store) Count(group uint32) uint64 { return s.count(s.layout.byName["rows"], group) }

func (s *Store) count(p *part, group uint32) uint64 {
	return *s.parts[p.index].(*counter).cells.At(group)
}
func (s *Store) adder(p *part) *adder       { return s.parts[p.index].(*adder) }
func (s *Store) picker(p *part) *picker     { return s.parts[p.index].(*picker) }
func (s *Store) valueSet(p *part) *valueSet { return s.parts[p.index].(*valueSet) }
