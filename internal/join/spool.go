package join

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/rawfmt"
	"github.com/xsort/xsort/spill"
)

// A tempFile is a temporary file that --stats counts. It touches the disk only once it is written to.
type tempFile struct {
	*spill.File
	meter *job.Meter
}

func newTempFile(env *job.Env) tempFile { return tempFile{env.Temp.Create(), env.Meter} }

func (f tempFile) writeAt(p []byte, offset int64) error {
	n, err := f.WriteAt(p, offset)
	f.meter.SpilledBytes.Add(int64(n))
	f.meter.SpilledRawBytes.Add(int64(n))
	return err
}

func (f tempFile) close() { _ = f.Close() } // it never fails

// A spool keeps pairs in the order they come, to be read back once. It is a raw file, whose start may stay in memory.
type spool struct {
	env    *job.Env
	head   []byte
	file   tempFile
	writer *rawfmt.Writer
}

// spoolBlock is small so that the encoders and decoders of all workers fit the smallest cap.
const spoolBlock = 32 << 10

// spoolerMemory returns what an encoder of a spool takes besides its buffer.
func spoolerMemory(env *job.Env) int64 { return int64(rawfmt.EncoderMemory(env.Codec, spoolBlock)) }

// spoolReaderMemory returns what each worker takes to read a spool.
func spoolReaderMemory(env *job.Env) int64 {
	return int64(rawfmt.DecoderMemory(env.Codec)) + 3*spoolBlock
}

func newSpool(env *job.Env, head []byte) *spool {
	s := &spool{env: env, head: head[:0:len(head)], file: newTempFile(env)}
	s.writer = rawfmt.NewWriter(s, rawfmt.Header{}, env.Codec)
	return s
}

// Write serves s.writer.
func (s *spool) Write(p []byte) (int, error) {
	held := min(len(p), cap(s.head)-len(s.head))
	if s.head = append(s.head, p[:held]...); held == len(p) {
		return held, nil
	}
	n, err := s.file.Write(p[held:])
	s.env.Meter.SpilledBytes.Add(int64(n))
	return held + n, err
}

// newEncoder returns an encoder for one goroutine, which calls wait before it writes.
func (s *spool) newEncoder(buffer []byte, wait func() error) *rawfmt.Encoder {
	options := rawfmt.EncoderOptions{Codec: s.env.Codec, BlockSize: spoolBlock, Buffer: buffer}
	return rawfmt.NewEncoder(options, func(blocks *rawfmt.Blocks) error {
		if wait != nil {
			if err := wait(); err != nil {
				return err
			}
		}
		return s.writer.WriteBlocks(blocks)
	})
}

// each reads the spool back, block by block, on several workers. A block of one long row is read in turn
// into long, or if that is nil into memory from the arena.
func (s *spool) each(workers int, long []byte, use func(worker int, b *rawfmt.Block, t turn.Waiter) error) error {
	if err := s.writer.Close(); err != nil {
		return err
	}
	totals := s.writer.Totals()
	if s.file.Size() > 0 {
		s.env.Meter.SpilledRawBytes.Add(totals.PlainBytes)
	}
	if long == nil && totals.LargestBlock > spoolBlock {
		var err error
		if long, err = s.env.Arena.Alloc("long rows", int(totals.LargestBlock)); err != nil {
			return err
		}
		defer s.env.Arena.Free(long)
	}
	reader, err := rawfmt.NewReader(io.MultiReader(bytes.NewReader(s.head), s.file.Drain()))
	if err != nil {
		return err
	}
	reader.MaxRow = rawfmt.MaxRowSize
	r := &spoolReader{reader: reader, long: long}
	return r.turns.Run(workers, func(worker int) error {
		d := spoolDecoder{own: make([]byte, spoolBlock)}
		for r.turns.Err() == nil {
			t, err := r.next(&d)
			if errors.Is(err, io.EOF) {
				t.Done(nil)
				break
			}
			if err == nil {
				err = s.env.Context.Err()
			}
			if err == nil {
				err = use(worker, &d.block, t)
			}
			t.Done(err)
		}
		return nil
	})
}

type spoolReader struct {
	lock   turn.Mutex
	turns  turn.Queue
	reader *rawfmt.Reader
	end    error // of the reader
	long   []byte
}

type spoolDecoder struct {
	rawfmt.Decoder
	block     rawfmt.Block
	own, body []byte
}

// next decodes the next block into d.
func (r *spoolReader) next(d *spoolDecoder) (*turn.Turn, error) {
	r.lock.Lock()
	t := r.turns.Take()
	var frame rawfmt.Frame
	if r.end == nil {
		frame, r.end = r.reader.NextFrame()
	}
	err := r.end
	if err != nil || frame.Memory() > len(d.own) {
		defer r.lock.Unlock()
		if err == nil {
			err = t.Wait()
		}
		if d.block.SetBuffer(r.long); err == nil {
			err = d.Read(r.reader, frame, &d.block)
		}
		return t, err
	}
	d.body, err = r.reader.ReadBody(d.body[:cap(d.body)])
	r.lock.Unlock()
	if d.block.SetBuffer(d.own); err == nil {
		err = d.Decode(frame, d.body, &d.block)
	}
	return t, err
}

// A stash keeps long texts out of the sorts, which would need room for several at once. What goes through
// them is a ticket: a short text itself, or the place of a long one.
type stash struct {
	mu   sync.Mutex
	file tempFile
}

// appendTicket is safe for concurrent use.
func (s *stash) appendTicket(dst, text []byte) ([]byte, error) {
	if len(text) <= longRow {
		return append(binary.AppendUvarint(dst, uint64(len(text))<<1), text...), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.file.Size()
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(text))<<1|1), uint64(at))
	return dst, s.file.writeAt(text, at)
}

// cutTicket returns the ticket at the front of b, and what follows it.
func cutTicket(b []byte) (ticket, rest []byte) {
	head, n := binary.Uvarint(b)
	size := int(head >> 1)
	if head&1 != 0 {
		_, size = binary.Uvarint(b[n:])
	}
	return b[:n+size], b[n+size:]
}

// redeem returns the text of a ticket. A long one is read into the end of buf.
func (s *stash) redeem(ticket, buf []byte) ([]byte, error) {
	head, n := binary.Uvarint(ticket)
	if head&1 == 0 {
		return ticket[n:], nil
	}
	at, _ := binary.Uvarint(ticket[n:])
	text := buf[len(buf)-int(head>>1):]
	_, err := s.file.ReadAt(text, int64(at))
	return text, err
}
