package join

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
)

// jsonNames keeps the names of a joined JSON object apart. Those that the first rows of both inputs show are
// settled once. But any row may bring a new field, so each joined row is checked as well.
type jsonNames struct {
	open    bool           // every member of a lookup row is taken, known or not
	columns map[string]int // a lookup field's column in writer, or 0 for a key
	writer  *text.RowWriter
	known   map[string]bool // the output's names

	// A row of ROWS that has none of needles, and no escapes, has none of the taken names.
	needles   [][]byte
	fixedRows bool        // ROWS has no fields but the known ones
	strangers atomic.Bool // some lookup row has a field that is not known
	seed      maphash.Seed
}

// mostNeedles is where searching a row for each name gets slower than reading its members.
const mostNeedles = 8

func newJSONNames(s *shape, original []string, taken []text.Column, open bool) *jsonNames {
	n := &jsonNames{
		open: open, columns: map[string]int{}, writer: s.taken, known: map[string]bool{},
		fixedRows: s.converts && !s.left.Ragged, seed: maphash.MakeSeed(),
	}
	for _, column := range taken[:min(len(taken), mostNeedles+1)] {
		n.needles = append(n.needles, []byte(column.Name+`"`))
	}
	if !open {
		return n
	}
	for _, spec := range s.lookup.keys {
		n.columns[spec.Column] = 0
	}
	for i, name := range original {
		n.columns[name] = 1 + i
	}
	for _, column := range s.schema.Columns {
		n.known[column.Name] = true
	}
	return n
}

// appendMembers appends all members of a lookup row but its keys.
func (n *jsonNames) appendMembers(dst, row []byte) (_ []byte, err error) {
	text.EachJSONMember(row, func(name, value []byte) {
		switch column, known := n.columns[string(name)]; {
		case err != nil, known && column == 0:
			return
		case known:
			dst = n.writer.Open(dst, column)
		default:
			if !n.strangers.Load() {
				n.strangers.Store(true)
			}
			if n.known[string(name)] {
				name = []byte(withSuffix(string(name), func(other string) bool { return n.known[other] }))
			}
			if dst, err = appendName(dst, name); err != nil {
				return
			}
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

func appendName(dst, name []byte) ([]byte, error) {
	if name == nil {
		name = []byte{}
	}
	dst, err := text.JSONL().AppendField(append(dst, ','), name, key.Text)
	return append(dst, ':'), err
}

// join adds text to the object at dst[start:], and leaves off its line end.
func (n *jsonNames) join(dst []byte, start int, text []byte) []byte {
	end := bytes.LastIndexByte(dst, '}')
	for dst[end-1] == ' ' || dst[end-1] == '\t' {
		end--
	}
	suspect := n.mayClash(dst[start:end])
	if dst[end-1] == '{' && len(text) > 0 {
		text, suspect = text[1:], false
	}
	dst = append(append(dst[:end], text...), '}')
	if suspect && n.mayRepeat(dst[start:]) {
		return rename(dst, start, end)
	}
	return dst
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
	for _, needle := range n.needles {
		if bytes.Contains(row, needle) {
			return true
		}
	}
	return false
}

// mayRepeat reports whether two names of an object have the same hash.
func (n *jsonNames) mayRepeat(object []byte) (repeats bool) {
	var seen [512]uint32
	count := 0
	text.EachJSONMember(object, func(name, _ []byte) {
		if count++; repeats || count > len(seen)*3/4 {
			repeats = true
			return
		}
		hash := maphash.Bytes(n.seed, name)
		tag, at := uint32(hash>>32)|1, hash%uint64(len(seen))
		for ; seen[at] != 0 && !repeats; at = (at + 1) % uint64(len(seen)) {
			repeats = seen[at] == tag
		}
		seen[at] = tag
	})
	return repeats
}

// rename gives _2 to those members from dst[split] on whose name the object at dst[start:] has before it.
func rename(dst []byte, start, split int) []byte {
	type clash struct {
		name    string
		nameEnd int
	}
	var clashes []clash
	inRow := map[string]bool{} // for the lookup's names, false
	text.EachJSONMember(dst[start:], func(name, value []byte) {
		at := cap(dst) - cap(value)
		if at > split && inRow[string(name)] {
			clashes = append(clashes, clash{string(name), bytes.LastIndexByte(dst[:at], '"')})
		} else {
			inRow[string(name)] = at < split
		}
	})
	grown := 0
	for _, c := range clashes {
		name := withSuffix(c.name, func(other string) bool { _, present := inRow[other]; return present })
		suffix := name[len(c.name):]
		dst = slices.Insert(dst, c.nameEnd+grown, []byte(suffix)...)
		inRow[name], grown = false, grown+len(suffix)
	}
	return dst
}
