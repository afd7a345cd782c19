package state

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/key"
)

// ErrDamaged is the error for a record that is not a state of the layout.
var ErrDamaged = errors.New("a stored state is damaged; write it again with --partial")

// maxUint is the largest number that appendUint takes, and maxUintSize the most bytes that it writes or spoils.
const (
	maxUint     = 1<<61 - 1
	maxUintSize = 8
)

// appendUint writes v little-endian in as few bytes as it needs, above 3 bits that say how many
// follow the first. Unlike a varint, that takes no loop either way.
func appendUint(dst []byte, v uint64) []byte {
	at := len(dst)
	if cap(dst)-at < maxUintSize {
		dst = slices.Grow(dst, maxUintSize)
	}
	return dst[:putUint(dst, at, v)]
}

// putUint is appendUint at a place in buf, and returns the next place. It writes a well-formed number whatever
// v is, since Merge trusts the shape of a record. Only sums of forged counts are too large.
func putUint(buf []byte, at int, v uint64) int {
	v = min(v, maxUint)
	more := (bits.Len64(v) + 2) >> 3
	binary.LittleEndian.PutUint64(buf[at:at+maxUintSize], v<<3|uint64(more))
	return at + more + 1
}

// takeUint reads what putUint wrote. The data must have the capacity for maxUintSize bytes there.
func takeUint(data []byte, at int) (v uint64, next int) {
	w := binary.LittleEndian.Uint64(data[at : at+maxUintSize])
	return w << (^w & 7 * 8) >> (^w&7*8 + 3), at + int(w&7) + 1
}

func zigzag(v int64) uint64   { return uint64(v<<1 ^ v>>63) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// appendValue writes a value with its kind; nil is null.
func appendValue(dst, value []byte, kind key.Kind) []byte {
	if value == nil {
		return append(dst, 0)
	}
	return append(appendUint(dst, uint64(len(value))<<3|uint64(kind+1)), value...)
}

// A reader takes a record apart. Past its end it gives zeros, and remembers that it failed.
type reader struct {
	data   []byte
	at     int
	base   uint64 // added to every position
	stored bool   // the record has been in a file, and may hold anything
	// positional says that the entries of the stored value set at hand have positions. It may have served more operations.
	positional bool
	err        error
}

func (r *reader) more() bool { return r.at < len(r.data) }

func (r *reader) fail() { r.refuse(ErrDamaged) }

func (r *reader) refuse(err error) {
	r.err = cmp.Or(r.err, err)
	r.at = len(r.data)
}

// end returns why the reader has failed, or ErrDamaged unless it has read the data to its end and no further.
func (r *reader) end() error {
	if r.at != len(r.data) {
		r.fail()
	}
	return r.err
}

func (r *reader) uint() uint64 {
	if r.at+maxUintSize > cap(r.data) {
		return r.lastUint()
	}
	v, next := takeUint(r.data, r.at)
	r.at = next
	return v
}

func (r *reader) lastUint() uint64 {
	var padded [maxUintSize]byte
	copy(padded[:], r.data[min(r.at, len(r.data)):])
	last := reader{data: padded[:]}
	v := last.uint()
	r.at += last.at
	return v
}

func (r *reader) bytes(n uint64) []byte {
	if r.at > len(r.data) || n > uint64(len(r.data)-r.at) {
		r.fail()
		return nil
	}
	r.at += int(n)
	return r.data[r.at-int(n) : r.at]
}

func (r *reader) position() uint64 { return (r.base + r.uint()) & maxUint }

func (r *reader) value() ([]byte, key.Kind) {
	head := r.uint()
	if head == 0 {
		return nil, key.Text
	}
	if head&7 == backReference && !r.stored {
		return r.earlierValue(head)
	}
	kind := key.Kind(head&7 - 1)
	if kind > key.Nested {
		r.fail()
		return nil, key.Text
	}
	return r.bytes(head >> 3), kind
}
