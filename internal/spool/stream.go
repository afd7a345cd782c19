package spool

import (
	"bytes"
	"errors"
	"io"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
)

// A Stream is bytes that any goroutine may append to, one at a time and with its own codec, and that are read once.
//
// One of many streams rests for so long between appends that its last page may leave the cache, and to write on in
// that page would wait for the disk to read it back. So once the cache overflows, zeros fill the page. No block starts with a zero.
type Stream struct {
	file   file
	size   int64 // of the data
	padded bool
}

var zeros [tempspace.PageSize]byte

// paddingAt returns how many bytes lie between an offset and the start of a page.
func paddingAt(offset int64) int64 { return -offset & (tempspace.PageSize - 1) }

// Append adds data.
func (s *Stream) Append(codec *Codec, data []byte) error {
	const leastPadded = 4 * tempspace.PageSize // padding then adds an eighth at most, on average
	s.file.env = codec.env
	s.size += int64(len(data))
	codec.packer.Hurry()
	err := codec.write(&s.file, data)
	if err == nil && len(data) >= leastPadded && codec.env.Temp.Overflows() {
		s.padded = true
		_, err = s.file.Write(zeros[:paddingAt(s.file.size())])
	}
	return err
}

// Drain calls use with all bytes in order, at most MaxBlock at a time, and gives the space back.
func (s *Stream) Drain(codec *Codec, use func([]byte) error) error {
	if s.file.temp == nil {
		return nil
	}
	defer s.file.close()
	source := &io.LimitedReader{R: s.file.temp.Drain(), N: s.file.size()}
	for left := s.size; left > 0; {
		block, err := s.next(codec, source)
		if errors.Is(err, io.EOF) {
			return explain(rawfile.ErrTruncated)
		} else if err != nil {
			return err
		}
		left -= int64(len(block))
		if err := use(block); err != nil {
			return err
		}
	}
	return nil
}

// next returns the block that follows any padding. source has the rest of the file.
func (s *Stream) next(codec *Codec, source *io.LimitedReader) ([]byte, error) {
	if !s.padded {
		return codec.next(source)
	}
	var first [1]byte
	if _, err := io.ReadFull(source, first[:]); err != nil {
		return nil, err
	}
	if first[0] != 0 {
		return codec.next(io.MultiReader(bytes.NewReader(first[:]), source))
	}
	if _, err := io.CopyN(io.Discard, source, paddingAt(s.file.size()-source.N)); err != nil {
		return nil, err
	}
	return codec.next(source)
}

// Close gives the space back.
func (s *Stream) Close() { s.file.close() }
