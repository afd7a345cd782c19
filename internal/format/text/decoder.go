package text

import (
	"errors"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/row"
)

// A decoder scans pieces of text. A row's place is its offset in the piece.
type decoder struct {
	scanner *Scanner
	piece   *format.Piece
	rows    [][]byte // of the last batch
	// Lines have been counted up to this offset.
	countedTo, countedLines int
}

// AfterMargin is the Index of a piece that follows a line of which ScanOptions.IsMargin holds.
type AfterMargin struct{}

// NewDecoder returns a decoder of pieces that hold the scanner's rows as they were read.
func NewDecoder(s *Scanner) format.Decoder { return &decoder{scanner: s} }

func (d *decoder) Reset(p *format.Piece) {
	d.piece, d.countedTo, d.countedLines = p, 0, 0
	d.scanner.Reset(p.Data)
	_, d.scanner.afterMargin = p.Index.(AfterMargin)
}

func (d *decoder) Next(b *row.Batch) error {
	err := d.scanner.Next(b)
	d.rows = b.Rows
	if bad, ok := errors.AsType[*RowError](err); ok {
		return d.scanner.BadRow(bad, format.Place(bad.Offset))
	}
	return err
}

// BadRow turns an error of the scanner into that of a decoder.
func (s *Scanner) BadRow(e *RowError, place format.Place) *format.BadRow {
	bad := &format.BadRow{Row: e.Row, Place: place, Fatal: e.Fatal, Cause: e}
	switch {
	case holdsFailureMark(e.Row):
		bad.Fatal, bad.Cause = true, ErrUpstream
	case s.options.Explain != nil:
		bad.Cause = s.options.Explain(e)
	}
	return bad
}

func (d *decoder) Spent() bool             { return d.scanner.at == len(d.piece.Data) }
func (d *decoder) Dropped() format.Dropped { return d.scanner.Dropped() }
func (d *decoder) Seen() []bool            { return d.scanner.Seen() }

func (d *decoder) Locate(ordinal int) format.Place {
	return format.Place(d.scanner.Offset(d.rows[ordinal]))
}

func (d *decoder) Where(place format.Place) row.Where {
	if int(place) < d.countedTo {
		d.countedTo, d.countedLines = 0, 0
	}
	d.countedLines += d.scanner.dialect.CountLines(d.piece.Data[d.countedTo:place])
	d.countedTo = int(place)
	start := d.piece.Start
	return row.Where{Name: d.piece.Name, Line: start.Line + int64(d.countedLines) + 1, Origin: start.Origin}
}

func (d *decoder) Offset(place format.Place) int64 { return d.piece.Start.Offset + int64(place) }

func (d *decoder) Positions(dst []uint64) []uint64 {
	for _, r := range d.rows {
		dst = append(dst, uint64(d.piece.Start.Offset)+uint64(d.scanner.Offset(r)))
	}
	return dst
}
