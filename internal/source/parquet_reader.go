package source

import (
	"errors"
	"io"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source/stream"
)

// A parquetReader is the format.Reader of a Parquet file. It opens the footer when it first needs it.
type parquetReader struct {
	opener *opener
	input  *input
	stream *stream.Stream
	file   *parquet.File
	at, to int64
}

// A parquetPiece is the Index of a piece. It keeps the file open until it has been decoded.
type parquetPiece struct {
	parquet.Piece
	stream *stream.Stream
}

func (r *parquetReader) open() (err error) {
	if r.file == nil {
		if r.file, err = r.opener.openFooter(r.input, r.stream); err != nil {
			return r.input.where().Wrap(err)
		}
	}
	return nil
}

func (r *parquetReader) Next(p *format.Piece, _ []byte, _ bool, limit int64) error {
	if r.at >= limit {
		return format.ErrLimit
	}
	if err := r.open(); err != nil {
		return err
	}
	piece, err := r.file.Next(r.at, r.to)
	if err == io.EOF {
		return err
	} else if err != nil {
		return r.input.where().Wrap(err)
	}
	*p = format.Piece{Name: r.input.name, Start: r.Position(), End: piece.To, Index: &parquetPiece{piece, r.stream.Retain()}}
	r.at = piece.To
	return nil
}

func (r *parquetReader) Position() format.Position {
	return format.Position{Offset: r.at, Line: r.at, Extent: uint64(r.input.parquet.rows)}
}

func (r *parquetReader) Seek(p format.Position) error {
	r.at = max(r.at, p.Offset)
	return nil
}

func (r *parquetReader) Narrow(s format.Span) error {
	err := r.open()
	if err == nil {
		r.at, r.to = r.input.rowsOf(r.file, s)
	}
	return err
}

func (r *parquetReader) Align(offset int64) (int64, error)      { return offset, nil }
func (r *parquetReader) Peek(*format.Piece, int64, int64) error { return io.EOF }
func (r *parquetReader) Prefetcher(int) format.Prefetcher       { return nil }
func (r *parquetReader) Release()                               {}

func (r *parquetReader) close() {
	if r.file != nil {
		r.file.Close()
	}
}

// A parquetDecoder is the format.Decoder of one reader. It borrows the memory for each piece, so that only as many
// decoders have any as are at work. A row's place is its number in the file, from 0.
type parquetDecoder struct {
	owner   *batchDecoder
	shared  *parquetReading
	decoder *parquet.Decoder
	piece   *parquetPiece
	name    string
	rows    int
	long    []byte
	err     error
}

func (p *parquetReading) borrow() (*parquet.Decoder, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		d := p.idle[last]
		p.idle = p.idle[:last]
		return d, nil
	}
	buffer, err := p.buffers.Map(p.options.BufferSize())
	if err != nil {
		return nil, err
	}
	return parquet.NewDecoder(p.options, buffer), nil
}

func (d *parquetDecoder) Reset(p *format.Piece) {
	d.piece, d.name = p.Index.(*parquetPiece), p.Name
	if d.decoder, d.err = d.shared.borrow(); d.err == nil {
		d.decoder.Reset(d.piece.Piece, parquet.LongMemory{MaxRow: d.owner.in.memory.maxRow, Row: d.longRow, Text: d.owner.grow})
	}
}

func (d *parquetDecoder) longRow() (_ []byte, err error) {
	if err = d.owner.beginLong(); err == nil && d.long == nil {
		d.long, err = d.owner.in.memory.takeLong()
	}
	return d.long, err
}

// endPiece gives back what Reset has taken.
func (d *parquetDecoder) endPiece() {
	if d.long != nil {
		d.owner.in.memory.putLong(d.long)
	}
	if d.piece != nil {
		d.piece.stream.Close()
	}
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	if d.decoder != nil {
		d.shared.idle = append(d.shared.idle, d.decoder)
	}
	d.decoder, d.piece, d.long = nil, nil, nil
}

func (d *parquetDecoder) Next(b *row.Batch) error {
	if d.err == nil {
		d.err = d.decoder.Next(b)
	}
	switch {
	case d.err == nil:
		d.rows = b.Len()
		return nil
	case d.err == io.EOF:
		return io.EOF
	case errors.Is(d.err, parquet.ErrTooLong):
		return d.Where(d.Locate(0)).Wrap(d.owner.in.memory.tooLong(false))
	}
	return Where{Name: d.name}.Wrap(d.err)
}

func (d *parquetDecoder) Spent() bool                     { return d.err != nil }
func (d *parquetDecoder) Dropped() format.Dropped         { return format.Dropped{} }
func (d *parquetDecoder) Seen() []bool                    { return nil }
func (d *parquetDecoder) Offset(place format.Place) int64 { return int64(place) }

func (d *parquetDecoder) Locate(ordinal int) format.Place {
	return format.Place(d.decoder.Row() + int64(ordinal))
}

func (d *parquetDecoder) Where(place format.Place) Where {
	return Where{Name: d.name, Line: int64(place) + 1}
}

func (d *parquetDecoder) Positions(dst []uint64) []uint64 {
	first := uint64(d.decoder.Row())
	for i := range uint64(d.rows) {
		dst = append(dst, first+i)
	}
	return dst
}
