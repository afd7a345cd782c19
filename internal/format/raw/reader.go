package raw

import (
	"bytes"
	"errors"
	"io"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// ReaderOptions connect a reader to its job.
type ReaderOptions struct {
	// OnSegment gets the header of the rows that come next, and may refuse them. No piece has rows of two segments.
	// joined says that the segment follows another in the stream, as cat leaves them.
	OnSegment func(h *rawfile.Header, joined bool) error
	// OnCoverage, if set, gets each segment's record of what it was made from.
	OnCoverage func(h *rawfile.Header, record []byte) error
	// Defers reports whether decoders should read the blocks of a large file themselves, outside the lock.
	Defers func() bool
}

// A reader cuts a raw file into pieces of whole frames. Its offset lies after the start of the last frame and not
// after that of the next, and its lines are rows.
type reader struct {
	input   format.Bytes
	buffers format.Buffers
	options ReaderOptions

	frames  *rawfile.Reader // nil between two spans
	segment int             // the last that OnSegment was told of
	spans   *spanList       // set if reading goes by the index

	next    rawfile.Frame
	hasNext bool   // its head has been read
	body    []byte // and so has its body, for Peek
	err     error  // due after the frames so far; io.EOF at the end

	offset, rows, blocks int64
}

// A frame is a stored block, at the front of the room that it needs once decoded.
type frame struct {
	rawfile.Frame
	room     []byte
	file     io.ReaderAt // set if the body is yet to be read from there
	firstRow int64       // rows before it in its file
	position uint64
}

// A frameList is the Index of a piece.
type frameList struct{ frames []frame }

// Extent returns a position above those of all rows in the first bytes and blocks of a file: a block holds at most
// MaxBlockSize more than it takes in the file.
func Extent(offset, blocks int64) uint64 { return uint64(offset + blocks*rawfile.MaxBlockSize) }

// NewReader reads the first header of a raw file.
func NewReader(input format.Bytes, buffers format.Buffers, options ReaderOptions) (format.Reader, error) {
	r := &reader{input: input, buffers: buffers, options: options}
	from := io.Reader(input.Stream)
	if input.File != nil {
		from = io.NewSectionReader(input.File, 0, input.File.Size())
	}
	var err error
	if r.frames, err = rawfile.NewReader(from); err == nil {
		r.frames.OnCoverage = options.OnCoverage
		err = r.announceSegment(false)
	}
	if err != nil {
		return nil, r.where().Wrap(err)
	}
	return r, nil
}

func (r *reader) where() row.Where { return row.Where{Name: r.input.Name} }

func (r *reader) announceSegment(joined bool) error {
	header := r.frames.Header()
	r.segment = r.frames.Segment()
	return r.options.OnSegment(&header, joined)
}

// unannounced is a segment number that no file has.
const unannounced = -1

func (r *reader) isInNewSegment() bool { return r.frames.Segment() != r.segment }

// peekFrame reads the head of the next frame, unless that has been done, and reports whether there is one.
func (r *reader) peekFrame() bool {
	for !r.hasNext && r.err == nil {
		if r.frames == nil {
			r.enterSpan()
			continue
		}
		r.frames.MaxRow = r.buffers.MaxRow()
		next, err := r.frames.NextFrame()
		atEnd := errors.Is(err, io.EOF)
		switch {
		case r.spans != nil && (atEnd || err == nil && next.Offset >= r.spans.stop):
			r.frames = nil
		case atEnd:
			r.err = io.EOF
		default:
			r.next, r.hasNext, r.err = next, err == nil, err
		}
	}
	return r.hasNext
}

// passFrame counts the frame that has been peeked as read.
func (r *reader) passFrame() {
	r.offset = r.next.Offset + int64(r.next.Stored)
	r.rows += int64(r.next.Rows)
	r.blocks++
	r.hasNext, r.body = false, nil
}

func (r *reader) failure() error {
	switch {
	case r.err == io.EOF:
		return io.EOF
	case errors.Is(r.err, rawfile.ErrTooLong):
		return row.Where{Name: r.input.Name, Line: r.rows + 1}.Wrap(format.TooLong(r.buffers.MaxRow(), false))
	}
	return r.where().Wrap(r.err)
}

func (r *reader) Next(p *format.Piece, buf []byte, fill bool, limit int64) error {
	if r.offset >= limit {
		return format.ErrLimit
	}
	if !r.peekFrame() {
		return r.failure()
	}
	if r.next.Offset >= limit {
		return format.ErrLimit
	}
	if r.isInNewSegment() {
		if err := r.announceSegment(r.spans == nil); err != nil {
			return r.where().Wrap(err)
		}
	}
	list := r.beginPiece(p)
	if p.Long = r.next.Memory() > len(buf); p.Long {
		var err error
		if buf, err = r.buffers.Long(); err != nil {
			return r.where().Wrap(err)
		}
	}
	const mostFrames = 4096 // bounds the list, should the frames be tiny
	for {
		f, ok := r.takeFrame(buf)
		if !ok {
			break
		}
		list.frames = append(list.frames, f)
		p.Deferred = p.Deferred || f.file != nil
		buf = buf[len(f.room):]
		full := p.Long || r.input.Live && !fill || len(list.frames) == mostFrames || r.offset >= limit
		if full || !r.peekFrame() || r.next.Memory() > len(buf) || r.next.Offset >= limit || r.isInNewSegment() {
			break
		}
	}
	if len(list.frames) == 0 {
		return r.failure()
	}
	p.End = r.offset
	return nil
}

// beginPiece empties a piece, which starts at the frame that has been peeked.
func (r *reader) beginPiece(p *format.Piece) *frameList {
	list, ok := p.Index.(*frameList)
	if !ok {
		list = new(frameList)
	}
	list.frames = list.frames[:0]
	*p = format.Piece{Name: r.input.Name, Start: r.Position(), Index: list}
	p.Start.Offset = r.next.Offset
	return list
}

// takeFrame gives the frame that has been peeked its room at the front of buf.
func (r *reader) takeFrame(buf []byte) (f frame, ok bool) {
	const worthDeferring = 4 << 20 // a smaller file would not repay the wait for its last chunks
	f = r.frameIn(buf)
	switch file := r.input.File; {
	case r.body != nil:
		copy(buf, r.body)
	case file != nil && file.Size() >= worthDeferring && r.options.Defers() && r.frames.SeekPastBody():
		f.file = file
	default:
		if _, r.err = r.frames.ReadBody(buf); r.err != nil {
			r.hasNext = false
			return f, false
		}
	}
	r.passFrame()
	return f, true
}

func (r *reader) frameIn(buf []byte) frame {
	const alignment = 8 // of a block's offsets
	size := min(len(buf), (r.next.Memory()+alignment-1)&^(alignment-1))
	return frame{Frame: r.next, room: buf[:size], firstRow: r.rows, position: Extent(r.next.Offset, r.blocks)}
}

// Peek shows a copy of the first frame, unless that is one long row. A frame is the same on any pipe.
func (r *reader) Peek(p *format.Piece, from, _ int64) error {
	if r.blocks > 0 || from > r.offset || !r.peekFrame() || r.next.Memory() > rawfile.MaxBlockSize || r.isInNewSegment() {
		return io.EOF
	}
	if r.body == nil {
		if r.body, r.err = r.frames.ReadBody(r.buffers.Small()); r.err != nil {
			r.hasNext, r.body = false, nil
			return io.EOF
		}
	}
	room := make([]byte, max(r.next.Memory(), len(r.body)))
	copy(room, r.body)
	list := r.beginPiece(p)
	list.frames = append(list.frames, r.frameIn(room))
	p.End = r.next.Offset + int64(r.next.Stored)
	return nil
}

func (r *reader) Prefetcher(int) format.Prefetcher { return nil }

func (r *reader) Release() { r.buffers.DropLong() }

func (r *reader) Position() format.Position {
	return format.Position{Offset: r.offset, Line: r.rows, Extent: Extent(r.offset, r.blocks)}
}

func (r *reader) Seek(p format.Position) error {
	for r.peekFrame() && r.next.Offset < p.Offset {
		r.passFrame()
	}
	if r.err != nil && r.err != io.EOF {
		return r.failure()
	}
	return nil
}

// Align has nothing to look for, since a span starts at the first frame in it.
func (r *reader) Align(offset int64) (int64, error) { return offset, nil }

// A spanList is the frames that are still to be read, found by the indexes of their segments.
type spanList struct {
	rest []segmentSpan
	stop int64 // of the one under way
}

// A segmentSpan is some frames of one segment.
type segmentSpan struct {
	segment      rawfile.Segment
	first        rawfile.IndexEntry
	stop         int64 // the offset at which they end
	rows, blocks int64 // in earlier segments
}

func (r *reader) Narrow(s format.Span) error {
	segments, err := rawfile.ReadSegments(r.input.File, r.input.File.Size())
	if err != nil {
		return r.where().Wrap(err)
	}
	spans := new(spanList)
	var rows, blocks int64
	for _, segment := range segments {
		span := segmentSpan{segment: segment, rows: rows, blocks: blocks}
		found, err := span.narrow(s)
		if err != nil {
			return r.where().Wrap(err)
		}
		if found && span.first.Offset < span.stop {
			spans.rest = append(spans.rest, span)
		}
		rows += segment.Rows
		blocks += segment.Blocks
	}
	r.spans, r.frames, r.hasNext, r.body, r.err = spans, nil, false, nil, nil
	return nil
}

// narrow finds the frames of the segment that may hold rows of s.
func (span *segmentSpan) narrow(s format.Span) (found bool, err error) {
	if s.Keys != nil {
		return span.narrowToKeys(s.Keys)
	}
	span.stop = s.To
	if span.segment.Start >= s.To || span.segment.Start+span.segment.Size <= s.From {
		return false, nil
	}
	holdsStart := func(_, next rawfile.IndexEntry) bool { return next.Offset > s.From }
	for entry, err := range span.segment.SparseIndex(holdsStart) {
		if err != nil || entry.Offset >= s.From {
			span.first = entry
			return err == nil, err
		}
	}
	return false, nil
}

func (span *segmentSpan) narrowToKeys(keys *format.KeyRange) (found bool, err error) {
	span.stop = format.NoLimit
	holdsBound := func(entry, next rawfile.IndexEntry) bool {
		holds := func(bound []byte) bool {
			return bytes.Compare(entry.Key, bound) < 0 && (bytes.Compare(bound, next.Key) <= 0 || next.Block == span.segment.Blocks)
		}
		return holds(keys.Low) || keys.Bounded && holds(keys.High)
	}
	for entry, err := range span.segment.SparseIndex(holdsBound) {
		if err != nil {
			return false, err
		}
		if keys.Bounded && bytes.Compare(entry.Key, keys.High) >= 0 {
			span.stop = entry.Offset
			break
		}
		if !found || bytes.Compare(entry.Key, keys.Low) < 0 {
			span.first, found = entry, true
		}
	}
	return found, nil
}

func (r *reader) enterSpan() {
	if len(r.spans.rest) == 0 {
		r.err = io.EOF
		return
	}
	span := r.spans.rest[0]
	r.spans.rest, r.spans.stop = r.spans.rest[1:], span.stop
	r.rows, r.blocks = span.rows+span.first.Row, span.blocks+span.first.Block
	r.frames, r.segment = span.segment.ReaderFrom(span.first), unannounced
}
