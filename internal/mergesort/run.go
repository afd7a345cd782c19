package mergesort

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/rundir"
	"github.com/xsort/xsort/internal/tempspace"
)

// A run is sorted rows.
type run struct {
	// Where they are: a raw file in one of four places, a batch in the pool, or a caller's sorted input.
	memory  []byte
	file    *tempspace.File
	pending *rundir.Pending // on its way into Config.Keep
	kept    int             // its number there
	blocks  []rawfile.Block
	sorted  *Sorted

	runSize
	plainSize int64  // of the raw file, were it not compressed
	blockSize int    // no block is larger, but for single long rows
	largest   int64  // block
	cutoff    []byte // its last key, if it has Config.Limit rows
	passes    int32  // merges of spilled runs behind it
	// evictable is set while the run is in memory and nobody is moving it.
	evictable atomic.Bool
}

type runSize struct{ rows, rowBytes int64 }

func (z runSize) plus(other runSize) runSize {
	return runSize{z.rows + other.rows, z.rowBytes + other.rowBytes}
}

// decoded returns the bytes that the rows take in blocks.
func (z runSize) decoded() int64 { return z.rowBytes + z.rows*placeSize }

// plainBound returns a size that the rows cannot pass as an uncompressed raw file.
func (z runSize) plainBound(blockSize int) int64 {
	const (
		perRow   = 6       // three lengths
		perBlock = 64      // its frame and its trailer
		perFile  = 1 << 10 // the header, the first and last key, and the footer
	)
	blocks := 2*z.decoded()/int64(blockSize) + 2 // any two neighbours fill more than one
	return z.rowBytes + z.rows*perRow + blocks*perBlock + perFile
}

func (r *run) spilled() bool { return r.file != nil || r.kept > 0 }

func (r *run) describe(totals rawfile.Totals, size int64) {
	r.runSize = runSize{totals.Rows, totals.RowBytes}
	r.plainSize = size - totals.StoredBytes + totals.PlainBytes
	r.largest = totals.LargestBlock
}

// publish gives a run that is meant for Config.Keep its name there.
func (r *run) publish() (err error) {
	if r.pending == nil {
		return nil
	}
	if r.kept, err = r.pending.Publish(); err == nil {
		r.pending = nil
	}
	return err
}

// discard frees what a run holds. A kept run stays, and a batch goes with the pool.
func (s *Sorter) discard(r *run) {
	s.scope.Free(r.memory)
	s.budget.inMemory.Add(-int64(len(r.memory)))
	if r.file != nil {
		_ = r.file.Close() // it never fails
	}
	if r.pending != nil {
		r.pending.Abort()
	}
	r.memory, r.file, r.pending = nil, nil, nil
	r.evictable.Store(false)
}

// evict moves a run from memory to disk, as it is.
func (s *Sorter) evict(r *run) error {
	file := s.config.Temp.Create()
	if _, err := file.Write(r.memory); err != nil {
		return errors.Join(err, file.Close())
	}
	file.Seal()
	s.discard(r)
	r.file = file
	s.reportSpill(r, r.plainSize)
	return nil
}

func (s *Sorter) reportSpill(r *run, size int64) {
	s.report(Event{Kind: RunSpilled, Pass: int(r.passes), Bytes: size, RawBytes: r.plainSize})
}

func (s *Sorter) keep() *rundir.Dir { return (*rundir.Dir)(s.config.Keep) }

// adopt describes a run that Config.Keep held from the start.
func (s *Sorter) adopt(number int) (*run, error) {
	file, size, err := s.keep().Open(number)
	if err != nil {
		return nil, err
	}
	segments, err := rawfile.ReadSegments(file, size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.config.Keep.Path(number), err)
	}
	r := &run{kept: number}
	r.describe(segments[0].Totals, size)
	r.blockSize = int(min(r.largest, rawfile.MaxBlockSize))
	return r, nil
}

// cutoffAt returns a copy of the last key that Config.Limit needs, unless it is too long to be worth holding.
func cutoffAt(key []byte) []byte {
	const longest = 4 << 10 // such a copy needs no charge
	if len(key) > longest {
		return nil
	}
	return append([]byte{}, key...)
}
