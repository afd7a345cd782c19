package source

import (
	"errors"
	"io"

	"github.com/xsort/xsort/internal/format"
)

// ErrStop ends Each early, without an error, when a job returns it.
var ErrStop = errors.New("enough rows")

// A Reader reads chunks for one goroutine.
type Reader struct {
	chunk       Chunk
	interleaver *interleaver // may be nil
}

// NewReader returns a reader. The Input has room for one on each worker.
func (in *Input) NewReader() *Reader {
	r := in.queue.newReader()
	if in.interleaver != nil {
		r.interleaver, r.chunk.queue = in.interleaver, nil
	}
	return r
}

// Run calls work on each worker, with a reader of its own. An error ends the reading for all.
func (in *Input) Run(workers int, work func(worker int, r *Reader) error) error {
	return in.queue.turns.Run(workers, func(worker int) error { return work(worker, in.NewReader()) })
}

func (q *chunkQueue) newReader() *Reader {
	r := &Reader{chunk: Chunk{in: q.in, queue: q}}
	r.chunk.decoder = newBatchDecoder(q.in, r.chunk.Wait)
	r.chunk.batch = newBatch(&r.chunk)
	return r
}

// Read returns the next chunk, or io.EOF. It fills buf as far as the current input allows, and the
// rows stay there, unless they are long or have to be rewritten. The chunk must be Done before the next call.
func (r *Reader) Read(buf []byte) (*Chunk, error) {
	return r.read(buf, readMode{fill: true, prefetch: r.chunk.in.memory.workers > 1})
}

func (r *Reader) read(buf []byte, mode readMode) (*Chunk, error) {
	c := &r.chunk
	if c.in.memory.chunks == nil || len(buf) <= format.LineEndRoom {
		return nil, errors.New("an input is read before Start, or into no buffer")
	}
	err := io.EOF
	if c.queue != nil {
		err = c.queue.read(c, buf, mode)
	}
	for err == io.EOF && r.interleaver != nil {
		next, failed := r.interleaver.after(c.queue)
		if failed != nil {
			return nil, failed
		}
		c.queue = next
		err = next.read(c, buf, mode)
	}
	if err != nil {
		return nil, err
	}
	c.begin()
	return c, nil
}

// Each calls work for every chunk, on all workers, and then Done. A chunk fits the cache, and has
// what a pipe had to give.
func (in *Input) Each(work func(worker int, c *Chunk) error) error {
	workers := max(1, min(in.memory.workers, len(in.memory.chunks)))
	err := in.Run(workers, func(worker int, r *Reader) error {
		return r.each(in.memory.chunks[worker], readMode{prefetch: workers > 1}, func(c *Chunk) error { return work(worker, c) })
	})
	if errors.Is(err, ErrStop) {
		in.tally.stopped = true
		return nil
	}
	return err
}

func (r *Reader) each(buf []byte, mode readMode, work func(*Chunk) error) error {
	for {
		c, err := r.read(buf, mode)
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = c.Done(work(c))
		}
		if err != nil {
			return err
		}
	}
}
