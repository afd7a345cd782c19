package textreader

import (
	"sync"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/turn"
)

// A prefetcher lets workers read and survey a plain file side by side. Each claims the next bytes and reads them behind
// some free room. All that it does under the lock is to put the unfinished row before them into that room, and to keep
// its own unfinished row for the next.
//
// It changes no state of the reader until then. So wherever that does not work out, the holder of the lock reads in
// the plain way, and the claims under way are dropped and made again.
type prefetcher struct {
	reader  *reader
	file    format.File
	dialect text.Dialect

	mu        sync.Mutex
	next, end int64
	order     turn.Queue
}

// roomIn returns how much of a buffer is left free for an unfinished row: little enough not to shorten a run by much.
func roomIn(size int) int { return size / 32 }

// Prefetcher offers the rest of a file if its rows seem short enough for the room.
func (r *reader) Prefetcher(size int) format.Prefetcher {
	if r.stream != nil || r.ended() || len(r.pending) > roomIn(size)/4 {
		return nil
	}
	end := min(r.input.File.Size(), r.end, r.stop)
	if r.next >= end {
		return nil
	}
	return &prefetcher{reader: r, file: r.input.File, dialect: r.dialect, next: r.next, end: end}
}

type claim struct {
	reader *reader
	turn   *turn.Turn
	offset int64
	buf    []byte // the room and then the bytes, or nil if they could not be read
	room   int
	survey text.Survey
}

func (p *prefetcher) Claim(buf []byte) format.Claim {
	c := &claim{reader: p.reader, room: roomIn(len(buf))}
	p.mu.Lock()
	length := min(int64(len(buf)-c.room-format.LineEndRoom), p.end-p.next)
	c.offset, c.turn = p.next, p.order.Take()
	p.next += length
	p.mu.Unlock()
	stretch := buf[c.room:][:length]
	// After a failure the plain way reads again, and reports it.
	if n, _ := p.file.ReadAt(stretch, c.offset); n == len(stretch) && n > 0 {
		c.buf, c.survey = buf[:c.room+n], p.dialect.Survey(stretch)
	}
	_ = c.turn.Wait() // no turn fails
	return c
}

func (c *claim) Take(p *format.Piece) bool {
	r := c.reader
	if c.buf == nil || len(r.pending) > c.room || c.offset != r.next {
		return false
	}
	joined := c.buf[c.room-len(r.pending):]
	copy(joined, r.pending)
	n, lines := r.dialect.CutSurveyed(joined, len(r.pending), c.survey)
	tail := joined[n:]
	if n == 0 || len(tail) > len(r.buffers.Small()) {
		return false
	}
	start := r.Position()
	r.keep(tail, len(tail))
	r.next += int64(len(c.buf) - c.room)
	r.offset += int64(n)
	r.line += int64(lines)
	r.handOut(p, start, joined[:n])
	return true
}

func (c *claim) Done() { c.turn.Done(nil) }
