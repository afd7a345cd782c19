package rawfile

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"
)

// A Segment is one raw file as it was written. A file has several if they were joined end to end.
type Segment struct {
	Version int
	Header  Header
	Totals
	Codec       Codec // what the writer was asked for; each block has its own
	Start, Size int64
	// FirstKey and LastKey are those of the first and the last row, cut to MaxIndexKey bytes.
	FirstKey, LastKey []byte

	file      io.ReaderAt
	lastIndex int64
	trailer   int64 // the offset after the keys
}

// indexFrameSize is the size from which an index or tree frame is full: a page, the least that a disk reads.
const indexFrameSize = 4 << 10

// An IndexEntry locates one block.
type IndexEntry struct {
	Offset int64  // of the block's frame in the file
	Row    int64  // rows before it in its segment
	Block  int64  // blocks before it in its segment
	Key    []byte // of its first row, cut to MaxIndexKey bytes
}

// ReadSegments describes a file of the given size from its headers and footers, without reading its blocks.
func ReadSegments(file io.ReaderAt, size int64) ([]Segment, error) {
	if _, err := NewReader(io.NewSectionReader(file, 0, size)); err != nil {
		return nil, err
	}
	var segments []Segment
	for end := size; end > 0; {
		s, err := readSegment(file, end)
		if err != nil {
			return nil, err
		}
		segments = append(segments, s)
		end = s.Start
	}
	slices.Reverse(segments)
	return segments, nil
}

func readSegment(file io.ReaderAt, end int64) (s Segment, err error) {
	at := end - headSize - footerSize
	body, err := readFrameAt(file, footerFrame, at, end)
	if errors.Is(err, ErrDamaged) {
		return s, errNoFooter
	} else if err != nil {
		return s, err
	}
	last, err := parseFooter(body)
	if err != nil {
		return s, err
	}
	if last.size > end || last.keys >= last.size || last.lastIndex >= last.size {
		return s, damaged("the footer at byte %d points outside the file", at)
	}
	s = Segment{
		Version: Version, Totals: last.Totals, Codec: Codec(last.codec), Start: end - last.size, Size: last.size,
		file: file, lastIndex: last.lastIndex,
	}
	r, err := NewReader(io.NewSectionReader(file, s.Start, s.Size))
	if err != nil {
		return s, err
	}
	s.Header = r.header
	if body, err = readFrameAt(file, keysFrame, s.Start+last.keys, end); err != nil {
		return s, err
	}
	s.trailer = s.Start + last.keys + headSize + int64(len(body))
	s.FirstKey, body, _ = cutIndexKey(body)
	s.LastKey, _, _ = cutIndexKey(body)
	return s, nil
}

type noFooterError struct{}

func (noFooterError) Error() string {
	return "raw file is cut short or damaged: it does not end with a footer"
}
func (noFooterError) Unwrap() []error { return []error{ErrTruncated, ErrDamaged} }

var errNoFooter error = noFooterError{}

func frameReader(file io.ReaderAt, at, end int64) *Reader {
	return &Reader{in: io.NewSectionReader(file, at, end-at), offset: at, joined: true}
}

func readFrameAt(file io.ReaderAt, kind byte, at, end int64) ([]byte, error) {
	if at < 0 {
		return nil, damaged("a frame lies before the start")
	}
	r := frameReader(file, at, end)
	f, err := r.readHead()
	if err != nil {
		return nil, err
	}
	if f.kind != kind {
		return nil, damaged("the wrong kind of frame at byte %d", at)
	}
	return r.readChecked(f)
}

// Index lists the segment's blocks in order. An entry's key is the caller's to keep.
func (s Segment) Index() iter.Seq2[IndexEntry, error] {
	return s.SparseIndex(func(_, _ IndexEntry) bool { return true })
}

func (s Segment) readIndexFrame(at int64) (previous int64, entries []byte, err error) {
	body, err := readFrameAt(s.file, indexFrame, s.Start+at, s.Start+s.Size)
	if err != nil {
		return 0, nil, err
	}
	if len(body) < 8 || le.Uint64(body) >= uint64(at) {
		return 0, nil, damaged("the index at byte %d does not lead back", s.Start+at)
	}
	return int64(le.Uint64(body)), body[8:], nil
}

// ReaderFrom returns a reader of the segment's blocks, from the given one to its end.
func (s Segment) ReaderFrom(entry IndexEntry) *Reader {
	return &Reader{
		MaxRow: defaultMaxRow,
		in:     io.NewSectionReader(s.file, entry.Offset, s.Start+s.Size-entry.Offset),
		offset: entry.Offset, header: s.Header, start: s.Start, totals: Totals{Rows: entry.Row}, joined: true,
	}
}

func (e IndexEntry) append(dst []byte) []byte {
	for _, n := range [...]int64{e.Offset, e.Row, e.Block} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return appendIndexKey(dst, e.Key)
}

func (s Segment) cutEntry(data []byte) (e IndexEntry, rest []byte, err error) {
	limits := [...]int64{s.Size, s.Rows, s.Blocks}
	for i, field := range [...]*int64{&e.Offset, &e.Row, &e.Block} {
		n, width := binary.Uvarint(data)
		if width <= 0 || n >= uint64(limits[i]) {
			return e, nil, damaged("an index entry points outside the file")
		}
		*field, data = int64(n), data[width:]
	}
	e.Offset += s.Start
	var ok bool
	e.Key, rest, ok = cutIndexKey(data)
	if !ok {
		return e, nil, damaged("an index entry is cut short")
	}
	return e, rest, nil
}

func appendIndexKey(dst, key []byte) []byte {
	key = key[:min(len(key), MaxIndexKey)]
	return append(binary.AppendUvarint(dst, uint64(len(key))), key...)
}

func cutIndexKey(data []byte) (key, rest []byte, ok bool) {
	n, width := binary.Uvarint(data)
	if width <= 0 || n > uint64(len(data)-width) {
		return nil, nil, false
	}
	end := width + int(n)
	return data[width:end:end], data[end:], true
}
