package text

import (
	"fmt"
	"strings"
)

// scanJSON makes a batch, which is empty if it met only blank rows.
func (s *Scanner) scanJSON() (n int, err error) {
	p := s.json
	for start := s.at; n < s.maxRows && s.at < s.stretchEnd; {
		text := s.data[s.at:]
		if text[0] <= ' ' && s.dialect.Blank(text) {
			s.at += s.dialect.FirstRow(text, true)
			s.dropped.Blank++
			continue
		}
		end := p.pick(text)
		if end < 0 {
			if length := s.dialect.FirstRow(text, true); n == 0 {
				err = s.reject(jsonFault(text[:length], ^end), length)
			}
			break
		}
		length := afterLineEnd(text, end)
		if n > 0 && (s.at+length-start > BatchBytes || end == length) {
			break
		}
		if bad := p.checkSurrogates(text); bad != nil {
			if n == 0 {
				err = s.reject(bad, length)
			}
			break
		}
		if !p.escaped && end < length {
			s.rows[n], s.at = text[:length], s.at+length
		} else if err := s.takeRow(n, length, p.escapedBytes()); err != nil {
			return 0, err
		}
		for slot, v := range p.values {
			s.cols[slot][n], s.kinds[slot][n], s.scratch = jsonValue(text[v.from:v.to], v.escaped, s.scratch)
		}
		n++
	}
	return n, err
}

func jsonFault(row []byte, at int) *RowError {
	body := JSONL().Body(row)
	start := skipSpace(body, 0)
	var cause string
	switch end, _ := skipValue(body, start); {
	case end >= 0 && skipSpace(body, end) == len(body) && body[start] != '{':
		cause = "the line is JSON, but not an object"
	case at >= len(body):
		cause = "the line is not JSON: it ends too early, and JSON Lines needs each object whole on one line"
	case at >= maxDepth && body[at]|0x20 == '{' && tooDeep(body[:at]):
		cause = fmt.Sprintf("the line's JSON is nested more than %d deep", maxDepth)
	default:
		cause = fmt.Sprintf("the line is not JSON at byte %d, %.20q", at+1, body[at:min(at+80, len(body))])
	}
	return &RowError{cause: cause}
}

// tooDeep reports whether the good start of a row has maxDepth brackets open.
func tooDeep(b []byte) bool {
	depth := 0
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			end, _ := skipString(b, i)
			i = max(i, end-1)
		}
	}
	return depth >= maxDepth
}

// A span is where a value is written in its row. The zero span is a missing value.
type span struct {
	from, to int
	escaped  bool
}

// A pathNode is a wanted path, or the start of one.
type pathNode struct {
	slot   int  // in pathScanner.values, or -1
	parent bool // of a wanted path
	// A top-level key with the path's whole name hides a nested field: in every row, or in the one numbered topRow.
	topOnly bool
	topRow  uint64
	// The value that this path had before in the row being parsed, if row is that row's number.
	earlier span
	row     uint64
}

// A pathScanner checks a row of JSON Lines and finds the values of some paths in it. Rows mostly differ in their values
// alone, so it first tries the layout of an earlier row.
type pathScanner struct {
	values  []span // of each different path
	escaped bool   // some value may have escapes
	seen    []bool

	nodes   map[string]*pathNode
	lengths uint64 // bit n%64 is set if a node's path has n bytes: most keys need no lookup
	longest int
	path    []byte // of the member being parsed
	row     uint64

	// strict makes a key of the row's own that is no wanted path a fault, and unknown names it.
	strict  bool
	unknown []byte

	layout layout
	misses int // rows in a row that the layout did not fit
}

// newPathScanner also returns the slot of each path.
func newPathScanner(paths []string) (p *pathScanner, slots []int) {
	p = &pathScanner{nodes: map[string]*pathNode{}, misses: 1}
	node := func(path string) *pathNode {
		if p.nodes[path] == nil {
			p.nodes[path] = &pathNode{slot: -1}
			p.lengths |= 1 << (len(path) % 64)
			p.longest = max(p.longest, len(path))
		}
		return p.nodes[path]
	}
	for _, path := range paths {
		n := node(path)
		if n.slot < 0 {
			n.slot = len(p.values)
			p.values, p.seen = append(p.values, span{}), append(p.seen, false)
		}
		slots = append(slots, n.slot)
		for dot := strings.LastIndexByte(path, '.'); dot >= 0; dot = strings.LastIndexByte(path[:dot], '.') {
			node(path[:dot]).parent = true
		}
	}
	return p, slots
}

func (p *pathScanner) memory() int { return layoutMemory + 160*len(p.nodes) + 8*p.longest }

func (p *pathScanner) escapedBytes() (n int) {
	for _, v := range p.values {
		if v.escaped {
			n += v.to - v.from
		}
	}
	return n
}

// checkSurrogates refuses a picked string with half of a surrogate pair. It stands for no character, so different
// strings would get one value.
func (p *pathScanner) checkSurrogates(text []byte) *RowError {
	if !p.escaped {
		return nil
	}
	for _, v := range p.values {
		if !v.escaped {
			continue
		}
		if half := loneSurrogate(text[v.from:v.to]); half != nil {
			return &RowError{Kind: LoneSurrogate, cause: fmt.Sprintf("the escape %s is half of a surrogate pair, and no character", half)}
		}
	}
	return nil
}

// pick parses the first row of text, and returns the index of its line end, or len(text), or the complement of
// the index of a fault.
func (p *pathScanner) pick(text []byte) int {
	if end := p.layout.match(text, p); end >= 0 && isLineEnd(byteAt(text, end)) {
		p.misses = 0
		return end
	}
	// One odd row does not displace a layout, and rows that never repeat one do not keep paying for it.
	p.misses++
	p.layout.begin(p.misses%64 == 2)
	clear(p.values)
	p.row, p.path, p.escaped, p.unknown = p.row+1, p.path[:0], true, nil
	end := skipSpace(text, 0)
	if byteAt(text, end) == '{' {
		end = p.object(text, end)
	} else if len(p.values) == 0 && !p.strict {
		p.layout.abandon()
		end, _ = skipValue(text, end) // with no field wanted, any value will do
	} else {
		end = ^end
	}
	if end >= 0 {
		if end = skipSpace(text, end); isLineEnd(byteAt(text, end)) {
			p.layout.finish(text[:end], p.values)
			return end
		}
		end = ^end
	}
	p.layout.abandon()
	return end
}

// object parses an object whose members' paths start with p.path. It recurses only along wanted paths.
func (p *pathScanner) object(text []byte, at int) int {
	prefix := len(p.path)
	return eachElement(text, at, func(name []byte, escaped bool, at int) int {
		node := p.find(prefix, name, escaped)
		if p.strict && prefix == 0 && (node == nil || node.slot < 0) {
			p.unknown = name
			return ^at
		}
		if node != nil {
			return p.member(text, at, node, prefix == 0)
		}
		end, _ := skipValue(text, at)
		p.layout.add(at, end, false)
		return end
	})
}

func (p *pathScanner) find(prefix int, name []byte, escaped bool) *pathNode {
	const longestEscape = 6
	switch {
	case len(name) > longestEscape*p.longest:
		return nil
	case escaped:
		p.path = appendUnescaped(p.path[:prefix], name)
	case p.lengths>>((prefix+len(name))%64)&1 == 0:
		return nil
	default:
		p.path = append(p.path[:prefix], name...)
	}
	return p.nodes[string(p.path)]
}

// member parses the value of a member whose path is p.path.
func (p *pathScanner) member(text []byte, at int, node *pathNode, top bool) int {
	if top {
		node.topRow = p.row
	}
	if node.parent && node.row == p.row {
		// The last of duplicate keys wins, also over what the earlier one held.
		for slot, v := range p.values {
			if node.earlier.from < v.from && v.from < node.earlier.to {
				p.values[slot] = span{}
			}
		}
	}
	v := span{from: at}
	if node.parent && byteAt(text, at) == '{' {
		if node.slot >= 0 {
			p.layout.abandon() // a layout has no values within values
		}
		p.path = append(p.path, '.')
		v.to = p.object(text, at)
	} else {
		v.to, v.escaped = skipValue(text, at)
		p.layout.add(at, v.to, node.parent)
	}
	node.earlier, node.row = v, p.row
	if node.slot >= 0 && v.to >= 0 && (top || !node.topOnly && node.topRow != p.row) {
		p.values[node.slot], p.seen[node.slot] = v, true
	}
	return v.to
}
