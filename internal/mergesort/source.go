package mergesort

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// Sorted describes input that is in order already, and so is only merged.
type Sorted struct {
	// Open is called when the input's merge begins. The scope has Memory bytes, and is closed after the source.
	Open func(*mem.Scope) (Source, error)
	// Memory and Files are what the source holds while it is open. They limit how many are open at once.
	Memory int64
	Files  int
}

// A Source yields rows in order of key. One goroutine at a time calls it.
type Source interface {
	// Next returns some rows, or io.EOF, or both. payloads is nil or as long as keys. The rows must last until Release.
	// previous is the last key that it returned, lent for this call so that it need not keep a long one.
	Next(previous []byte) (keys, payloads [][]byte, err error)
	// Release says that the rows of the last Next have been copied.
	Release()
	// Close is called once, whether or not all rows were read.
	Close()
}

// AddSorted adds sorted input. Its rows come after equal ones that were added before it. No builder
// may be open. A source whose keys are out of order fails the merge.
func (s *Sorter) AddSorted(input Sorted) (err error) {
	defer s.life.remember(&err)
	if input.Open == nil {
		return errors.New("extsort: Sorted.Open is nil")
	}
	if err := s.finishAdding(); err != nil {
		return err
	}
	if err := s.spillBatches(); err != nil { // they come before it
		return err
	}
	s.list.append(&run{sorted: &input, blockSize: s.plan.BlockSize})
	return nil
}

// A sourceReader copies the rows of a Source into blocks.
type sourceReader struct {
	source         Source
	scope          *mem.Scope
	blockSize      int
	keys, payloads [][]byte // rows not yet loaded
	rows           int      // of them, those of the next block
	ended          bool
}

var errUnsorted = errors.New("extsort: the keys of a Source are out of order")

func (r *sourceReader) peek(previous []byte) (_ int, err error) {
	for len(r.keys) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		r.keys, r.payloads, err = r.source.Next(previous)
		r.ended = err == io.EOF
		if err != nil && !r.ended {
			return 0, err
		}
		if len(r.payloads) > 0 && len(r.payloads) != len(r.keys) {
			return 0, fmt.Errorf("extsort: a Source gave %d keys and %d payloads", len(r.keys), len(r.payloads))
		}
	}
	if bytes.Compare(r.keys[0], previous) < 0 {
		return 0, errUnsorted
	}
	size := 0
	for r.rows = 0; r.rows < len(r.keys); r.rows++ {
		more := size + len(r.keys[r.rows]) + len(element(r.payloads, r.rows))
		if r.rows > 0 && rawfile.BlockMemory(r.rows+1, more) > r.blockSize {
			break
		}
		size = more
	}
	if size > rawfile.MaxRowSize {
		return 0, fmt.Errorf("%w: %d bytes with its key", rawfile.ErrTooLong, size)
	}
	return rawfile.BlockMemory(r.rows, size), nil
}

func (r *sourceReader) load(_ *rawfile.Decoder, block *rawfile.Block) error {
	block.Fill(r.keys[:r.rows], r.payloads)
	r.keys, r.payloads = r.keys[r.rows:], r.payloads[min(r.rows, len(r.payloads)):]
	if len(r.keys) == 0 {
		r.source.Release()
	}
	if !ascends(block) {
		return errUnsorted
	}
	return nil
}

// ascends looks only at the first byte in which each key differs from the one before.
func ascends(block *rawfile.Block) bool {
	buf, places := block.Layout()
	for i := 1; i < len(places)-1; i++ {
		before, at := places[i-1].Key+places[i].Shared, places[i].Key+places[i].Shared
		if before < places[i].Key && (at == places[i+1].Key || buf[at] < buf[before]) {
			return false
		}
	}
	return true
}

func (r *sourceReader) close() {
	r.source.Close()
	r.scope.Close()
}
