package valuecodec

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"time"
	"unsafe"

	"github.com/xsort/xsort/internal/owned"
)

// A Decoder reads what its codec appended. It serves one goroutine.
type Decoder struct {
	codec   *Codec
	strings owned.Copier

	// The value being decoded.
	seen   []sliceHeader // its tracked objects
	copied bool          // its data is a copy already, which strings may point into
}

// NewDecoder returns a decoder for the goroutine that uses c, or for any if c is flat.
func (c *Codec) NewDecoder() *Decoder { return &Decoder{codec: c} }

// Decode sets the zero value that value points to from data, and keeps no part of data.
func (d *Decoder) Decode(value unsafe.Pointer, data []byte) {
	// One copy of a short value is faster than a copy of each of its strings.
	const short = 256
	d.copied = d.codec.root.hasStrings && len(data) <= short
	if d.copied {
		data = d.strings.Copy(data)
	}
	d.read(data, d.codec.root, value)
	if len(d.seen) > 0 {
		clear(d.seen)
		d.seen = d.seen[:0]
	}
}

// read returns the rest of data, as do the other functions here.
func (d *Decoder) read(data []byte, l *layout, value unsafe.Pointer) []byte {
	for i := range l.steps {
		s := &l.steps[i]
		switch field := unsafe.Add(value, s.offset); {
		case s.kind == stringStep:
			n, start := binary.Uvarint(data)
			text := data[start:][:n]
			data = data[start+len(text):]
			if !d.copied {
				text = d.strings.Copy(text)
			}
			*(*string)(field) = unsafe.String(unsafe.SliceData(text), len(text))
		case s.kind != plainStep:
			data = d.readNested(data, s, field)
		case s.size == 8:
			*(*[8]byte)(field) = [8]byte(data)
			data = data[8:]
		default:
			data = readPlain(data, field, s.size)
		}
	}
	return data
}

func readPlain(data []byte, value unsafe.Pointer, size uintptr) []byte {
	copy(unsafe.Slice((*byte)(value), size), data)
	return data[size:]
}

func cutUvarint(data []byte) (n uint64, rest []byte) {
	n, width := binary.Uvarint(data)
	return n, data[width:]
}

func cutString(data []byte) (text, rest []byte) {
	n, data := cutUvarint(data)
	return data[:n], data[n:]
}

func (d *Decoder) readNested(data []byte, s *step, field unsafe.Pointer) []byte {
	switch s.kind {
	case arrayStep:
		return d.readElements(data, s.elem, field, s.typ.Len())
	case interfaceStep:
		return d.readDynamic(data, reflect.NewAt(s.typ, field).Elem())
	case zoneStep:
		return d.readZone(data, (**time.Location)(field))
	case addrStep:
		encoded, rest := cutString(data)
		_ = (*netip.Addr)(field).UnmarshalBinary(encoded) // AppendBinary made it
		return rest
	}
	return d.readRef(data, s, field)
}

func (d *Decoder) readElements(data []byte, elem *layout, first unsafe.Pointer, n int) []byte {
	size := elem.typ.Size()
	if elem.plain {
		return readPlain(data, first, uintptr(n)*size)
	}
	for i := range uintptr(n) {
		data = d.read(data, elem, unsafe.Add(first, i*size))
	}
	return data
}

func (d *Decoder) readRef(data []byte, s *step, field unsafe.Pointer) []byte {
	ref, data := cutUvarint(data)
	n := int(ref >> refShift)
	if ref == nilRef {
		return data
	}
	if ref&seenRef != 0 {
		s.point(field, d.seen[n])
		return data
	}
	made := s.allocate(field, n)
	if s.isTracked() { // before its elements, which may lead back to it
		d.seen = append(d.seen, made)
	}
	if s.kind == mapStep {
		return d.readEntries(data, s, reflect.NewAt(s.typ, field).Elem(), n)
	}
	return d.readElements(data, s.elem, made.data, n)
}

// allocate makes the field, which is nil, refer to a new object of n elements.
func (s *step) allocate(field unsafe.Pointer, n int) sliceHeader {
	made := sliceHeader{len: n, cap: n}
	switch {
	case s.kind == mapStep:
		made.data = reflect.MakeMapWithSize(s.typ, n).UnsafePointer()
	case s.kind == pointerStep:
		made.data = reflect.New(s.elem.typ).UnsafePointer()
	case n == 0:
		made.data = unsafe.Pointer(new(struct{})) // empty, but not nil
	default: // MakeSlice would allocate a header too
		reflect.NewAt(s.typ, field).Elem().Grow(n)
		made.data = (*sliceHeader)(field).data
	}
	s.point(field, made)
	return made
}

// point makes the field refer to an object. A map, like a pointer, is one word.
func (s *step) point(field unsafe.Pointer, to sliceHeader) {
	if s.kind == sliceStep {
		*(*sliceHeader)(field) = to
	} else {
		*(*unsafe.Pointer)(field) = to.data
	}
}

func (d *Decoder) readEntries(data []byte, s *step, m reflect.Value, n int) []byte {
	key, elem := s.key.borrow(), s.elem.borrow()
	defer s.key.giveBack(key)
	defer s.elem.giveBack(elem)
	for range n {
		key.SetZero()
		elem.SetZero()
		data = d.read(data, s.key, addressOf(key))
		data = d.read(data, s.elem, addressOf(elem))
		m.SetMapIndex(key, elem)
	}
	return data
}

func (d *Decoder) readDynamic(data []byte, field reflect.Value) []byte {
	number, data := cutUvarint(data)
	if number == 0 {
		return data
	}
	l := d.codec.dynamic[number-1]
	held := l.borrow()
	defer l.giveBack(held)
	data = d.read(data, l, addressOf(held))
	field.Set(held)
	return data
}
