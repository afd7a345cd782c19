package mem

// SmallBuffer is the most that a Buffer holds on the heap. Its owner declares that.
const SmallBuffer = 48 << 10

// A Buffer is scratch space for building one row or record at a time. It serves one goroutine.
// A short row is built on the heap, and a long one in the scope, which needs room for only one worker's.
type Buffer struct {
	Scope *Scope
	// Permit, unless it is nil, waits until the caller is the only worker who may hold a long row.
	Permit func() error

	small, large []byte
}

// Reset returns the buffer, empty, and frees what a long row took.
func (b *Buffer) Reset() []byte {
	if b.large != nil {
		b.Scope.Free(b.large)
		b.large = nil
	}
	return b.small
}

// Grow returns buf, which came from Reset or Grow, with room for n more bytes.
func (b *Buffer) Grow(buf []byte, n int) ([]byte, error) {
	if cap(buf)-len(buf) >= n {
		return buf, nil
	}
	return b.move(buf, len(buf)+n)
}

// Copy resets the buffer and fills it with a copy of data.
func (b *Buffer) Copy(data []byte) ([]byte, error) {
	buf, err := b.Grow(b.Reset(), len(data))
	if err != nil {
		return nil, err
	}
	return append(buf, data...), nil
}

func (b *Buffer) move(buf []byte, need int) ([]byte, error) {
	if need <= SmallBuffer {
		b.small = make([]byte, 0, min(2*need, SmallBuffer))
		return append(b.small, buf...), nil
	}
	if b.Permit != nil {
		if err := b.Permit(); err != nil {
			return nil, err
		}
	}
	// A quarter more keeps the copying linear. Doubling would hold three times the row at once.
	large, err := b.Scope.Alloc("a long row", need+len(buf)/4)
	if err != nil {
		return nil, err
	}
	buf = append(large[:0], buf...)
	b.Reset()
	b.large = large
	return buf, nil
}
