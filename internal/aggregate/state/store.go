package state

import (
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/mem"
)

// An accumulator is one part of the states in a store.
type accumulator interface {
	// add adds row from+i to groups[i].
	add(rows *Rows, from int, groups []uint32)
	// absorb adds group from[i] of the same part of another store to groups[i].
	absorb(groups []uint32, other accumulator, from []uint32)
	encode(dst []byte, group uint32) []byte
	// merge adds to a group what encode wrote.
	merge(group uint32, r *reader)
	// size is an upper bound on what encode writes.
	size(group uint32) int

	// These are encode and merge for a step of groups: see batch.go.
	encodeAll(buf []byte, at []int, first uint32)
	mergeAll(s *Store, groups []uint32)
	// encodeRows is add and encodeAll for a group of each row: see onerow.go.
	encodeRows(buf []byte, at []int, rows *Rows, from int) bool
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

	key, heldKey []byte       // what an extremum compares
	wait         func() error // for the turn, while a stored record is merged
}

// NewStore returns the store whose states start at an offset in the records of s. The entries of value sets go in
// values, which may be s.
func (l *Layout) NewStore(s *slab.Slab, offset int, values *slab.Slab) *Store {
	store := &Store{layout: l, slab: s, values: values, parser: parser{format: l.options.Format}}
	store.parts = make([]accumulator, len(l.parts))
	for i, p := range l.parts {
		switch at := offset + p.offset; {
		case p.kind.isCounter():
			store.parts[i] = &counter{p, slab.FieldOf[uint64](s, at)}
		case p.kind.isSum():
			store.parts[i] = &adder{p, store, slab.FieldOf[sum](s, at)}
		case p.kind.isValueSet():
			store.parts[i] = &valueSet{part: p, store: store, chains: slab.FieldOf[chain](s, at)}
		default:
			store.parts[i] = newExtremum(store, p, at)
		}
	}
	return store
}

// SetFormat changes how numbers are written, before the first with a decimal mark.
func (s *Store) SetFormat(format decimal.Format) {
	s.parser.format = format
	for _, a := range s.parts {
		if p, ok := a.(*extremum); ok {
			p.encoder = nil
		}
	}
}

func (s *Store) scratch() *calculator {
	s.calc.reset()
	return &s.calc
}

// endStep drops the heap that long values took, since every worker has stores.
func (s *Store) endStep() {
	s.calc.reset()
	if cap(s.key)+cap(s.heldKey) > mem.SmallBuffer {
		s.key, s.heldKey = nil, nil
	}
}

// Add adds row from+i to groups[i]. The layout must have checked the rows.
func (s *Store) Add(rows *Rows, from int, groups []uint32) {
	for _, a := range s.parts {
		a.add(rows, from, groups)
	}
	s.endStep()
}

// Absorb adds group from[i] of another store of the layout to groups[i]. Call Settle before the states are read.
func (s *Store) Absorb(groups []uint32, other *Store, from []uint32) {
	for i, a := range s.parts {
		a.absorb(groups, other.parts[i], from)
	}
	s.endStep()
}

// AddSizes adds to sizes[i] about the bytes that group first+i holds outside its record.
func (s *Store) AddSizes(first uint32, sizes []uint32) {
	for _, a := range s.parts {
		switch a := a.(type) {
		case *counter:
		case *valueSet: // without a call through the interface for each group
			for i := range sizes {
				sizes[i] += uint32(a.size(first + uint32(i)))
			}
		default:
			for i := range sizes {
				sizes[i] += uint32(a.size(first + uint32(i)))
			}
		}
	}
}

// merge adds a record to a group. stored lists its parts, unless they are those of the layout.
func (s *Store) merge(record reader, group uint32, stored []storedPart) error {
	s.reader = record
	r := &s.reader
	if stored == nil {
		for next := r.uint(); r.more() && next < uint64(len(s.parts)); next++ {
			r.positional = s.layout.parts[next].positional()
			s.parts[next].merge(group, r)
		}
		return r.end()
	}
	for next := r.uint(); r.more() && next < uint64(len(stored)); next++ {
		if p := stored[next]; p.own == nil {
			p.skip(r)
		} else {
			r.positional = p.positional()
			s.parts[p.own.index].merge(group, r)
		}
	}
	return r.end()
}

// An Origin says where a stored record comes from.
type Origin struct {
	// Reading is nil for a record that this job has made.
	Reading *Reading
	// Pos is its place in the input. It is added to the record's positions, which a Finisher keeps below its length.
	Pos uint64
	// Wait waits for the turn.
	Wait func() error
}

// MergeStored adds a record from a file to a group. It trusts nothing in the record.
func (s *Store) MergeStored(record []byte, group uint32, from Origin) error {
	s.wait = from.Wait
	var parts []storedPart
	if from.Reading != nil {
		parts = from.Reading.parts
	}
	err := s.merge(reader{data: record, base: from.Pos, stored: true}, group, parts)
	s.endStep()
	return err
}

// Count returns a group's rows. The layout must have the operation count.
func (s *Store) Count(group uint32) uint64 {
	return s.count(s.layout.byName[partNames[rowCount]], group)
}

func (s *Store) count(p *part, group uint32) uint64 {
	return *s.parts[p.index].(*counter).cells.At(group)
}
func (s *Store) adder(p *part) *adder       { return s.parts[p.index].(*adder) }
func (s *Store) extremum(p *part) *extremum { return s.parts[p.index].(*extremum) }
func (s *Store) valueSet(p *part) *valueSet { return s.parts[p.index].(*valueSet) }
