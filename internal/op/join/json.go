package join

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/turn"
)

// jsonNames keeps the names of a joined JSON object apart. Those that the first rows of both inputs show are
// settled once. But any row may bring a new field, so each joined row is checked as well (jsonRenamer).
type jsonNames struct {
	takesAll bool              // every member of a lookup row is taken, known or not
	openings map[string][]byte // for each known field of the lookup, what goes before its value; nil for a key
	inOutput map[string]bool

	// A row of ROWS that has none of needles, and no escapes, has none of the taken names.
	needles   [][]byte
	fixedRows bool        // ROWS has no fields but the known ones
	strangers atomic.Bool // some lookup row has a field that is not known
}

// mostNeedles is where searching a row for each name gets slower than reading its members.
const mostNeedles = 8

func newJSONNames(s *shape, original []string, takesAll bool) (_ *jsonNames, err error) {
	n := &jsonNames{takesAll: takesAll, fixedRows: s.converts && !s.left.Ragged}
	names := s.taking.Names
	for _, name := range names[:min(len(names), mostNeedles+1)] {
		n.needles = append(n.needles, []byte(name+`"`))
	}
	if !takesAll {
		return n, nil
	}
	n.openings, n.inOutput = make(map[string][]byte, len(names)), make(map[string]bool, len(s.schema.Columns))
	for _, spec := range s.lookup.keys {
		n.openings[spec.Column] = nil
	}
	for i, name := range original {
		if n.openings[name], err = appendOpening(nil, []byte(names[i])); err != nil {
			return nil, err
		}
	}
	for _, column := range s.schema.Columns {
		n.inOutput[column.Name] = true
	}
	return n, nil
}

func appendOpening(dst, name []byte) ([]byte, error) {
	if name == nil {
		name = []byte{} // nil would be written as null
	}
	dst, err := text.JSONL().AppendField(append(dst, ','), name, key.Text)
	return append(dst, ':'), err
}

// appendMembers appends all members of a lookup row but its keys.
func (n *jsonNames) appendMembers(dst, row []byte) (_ []byte, err error) {
	text.EachJSONMember(row, func(name, value []byte) {
		opening, known := n.openings[string(name)]
		if err != nil || known && opening == nil {
			return
		}
		if known {
			dst = append(dst, opening...)
		} else if dst, err = n.appendStranger(dst, name); err != nil {
			return
		}
		if value[0] == '{' || value[0] == '[' {
			dst, err = text.JSONL().AppendField(dst, value, key.Nested)
		} else {
			dst = append(dst, value...)
		}
	})
	if err != nil {
		return dst, rowFault{err}
	}
	return dst, nil
}

func (n *jsonNames) appendStranger(dst, name []byte) ([]byte, error) {
	if !n.strangers.Load() { // reading keeps the cache line shared
		n.strangers.Store(true)
	}
	if n.inOutput[string(name)] {
		name = withSuffix(slices.Clip(name), func(other []byte) bool { return n.inOutput[string(other)] })
	}
	return appendOpening(dst, name)
}

// withSuffix appends to name the first of _2, _3 and so on that makes a name which is not in use.
func withSuffix(name []byte, inUse func([]byte) bool) []byte {
	stem := append(name, '_')
	for n := int64(2); ; n++ {
		if other := strconv.AppendInt(stem, n, 10); !inUse(other) {
			return other
		}
	}
}

func (n *jsonNames) mayClash(row []byte) bool {
	switch {
	case n.strangers.Load():
		return true
	case n.fixedRows:
		return false
	case len(n.needles) > mostNeedles || bytes.IndexByte(row, '\\') >= 0:
		return true
	}
	return slices.ContainsFunc(n.needles, func(needle []byte) bool { return bytes.Contains(row, needle) })
}

// A jsonRenamer joins objects on one goroutine, and gives _2 to a lookup field whose name the row has already.
//
// It knows names by hashes of 63 bits, since an object may have very many. A collision, which is less likely than
// a fault of the hardware, would only add a needless suffix.
type jsonRenamer struct {
	names  *jsonNames
	maxRow int
	seed   maphash.Seed
	hashes []uint64 // sorted; the low bit marks a name of the lookup
	own    [privateNames]uint64
	shared []uint64 // for an object with more names, in turn
	name   []byte
}

const (
	// privateNames is far more than a usual object has, and takes 16 KiB.
	privateNames = 2048
	// renamerRows is the shared hashes in terms of the row limit. That is one for 16 bytes, about a short member.
	renamerRows = 0.5
	ofLookup    = 1
)

// join adds a lookup row's members to the object at dst[start:], and leaves off its line end.
func (r *jsonRenamer) join(dst []byte, start int, members []byte, t turn.Waiter) (_ []byte, err error) {
	end := bytes.LastIndexByte(dst, '}')
	for dst[end-1] == ' ' || dst[end-1] == '\t' {
		end--
	}
	clashes := false
	if dst[end-1] == '{' {
		members = bytes.TrimPrefix(members, []byte(","))
	} else if r.names.mayClash(dst[start:end]) {
		if clashes, err = r.findClash(dst[start:], members, t); err != nil {
			return dst, err
		}
	}
	if clashes {
		dst, err = r.appendRenamed(dst[:end], members, start+2*r.maxRow)
	} else {
		dst = append(dst[:end], members...)
	}
	return append(dst, '}'), err
}

// findClash reports whether the object has a name of the members. If so, r.hashes has the names of both.
func (r *jsonRenamer) findClash(object, members []byte, t turn.Waiter) (clashes bool, err error) {
	r.hashes = r.own[:0]
	text.EachJSONMember(object, func(name, _ []byte) {
		if err == nil {
			err = r.note(name, 0, t)
		}
	})
	slices.Sort(r.hashes)
	text.EachFragmentMember(members, func(name []byte, _ int) { clashes = clashes || r.has(name, 0) })
	if !clashes || err != nil {
		return false, err
	}
	text.EachFragmentMember(members, func(name []byte, _ int) {
		if err == nil && bytes.IndexByte(name, '_') >= 0 { // no other can be in the way of a new name
			err = r.note(name, ofLookup, t)
		}
	})
	slices.Sort(r.hashes)
	return true, err
}

func (r *jsonRenamer) hash(name []byte, side uint64) uint64 {
	return maphash.Bytes(r.seed, name)&^ofLookup | side
}

func (r *jsonRenamer) has(name []byte, side uint64) bool {
	_, found := slices.BinarySearch(r.hashes, r.hash(name, side))
	return found
}

func (r *jsonRenamer) note(name []byte, side uint64, t turn.Waiter) error {
	switch len(r.hashes) {
	case len(r.shared):
		return rowFault{fmt.Errorf("the joined row has more than %d fields, the limit under this memory cap; raise -S", len(r.shared))}
	case len(r.own):
		if err := t.Wait(); err != nil {
			return err
		}
		r.hashes = append(r.shared[:0], r.hashes...)
	}
	r.hashes = append(r.hashes, r.hash(name, side))
	return nil
}

// appendRenamed appends members, with a suffix on each name that the row has, unless that makes dst longer than limit.
func (r *jsonRenamer) appendRenamed(dst, members []byte, limit int) ([]byte, error) {
	inUse := func(name []byte) bool { return r.has(name, 0) || r.has(name, ofLookup) }
	copied, size := 0, len(dst)+len(members)
	text.EachFragmentMember(members, func(name []byte, closingQuote int) {
		if !r.has(name, 0) {
			return
		}
		r.name = withSuffix(append(r.name[:0], name...), inUse)
		suffix := r.name[len(name):]
		size += len(suffix)
		if size <= limit {
			dst = append(dst, members[copied:closingQuote]...)
			dst = append(dst, suffix...)
			copied = closingQuote
		}
	})
	if size > limit {
		return dst, tooLong("the joined row", 2*r.maxRow)
	}
	return append(dst, members[copied:]...), nil
}
