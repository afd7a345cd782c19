package rawfmt

import (
	"io"
	"slices"

	"github.com/xsort/xsort/internal/owned"
	"github.com/xsort/xsort/internal/rawfile"
)

// A Reader reads a raw file from its start to its end, and checks all of it. Several files joined
// end to end read as one: each is then a segment, with a header of its own.
type Reader struct {
	// MaxRow is the most that a row's key and payload may take, 16 MiB at first. A longer one is ErrTooLong.
	MaxRow int

	reader *rawfile.Reader
	copier owned.Copier

	rows         int64 // calls of Next, and so the number of the current row
	onRow, ended bool
	selection    *selection // nil until Select
}

// NewReader reads the header of a raw file. It reads no further ahead than it must, and needs no buffer around in.
func NewReader(in io.Reader) (*Reader, error) {
	reader, err := rawfile.NewReader(in)
	if err != nil {
		return nil, err
	}
	return wrapReader(reader), nil
}

func wrapReader(reader *rawfile.Reader) *Reader {
	return &Reader{MaxRow: reader.MaxRow, reader: reader}
}

// Header returns the header of the segment being read.
func (r *Reader) Header() Header { return r.reader.Header() }

// Segment returns the number of the segment being read, from 0. A recorded order holds within a segment only.
func (r *Reader) Segment() int { return r.reader.Segment() }

// Offset returns the number of bytes read.
func (r *Reader) Offset() int64 { return r.reader.Offset() }

// Next moves to the next row, and reports whether there is one. Check Err when there is not.
func (r *Reader) Next() bool {
	r.reader.MaxRow = r.MaxRow
	r.onRow = r.reader.Next()
	r.ended = !r.onRow
	r.rows++
	return r.onRow
}

// Key returns a copy of the current row's key, or nil if there is no row.
func (r *Reader) Key() []byte { return r.copier.Copy(r.reader.Key()) }

// Payload returns a copy of the current row's payload, or nil if there is no row.
func (r *Reader) Payload() []byte { return r.copier.Copy(r.reader.Payload()) }

// BorrowKey is Key without the copy: the bytes are valid until the next call of Next.
func (r *Reader) BorrowKey() []byte { return slices.Clip(r.reader.Key()) }

// BorrowPayload is Payload without the copy: the bytes are valid until the next call of Next.
func (r *Reader) BorrowPayload() []byte { return slices.Clip(r.reader.Payload()) }

// Err returns what stopped Next, or nil at the end of a whole file.
func (r *Reader) Err() error {
	if err := r.reader.Err(); err != nil || !r.ended {
		return err
	}
	return r.selection.checkFound()
}
