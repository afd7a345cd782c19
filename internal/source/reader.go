package source

import (
	"errors"
	"io"
	"slices"
	"unique"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// ErrStop ends Each early, without an error, when a job returns it.
var ErrStop = errors.New("enough rows")

// A Reader reads chunks for one goroutine.
type Reader struct {
	lane  *lane
	chunk Chunk
}

// NewReader returns a reader. The Input has room for one on each worker.
func (in *Input) NewReader() *Reader { return in.main.newReader() }

func (l *lane) newReader() *Reader {
	r := &Reader{lane: l}
	r.chunk.lane, r.chunk.in = l, l.in
	r.chunk.picker = newPicker(l.in, &r.chunk)
	return r
}

// Read returns the next chunk, or io.EOF. It fills buf as far as the current input allows, and the
// rows stay there, unless they are long or have to be rewritten. The chunk must be Done before the next call.
func (r *Reader) Read(buf []byte) (*Chunk, error) {
	return r.read(buf, pace{fills: true, prefetches: r.lane.in.workers > 1})
}

func (r *Reader) read(buf []byte, pace pace) (*Chunk, error) {
	if r.lane.in.buffers == nil || len(buf) <= lineEndRoom {
		return nil, errors.New("an input is read before Start, or into no buffer")
	}
	if err := r.lane.read(&r.chunk, buf, pace); err != nil {
		return nil, err
	}
	r.chunk.begin()
	return &r.chunk, nil
}

// Each calls work for every chunk, on all workers, and then Done. A chunk fits the cache, and has
// what a pipe had to give.
func (in *Input) Each(work func(worker int, c *Chunk) error) error {
	pace := pace{prefetches: in.workers > 1}
	err := in.main.queue.Run(in.workers, func(worker int) error {
		for r := in.NewReader(); ; {
			c, err := r.read(in.buffers[worker], pace)
			if err == nil {
				err = c.Done(work(worker, c))
			} else if err == io.EOF {
				return nil
			}
			if err != nil {
				return err
			}
		}
	})
	if errors.Is(err, ErrStop) {
		in.tally.stopped = true
		return nil
	}
	return err
}

func (in *Input) collates() bool {
	collated := func(spec key.Spec) bool { return spec.Locale != "" }
	return in.line != nil && in.line.Locale != "" ||
		slices.ContainsFunc(in.keys, func(list keyList) bool { return slices.ContainsFunc(list.specs, collated) })
}

// mayConvert reports whether rows may have to be rewritten, for all that is known of the later inputs.
func (in *Input) mayConvert() bool {
	header, format := unique.Make(string(in.schema.Header)), in.formatOf(in.lead.name)
	differs := func(i *input) bool {
		sameText := len(in.schema.Header) > 0 && i.firstLine == header && in.options.Skip == 0 && in.formatOf(i.name) == format
		return i != in.lead && !i.opaque() && !sameText && (i.header == nil || i.header != in.lead.header)
	}
	return in.schema.Dialect.Format == text.Delimited && slices.ContainsFunc(in.inputs, differs)
}

// A Cursor pulls batches on one goroutine.
type Cursor struct {
	reader  *Reader
	buf     []byte
	chunk   *Chunk
	release func()
}

// Cursor returns a cursor over all the inputs, in the place of Each or a Reader.
func (in *Input) Cursor() *Cursor {
	return &Cursor{reader: in.NewReader(), buf: in.buffers[0], release: func() {}}
}

// cursorSizes returns the buffers of one input of a merge.
func (in *Input) cursorSizes() (buf, small int) {
	const least, most = 16 << 10, 128 << 10
	buf = int(min(max(in.env.Cap/int64(16*len(in.inputs)), least), most))
	small = least / 4
	for _, i := range in.inputs {
		if i.packing != rawFile {
			small = buf
		}
	}
	if in.rawCodec() >= 0 {
		buf = max(buf, rawfile.MaxBlockSize)
	}
	return buf, small
}

func (in *Input) cursorUnpacker(inputs []*input) (unpacker, int64) {
	return unpackerFor(in.env, inputs, int64(windowShare*len(in.inputs)))
}

// OpenInput returns a cursor over input i alone, which is opened at its first Next. Cursors of
// different inputs may serve different goroutines. Their memory is the caller's to account for: see CursorMemory.
func (in *Input) OpenInput(i int) (*Cursor, error) {
	in.merging.Do(in.freeLong)
	size := in.CursorMemory()
	bufSize, smallSize := in.cursorBuffer, in.cursorSmall
	u, _ := in.cursorUnpacker(in.inputs[i : i+1])
	own := mem.NewRoot(size) // off the heap, so that a closed cursor leaves no garbage
	memory, err := own.Alloc(purpose, bufSize+smallSize)
	if err != nil {
		return nil, err
	}
	l := &lane{in: in, inputs: in.inputs[i : i+1], gear: &gear{memory[bufSize:], u}, base: uint64(i) * unknownExtent}
	if in.inputs[i] == in.lead {
		l.sample = in.main.sample
	}
	return &Cursor{reader: l.newReader(), buf: memory[:bufSize], release: func() {
		l.closeFeed()
		own.Close()
	}}, nil
}

// freeLong moves the sample out of the large buffer, which the inputs of a merge take in turns.
func (in *Input) freeLong() {
	if f := in.lead.feed; f != nil && f.long != nil {
		f.pending, f.inLong, f.cloned = slices.Clone(f.pending), false, true // the room for a long row's key covers it
		f.dropLong()
	}
}

// Next returns the next batch, or nil after the last.
func (c *Cursor) Next() (*Batch, error) {
	for {
		if c.chunk == nil {
			var err error
			if c.chunk, err = c.reader.read(c.buf, pace{}); err == io.EOF {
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
	if c.chunk != nil && c.chunk.lent && c.chunk.spent() {
		_ = c.endChunk(nil) // the next read reports it
	}
	if f := c.reader.lane.feed; f != nil && (c.chunk == nil || !c.chunk.lent) {
		f.dropLong()
	}
}

// Forget drops the cursor's copy of its last key if that is long, since many cursors may be open.
// Call Recall with that key before the next batch.
func (c *Cursor) Forget() {
	const longestKept = 4 << 10
	if l := c.reader.lane; cap(l.lastKey) > longestKept {
		l.lastKey = nil
	}
}

// Recall undoes Forget.
func (c *Cursor) Recall(lastKey []byte) {
	if l := c.reader.lane; l.hasKey && l.lastKey == nil {
		l.lastKey = slices.Clone(lastKey)
	}
}

// Close ends the cursor, at any row.
func (c *Cursor) Close() {
	if c.chunk != nil {
		_ = c.endChunk(nil) // nothing more is read
	}
	c.release()
}

// rawCodec returns the costliest codec that a raw input may have, or -1 if none can be raw.
func (in *Input) rawCodec() int {
	codec := -1
	for _, i := range in.inputs {
		switch {
		case i.segments > 0:
			codec = max(codec, int(i.codec))
		case i.header != nil || i.packing == rawFile || i.packing == unseen:
			codec = int(rawfile.Zstd)
		}
	}
	return codec
}
