package source

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/turn"
)

// A lane hands out the chunks of some inputs in order: all of them, or one for a merge.
type lane struct {
	in    *Input
	main  bool
	queue turn.Queue
	piped atomic.Bool // the feed is a pipe
	lent  atomic.Bool // a chunk lies in the large buffer

	prefetcher prefetcher

	mu     turn.Mutex
	inputs []*input // still to open
	feed   *feed
	gear   *gear
	sample *sample
	base   uint64 // the position of the feed's first byte
	seq    int64
	turn   *turn.Turn // of the read under way
	err    error
	until  *Position // where to pause

	// The holder of the turn owns these.
	lastKey []byte
	hasKey  bool

	countsMu sync.Mutex
	counted  int64 // chunks in counts
	counts   Counts
	early    map[int64]Counts
}

// A pace says how a reader wants its chunks. The zero value takes what a pipe has.
type pace struct {
	fills      bool // as large as the buffer allows
	prefetches bool // a file is read outside the lock
}

// read fills in a chunk.
func (l *lane) read(c *Chunk, buf []byte, pace pace) error {
	var t *turn.Turn
	var err error
	for t == nil {
		var ahead claim
		if pace.prefetches {
			ahead = l.prefetcher.claim(buf)
		}
		t, err = l.readLocked(c, buf, pace, ahead)
	}
	switch {
	case err == nil:
		return nil
	case err == io.EOF:
		t.Done(nil)
		return err
	}
	t.Done(err)
	return l.queue.Err()
}

// readLocked returns the chunk's turn, or nil if the claim has been dropped.
func (l *lane) readLocked(c *Chunk, buf []byte, pace pace, ahead claim) (*turn.Turn, error) {
	defer ahead.done()
	if l.piped.Load() {
		l.mu.Mutex.Lock() // spinning would take a core from the pipe's writer
	} else {
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	if pace.prefetches && ahead.round != l.prefetcher.round {
		return nil, nil
	}
	l.turn = l.queue.Take()
	if l.err == nil {
		l.err = l.stopped()
	}
	if l.err == nil && ahead.read > 0 && l.feed.takes(ahead, buf) {
		if p, err := l.feed.nextClaimed(ahead, buf); l.deliver(c, p, err) {
			return l.turn, nil
		}
	}
	err := l.readPlainly(c, buf, pace.fills)
	if pace.prefetches {
		l.prefetcher.restart(l.feed, buf)
	}
	return l.turn, err
}

func (l *lane) readPlainly(c *Chunk, buf []byte, fill bool) error {
	for l.err == nil {
		if l.feed == nil {
			l.err = l.openNext()
			continue
		}
		f := l.feed
		if u := l.until; u != nil && u.Input == f.input.index {
			if f.offset >= u.Offset {
				return io.EOF
			}
			defer func(stop int64) { f.stop = stop }(f.stop)
			f.stop = min(f.stop, u.Offset)
		}
		if p, err := f.next(buf, fill, c.frames); l.deliver(c, p, err) {
			return nil
		}
	}
	return l.err
}

// deliver makes a chunk of what the feed has returned, and reports whether that was rows.
func (l *lane) deliver(c *Chunk, p piece, err error) bool {
	l.meter(l.feed)
	if l.err = err; err == io.EOF {
		l.err = l.leave()
	} else if err == nil {
		l.fill(c, p)
	}
	return err == nil
}

func (l *lane) fill(c *Chunk, p piece) {
	f := l.feed
	c.piece, c.Seq, c.turn, c.base, c.format = p, l.seq, l.turn, l.base, l.in.schema.Numbers
	c.end = Position{Input: f.input.index, Offset: f.offset, Line: f.line, Origin: f.origin, Base: l.base, Totals: f.totals}
	c.counts, f.dropped = f.dropped, Counts{}
	if l.sample != nil {
		c.format = l.sample.numbers()
	}
	l.seq++
	if p.lent {
		l.lent.Store(true)
	}
}

func (l *lane) meter(f *feed) {
	if l.main {
		l.in.env.Meter.Done.Add(f.stream.fetched)
	}
	f.stream.fetched = 0
}

func (l *lane) stopped() error {
	if err := l.queue.Err(); err != nil {
		return err
	}
	return l.in.env.Context.Err()
}

// reclaim waits until no chunk lies in the large buffer.
func (l *lane) reclaim() error {
	if !l.lent.Load() || l.turn == nil {
		return nil
	}
	return l.turn.Wait()
}

// openNext opens the next input that has something to read.
func (l *lane) openNext() error {
	for len(l.inputs) > 0 {
		i := l.inputs[0]
		l.inputs = l.inputs[1:]
		f := i.feed
		if i.feed = nil; f != nil {
			if l.gear != nil && len(l.gear.small) > len(f.small) {
				f.small = l.gear.small // it has to hold what is left of this lane's buffer
			}
			l.gear = f.gear
		}
		if i.span != nil && i.span.from == i.span.to && i.size > 0 {
			if f != nil {
				f.close()
			}
			continue
		}
		if f == nil {
			var err error
			if f, err = l.in.openFeed(i, l.gear); err != nil {
				return err
			}
		}
		return l.enter(f)
	}
	return io.EOF
}

func (l *lane) enter(f *feed) error {
	l.feed, f.reclaim = f, l.reclaim
	if l.piped.Store(f.stream.pipe != nil); f.stream.pipe != nil {
		f.stream.pipe.stopped = l.stopped
	}
	if s := l.sample; s != nil && s.left > 0 && f.input.index > l.in.lead.index {
		f.sample = s
	}
	if f.input.span == nil {
		return nil
	}
	l.base = f.input.span.base
	return f.narrow(f.input.span)
}

// leave closes the feed at its end.
func (l *lane) leave() error {
	if err := l.reclaim(); err != nil {
		return err
	}
	f := l.feed
	if f.raw != nil && f.raw.shared && l.turn != nil {
		if err := l.turn.Wait(); err != nil {
			return err
		}
	}
	if err := f.checkTotals(); err != nil {
		return err
	}
	l.in.count(f.dropped)
	if l.base += uint64(f.offset); f.raw != nil {
		l.base += rawPos(0, f.raw.blocks)
	}
	l.closeFeed()
	return nil
}

func (l *lane) closeFeed() {
	if l.feed != nil {
		l.feed.close()
		l.feed = nil
	}
}

// count adds up the counts of finished chunks, in their order.
func (l *lane) count(seq int64, counts Counts) {
	l.in.count(counts)
	l.countsMu.Lock()
	defer l.countsMu.Unlock()
	if seq != l.counted {
		if l.early == nil {
			l.early = map[int64]Counts{}
		}
		l.early[seq] = counts
		return
	}
	for more := true; more; counts, more = l.early[l.counted] {
		delete(l.early, l.counted)
		l.counts, l.counted = l.counts.plus(counts), l.counted+1
	}
}
