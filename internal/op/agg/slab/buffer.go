package slab

import (
	"github.com/xsort/xsort/internal/mem"
)

// SmallBuffer is what a Buffer may hold on the heap, which its owner accounts for.
const SmallBuffer = 48 << 10

// A Buffer is scratch for building one row or record. A long one takes memory from the scope, once Permit allows.
type Buffer struct {
	Arena *mem.Scope
	// Permit waits until the caller is the only one who may hold much memory.
	Permit func() error

	small, large []byte
}

// Start returns the buffer, empty, and gives back what a long use took.
func (b *Buffer) Start() []byte {
	if b.large != nil {
		b.Arena.Free(b.large)
		b.large = nil
	}
	return b.small
}

// Room returns buf, which came from Start or Room, with space for n more bytes.
func (b *Buffer) Room(buf []byte, n int) ([]byte, error) {
	if cap(buf)-len(buf) >= n {
		return buf, nil
	}
	return b.grow(buf, len(buf)+n)
}

func (b *Buffer) grow(buf []byte, need int) ([]byte, error) {
	if need <= SmallBuffer {
		b.small = make([]byte, 0, min(2*need, SmallBuffer))
		return append(b.small, buf...), nil
	}
	if err := b.Permit(); err != nil {
		return nil, err
	}
	mem, err := b.Arena.Alloc("a long row", need+len(buf)/4)
	if err != nil {
		return nil, err
	}
	buf = append(mem[:0], buf...)
	b.Start()
	b.large = mem
	return buf, nil
}
