package mergesort

import (
	"bytes"
	"io"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/turn"
)

// A runFile is a run being written.
type runFile struct {
	*rawfile.Writer
	sorter    *Sorter
	run       *run
	strongest rawfile.Codec // that its writers have memory for
	out       io.Writer
	written   int64
}

// createRun starts a run in the given memory if there is any, and else in temporary space.
func (s *Sorter) createRun(memory []byte) *runFile {
	f := s.newRunFile()
	switch {
	case memory != nil:
		f.run.memory, f.strongest = memory, rawfile.None
		f.out = bytes.NewBuffer(memory[:0]) // plainBound keeps it from growing
	case s.weighing:
		f.out = io.Discard
	default:
		f.run.file = s.config.Temp.Create()
		f.out = f.run.file
	}
	f.Writer = rawfile.NewTempWriter(f)
	return f
}

// createKeptRun starts a run in Config.Keep.
func (s *Sorter) createKeptRun() (*runFile, error) {
	pending, err := s.keep().Create()
	if err != nil {
		return nil, err
	}
	header := s.config.Header
	header.Unique = false // kept runs hold every row
	f := s.newRunFile()
	f.run.pending, f.out = pending, pending
	f.Writer = rawfile.NewWriter(f, header, s.plan.Codec)
	return f, nil
}

func (s *Sorter) newRunFile() *runFile {
	return &runFile{sorter: s, run: &run{blockSize: s.plan.BlockSize}, strongest: s.plan.strongest}
}

func (f *runFile) Write(p []byte) (int, error) {
	f.written += int64(len(p))
	return f.out.Write(p)
}

// seal ends the file, or removes it if err or its own last writes say that it is not whole.
func (f *runFile) seal(err error) error {
	s, r := f.sorter, f.run
	if err == nil {
		err = f.Close()
	}
	if err == nil && r.pending != nil {
		err = r.pending.Close()
	}
	if err != nil {
		s.discard(r)
		return err
	}
	r.describe(f.Totals(), f.written)
	if r.memory != nil {
		s.budget.inMemory.Add(f.written - int64(len(r.memory)))
		r.memory = s.scope.Shrink(r.memory, int(f.written))
		r.evictable.Store(true)
	}
	if r.file != nil {
		r.file.Seal()
	}
	return nil
}

// finish seals the file, reports it if it has spilled, and returns the run.
func (f *runFile) finish(err error) (*run, error) {
	if err := f.seal(err); err != nil {
		return nil, err
	}
	if f.run.memory == nil {
		f.sorter.reportSpill(f.run, f.written)
	}
	return f.run, nil
}

// A runWriter is one worker's encoder, which it points at one file after another.
type runWriter struct {
	encoder *rawfile.Encoder
	file    *runFile
	turn    turn.Waiter // set if other workers write to the file too
	batch   rowBatch
}

// writerMemory returns what a runWriter works in, with a buffer of that size.
func writerMemory(blockSize, buffer int) int { return rawfile.EncoderScratch(blockSize) + buffer }

func newRunWriter(blockSize int, memory []byte) *runWriter {
	scratch := rawfile.EncoderScratch(blockSize)
	options := rawfile.EncoderOptions{BlockSize: blockSize, Scratch: memory[:scratch], Buffer: memory[scratch:]}
	w := &runWriter{}
	w.encoder = rawfile.NewEncoder(options, w.emit)
	return w
}

// start sends the rows to come to file. With a turn, the writer waits for that before it writes.
func (w *runWriter) start(file *runFile, turn turn.Waiter) {
	w.file, w.turn = file, turn
	w.encoder.SetCodec(file.nextCodec(0))
}

func (w *runWriter) emit(blocks *rawfile.Blocks) error {
	if w.turn != nil {
		if err := w.turn.Wait(); err != nil {
			return err
		}
	}
	w.encoder.SetCodec(w.file.nextCodec(blocks.Size()))
	return w.file.WriteBlocks(blocks)
}

func (w *runWriter) addRange(r *Range) error {
	for at := 0; at < r.Len(); at += batchRows {
		n := r.Rows(at, w.batch.keys[:], w.batch.payloads[:])
		if err := w.encoder.AddBatch(w.batch.keys[:n], w.batch.payloads[:n]); err != nil {
			return err
		}
	}
	return nil
}

// flush writes what the encoder holds, unless err says that the file is lost anyway.
func (w *runWriter) flush(err error) error {
	if err != nil {
		return err
	}
	return w.encoder.Flush()
}
