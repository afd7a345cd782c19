package state

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/swar"
)

// A heldText is a value in a record. A short one is there itself, and a long one elsewhere in the slab:
//
//	| up to 14 bytes                | kind | length + 1, or 0 for null |
//	| Ref | room | length | front   | kind | outside                   |
//
// front is its first two bytes, which often decide a comparison without a look outside.
type heldText [16]byte

const (
	maxInPlace = 14
	frontAt    = 12
	kindByte   = 14
	stateByte  = 15
	outside    = 0xff
)

func (t *heldText) null() bool     { return t[stateByte] == 0 }
func (t *heldText) kind() key.Kind { return key.Kind(t[kindByte]) }
func (t *heldText) ref() slab.Ref  { return slab.Ref(binary.LittleEndian.Uint32(t[:])) }

// room returns the size of the allocation that the text has outside its record.
func (t *heldText) room() int {
	if t[stateByte] != outside {
		return 0
	}
	return int(binary.LittleEndian.Uint32(t[4:]))
}

func (t *heldText) get(heap *slab.Slab) []byte {
	switch t[stateByte] {
	case 0:
		return nil
	case outside:
		return heap.At(t.ref())[:binary.LittleEndian.Uint32(t[8:])]
	}
	return t[:t[stateByte]-1]
}

// front returns as much of swar.Load of the text as the record has, and the mask of that. It is not null.
func (t *heldText) front() (word, mask uint64) {
	if t[stateByte] == outside {
		return uint64(binary.BigEndian.Uint16(t[frontAt:])) << 48, 0xffff << 48
	}
	return binary.BigEndian.Uint64(t[:]) &^ (^uint64(0) >> (uint(t[stateByte]-1) * 8)), ^uint64(0)
}

// set keeps a text outside once it has been there, so that its room is used again.
func (t *heldText) set(heap *slab.Slab, value []byte, kind key.Kind) {
	switch {
	case value == nil:
		t[stateByte] = 0
	case len(value) > maxInPlace || t[stateByte] == outside:
		t.setOutside(heap, value, nil, kind)
	case cap(value) >= len(t):
		*t = heldText(value[:len(t)])
		t[stateByte] = byte(len(value) + 1)
	default:
		copy(t[:], value)
		t[stateByte] = byte(len(value) + 1)
	}
	t[kindByte] = byte(kind)
}

// setOutside stores a value, and a trailer behind it. The room grows by a quarter at least, so that a value
// which keeps growing leaves little behind in the slab.
func (t *heldText) setOutside(heap *slab.Slab, value, trailer []byte, kind key.Kind) {
	if room, size := t.room(), max(len(value)+len(trailer), 1); room < size {
		heap.Free(t.ref(), room)
		room = max(size, room+min(room/4, recordSize))
		binary.LittleEndian.PutUint32(t[:], uint32(heap.Alloc(room)))
		binary.LittleEndian.PutUint32(t[4:], uint32(room))
	}
	binary.LittleEndian.PutUint32(t[8:], uint32(len(value)))
	binary.BigEndian.PutUint16(t[frontAt:], uint16(swar.Load(value)>>48))
	t[kindByte], t[stateByte] = byte(kind), outside
	held := heap.At(t.ref())
	copy(held, value)
	copy(held[len(value):], trailer)
}
