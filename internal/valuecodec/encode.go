package valuecodec

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"reflect"
	"time"
	"unsafe"
)

// A Codec encodes values of one type. With its decoders it serves one goroutine.
// After an error it encodes no more.
type Codec struct {
	root    *layout
	layouts layouts
	dynamic []*layout // the types that were met in interfaces
	zones   zoneTable

	// The value being encoded.
	seen     map[object]int // each with its number
	depth    int
	inMapKey bool
	err      error
}

// An object is what a pointer, a slice or a map refers to.
type object struct {
	data unsafe.Pointer
	len  int
	elem *layout
	kind stepKind
}

// A reference starts with a uvarint: nilRef, or a number shifted left by refShift over one of the other two.
const (
	nilRef   = 0
	newRef   = 1 // the number is the count of elements, which follow
	seenRef  = 2 // the number is that of an earlier object of this value
	refShift = 2
)

// maxDepth keeps the stack at some tens of MiB, where a long linked list could otherwise overflow it, which is fatal.
const maxDepth = 100_000

// sliceHeader is how Go lays out a slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// New returns a codec for t, or an error that names the part of t that a copy cannot stand in for.
func New(t reflect.Type) (*Codec, error) {
	c := &Codec{layouts: layouts{}}
	var err error
	if c.root, err = c.layouts.of(t, "value"); err != nil {
		return nil, err
	}
	return c, nil
}

// IsFlat reports whether the type holds only strings, numbers and booleans. Its decoders may then run on any
// goroutines, and a decoded value refers to no more heap than its encoding takes.
func (c *Codec) IsFlat() bool { return c.root.leaf }

// Append appends the value, of the codec's type, that value points to. It fails if an interface
// holds what New would refuse, or if references nest over 100,000 deep.
func (c *Codec) Append(dst []byte, value unsafe.Pointer) ([]byte, error) {
	dst = c.append(dst, c.root, value)
	const worthClearing = 64 // clearing takes as long as the map was ever large
	if len(c.seen) > worthClearing {
		c.seen = nil
	} else if len(c.seen) > 0 {
		clear(c.seen)
	}
	return dst, c.err
}

func (c *Codec) append(dst []byte, l *layout, value unsafe.Pointer) []byte {
	for i := range l.steps {
		s := &l.steps[i]
		switch field := unsafe.Add(value, s.offset); {
		case s.kind == stringStep:
			dst = appendString(dst, *(*string)(field))
		case s.kind != plainStep:
			dst = c.appendNested(dst, s, field)
		case s.size == 8: // the commonest, and it needs no call
			dst = binary.NativeEndian.AppendUint64(dst, binary.NativeEndian.Uint64((*[8]byte)(field)[:]))
		default:
			dst = append(dst, unsafe.Slice((*byte)(field), s.size)...)
		}
	}
	return dst
}

func appendString(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func (c *Codec) appendNested(dst []byte, s *step, field unsafe.Pointer) []byte {
	if c.depth == maxDepth {
		c.err = fmt.Errorf("the value nests over %d levels deep", maxDepth)
	}
	if c.err != nil {
		return dst
	}
	c.depth++
	switch s.kind {
	case arrayStep:
		dst = c.appendElements(dst, s.elem, field, s.typ.Len())
	case pointerStep:
		dst = c.appendObject(dst, s, *(*unsafe.Pointer)(field), 1)
	case sliceStep:
		dst = c.appendObject(dst, s, (*sliceHeader)(field).data, (*sliceHeader)(field).len)
	case mapStep:
		dst = c.appendMap(dst, s, reflect.NewAt(s.typ, field).Elem())
	case interfaceStep:
		dst = c.appendDynamic(dst, reflect.NewAt(s.typ, field).Elem().Elem())
	case zoneStep:
		dst = c.appendZone(dst, *(**time.Location)(field))
	case addrStep:
		dst = appendAddr(dst, *(*netip.Addr)(field))
	}
	c.depth--
	return dst
}

func (c *Codec) appendElements(dst []byte, elem *layout, first unsafe.Pointer, n int) []byte {
	size := elem.typ.Size()
	if elem.plain {
		return append(dst, unsafe.Slice((*byte)(first), uintptr(n)*size)...)
	}
	for i := range uintptr(n) {
		dst = c.append(dst, elem, unsafe.Add(first, i*size))
	}
	return dst
}

// isTracked reports whether the step's objects are numbered, so that a cycle ends and a shared part is written once.
func (s *step) isTracked() bool { return !s.elem.leaf }

// appendRef starts a reference, and reports whether its n elements must follow.
func (c *Codec) appendRef(dst []byte, s *step, data unsafe.Pointer, n int) (_ []byte, isNew bool) {
	if data == nil {
		return append(dst, nilRef), false
	}
	if s.isTracked() {
		o := object{data, n, s.elem, s.kind}
		if number, found := c.seen[o]; found {
			return binary.AppendUvarint(dst, uint64(number)<<refShift|seenRef), false
		}
		if c.seen == nil {
			c.seen = map[object]int{}
		}
		c.seen[o] = len(c.seen)
	}
	return binary.AppendUvarint(dst, uint64(n)<<refShift|newRef), true
}

func (c *Codec) appendObject(dst []byte, s *step, first unsafe.Pointer, n int) []byte {
	dst, isNew := c.appendRef(dst, s, first, n)
	if !isNew {
		return dst
	}
	return c.appendElements(dst, s.elem, first, n)
}

func (c *Codec) appendMap(dst []byte, s *step, m reflect.Value) []byte {
	dst, isNew := c.appendRef(dst, s, m.UnsafePointer(), m.Len())
	if !isNew {
		return dst
	}
	key, elem := s.key.borrow(), s.elem.borrow()
	defer s.key.giveBack(key)
	defer s.elem.giveBack(elem)
	for entries := m.MapRange(); entries.Next(); {
		key.SetIterKey(entries)
		elem.SetIterValue(entries)
		c.inMapKey = true
		dst = c.append(dst, s.key, addressOf(key))
		c.inMapKey = false
		dst = c.append(dst, s.elem, addressOf(elem))
	}
	return dst
}

// appendDynamic appends what an interface holds: the number of its type, or 0 for nothing, and then the value.
func (c *Codec) appendDynamic(dst []byte, held reflect.Value) []byte {
	if !held.IsValid() {
		return append(dst, 0)
	}
	var l *layout
	if l, c.err = c.dynamicLayout(held.Type()); c.err != nil {
		return dst
	}
	addressable := l.borrow()
	defer l.giveBack(addressable)
	addressable.Set(held)
	return c.append(binary.AppendUvarint(dst, uint64(l.number)), l, addressOf(addressable))
}

func (c *Codec) dynamicLayout(t reflect.Type) (*layout, error) {
	if c.inMapKey && comparesAddress(t) {
		return nil, fmt.Errorf("a map's key is of type %v, so a copy would be another key", t)
	}
	if l := c.layouts[t]; l != nil && l.number > 0 {
		return l, nil
	}
	if t.Implements(errorType) && comparesAddress(t) {
		return nil, fmt.Errorf("an interface holds an error of type %v, and errors.Is would not know a copy", t)
	}
	l, err := c.layouts.of(t, "an interface's value")
	if err != nil {
		return nil, err
	}
	c.dynamic = append(c.dynamic, l)
	l.number = len(c.dynamic)
	return l, nil
}

func appendAddr(dst []byte, addr netip.Addr) []byte {
	var room [32]byte
	encoded, _ := addr.AppendBinary(room[:0]) // it never fails
	return append(binary.AppendUvarint(dst, uint64(len(encoded))), encoded...)
}
