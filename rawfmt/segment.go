package rawfmt

import (
	"io"
	"iter"

	"github.com/xsort/xsort/internal/rawfile"
)

// A Segment is one raw file as it was written. A file has several if they were joined end to end.
type Segment struct {
	Version int
	Header  Header
	Totals
	Codec       Codec // what the writer was asked for; each block has its own
	Start, Size int64 // in bytes of the file
	// FirstKey and LastKey are those of the first and the last row, cut to MaxIndexKey bytes.
	FirstKey, LastKey []byte

	segment rawfile.Segment
}

// An IndexEntry locates one block.
type IndexEntry struct {
	Offset int64  // of the block's frame in the file
	Row    int64  // rows before it in its segment
	Block  int64  // blocks before it in its segment
	Key    []byte // of its first row, cut to MaxIndexKey bytes
}

// ReadSegments describes a file of the given size from its headers and footers, without reading its blocks.
func ReadSegments(file io.ReaderAt, size int64) ([]Segment, error) {
	found, err := rawfile.ReadSegments(file, size)
	var segments []Segment
	for _, s := range found {
		segments = append(segments, Segment{
			Version: s.Version, Header: s.Header, Totals: Totals(s.Totals), Codec: Codec(s.Codec),
			Start: s.Start, Size: s.Size, FirstKey: s.FirstKey, LastKey: s.LastKey, segment: s,
		})
	}
	return segments, err
}

// Index lists the segment's blocks in order. An error is the last thing that it yields.
func (s Segment) Index() iter.Seq2[IndexEntry, error] {
	return func(yield func(IndexEntry, error) bool) {
		for entry, err := range s.segment.Index() {
			if !yield(IndexEntry(entry), err) {
				return
			}
		}
	}
}

// ReaderFrom returns a reader of the segment's rows, from the given block to the segment's end.
func (s Segment) ReaderFrom(entry IndexEntry) *Reader {
	return wrapReader(s.segment.ReaderFrom(rawfile.IndexEntry(entry)))
}
