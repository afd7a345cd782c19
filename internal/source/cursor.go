package source

import (
	"errors"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/turn"
)

// A Cursor pulls batches on one goroutine.
type Cursor struct {
	reader  *Reader
	queue   *chunkQueue
	buf     []byte
	chunk   *Chunk // the one under way
	release func()
}

// Cursor returns a cursor over all the inputs, in the place of Each or a Reader.
func (in *Input) Cursor() *Cursor {
	return &Cursor{reader: in.NewReader(), queue: in.queue, buf: in.memory.chunks[0], release: func() {}}
}

// OpenInput returns a cursor over input i alone, which is opened at its first Next. Cursors of different inputs may
// serve different goroutines. Each takes at most CursorMemory, of which it allocates its buffers from the given scope.
func (in *Input) OpenInput(i int, scope *mem.Scope) (*Cursor, error) {
	in.opener.vacateLong.Do(func() {
		if r := in.table.lead.reader; r != nil {
			r.Release() // the inputs of a merge take the long buffer in turns
		}
	})
	sizes, inputs := in.selection.footprint.cursor, in.inputs[i:i+1]
	memory, err := scope.Alloc(purpose, sizes.chunk+sizes.small) // off the heap, so that a closed cursor leaves no garbage
	if err != nil {
		return nil, err
	}
	unpacker := inputs.newUnpacker(in.memory.cap, in.inputs.cursorWindowShare())
	q := &chunkQueue{in: in, turns: new(turn.Queue), inputs: inputs, base: uint64(i) * unknownExtent}
	q.buffers = &readBuffers{memory: in.memory, small: memory[sizes.chunk:], unpacker: unpacker}
	if inputs[0] == in.table.lead {
		q.sample = in.queue.sample
	}
	return &Cursor{reader: q.newReader(), queue: q, buf: memory[:sizes.chunk], release: func() {
		q.close(errors.New("the cursor is closed"))
		scope.Free(memory)
	}}, nil
}

// Next returns the next batch, or nil after the last.
func (c *Cursor) Next() (*Batch, error) {
	for {
		if c.chunk == nil {
			var err error
			if c.chunk, err = c.reader.read(c.buf, readMode{}); err == io.EOF {
				return nil, nil
			} else if err != nil {
				return nil, err
			}
		}
		b, err := c.chunk.Next()
		if err == nil && b != nil {
			// No other chunk is under way, so this only checks the order against the one before.
			if err = c.chunk.Wait(); err == nil {
				return b, nil
			}
		}
		if err := c.endChunk(err); err != nil {
			return nil, err
		}
	}
}

func (c *Cursor) endChunk(err error) error {
	err = c.chunk.Done(err)
	c.chunk = nil
	return err
}

// Release says that the last batch is no longer needed, so that another cursor may have the buffer for long rows.
func (c *Cursor) Release() {
	if c.chunk != nil && c.chunk.decoder.computer != nil {
		c.chunk.decoder.computer.Release()
	}
	if c.chunk != nil && c.chunk.piece.Long && c.chunk.decoder.spent() {
		_ = c.endChunk(nil) // the next read reports it
	}
	if r := c.queue.current; r != nil && (c.chunk == nil || !c.chunk.piece.Long) {
		r.Release()
	}
}

// Forget drops the cursor's copy of its last key if that is long, since many cursors may be open.
// Call Recall with that key before the next batch.
func (c *Cursor) Forget() {
	const longestKept = 4 << 10 // little beside a cursor's buffers
	if last := &c.queue.lastKey; cap(last.key) > longestKept {
		last.key = nil
	}
}

// Recall undoes Forget.
func (c *Cursor) Recall(key []byte) {
	if last := &c.queue.lastKey; last.exists && last.key == nil {
		last.key = slices.Clone(key)
	}
}

// Close ends the cursor, at any row.
func (c *Cursor) Close() {
	if c.chunk != nil {
		_ = c.endChunk(nil) // nothing more is read
	}
	c.release()
	c.release = func() {}
}
