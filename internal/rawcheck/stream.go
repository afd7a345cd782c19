package rawcheck

import (
	"errors"

	"github.com/xsort/xsort/internal/rawfile"
)

var errSplitLineEnd = errors.New("the row starts with LF and the one before ends with CR, which would read as one line end")

// A Stream checks the rows of a file one by one, before they are written.
type Stream struct {
	checker *Checker // nil if any row will do
	block   rawfile.Block
	afterCR bool
}

// NewStream checks the header, and returns a stream for its rows.
func NewStream(h rawfile.Header) (*Stream, error) {
	if err := CheckHeader(&h); err != nil {
		return nil, err
	}
	if h.Payload != rawfile.PayloadText && h.Payload != rawfile.PayloadMsgpack && !h.RowIsKey {
		return &Stream{}, nil
	}
	checker, err := NewChecker(&h, rawfile.MaxRowSize)
	return &Stream{checker: checker}, err
}

// Check returns what is wrong with the next row.
func (s *Stream) Check(key, payload []byte) error {
	if s.checker == nil || len(key)+len(payload) > rawfile.MaxRowSize { // no block holds it, so the writer refuses it
		return nil
	}
	s.block.Fill([][]byte{key}, [][]byte{payload})
	_, err := s.checker.Check(&s.block)
	s.checker.Reset()
	if err != nil || s.checker.scanner == nil {
		return err
	}
	// Only in a table of one column, where a bare LF is a null, do readers keep the two apart.
	if s.afterCR && payload[0] == '\n' && len(s.checker.header.Columns) != 1 {
		return errSplitLineEnd
	}
	s.afterCR = payload[len(payload)-1] == '\r'
	return nil
}
