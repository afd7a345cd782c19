package spool

import (
	"errors"
	"io"
)

// A Stream is bytes that any goroutine may append to, one at a time and with its own codec, and that are read once.
type Stream struct{ file file }

// Append adds data.
func (s *Stream) Append(codec *Codec, data []byte) error {
	s.file.env = codec.env
	codec.packer.Hurry()
	return codec.write(&s.file, data)
}

// Drain calls use with all bytes in order, at most MaxBlock at a time, and gives the space back.
func (s *Stream) Drain(codec *Codec, use func([]byte) error) error {
	if s.file.temp == nil {
		return nil
	}
	defer s.file.close()
	for source := s.file.temp.Drain(); ; {
		block, err := codec.next(source)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := use(block); err != nil {
			return err
		}
	}
}

// Close gives the space back.
func (s *Stream) Close() { s.file.close() }
