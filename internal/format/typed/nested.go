package typed

import (
	"strings"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// A nested value is kept as Parquet keeps it, so that nothing is lost and neither reading nor writing has to
// assemble it. For each leaf of the type in turn it has one or more entries:
//
//	repetition level, definition level, field
//
// A leaf's first entry, and no other, has the repetition level 0. Definition levels count from the value itself,
// which is not null. The field is null unless the level is the leaf's greatest.

// EntryHead is the bytes of an entry's levels.
const EntryHead = 2

// A node is a field of a nested type, with its place among the leaves.
type node struct {
	Field
	rep, def    byte // of an entry in which it is present
	first, last int  // its leaves
	children    []*node
	// frame is the most that names and punctuation add to one of its entries in JSON.
	frame int
}

// A Leaf is a field of a nested type that has no fields itself.
type Leaf struct {
	Path           []string
	Type           *Type
	MaxRep, MaxDef byte
}

// Leaves lists those of a column's type. A type that is not nested is its own leaf.
func (t *Type) Leaves() []Leaf {
	if t.root == nil {
		return []Leaf{{Type: t}}
	}
	return t.root.appendLeaves(nil, nil)
}

func (n *node) appendLeaves(leaves []Leaf, path []string) []Leaf {
	if len(n.children) == 0 {
		return append(leaves, Leaf{path, n.Type, n.rep, n.def})
	}
	for _, child := range n.children {
		leaves = child.appendLeaves(leaves, append(path[:len(path):len(path)], child.Name))
	}
	return leaves
}

func (t *Type) compile(f Field, parent *node) *node {
	n := &node{Field: f, rep: parent.rep, def: parent.def, first: len(t.leaves)}
	n.frame = parent.frame + len(appendJSONString(nil, []byte(f.Name))) + len(`[{"":null}],`)
	if f.Repetition != Required {
		n.def++
	}
	if f.Repetition == Repeated {
		n.rep++
	}
	if len(f.Type.Fields) == 0 {
		t.leaves = append(t.leaves, n)
	}
	for _, child := range f.Type.Fields {
		n.children = append(n.children, t.compile(child, n))
	}
	n.last = len(t.leaves) - 1
	return n
}

// wrapsElement reports whether the repeated field of a list only wraps the element. In old files it may be the element.
func wrapsElement(f Field) bool {
	inner := f.Type.Fields
	return len(inner) == 1 && inner[0].Repetition != Repeated && f.Name != "array" && !strings.HasSuffix(f.Name, "_tuple")
}

// A walker assembles a nested value from its entries, and prints it if it has somewhere to.
type walker struct {
	value  []byte
	at     []int // the next entry of each leaf
	prints bool
	out    []byte
	failed bool
}

// fewLeaves is how many a walker can follow without the heap.
const fewLeaves = 32

// start finds the first entry of each leaf.
func (w *walker) start(t *Type) {
	for at := 0; at < len(w.value) && !w.failed; {
		if w.value[at] == 0 {
			w.at = append(w.at, at)
		}
		_, next, ok := CheckedAt(w.value, at+EntryHead)
		at, w.failed = next, !ok || len(w.at) == 0 || len(w.at) > len(t.leaves)
	}
	w.failed = w.failed || len(w.at) != len(t.leaves)
}

func (t *Type) checkNested(value []byte) bool {
	var room [fewLeaves]int
	w := walker{value: value, at: room[:0]}
	w.start(t)
	if !w.failed {
		w.field(t.root, 0)
	}
	for _, at := range w.at {
		w.failed = w.failed || at < len(value) && value[at] != 0
	}
	return !w.failed
}

func (t *Type) appendJSON(dst, value []byte) []byte {
	var room [fewLeaves]int
	w := walker{value: value, at: room[:0], prints: true, out: dst}
	w.start(t)
	w.field(t.root, 0)
	return w.out
}

func (t *Type) jsonBound(value []byte) (size int) {
	leaf := -1
	for at := 0; at < len(value); {
		if value[at] == 0 {
			leaf++
		}
		var field []byte
		field, at = At(value, at+EntryHead)
		n := t.leaves[leaf]
		size += n.frame
		if field != nil && n.Type.IsText() {
			size += jsonStringSize(field)
		} else if field != nil {
			size += n.Type.TextBound(field)
		}
	}
	return size
}

func (w *walker) print(text string) {
	if w.prints {
		w.out = append(w.out, text...)
	}
}

// levels returns those of a leaf's next entry.
func (w *walker) levels(leaf int) (rep, def byte) {
	if at := w.at[leaf]; at < len(w.value) {
		return w.value[at], w.value[at+1]
	}
	return 0, 0
}

// take returns the value of a leaf's next entry, which must have these levels.
func (w *walker) take(leaf int, rep, def byte) (value []byte) {
	at := w.at[leaf]
	if w.failed || at == len(w.value) || w.value[at] != rep || w.value[at+1] != def {
		w.failed = true
		return nil
	}
	value, w.at[leaf] = At(w.value, at+EntryHead)
	return value
}

// absent passes over a node that is null or empty, if it is.
func (w *walker) absent(n *node, rep byte) bool {
	if _, def := w.levels(n.first); def >= n.def || n.Repetition == Required {
		return false
	}
	for leaf := n.first; leaf <= n.last; leaf++ {
		w.failed = w.take(leaf, rep, n.def-1) != nil || w.failed
	}
	return true
}

// field walks a node whose parent is present. Its first entries have the given repetition level.
func (w *walker) field(n *node, rep byte) {
	switch {
	case n.Repetition == Repeated:
		w.repeat(n, rep, asItself)
	case w.absent(n, rep):
		w.print("null")
	default:
		w.present(n, rep)
	}
}

// A role is what the items of a repeated node are in JSON.
type role uint8

const (
	asItself  role = iota
	asElement      // its only field
	asMember       // a name and a value
)

func (w *walker) repeat(n *node, rep byte, as role) {
	brackets := "[]"
	if as == asMember {
		brackets = "{}"
	}
	w.print(brackets[:1])
	for more := !w.absent(n, rep); more; rep = n.rep {
		switch as {
		case asItself:
			w.present(n, rep)
		case asElement:
			w.field(n.children[0], rep)
		case asMember:
			w.member(n, rep)
		}
		next, _ := w.levels(n.first)
		if more = next == n.rep && !w.failed; more {
			w.print(",")
		}
	}
	w.print(brackets[1:])
}

func (w *walker) member(n *node, rep byte) {
	start := len(w.out)
	w.field(n.children[0], rep)
	if w.prints && w.out[start] != '"' {
		end := len(w.out)
		w.out = appendJSONString(w.out, w.out[start:])
		w.out = append(w.out[:start], w.out[end:]...)
	}
	w.print(":")
	if len(n.children) == 1 {
		w.print("null")
	} else {
		w.field(n.children[1], rep)
	}
}

func (w *walker) present(n *node, rep byte) {
	switch n.Type.Kind {
	case List:
		if items := n.children[0]; wrapsElement(items.Field) {
			w.repeat(items, rep, asElement)
		} else {
			w.repeat(items, rep, asItself)
		}
	case Map:
		w.repeat(n.children[0], rep, asMember)
	case Struct, Variant:
		open := "{"
		for _, child := range n.children {
			w.print(open)
			if w.prints {
				w.out = append(appendJSONString(w.out, []byte(child.Name)), ':')
			}
			w.field(child, rep)
			open = ","
		}
		w.print("}")
	default:
		w.leaf(n.Type, w.take(n.first, rep, n.def))
	}
}

func (w *walker) leaf(t *Type, value []byte) {
	switch start := len(w.out); {
	case value == nil || !t.Check(value):
		w.failed = true
	case !w.prints:
	case t.IsText():
		w.out = appendJSONString(w.out, value)
	case t.JSONKind() == key.String:
		w.out = append(t.AppendText(append(w.out, '"'), value), '"')
	default:
		if w.out = t.AppendText(w.out, value); t.Kind != Bool && w.out[len(w.out)-1] > '9' {
			w.out = append(w.out[:start], NonFiniteJSON(w.out[start:])...)
		}
	}
}

// NonFiniteJSON returns what JSON gets for the text form of a float that is no number: the words that Python writes
// and DuckDB reads.
func NonFiniteJSON(text []byte) string {
	switch string(text) {
	case "inf":
		return "Infinity"
	case "-inf":
		return "-Infinity"
	}
	return "NaN"
}

// appendJSONString escapes only what JSON requires. Bytes that are not UTF-8 stay, for the writer of JSON to refuse.
func appendJSONString(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range text {
		switch short := strings.IndexByte("\"\\\n\r\t", c); {
		case c > '\\' || c >= ' ' && short < 0:
			dst = append(dst, c)
		case short >= 0:
			dst = append(dst, '\\', `"\nrt`[short])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return append(dst, '"')
}

func jsonStringSize(text []byte) int {
	size := len(text)
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			size += len(`u0000`)
		}
	}
	return size
}

// A Member is a field of a struct, at any depth of structs.
type Member struct {
	Type *Type
	// Its leaves are those of the struct from First up to End, and it is present in entries from the level Def.
	First, End int
	Def        byte
}

// Member finds the field that a path like "a.b" names. Names may have dots of their own.
func (t *Type) Member(path string) (m Member, found bool) {
	if t.root == nil {
		return m, false
	}
	n := t.root.find(path)
	if n == nil {
		return m, false
	}
	own := *n.Type
	_ = own.Prepare() // it has been checked as a part of t
	return Member{&own, n.first, n.last + 1, n.def}, true
}

func (n *node) find(path string) *node {
	for _, child := range n.children {
		if n.Type.Kind != Struct || child.Repetition == Repeated {
			continue
		}
		if path == child.Name {
			return child
		}
		if rest, within := strings.CutPrefix(path, child.Name+"."); within {
			if found := child.find(rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// FindMember returns the column and the member of it that a name like "address.city" means.
func FindMember(columns []row.Column, name string) (column int, m Member, found bool) {
	for column, c := range columns {
		if path, within := strings.CutPrefix(name, c.Name+"."); within {
			if t, err := Of(c); err == nil {
				if m, found = t.Member(path); found {
					return column, m, true
				}
			}
		}
	}
	return 0, m, false
}
