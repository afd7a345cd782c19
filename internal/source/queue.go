package source

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/turn"
)

// A chunkQueue hands out the chunks of some inputs in order: all of them, or one for a merge or an interleaver.
type chunkQueue struct {
	in      *Input
	metered bool // its progress is the job's
	turns   *turn.Queue
	// successor, if other queues share the turns, is the place of the first turn of the next queue.
	successor int64
	counts    orderedCounts
	lastKey   lastKey // the holder of the turn owns it

	piped      atomic.Bool // the current input is a pipe
	lent       atomic.Bool // a chunk lies in the long buffer
	stalled    atomic.Bool // a chunk has needed its turn
	prefetcher atomic.Pointer[format.Prefetcher]

	mu      turn.Mutex
	inputs  inputList // still to open
	current *inputReader
	buffers *readBuffers
	sample  *markSample
	base    uint64 // the position of the current input's first byte
	seq     int64
	place   int64      // of the next turn
	turn    *turn.Turn // of the read under way
	until   *Position  // where to pause
	err     error
}

// A readMode says how a reader wants its chunks. The zero value takes what a pipe has.
type readMode struct {
	fill     bool // as large as the buffer allows
	prefetch bool // a file is read outside the lock
}

// read fills in a chunk.
func (q *chunkQueue) read(c *Chunk, buf []byte, mode readMode) error {
	var t *turn.Turn
	var err error
	for t == nil && err == nil {
		t, err = q.tryRead(c, buf, mode)
	}
	switch {
	case t == nil, err == nil:
		return err
	case err == io.EOF:
		if q.successor > 0 {
			t.SkipTo(q.successor)
		}
		t.Done(nil)
		return err
	}
	t.Done(err)
	return q.turns.Err()
}

// tryRead returns the chunk's turn. There is none if another worker has met the end, or has made what this one read ahead useless.
func (q *chunkQueue) tryRead(c *Chunk, buf []byte, mode readMode) (*turn.Turn, error) {
	var claim format.Claim
	prefetcher := q.prefetcher.Load()
	if prefetcher != nil && mode.prefetch {
		claim = (*prefetcher).Claim(buf)
		defer claim.Done()
	}
	if q.piped.Load() {
		q.mu.Mutex.Lock() // spinning would take a core from the pipe's writer
	} else {
		q.mu.Lock()
	}
	defer q.mu.Unlock()
	if q.err == io.EOF {
		return nil, io.EOF
	}
	if prefetcher != q.prefetcher.Load() {
		return nil, nil
	}
	q.turn = q.turns.At(q.place)
	q.place++
	if q.err == nil {
		q.err = q.stopped()
	}
	if q.err == nil && claim != nil && claim.Take(&c.piece) {
		q.deliver(c)
		return q.turn, nil
	}
	err := q.readPlainly(c, buf, mode.fill)
	q.offerPrefetcher(err == nil && mode.prefetch, len(buf))
	return q.turn, err
}

func (q *chunkQueue) offerPrefetcher(wanted bool, size int) {
	var offer *format.Prefetcher
	if r := q.current; wanted && r.sample == nil && r.refusal == nil {
		if p := r.Prefetcher(size); p != nil {
			offer = &p
		}
	}
	q.prefetcher.Store(offer)
}

func (q *chunkQueue) readPlainly(c *Chunk, buf []byte, fill bool) error {
	for q.err == nil {
		if q.current == nil {
			q.err = q.openNext()
			continue
		}
		limit := int64(format.NoLimit)
		if q.until != nil && q.until.Input == q.current.input.index {
			limit = q.until.Offset
		}
		switch err := q.current.next(&c.piece, buf, fill, limit); {
		case err == nil:
			q.deliver(c)
			return nil
		case errors.Is(err, format.ErrLimit):
			return io.EOF
		case err == io.EOF:
			q.err = q.leave()
		default:
			q.err = err
		}
	}
	return q.err
}

// deliver completes a chunk whose piece has been read.
func (q *chunkQueue) deliver(c *Chunk) {
	r := q.current
	c.Seq, c.turn, c.input, c.layout = q.seq, q.turn, r.input, r.layout
	q.seq++
	c.end = Position{Input: r.input.index, Position: r.Position(), Base: q.base}
	c.counts, r.dropped = r.dropped, Counts{}
	c.format = q.in.view.schema.Numbers
	if q.sample != nil {
		c.format = q.sample.numbers()
	}
	if c.piece.Long {
		q.lent.Store(true)
	}
	r.deferred = r.deferred || c.piece.Deferred
	r.passed += c.piece.End - c.piece.Start.Offset
	q.meter(false)
}

func (q *chunkQueue) meter(atEnd bool) {
	if q.metered {
		q.in.env.Meter.Done.Add(q.current.progress(atEnd))
	}
}

func (q *chunkQueue) stopped() error {
	if err := q.turns.Err(); err != nil {
		return err
	}
	return q.in.env.Context.Err()
}

// reclaim waits until no chunk lies in the long buffer.
func (q *chunkQueue) reclaim() error {
	if !q.lent.Load() || q.turn == nil {
		return nil
	}
	return q.turn.Wait()
}

// awaitEarlierInputs waits until the queues before this one have ended, and so have let go of the long buffer.
func (q *chunkQueue) awaitEarlierInputs() error {
	q.stalled.Store(true)
	return q.turn.Wait()
}

// openNext opens the next input that has something to read.
func (q *chunkQueue) openNext() (err error) {
	for len(q.inputs) > 0 {
		i := q.inputs[0]
		q.inputs = q.inputs[1:]
		if i.reader != nil {
			q.adopt(i.reader.buffers)
		}
		if i.span != nil && i.extent() == 0 && i.size > 0 {
			i.close()
			continue
		}
		q.current, i.reader = i.reader, nil
		if q.current == nil {
			if q.current, err = q.in.opener.open(i, q.buffers); err != nil {
				return err
			}
		}
		return q.enter(q.current)
	}
	return io.EOF
}

// adopt goes on in the buffers of an input that was opened ahead.
func (q *chunkQueue) adopt(buffers *readBuffers) {
	if q.buffers != nil && len(q.buffers.small) > len(buffers.small) {
		buffers.small = q.buffers.small // it has to hold what is left of this queue's chunks
	}
	q.buffers = buffers
}

func (q *chunkQueue) enter(r *inputReader) error {
	r.buffers.reclaim = q.reclaim
	r.stream.StopWhen(q.stopped)
	q.piped.Store(r.stream.IsPipe())
	if q.in.interleaves {
		q.base = uint64(r.input.index) * unknownExtent // also where it does not, so that positions are the same
	}
	if r.input.span == nil {
		return nil
	}
	q.base = r.input.span.base
	return r.narrow(r.input.span.Span)
}

// leave closes the current input at its end.
func (q *chunkQueue) leave() error {
	r := q.current
	if q.lent.Load() || r.deferred { // chunks still use its memory or its file
		if err := q.turn.Wait(); err != nil {
			return err
		}
	}
	q.meter(true)
	q.in.tally.add(r.dropped)
	q.base += r.Position().Extent
	r.input.silent = r.stream.IsPipe() && r.stream.Fetched() == 0 && !r.input.spent
	r.stream.Consume()
	q.closeCurrent()
	return nil
}

func (q *chunkQueue) closeCurrent() {
	if q.current != nil {
		q.current.close()
		q.current = nil
	}
}

// close makes every further read fail.
func (q *chunkQueue) close(err error) {
	q.closeCurrent()
	q.prefetcher.Store(nil)
	q.buffers, q.err = nil, err
}

// orderedCounts adds up the counts of finished chunks, in their order.
type orderedCounts struct {
	mu    sync.Mutex
	sum   Counts
	next  int64 // the first chunk that is not in it
	early map[int64]Counts
}

func (o *orderedCounts) add(seq int64, counts Counts) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if seq != o.next {
		if o.early == nil {
			o.early = map[int64]Counts{}
		}
		o.early[seq] = counts
		return
	}
	for more := true; more; counts, more = o.early[o.next] {
		delete(o.early, o.next)
		o.sum = o.sum.plus(counts)
		o.next++
	}
}

// soFar returns the counts of the chunks that are done, up to the first that is not.
func (o *orderedCounts) soFar() Counts {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sum
}
