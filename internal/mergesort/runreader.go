package mergesort

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/rawfile"
)

// A blockReader reads a run block by block.
type blockReader interface {
	// peek returns the memory that the next block needs, or io.EOF. previous is the last key of the block before.
	peek(previous []byte) (int, error)
	load(*rawfile.Decoder, *rawfile.Block) error
	close()
}

func (s *Sorter) openRun(r *run, blockSize int) (blockReader, error) {
	var in io.Reader
	name := "a temporary file"
	switch {
	case r.sorted != nil:
		scope := s.scope.Child("sorted input", r.sorted.Memory)
		source, err := r.sorted.Open(scope)
		if err != nil {
			scope.Close()
			return nil, err
		}
		return &sourceReader{source: source, scope: scope, blockSize: blockSize}, nil
	case r.blocks != nil:
		return &batchReader{r.blocks}, nil
	case r.memory != nil:
		in = bytes.NewReader(r.memory)
	case r.file != nil:
		in = r.file.Drain()
	default:
		file, size, err := s.keep().Open(r.kept)
		if err != nil {
			return nil, err
		}
		in, name = io.NewSectionReader(file, 0, size), s.config.Keep.Path(r.kept)
	}
	reader, err := rawfile.NewBlockReader(in)
	if err != nil {
		return nil, nameDamage(name, err)
	}
	return &rawReader{reader: reader, name: name}, nil
}

type rawReader struct {
	reader *rawfile.Reader
	name   string
	frame  rawfile.Frame
}

func (r *rawReader) peek([]byte) (size int, err error) {
	r.frame, err = r.reader.NextFrame()
	return r.frame.Memory(), nameDamage(r.name, err)
}

func (r *rawReader) load(d *rawfile.Decoder, block *rawfile.Block) error {
	return nameDamage(r.name, d.Read(r.reader, r.frame, block))
}

func (r *rawReader) close() {}

// A batchReader hands out blocks that are decoded already.
type batchReader struct{ blocks []rawfile.Block }

func (r *batchReader) peek([]byte) (int, error) {
	if len(r.blocks) == 0 {
		return 0, io.EOF
	}
	return 0, nil
}

func (r *batchReader) load(_ *rawfile.Decoder, block *rawfile.Block) error {
	*block, r.blocks = r.blocks[0], r.blocks[1:]
	return nil
}

func (r *batchReader) close() {}

func nameDamage(name string, err error) error {
	if errors.Is(err, rawfile.ErrDamaged) || errors.Is(err, rawfile.ErrTruncated) || errors.Is(err, rawfile.ErrNotRaw) {
		return fmt.Errorf("%s: %w", name, err)
	}
	return err
}
