package source

import (
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A rawFeed is the state of a feed that reads a raw file. The feed's offset lies after the last frame's
// start and not after the next's, and its line counts rows.
type rawFeed struct {
	reader  *rawfile.Reader
	segment int
	blocks  int64 // before the next frame

	next    rawfile.Frame
	hasNext bool   // its head has been read
	body    []byte // and so has its body, for the sample

	shared bool // chunks read from the file themselves

	entered bool      // reading goes by the index
	rest    []rawSpan // what follows the reader's segment then
	stop    int64     // the offset at which this segment's wanted frames end
}

// A rawSpan is some frames of one segment.
type rawSpan struct {
	segment      rawfile.Segment
	first        rawfile.IndexEntry
	stop         int64
	rows, blocks int64 // in earlier segments
}

// A frame is a stored block, at the front of the room that it needs once decoded.
type frame struct {
	rawfile.Frame
	room []byte
	file io.ReaderAt // set if the body is yet to be read from there
	row  int64       // rows before it in its file
	pos  uint64
}

// rawPos gives each frame of a file a range of positions as large as its rows: a block holds at most
// MaxBlockSize more than it takes in the file.
func rawPos(offset, blocks int64) uint64 { return uint64(offset + blocks*rawfile.MaxBlockSize) }

func (in *Input) probeRaw(i *input, s *stream) error {
	segments, err := rawfile.ReadSegments(s.random, s.size)
	if err != nil {
		return err
	}
	header := segments[0].Header
	i.header, i.segments = &header, len(segments)
	for _, segment := range segments {
		i.totals.Rows += segment.Rows
		i.totals.Blocks += segment.Blocks
		i.totals.RowBytes += segment.RowBytes
		i.codec = max(i.codec, segment.Codec)
	}
	if i.opaque() && !in.options.Opaque {
		return notRows(&header)
	}
	return in.enterSegments(i, segments)
}

func notRows(h *rawfile.Header) error {
	if h.Payload == rawfile.PayloadStates {
		return errors.New("it holds the states of aggregates, not rows; xagg with the same keys and operations turns them into rows")
	}
	return fmt.Errorf("it holds a program's own values (%s), not rows of text; rawcat shows them", row.Quote(string(h.Payload)))
}

// rawLayout returns the layout of a segment, fitted to the schema if there is one yet.
func (in *Input) rawLayout(h *rawfile.Header) (l *layout, err error) {
	l = &layout{header: h, opaque: h.Payload != rawfile.PayloadText}
	switch {
	case l.opaque && !in.options.Opaque:
		return nil, notRows(h)
	case l.opaque:
		return l, nil
	}
	if l.schema, err = text.SchemaOf(*h); err == nil && in.described {
		err = in.fit(l)
	}
	return l, err
}

func (f *feed) beginRaw() error {
	var in io.Reader = f.r
	if f.seekable() {
		in = f.stream.skipper()
	}
	reader, err := rawfile.NewReader(in)
	if err == nil {
		f.raw = &rawFeed{stop: noStop}
		f.in.watchSegments(f.input, reader)
		err = f.enterSegment(reader)
	}
	if err != nil {
		return f.input.where().Wrap(f.stream.blameUpstream(err))
	}
	return nil
}

func (f *feed) enterSegment(reader *rawfile.Reader) error {
	header := reader.Header()
	l, err := f.in.rawLayout(&header)
	if err != nil {
		return err
	}
	reader.MaxRow = f.in.env.MaxRow()
	f.layout, f.raw.reader, f.raw.segment = l, reader, reader.Segment()
	return nil
}

// follow has the feed read only the given spans.
func (f *feed) follow(spans []rawSpan) {
	*f.raw = rawFeed{entered: true, rest: spans, shared: f.raw.shared}
	f.eof, f.err = false, nil
}

// peekFrame reads the head of the next frame, unless that has been done, and reports whether there is one.
func (f *feed) peekFrame() bool {
	r := f.raw
	for !r.hasNext && !f.ended() {
		if r.reader == nil {
			f.nextSpan()
			continue
		}
		var err error
		r.next, err = r.reader.NextFrame()
		atEnd := errors.Is(err, io.EOF)
		switch {
		case r.entered && (atEnd || r.next.Offset >= r.stop):
			r.reader = nil
		case atEnd:
			f.eof = true
		case err != nil:
			f.err = err
		default:
			r.hasNext = true
		}
	}
	return r.hasNext
}

func (f *feed) nextSpan() {
	r := f.raw
	if f.eof = len(r.rest) == 0; f.eof {
		return
	}
	span := r.rest[0]
	r.rest, r.stop = r.rest[1:], span.stop
	f.line, r.blocks = span.rows+span.first.Row, span.blocks+span.first.Block
	f.stream.fetched += min(span.stop, span.segment.Start+span.segment.Size) - span.first.Offset
	f.err = f.enterSegment(span.segment.ReaderFrom(span.first))
}

// changeSegment moves on to the segment of the frame that has been peeked.
func (f *feed) changeSegment() error {
	if f.raw.reader.Segment() == f.raw.segment {
		return nil
	}
	if f.in.relied {
		return errors.New("it is several raw files joined, and only the first is in the order that it records; " +
			"name them as files, or pipe them through rawcat")
	}
	return f.enterSegment(f.raw.reader)
}

func (f *feed) nextFrames(p *piece, buf []byte, fill bool, frames []frame) error {
	const mostFrames = 4096 // bounds the list, should the frames be tiny
	r := f.raw
	for (len(frames) == 0 || fill) && len(frames) < mostFrames && !p.lent && f.peekFrame() {
		if len(frames) > 0 && (r.next.Memory() > len(buf) || r.next.Offset >= f.stop || r.reader.Segment() != r.segment || f.layout != p.layout) {
			break
		}
		err := f.changeSegment()
		if err == nil && f.sample != nil {
			if f.sampleFrame(); !r.hasNext {
				break
			}
		}
		if err == nil && f.stopErr != nil {
			if len(frames) == 0 {
				return f.stopErr
			}
			break
		}
		if p.layout = f.layout; err == nil && r.next.Memory() > len(buf) {
			err = f.holdLong()
			buf, p.lent = f.long, true
		}
		var file io.ReaderAt
		if err == nil {
			file, err = f.takeBody(buf)
		}
		if r.hasNext = false; err != nil {
			f.err, p.lent = err, false
			break
		}
		size := min(len(buf), (r.next.Memory()+7)&^7)
		frames = append(frames, frame{r.next, buf[:size], file, f.line, rawPos(r.next.Offset, r.blocks)})
		buf = buf[size:]
		f.passFrame()
	}
	if p.frames = frames; len(frames) > 0 {
		return nil
	}
	if errors.Is(f.err, rawfile.ErrTooLong) {
		return f.here().Wrap(f.in.tooLong(false))
	}
	return f.failure()
}

// takeBody reads the next frame's body into buf, or returns the file from which its worker is to, outside the lane's lock.
func (f *feed) takeBody(buf []byte) (file io.ReaderAt, err error) {
	const worthwhile = 4 << 20 // a smaller file would not repay the wait for its last chunks
	switch r := f.raw; {
	case r.body != nil:
		copy(buf, r.body)
		r.body = nil
	case f.in.workers > 1 && f.seekable() && f.stream.size >= worthwhile && r.reader.SeekPastBody():
		file, r.shared = f.stream.random, true
	default:
		_, err = r.reader.ReadBody(buf)
	}
	return file, err
}

// passFrame counts the frame that has been peeked as read.
func (f *feed) passFrame() {
	r := f.raw
	f.offset, f.line, r.blocks = r.next.Offset+int64(r.next.Stored), f.line+int64(r.next.Rows), r.blocks+1
	r.hasNext, r.body = false, nil
}

// peekBlock decodes a copy of the next frame. It returns nil if there is none, or if it is one long row.
func (f *feed) peekBlock() *rawfile.Block {
	r := f.raw
	if !f.peekFrame() || r.next.Memory() > rawfile.MaxBlockSize || r.reader.Segment() != r.segment {
		return nil
	}
	if r.body == nil {
		if r.body, f.err = r.reader.ReadBody(f.small); f.err != nil {
			r.hasNext, r.body = false, nil
			return nil
		}
	}
	block := new(rawfile.Block)
	if new(rawfile.Decoder).Decode(r.next, r.body, block) != nil {
		return nil // the worker that gets it reports that, in its turn
	}
	return block
}

// skipFrames reads past the frames that start before an offset.
func (f *feed) skipFrames(offset int64) error {
	for f.peekFrame() && f.raw.next.Offset < offset {
		f.passFrame()
	}
	if f.err != nil {
		return f.failure()
	}
	return nil
}
