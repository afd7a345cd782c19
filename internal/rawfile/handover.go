package rawfile

import "slices"

// Borrows reports whether the blocks point into a row that the encoder was given, and so must be written at once.
func (b *Blocks) Borrows() bool { return b.long[2] != nil }

// Detach returns blocks that outlive the call of emit, and own the buffer. Give the encoder another with SetBuffer.
func (b *Blocks) Detach() *Blocks {
	return &Blocks{buf: b.buf, frames: slices.Clone(b.frames), firstKeys: slices.Clone(b.firstKeys), lastKey: slices.Clone(b.lastKey)}
}

// SetBuffer gives the encoder the buffer for its next blocks, which must be as large as the last.
func (b *Blocks) SetBuffer(buf []byte) { b.buf = buf }
