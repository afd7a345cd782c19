package parquet

import (
	"errors"
	"io"

	"github.com/xsort/xsort/internal/spool"
)

// A page of each column may be more than the cap holds. The columns are then cut into bands, which take turns in the
// same memory: each but the last decodes the whole piece into temporary space, and rows are put together from there.

// A band is the columns from one up to another.
type band struct{ from, to int }

// bands returns as few as keep the pages of each within a limit, and the memory of the largest.
func (s *Survey) bands(limit int) (bands []band, memory int) {
	from, size := 0, 0
	for column, leaves := range s.buffers {
		own := 0
		for _, buffers := range leaves {
			own += buffers.total()
		}
		if size > 0 && own > 0 && size+own > limit {
			bands = append(bands, band{from, column})
			from, size = column, 0
		}
		size += own
		memory = max(memory, size)
	}
	return append(bands, band{from, len(s.buffers)}), memory
}

// A stagedBand has a band's part of each row of the piece.
type stagedBand struct {
	band
	block  []byte
	parts  spool.Spool
	reader spool.Reader
}

// stage decodes the bands before the last.
func (d *Decoder) stage(piece Piece) error {
	staged := d.staged
	d.staged = nil // their own rows are only their columns
	defer func() { d.staged = staged }()
	for i := range staged {
		b := &staged[i]
		b.parts.Close()
		b.parts = spool.Spool{}
		writer := b.parts.NewWriter(d.codec, b.block)
		d.enter(piece.group, b.band)
		var err error
		for d.begin(piece); err == nil; d.made = nil {
			if err = d.advance(false); err == nil {
				err = writer.Err()
			}
			for _, part := range d.made {
				writer.Add(part, nil)
			}
			d.first += int64(len(d.made))
		}
		if err != io.EOF {
			return err
		}
		if err := writer.Flush(); err != nil {
			return err
		}
		b.reader = b.parts.Drain(d.codec, b.block)
	}
	return nil
}

// appendStaged starts a row with its parts from those bands.
func (d *Decoder) appendStaged() error {
	for i := range d.staged {
		part, err := d.staged[i].reader.Next(d.longPart)
		if err == io.EOF {
			err = errors.New("internal error: a band of columns has too few rows")
		}
		if err == nil {
			err = d.reserve(len(part))
		}
		if err != nil {
			return err
		}
		d.buf = append(d.buf, part...)
	}
	return nil
}

// roomInRow is the spool.Room for a long part: the place where it is to be.
func (d *Decoder) roomInRow(size int) ([]byte, error) {
	if err := d.reserve(size); err != nil {
		return nil, err
	}
	return d.buf[len(d.buf):][:size], nil
}
