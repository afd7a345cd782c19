package join

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/tempspace"
)

// A tempFile is a temporary file that --stats counts. It touches the disk only once it is written to.
type tempFile struct {
	*tempspace.File
	meter *job.Meter
}

func newTempFile(env *job.Env) tempFile { return tempFile{env.Temp.Create(), env.Meter} }

func (f tempFile) Write(p []byte) (int, error) { return len(p), f.writeAt(p, f.Size()) }

func (f tempFile) writeAt(p []byte, offset int64) error {
	n, err := f.WriteAt(p, offset)
	f.meter.SpilledBytes.Add(int64(n))
	f.meter.SpilledRawBytes.Add(int64(n))
	return err
}

func (f tempFile) close() { _ = f.Close() } // it never fails

// A stream is items that are written in order and then read once, each after its length. There may be thousands,
// so it has no memory but a buffer that it is lent. It serves one goroutine at a time, and its errors stick.
type stream struct {
	file  tempFile
	buf   []byte // what is not in the file yet, or has been read from it and not taken
	items int64
	err   error

	whole []byte    // the buffer, while reading
	rest  io.Reader // of the file
}

// streamOverhead is about the heap that a stream and its file take.
const streamOverhead = 512

func newStreams(env *job.Env, n int) []stream {
	streams := make([]stream, n)
	for i := range streams {
		streams[i].file = newTempFile(env)
	}
	return streams
}

func closeStreams(streams []stream) {
	for i := range streams {
		streams[i].file.close()
	}
}

func (s *stream) startWriting(buf []byte) { s.buf = buf[:0:len(buf)] }

// add adds one item, made of two parts.
func (s *stream) add(head, tail []byte) {
	s.items++
	size := len(head) + len(tail)
	if len(s.buf)+binary.MaxVarintLen32+size > cap(s.buf) {
		s.flush()
	}
	s.buf = binary.AppendUvarint(s.buf, uint64(size))
	if len(s.buf)+size <= cap(s.buf) {
		s.buf = append(append(s.buf, head...), tail...)
		return
	}
	s.flush()
	s.write(head)
	s.write(tail)
}

func (s *stream) flush() {
	s.write(s.buf)
	s.buf = s.buf[:0]
}

func (s *stream) write(p []byte) {
	if len(p) > 0 && s.err == nil {
		_, s.err = s.file.Write(p)
	}
}

// endWriting gives the buffer back.
func (s *stream) endWriting() error {
	s.flush()
	s.buf = nil
	s.file.Seal()
	return s.err
}

// startReading gives the file's space back as it goes.
func (s *stream) startReading(buf []byte) { s.buf, s.whole, s.rest = nil, buf, s.file.Drain() }

// rewind turns from writing to reading with the same buffer. What that holds alone never goes to the file.
func (s *stream) rewind() error {
	if buf := s.buf[:cap(s.buf)]; s.file.Size() > 0 {
		defer s.startReading(buf)
		return s.endWriting()
	}
	return s.err
}

// startPeeking leaves the file as it is, to be read again.
func (s *stream) startPeeking(buf []byte) {
	s.buf, s.whole, s.rest = nil, buf, io.NewSectionReader(s.file, 0, s.file.Size())
}

// buffered returns the next item if the buffer has all of it, which leaves earlier items valid.
func (s *stream) buffered() (item []byte, ok bool) {
	b := s.buf
	if len(b) > 0 && int(b[0]) < min(0x80, len(b)) {
		s.buf = b[1+b[0]:]
		return b[1 : 1+b[0]], true
	}
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, false
	}
	s.buf = b[n:][size:]
	return b[n:][:size], true
}

// next returns the next item, until the next call. For one that is longer than the buffer it asks for room.
// The caller knows how many there are: the end of the stream is an error.
func (s *stream) next(room func(size int) ([]byte, error)) ([]byte, error) {
	if item, ok := s.buffered(); ok {
		return item, nil
	}
	kept := copy(s.whole, s.buf)
	n, err := io.ReadFull(s.rest, s.whole[kept:])
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	s.buf = s.whole[:kept+n]
	if item, ok := s.buffered(); ok {
		return item, nil
	}
	size, n := binary.Uvarint(s.buf)
	if n <= 0 || err != nil {
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	item, err := room(int(size))
	if err == nil {
		_, err = io.ReadFull(s.rest, item[copy(item, s.buf[n:]):])
	}
	s.buf = nil
	return item, err
}

// A sharedRoom is the buffer for long rows, for workers that take no turns.
type sharedRoom struct {
	sync.Mutex
	buf []byte
}

// each calls use with all the items of a stream that is being read, as many at a time as batch holds.
func (s *stream) each(batch [][]byte, shared *sharedRoom, use func(items [][]byte) error) error {
	locked := false
	room := func(size int) ([]byte, error) {
		shared.Lock()
		locked = true
		return shared.buf[:size], nil
	}
	for left := s.items; left > 0; {
		var err error
		var more bool
		n := 1
		for batch[0], err = s.next(room); n < len(batch); n++ {
			if batch[n], more = s.buffered(); !more {
				break
			}
		}
		if left -= int64(n); err == nil {
			err = use(batch[:n])
		}
		if locked {
			locked = false
			shared.Unlock()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
