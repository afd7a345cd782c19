package rawfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
)

// defaultMaxRow is the row limit of the commands under a cap of 256M.
const defaultMaxRow = 16 << 20

// A Reader reads a raw file from its start to its end, and checks all of it. Several files joined
// end to end read as one: each is then a segment, with a header of its own.
//
// Read rows with Next, or blocks with NextFrame and a [Decoder], but do not mix the two.
type Reader struct {
	// MaxRow is the most that a row's key and payload may take, 16 MiB at first. A longer one is ErrTooLong.
	MaxRow int
	// OnCoverage, if set, is called at the end of each segment with the record of what it was made from, which may be empty.
	OnCoverage func(h *Header, record []byte) error

	in      io.Reader
	offset  int64
	head    [headSize]byte
	unread  int // bytes of the current frame's body
	header  Header
	segment int

	ownFile bool // see NewBlockReader

	// The segment so far.
	start    int64
	sequence uint32
	totals   Totals
	coverage []byte
	joined   bool // reading began in the middle, so only some of the totals are known

	rows *rowCursor
	err  error
}

type rowCursor struct {
	Decoder
	block Block
	row   int
}

// NewReader reads the header of a raw file. It reads no further ahead than it must, and needs no buffer around in.
func NewReader(in io.Reader) (*Reader, error) {
	return (&Reader{in: in, MaxRow: defaultMaxRow}).open()
}

// NewBlockReader is NewReader for a program that reads many files of its own at once: the reader
// checks each header but does not hold it, and accepts rows of any length and the codecs of temporary files.
func NewBlockReader(in io.Reader) (*Reader, error) {
	return (&Reader{in: in, MaxRow: MaxRowSize, ownFile: true}).open()
}

func (r *Reader) open() (*Reader, error) {
	err := r.beginSegment()
	if errors.Is(err, io.EOF) {
		err = ErrTruncated
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Header returns the header of the segment being read.
func (r *Reader) Header() Header { return r.header }

// Segment returns the number of the segment being read, from 0. A recorded order holds within a segment only.
func (r *Reader) Segment() int { return r.segment }

// Offset returns the number of bytes read.
func (r *Reader) Offset() int64 { return r.offset }

// Next moves to the next row, and reports whether there is one. Check Err when there is not.
func (r *Reader) Next() bool {
	if r.rows == nil {
		r.rows = &rowCursor{}
	}
	c := r.rows
	c.row++
	if c.row >= c.block.Len() && r.err == nil {
		c.row = 0
		r.err = c.readBlock(r)
	}
	return r.err == nil
}

func (c *rowCursor) readBlock(r *Reader) error {
	f, err := r.NextFrame()
	if err != nil {
		return err
	}
	return c.Read(r, f, &c.block)
}

// Key returns the current row's key, valid until the next call of Next.
func (r *Reader) Key() []byte {
	if r.rows == nil || r.err != nil {
		return nil
	}
	return r.rows.block.Key(r.rows.row)
}

// Payload returns the current row's payload, valid until the next call of Next.
func (r *Reader) Payload() []byte {
	if r.rows == nil || r.err != nil {
		return nil
	}
	return r.rows.block.Payload(r.rows.row)
}

// Err returns what stopped Next, or nil at the end of a whole file.
func (r *Reader) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// NextFrame describes the next block, whose body may then be read, and is skipped unchecked
// otherwise. After the last block of a whole file it returns io.EOF.
func (r *Reader) NextFrame() (Frame, error) {
	if _, err := r.skipBody(); err != nil {
		return Frame{}, err
	}
	for {
		f, err := r.readHead()
		switch {
		case err != nil:
		case f.kind == dataFrame:
			r.totals.add(f)
			return f, f.checkRow(r.MaxRow)
		case f.kind == footerFrame:
			if err = r.endSegment(f); err == nil {
				err = r.beginSegment()
			}
		case f.kind == coverageFrame && r.OnCoverage != nil:
			err = r.readCoverage(f)
		case f.kind == headerFrame:
			err = damaged("a second header at byte %d", f.Offset)
		default: // the index, and whatever a later writer adds for readers that know it
			err = r.skipChecked(f)
		}
		if err != nil {
			return Frame{}, err
		}
	}
}

func (f Frame) checkRow(maxRow int) error {
	if f.Rows == 1 && f.RowBytes > maxRow {
		return fmt.Errorf("%w: %d bytes with its key, where the limit is %d", ErrTooLong, f.RowBytes, maxRow)
	}
	return nil
}

// ReadBody reads the current frame's Stored bytes into buf, or into new memory if buf is too small.
// Decoder.Decode checks them.
func (r *Reader) ReadBody(buf []byte) ([]byte, error) {
	if cap(buf) < r.unread {
		buf = make([]byte, r.unread)
	}
	buf, r.unread = buf[:r.unread], 0
	return buf, r.fill(buf)
}

// SeekPastBody moves past the current frame's body, so that another goroutine can read it with [Frame.ReadBodyAt].
// It reports whether it could: the underlying reader must be an io.Seeker.
func (r *Reader) SeekPastBody() bool {
	seeker, ok := r.in.(io.Seeker)
	if !ok {
		return false
	}
	if _, err := seeker.Seek(int64(r.unread), io.SeekCurrent); err != nil {
		return false
	}
	r.offset += int64(r.unread)
	r.unread = 0
	return true
}

// ReadBodyAt reads the frame's body from its file into buf, which has room for Stored bytes.
func (f Frame) ReadBodyAt(file io.ReaderAt, buf []byte) ([]byte, error) {
	n, err := file.ReadAt(buf[:f.Stored], f.Offset+headSize)
	if n == f.Stored {
		return buf[:n], nil
	}
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w at byte %d", ErrTruncated, f.Offset+headSize+int64(n))
	}
	return nil, err
}

var skipBuffers = sync.Pool{New: func() any { return new([8 << 10]byte) }}

func (r *Reader) skipBody() (sum uint32, err error) {
	if r.unread == 0 {
		return 0, nil
	}
	buf := skipBuffers.Get().(*[8 << 10]byte)
	defer skipBuffers.Put(buf)
	for r.unread > 0 && err == nil {
		piece := buf[:min(len(buf), r.unread)]
		err = r.fill(piece)
		r.unread -= len(piece)
		sum = crc32.Update(sum, castagnoli(), piece)
	}
	return sum, err
}

func (r *Reader) skipChecked(f Frame) error {
	sum, err := r.skipBody()
	if err == nil && sum != f.checksum {
		err = f.mismatch()
	}
	return err
}

func (r *Reader) fill(buf []byte) error {
	n, err := io.ReadFull(r.in, buf)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w at byte %d", ErrTruncated, r.offset)
	}
	return err
}

func (r *Reader) readHead() (Frame, error) {
	if err := r.fill(r.head[:]); err != nil {
		return Frame{}, err
	}
	lastCodec := Zstd
	if r.ownFile {
		lastCodec = Light
	}
	f, err := parseHead(r.head[:], r.offset-headSize, lastCodec)
	if err != nil {
		return f, err
	}
	if f.sequence != r.sequence && (!r.joined || r.sequence != 0) {
		return f, damaged("frame %d stands at byte %d, where frame %d belongs", f.sequence, f.Offset, r.sequence)
	}
	r.sequence = f.sequence + 1
	r.unread = f.Stored
	return f, nil
}

func (r *Reader) readChecked(f Frame) ([]byte, error) {
	body, err := r.ReadBody(nil)
	if err == nil {
		err = f.verify(body)
	}
	return body, err
}

// beginSegment reads up to the first block, and returns io.EOF if there is no byte left.
func (r *Reader) beginSegment() error {
	start, preamble := r.offset, r.head[:preambleSize]
	err := r.fill(preamble)
	got := min(int(r.offset-start), len(Magic))
	foreign := string(preamble[:got]) != Magic[:got]
	switch {
	case got == 0 && errors.Is(err, ErrTruncated):
		return io.EOF
	case foreign && start == 0:
		return ErrNotRaw
	case foreign:
		return damaged("other data follows its end at byte %d", start)
	case err != nil:
		return err
	}
	if version := le.Uint32(preamble[len(Magic):]); version != Version {
		return fmt.Errorf("%w: it has format %d, and this release reads format %d", ErrVersion, version, Version)
	}
	if start > 0 {
		r.segment++
	}
	r.start, r.sequence, r.totals, r.joined = start, 0, Totals{}, false
	f, err := r.readHead()
	if err != nil {
		return err
	}
	if f.kind != headerFrame {
		return damaged("no header at byte %d", f.Offset)
	}
	if r.ownFile {
		return r.skipChecked(f)
	}
	body, err := r.readChecked(f)
	if err == nil {
		r.header, err = parseHeader(body)
	}
	return err
}

func (r *Reader) endSegment(f Frame) error {
	body, err := r.readChecked(f)
	if err != nil {
		return err
	}
	last, err := parseFooter(body)
	if err != nil {
		return err
	}
	if last.size != r.offset-r.start || last.Rows != r.totals.Rows || !r.joined && last.Totals != r.totals {
		return damaged("the footer at byte %d does not match the blocks before it", f.Offset)
	}
	return r.reportCoverage()
}

// CheckSums reads a whole file and checks its checksums and counts, without decoding any block.
func CheckSums(in io.Reader) error {
	r, err := NewBlockReader(in)
	for err == nil {
		var f Frame
		if f, err = r.NextFrame(); err == nil {
			err = r.skipChecked(f)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
