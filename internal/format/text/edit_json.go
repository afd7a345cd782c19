package text

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/key"
)

// A memberEditor sets or removes members of JSON objects. As in a Scanner, "a.b" is b within a, or the key "a.b".
type memberEditor struct {
	names     []string
	namesSize int
	openings  [][]byte       // of each new member
	lastKeys  [][]byte       // the end of each name, as a row without escapes has it
	paths     map[string]int // the index of each name; parentPath for the start of one

	// For the row at hand.
	row    []byte
	copied int // the bytes of it that are dealt with
	path   []byte
	found  []bool
	values [][]byte // nil removes the members
	kinds  []key.Kind
}

const parentPath = -1

func newMemberEditor(names []string) *memberEditor {
	m := &memberEditor{names: names, paths: map[string]int{}, found: make([]bool, len(names))}
	for _, name := range names {
		for dot := range len(name) {
			if name[dot] == '.' {
				m.paths[name[:dot]] = parentPath
			}
		}
	}
	for i, name := range names {
		m.paths[name] = i
		m.openings = append(m.openings, append(appendJSONString([]byte{','}, []byte(name)), ':'))
		m.lastKeys = append(m.lastKeys, []byte(name[strings.LastIndexByte(name, '.')+1:]+`"`))
		m.namesSize += len(m.openings[i])
	}
	return m
}

var errNoObject = errors.New("the line is JSON, but not an object")

// mayHave reports whether a row may have one of the members, which is faster to rule out than to find.
func (m *memberEditor) mayHave(row []byte) bool {
	const mostSearches = 8 // a walk takes about as long
	return len(m.names) > mostSearches || bytes.IndexByte(row, '\\') >= 0 ||
		slices.ContainsFunc(m.lastKeys, func(name []byte) bool { return bytes.Contains(row, name) })
}

// edit appends a good row with the members set to the values, or without them if values is nil.
func (m *memberEditor) edit(dst, row []byte, values [][]byte, kinds []key.Kind) (_ []byte, err error) {
	open := skipSpace(row, 0)
	if byteAt(row, open) != '{' {
		return nil, errNoObject
	}
	m.row, m.copied, m.path, m.values, m.kinds = row, 0, m.path[:0], values, kinds
	defer func() { m.row = nil }()
	clear(m.found)
	if m.mayHave(row) {
		if dst, _, err = m.object(dst, open); err != nil {
			return nil, err
		}
	}
	end := afterLast(row, '}', '}') - 1
	for row[end-1] == ' ' || row[end-1] == '\t' {
		end--
	}
	dst = append(dst, row[min(m.copied, end):end]...)
	isEmpty := end == open+1
	for i := 0; i < len(values) && err == nil; i++ {
		if m.found[i] {
			continue
		}
		opening := m.openings[i]
		if isEmpty {
			opening, isEmpty = opening[len(","):], false
		}
		dst, err = m.appendValue(append(dst, opening...), i)
	}
	return append(dst, row[max(m.copied, end):]...), err
}

func (m *memberEditor) appendValue(dst []byte, i int) ([]byte, error) {
	dst, err := JSONL().AppendField(dst, m.values[i], m.kinds[i])
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", show([]byte(m.names[i])), err)
	}
	return dst, nil
}

// object edits the object that opens at row[at], whose members' paths start with m.path, and returns its end.
func (m *memberEditor) object(dst []byte, at int) (_ []byte, end int, err error) {
	row, prefix := m.row, len(m.path)
	lastEnd, keptAny := 0, false
	for at = skipSpace(row, at+1); row[at] != '}'; lastEnd = end {
		value, name, escaped := skipKey(row, at)
		i, wanted := m.find(prefix, name, escaped)
		if wanted && i == parentPath && row[value] == '{' {
			m.path = append(m.path, '.')
			dst, end, err = m.object(dst, value)
		} else {
			end, _ = skipValue(row, value)
		}
		next := skipSpace(row, end)
		if row[next] == ',' {
			next = skipSpace(row, next+1)
		}
		switch {
		case !wanted || i == parentPath:
			keptAny = true
		case m.values != nil && !m.found[i]: // one that repeats it is removed
			dst, err = m.appendValue(append(dst, row[m.copied:value]...), i)
			m.copied, m.found[i], keptAny = end, true, true
		case keptAny: // the comma before it goes too
			dst, m.copied = append(dst, row[m.copied:lastEnd]...), end
		default:
			dst, m.copied = append(dst, row[m.copied:at]...), next
		}
		if err != nil {
			return nil, 0, err
		}
		at = next
	}
	return dst, at + 1, nil
}

// find sets m.path to that of a member, and looks it up.
func (m *memberEditor) find(prefix int, name []byte, escaped bool) (i int, wanted bool) {
	if len(name) > mostGrowth*m.namesSize {
		return 0, false
	}
	m.path = append(m.path[:prefix], name...)
	if escaped {
		m.path = appendUnescaped(m.path[:prefix], name)
	}
	i, wanted = m.paths[string(m.path)]
	return i, wanted
}

// Within reports whether a path of JSON Lines is another, or lies within it.
func Within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.')
}

// strip returns a row without the fields that are omitted. It lasts until the next call.
func (p *Projector) strip(row []byte) []byte {
	if p.omit == nil {
		return row
	}
	stripped, err := p.omit.edit(p.stripped[:0], row, nil, nil)
	if err != nil { // a value that is no object has no fields
		return row
	}
	p.stripped = stripped
	return stripped
}
