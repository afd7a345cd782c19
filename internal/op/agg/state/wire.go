package state

import (
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/key"
)

// ErrDamaged is the error for a record that is not a state of the layout.
var ErrDamaged = errors.New("a stored state is damaged; write it again with --partial")

// maxUint is the largest number that appendUint takes.
const maxUint = 1<<61 - 1

// appendUint writes v little-endian in as few bytes as it needs, above 3 bits that say how many
// follow the first. Unlike a varint, that takes no loop either way.
func appendUint(dst []byte, v uint64) []byte {
	at := len(dst)
	if cap(dst)-at < 8 {
		dst = slices.Grow(dst, 8)
	}
	return dst[:putUint(dst, at, v)]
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
	failed bool
}

func (r *reader) more() bool { return r.at < len(r.data) }

func (r *reader) fail() { r.failed, r.at = true, len(r.data) }

// whole reports whether the data was read to its end and no further.
func (r *reader) whole() bool { return !r.failed && r.at == len(r.data) }

func (r *reader) uint() uint64 {
	if r.at+8 > cap(r.data) {
		return r.lastUint()
	}
	v, next := takeUint(r.data, r.at)
	r.at = next
	return v
}

func (r *reader) lastUint() uint64 {
	var padded [8]byte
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
	kind := key.Kind(head&7 - 1)
	if kind > key.Nested {
		r.fail()
		return nil, key.Text
	}
	return r.bytes(head >> 3), kind
}
