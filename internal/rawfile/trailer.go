package rawfile

import (
	"fmt"
	"slices"
)

// coverageFrame holds a piece of the record of what a segment was made from (see package coverage).
// Such frames stand between the keys and the footer, since a job knows its input only at the end.
const coverageFrame = 'C'

// SetCoverage has Close write a record of what the file was made from.
func (w *Writer) SetCoverage(record []byte) { w.coverage = record }

func (w *Writer) addCoverage() {
	for piece := range slices.Chunk(w.coverage, maxHeaderSize) {
		w.addFrame(coverageFrame, piece)
	}
}

// Coverage returns the record of what the segment was made from, which is empty if it has none.
// One of more than limit bytes is ErrTooLong.
func (s Segment) Coverage(limit int) (record []byte, err error) {
	end := s.Start + s.Size - headSize - footerSize
	if s.trailer == end {
		return nil, nil
	}
	r := s.ReaderFrom(IndexEntry{Offset: s.trailer})
	for r.MaxRow = limit; r.offset < end; {
		f, err := r.readHead()
		switch {
		case err != nil:
		case f.kind == coverageFrame:
			err = r.readCoverage(f)
		default:
			err = r.skipChecked(f)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.coverage, nil
}

func (r *Reader) readCoverage(f Frame) error {
	if len(r.coverage)+f.Stored > r.MaxRow {
		return fmt.Errorf("%w: the record of what it covers takes more than %d bytes", ErrTooLong, r.MaxRow)
	}
	piece, err := r.readChecked(f)
	r.coverage = append(r.coverage, piece...)
	return err
}

// reportCoverage ends a segment for OnCoverage.
func (r *Reader) reportCoverage() error {
	if r.OnCoverage == nil {
		return nil
	}
	record := r.coverage
	r.coverage = nil
	return r.OnCoverage(&r.header, record)
}
