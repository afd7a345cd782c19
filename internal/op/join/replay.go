package join

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/turn"
)

// A spooled row starts with a 16-bit tag: its partition, or one of these. If writing the row may fail,
// its line follows as a uvarint. Then comes the row itself.
const (
	noPartition = math.MaxUint16 - iota // the row cannot have a match
	chunkStart                          // not a row: the number of a chunk follows

	tagSize        = 2
	spooledRowHead = tagSize + binary.MaxVarintLen64
)

// A rowSpooler writes one worker's rows and probes, for a grace join.
type rowSpooler struct {
	grace     *graceJoin
	worker    int
	keepLines bool

	rows      *spool.Writer // nil until the first chunk
	lastChunk int64
	where     source.Where // of some row: only the line differs
	head      []byte
}

func (s *rowSpooler) beginChunk(c *source.Chunk) {
	if s.rows == nil {
		own := s.grace.workers[s.worker]
		s.rows = new(own.rows.NewWriter(own.codec, make([]byte, spool.MaxBlock)))
	} else if s.lastChunk == c.Seq {
		return
	}
	s.lastChunk = c.Seq
	s.head = binary.BigEndian.AppendUint16(s.head[:0], chunkStart)
	s.head = binary.AppendUvarint(s.head, uint64(c.Seq))
	s.rows.Add(s.head, nil)
}

func (s *rowSpooler) add(p probes) error {
	s.beginChunk(p.chunk)
	g := s.grace
	writers := g.workers[s.worker].writers
	var point [64]byte // holds any number or date of a usual length
	for i := p.from; i < p.to; i++ {
		tag := g.partitionOf(p.keys[i])
		if g.empty[tag] || g.rule.ranges != noRanges && p.points[i] == nil {
			tag = noPartition
		} else {
			w := &writers[tag]
			w.Add(appendField(point[:0], p.points[i]), p.keys[i])
			if err := w.Err(); err != nil {
				return err
			}
		}
		s.head = binary.BigEndian.AppendUint16(s.head[:0], uint16(tag))
		if s.keepLines {
			s.where = p.batch.Where(i)
			s.head = binary.AppendUvarint(s.head, uint64(s.where.Line))
		}
		s.rows.Add(s.head, p.batch.Rows[i])
	}
	return s.rows.Err()
}

// endChunk makes a chunk count, unless an earlier one has failed.
func (s *rowSpooler) endChunk(c *source.Chunk) error {
	s.beginChunk(c)
	g, chunk := s.grace, c.Seq
	return c.Defer(func() error {
		if !g.hasChunks() {
			g.firstChunk = chunk
		}
		g.endChunk = chunk + 1
		return nil
	})
}

func (s *rowSpooler) flush() error {
	if s.rows == nil {
		return nil
	}
	return s.rows.Flush()
}

// A chunkOrder gives each spooled chunk the turn that it had when it was read.
type chunkOrder struct {
	turn.Queue
	mu    sync.Mutex
	next  int64 // the chunk whose turn will be taken next
	taken map[int64]*turn.Turn
}

func (o *chunkOrder) turnOf(chunk int64) *turn.Turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; o.next <= chunk; o.next++ {
		o.taken[o.next] = o.Take()
	}
	t := o.taken[chunk]
	delete(o.taken, chunk)
	return t
}

// A spoolReplayer writes one worker's spooled rows with their matches.
type spoolReplayer struct {
	*rowSpooler
	out     *writer
	order   *chunkOrder
	turn    *turn.Turn // of the chunk in hand, or nil
	chunks  int
	matches []spool.Reader // for each partition

	rowRoom, textRoom spool.Room
}

// replay writes the rows of all spoolers, chunk by chunk in their first order.
func (g *graceJoin) replay(spoolers []*rowSpooler, writers []*writer, maxRow int) error {
	scope := g.env.Memory
	longRow, rowErr := scope.Alloc("long rows", maxRow+spooledRowHead)
	longText, textErr := scope.Alloc("long rows", maxRow+recordFrame)
	if err := cmp.Or(rowErr, textErr, g.allocateBuffers(g.plan.buffers)); err != nil {
		return err
	}
	defer scope.Free(longRow)
	defer scope.Free(longText)
	defer scope.Free(g.buffers)
	var total int64
	for _, w := range g.workers {
		w.writers = nil // the readers take their place
		total += w.rows.Size()
	}
	g.env.Meter.Begin(writePhase, total)
	order := &chunkOrder{next: g.firstChunk, taken: map[int64]*turn.Turn{}}
	return order.Run(len(spoolers), func(worker int) error {
		own := g.workers[worker]
		r := &spoolReplayer{rowSpooler: spoolers[worker], out: writers[worker], order: order, matches: make([]spool.Reader, len(own.matches))}
		for p := range own.matches {
			r.matches[p] = own.matches[p].Drain(own.codec, g.buffer(worker, p))
		}
		r.rowRoom, r.textRoom = r.roomWith(longRow), r.roomWith(longText)
		return r.finishChunk(r.replayRows(own.rows.Drain(own.codec, make([]byte, spool.MaxBlock))))
	})
}

// roomWith returns room for items that outgrow their block. For long ones it is the shared buffer, in turn.
func (r *spoolReplayer) roomWith(shared []byte) spool.Room {
	var own []byte
	return func(size int) ([]byte, error) {
		if size > spool.MaxBlock {
			return shared, r.turn.Wait()
		}
		if own == nil {
			own = make([]byte, spool.MaxBlock)
		}
		return own, nil
	}
}

func (r *spoolReplayer) replayRows(rows spool.Reader) error {
	done := 0 // the bytes of the chunk in hand
	for {
		item, err := rows.Next(r.rowRoom)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		done += len(item) + 1
		tag, rest := binary.BigEndian.Uint16(item), item[tagSize:]
		if tag != chunkStart {
			if err := r.replayRow(tag, rest); err != nil {
				return err
			}
			continue
		}
		r.grace.env.Meter.Done.Add(int64(done))
		done = 0
		chunk, _ := binary.Uvarint(rest)
		if err := r.finishChunk(nil); err != nil || int64(chunk) >= r.grace.endChunk {
			return err
		}
		r.turn = r.order.turnOf(int64(chunk))
		r.out.begin(r.turn)
		if err := r.keepPace(); err != nil {
			return err
		}
	}
}

// keepPace takes the turn now and then. With little to write, a replayer could otherwise run ever further
// ahead of the others, and the notes on its turns would pile up.
func (r *spoolReplayer) keepPace() error {
	const mostAhead = 64
	r.chunks++
	if r.chunks%mostAhead > 0 {
		return nil
	}
	return r.turn.Wait()
}

// finishChunk writes the chunk in hand. An error that belongs to it is reported in its turn.
func (r *spoolReplayer) finishChunk(err error) error {
	if r.turn == nil {
		return err
	}
	r.turn.Done(r.out.end(err))
	r.turn = nil
	return r.order.Err()
}

func (r *spoolReplayer) replayRow(tag uint16, row []byte) (err error) {
	if r.keepLines {
		line, n := binary.Uvarint(row)
		r.where.Line, row = int64(line), row[n:]
	}
	if tag == noPartition {
		_, err = r.out.writeRow(row, none)
	} else {
		err = r.writeMatches(row, &r.matches[tag])
	}
	if err != nil {
		return locate(r.where, err)
	}
	return nil
}

func (r *spoolReplayer) writeMatches(row []byte, matches *spool.Reader) error {
	match, err := matches.Next(r.textRoom)
	if err != nil {
		return missing(err)
	}
	wanted, err := r.out.writeRow(row, count(match[0]))
	for err == nil && count(match[0]) != none {
		if wanted {
			err = r.out.writeMatch(row, match[1:])
		}
		if err != nil || count(match[0]) == one {
			break
		}
		match, err = matches.Next(r.textRoom)
	}
	return missing(err)
}

// missing turns the end of a spool of matches into an error, since each probe has its item.
func missing(err error) error {
	if err == io.EOF {
		return spool.ErrDamaged
	}
	return err
}
