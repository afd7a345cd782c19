package join

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/turn"
)

// A chunkOrder gives each spooled chunk the turn that it had when it was read.
type chunkOrder struct {
	turn.Queue
	mu    sync.Mutex
	next  int64 // the chunk whose turn will be taken next
	taken map[int64]*turn.Turn
}

func (o *chunkOrder) turnOf(seq int64) *turn.Turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; o.next <= seq; o.next++ {
		o.taken[o.next] = o.Take()
	}
	defer delete(o.taken, seq)
	return o.taken[seq]
}

// A zipper writes one worker's spooled rows with their answers.
type zipper struct {
	*spiller
	*feeder
	out     *writer
	order   *chunkOrder
	turn    *turn.Turn // of the chunk in hand, or nil
	longRow []byte     // for the holder of the turn
	text    []byte     // for an answer that is longer than its stream's buffer
	room    func(size int) ([]byte, error)
}

// zip writes the rows of all spools, chunk by chunk in their first order.
func (s *spiller) zip() error {
	j, env := s.j, s.j.env
	defer s.buffers.release()
	longRow, err := s.buffers.alloc("long rows", rawfile.BlockMemory(1, env.MaxRow()+2+binary.MaxVarintLen64)+pageSize)
	if err = cmp.Or(err, s.buffers.charge("spilling", j.feederMemory())); err != nil {
		return err
	}
	buffers, err := s.streamBuffers(&s.buffers, len(s.parts)*len(s.feeders))
	if err != nil {
		return err
	}
	var total int64
	for _, f := range s.feeders {
		total += f.spool.Size()
	}
	env.Meter.Begin("write", total)
	order := &chunkOrder{next: s.firstSeq, taken: map[int64]*turn.Turn{}}
	return order.Run(len(s.feeders), func(worker int) error {
		z := &zipper{spiller: s, feeder: s.feeders[worker], out: j.workers[worker].writer, order: order, longRow: longRow}
		z.room = z.roomForText
		for i := range z.answers {
			z.answers[i].startReading(buffers[worker*len(s.parts)+i])
		}
		err := z.readSpool()
		if errors.Is(err, errPastEnd) {
			err = nil
		}
		return z.endChunk(err)
	})
}

var errPastEnd = errors.New("the chunk comes after an error")

// endChunk writes the chunk in hand. An error that belongs to it is reported in its turn.
func (z *zipper) endChunk(err error) error {
	if z.turn == nil {
		return err
	}
	z.turn.Done(z.out.end(err))
	z.turn = nil
	return z.order.Err()
}

func (z *zipper) readSpool() error {
	reader, err := rawfile.NewBlockReader(z.spool.Drain())
	var decoder rawfile.Decoder
	var block rawfile.Block
	for own, read := make([]byte, spoolBlock), int64(0); err == nil; read = reader.Offset() {
		var frame rawfile.Frame
		if frame, err = reader.NextFrame(); errors.Is(err, io.EOF) {
			return nil
		}
		if block.SetBuffer(own); err == nil && frame.Memory() > len(own) {
			block.SetBuffer(z.longRow)
			err = z.turn.Wait()
		}
		if err == nil {
			err = cmp.Or(z.j.env.Context.Err(), decoder.Read(reader, frame, &block))
		}
		if err == nil {
			err = z.writeBlock(&block)
		}
		z.j.env.Meter.Done.Add(reader.Offset() - read)
	}
	return err
}

func (z *zipper) writeBlock(b *rawfile.Block) error {
	for i := range b.Len() {
		key := b.Key(i)
		var err error
		switch part := binary.BigEndian.Uint16(key); part {
		case chunkStart:
			seq, _ := binary.Uvarint(key[2:])
			err = z.beginChunk(int64(seq))
		case noPart:
			_, err = z.out.row(b.Payload(i), none)
		default:
			err = z.writeRow(b.Payload(i), &z.answers[part])
		}
		if err != nil {
			line, _ := binary.Uvarint(key[2:])
			z.where.Line = int64(line)
			return locate(z.where, err)
		}
	}
	return z.out.out.Err()
}

func (z *zipper) beginChunk(seq int64) error {
	if err := z.endChunk(nil); err != nil {
		return err
	}
	if seq >= z.afterSeq {
		return errPastEnd
	}
	z.turn = z.order.turnOf(seq)
	z.out.begin(z.turn)
	return nil
}

func (z *zipper) writeRow(row []byte, answers *stream) error {
	answer, err := answers.next(z.room)
	if err != nil {
		return err
	}
	matches := count(answer[0])
	wanted, err := z.out.row(row, matches)
	for err == nil && count(answer[0]) != none {
		if wanted {
			err = z.out.match(row, answer[1:]) // which may overwrite a long answer
		}
		if err != nil || matches == one {
			break
		}
		answer, err = answers.next(z.room)
	}
	return err
}

// roomForText puts a long text at the end of the buffer in which the joined row will be built from the start.
func (z *zipper) roomForText(size int) ([]byte, error) {
	if size > longRow {
		return z.j.long[len(z.j.long)-size:], z.turn.Wait()
	}
	z.text = slices.Grow(z.text[:0], size)
	return z.text[:size], nil
}
