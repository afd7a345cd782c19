package mergesort

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/rundir"
	"github.com/xsort/xsort/internal/tempspace"
)

// A run is sorted rows: a raw file in one of four places, or a caller's sorted input.
type run struct {
	memory  []byte
	file    *tempspace.File
	pending *rundir.Pending
	kept    int // its number in Config.Keep
	sorted  *Sorted

	runSize
	plainSize int64 // of the raw file, were it not compressed
	blockSize int   // no block is larger, but for single long rows
	largest   int64
	passes    int    // merges of spilled runs behind it
	cutoff    []byte // its last key, if it has Config.Limit rows
}

type runSize struct{ rows, rowBytes int64 }

// decoded returns the bytes that the rows take in blocks.
func (z runSize) decoded() int64 {
	return z.rowBytes + z.rows*int64(rawfile.BlockMemory(1, 0)-rawfile.BlockMemory(0, 0))
}

// plainBound returns a size that the rows cannot pass as an uncompressed raw file.
func (z runSize) plainBound(blockSize int) int64 {
	const (
		perRow   = 6
		perBlock = 128 + rawfile.MaxIndexKey
		perFile  = 1 << 10
	)
	return z.rowBytes + z.rows*perRow + (2*z.decoded()/int64(blockSize)+2)*perBlock + perFile
}

func (r *run) spilled() bool { return r.file != nil || r.kept > 0 }

func (r *run) describe(totals rawfile.Totals, size int64) {
	r.runSize = runSize{totals.Rows, totals.RowBytes}
	r.plainSize, r.largest = size-totals.StoredBytes+totals.PlainBytes, totals.LargestBlock
}

func (s *Sorter) discard(r *run) {
	s.arena.Free(r.memory)
	s.inMemory.Add(-int64(len(r.memory)))
	if r.file != nil {
		_ = r.file.Close() // it never fails
	}
	if r.pending != nil {
		r.pending.Abort()
	}
	r.memory, r.file, r.pending = nil, nil, nil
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
	s.report(Event{Kind: RunSpilled, Pass: r.passes, Bytes: r.plainSize, RawBytes: r.plainSize})
	return nil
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

// A runFile is a run being written.
type runFile struct {
	*rawfile.Writer
	sorter  *Sorter
	run     *run
	codec   rawfile.Codec
	out     io.Writer
	written int64
}

// createRun starts a run in the given memory if there is any, else in Config.Keep if keep is set, else in temporary space.
func (s *Sorter) createRun(memory []byte, keep bool) (f *runFile, err error) {
	r := &run{memory: memory, blockSize: s.plan.BlockSize}
	f = &runFile{sorter: s, run: r, codec: s.config.Codec}
	var header rawfile.Header
	switch {
	case memory != nil:
		f.out, f.codec = bytes.NewBuffer(memory[:0]), rawfile.None // plainBound keeps it from growing
	case s.weighing:
		f.out = io.Discard
	case keep:
		if r.pending, err = s.keep().Create(); err != nil {
			return nil, err
		}
		f.out, header = r.pending, s.config.Header
		header.Unique = false // kept runs hold every row
	default:
		r.file = s.config.Temp.Create()
		f.out = r.file
	}
	f.Writer = rawfile.NewWriter(f, header, f.codec)
	return f, nil
}

func (f *runFile) Write(p []byte) (int, error) {
	f.written += int64(len(p))
	return f.out.Write(p)
}

// finish returns the run, or removes it if err or its own last writes say that it is not whole.
func (f *runFile) finish(err error) (*run, error) {
	s, r := f.sorter, f.run
	if err == nil {
		err = f.Close()
	}
	if err == nil && r.pending != nil {
		err = r.pending.Close()
	}
	if err != nil {
		s.discard(r)
		return nil, err
	}
	r.describe(f.Totals(), f.written)
	if r.memory != nil {
		s.inMemory.Add(f.written - int64(len(r.memory)))
		r.memory = s.arena.Shrink(r.memory, int(f.written))
		return r, nil
	}
	if r.file != nil {
		r.file.Seal()
	}
	s.report(Event{Kind: RunSpilled, Pass: r.passes, Bytes: f.written, RawBytes: r.plainSize})
	return r, nil
}

// A runWriter writes a builder's runs, one after another, with one encoder.
type runWriter struct {
	sorter  *Sorter
	encoder *rawfile.Encoder
	file    *runFile
}

func (s *Sorter) newEncoder(emit func(*rawfile.Blocks) error) *rawfile.Encoder {
	return rawfile.NewEncoder(rawfile.EncoderOptions{BlockSize: s.plan.BlockSize, Buffer: make([]byte, s.plan.encoderBuffer())}, emit)
}

// write makes a first-pass run of the rows that add gives to the encoder, which take at most size.
func (w *runWriter) write(size runSize, add func(*rawfile.Encoder) error) (_ *run, err error) {
	s := w.sorter
	defer s.remember(&err)
	if most := s.plan.mergeMemory / 3; size.rows == 1 && size.rowBytes > most {
		return nil, fmt.Errorf("%w: %s with its key, which takes a budget of over three times that",
			rawfile.ErrTooLong, mem.FormatSize(size.rowBytes))
	}
	if w.encoder == nil {
		w.encoder = s.newEncoder(func(blocks *rawfile.Blocks) error { return w.file.WriteBlocks(blocks) })
	}
	s.room.Lock()
	memory := s.memoryForRun(size)
	s.room.Unlock()
	if w.file, err = s.createRun(memory, s.config.Keep != nil); err != nil {
		return nil, err
	}
	w.encoder.SetCodec(w.file.codec)
	if err = add(w.encoder); err == nil {
		err = w.encoder.Flush()
	}
	return w.file.finish(err)
}

// cutoffAt returns a copy of the last key that Config.Limit needs, unless it is too long to be worth holding.
func cutoffAt(key []byte) []byte {
	const longest = 4 << 10
	if len(key) > longest {
		return nil
	}
	return append([]byte{}, key...)
}
