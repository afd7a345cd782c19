package source

import (
	"io"
	"sync"

	"github.com/xsort/xsort/internal/turn"
)

// A prefetcher lets workers read a plain file side by side, so that the lane's lock covers only the
// search for the last row's end. Each claims the next bytes, reads them behind some free room, and
// then, in the order of the claims, puts the unfinished row before them into that room.
//
// It changes no state of the feed until then. So wherever that does not work out, the holder of the
// lock reads in the plain way, and the claims under way are dropped and made again.
type prefetcher struct {
	mu        sync.Mutex
	file      io.ReaderAt // nil while there is nothing to claim
	next, end int64
	round     int // of claims; only the holder of the lane's lock changes it
	order     turn.Queue
}

// A claim is bytes that were read ahead.
type claim struct {
	round  int
	offset int64
	length int        // as claimed
	read   int        // bytes behind the room
	turn   *turn.Turn // nil if nothing was claimed
}

// roomIn returns how much of a buffer is left free for an unfinished row.
func roomIn(buf []byte) int { return len(buf) / 32 }

// claim reads the next bytes into buf, and waits until the earlier claims are used.
func (p *prefetcher) claim(buf []byte) claim {
	buf = buf[roomIn(buf) : len(buf)-lineEndRoom]
	p.mu.Lock()
	c, file := claim{round: p.round, offset: p.next, length: int(min(int64(len(buf)), p.end-p.next))}, p.file
	if file != nil {
		p.next, c.turn = p.next+int64(c.length), p.order.Take()
	}
	p.mu.Unlock()
	if file != nil {
		c.read, _ = file.ReadAt(buf[:c.length], c.offset) // after a failure the plain way reads again, and reports it
		_ = c.turn.Wait()                                 // no turn fails
	}
	return c
}

func (c claim) done() {
	if c.turn != nil {
		c.turn.Done(nil)
	}
}

// restart drops the claims under way, and offers the rest of a feed if its rows are short enough for the room in buf.
func (p *prefetcher) restart(f *feed, buf []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file != nil {
		p.file, p.round = nil, p.round+1
	}
	if f == nil || f.raw != nil || !f.seekable() || f.ended() || f.sample != nil || len(f.pending) > roomIn(buf)/4 {
		return
	}
	if p.next, p.end = f.offset+int64(len(f.pending)), min(f.stream.size, f.stream.end, f.stop); p.next < p.end {
		p.file, p.round = f.stream.random, p.round+1
	}
}

// takes reports whether a claim can go on from the feed's pending bytes.
func (f *feed) takes(c claim, buf []byte) bool {
	return c.read > 0 && c.read == c.length && len(f.pending) <= roomIn(buf) && c.offset == f.offset+int64(len(f.pending))
}

// nextClaimed is next for a buffer that holds a claim.
func (f *feed) nextClaimed(c claim, buf []byte) (piece, error) {
	room := roomIn(buf)
	start := room - len(f.pending)
	copy(buf[start:], f.pending)
	f.pending, f.inLong = buf[start:room+c.read], false
	f.stream.jump(c.offset + int64(c.read))
	f.stream.fetched += int64(c.read)
	p, err := f.next(buf[start:room+c.read+lineEndRoom], true, nil)
	if err == nil && !p.lent {
		f.keepTail(f.pending)
	}
	return p, err
}
