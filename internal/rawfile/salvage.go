package rawfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// Salvage calls found with each intact block of a file that may be damaged or cut anywhere, and
// with the last intact header before it (the zero Header if there is none). It skips rows longer than
// maxRow. The block is valid until found returns. Salvage does not say whether anything was lost: a [Reader] does.
func Salvage(in io.Reader, maxRow int, found func(Header, *Block) error) error {
	s := salvager{in: bufio.NewReaderSize(in, 2*MaxBlockSize), maxRow: maxRow}
	for {
		body, f, err := s.nextFrame()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case f.kind == headerFrame:
			if s.header, err = parseHeader(body); errors.Is(err, ErrVersion) {
				return err
			}
		case f.kind == dataFrame && s.Decode(f, body, &s.block) == nil:
			if err := found(s.header, &s.block); err != nil {
				return err
			}
		}
	}
}

type salvager struct {
	Decoder
	in     *bufio.Reader
	maxRow int
	header Header
	block  Block
}

// nextFrame returns the next frame whose checksums hold. Its body is valid until the next call.
func (s *salvager) nextFrame() ([]byte, Frame, error) {
	for {
		head, err := s.in.Peek(headSize)
		if err != nil {
			return nil, Frame{}, err
		}
		f, err := parseHead(head, 0, Zstd)
		if err != nil || f.checkRow(s.maxRow) != nil {
			s.skipToMark()
			continue
		}
		// Look before consuming: where bytes are missing, the next frame starts inside this one.
		whole, err := s.in.Peek(headSize + f.Stored)
		if errors.Is(err, bufio.ErrBufferFull) {
			s.block.reserve(headSize + max(f.Stored, f.Memory()))
			whole = s.block.buf[:headSize+f.Stored]
			if _, err = io.ReadFull(s.in, whole); errors.Is(err, io.ErrUnexpectedEOF) {
				err = io.EOF
			}
			if err != nil || f.verify(whole[headSize:]) == nil {
				return whole[headSize:], f, err
			}
			continue
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, f, err
		}
		if err == nil && f.verify(whole[headSize:]) == nil {
			_, err = s.in.Discard(len(whole))
			return whole[headSize:], f, err
		}
		s.skipToMark()
	}
}

// skipToMark drops at least one buffered byte, and all that cannot start a frame.
func (s *salvager) skipToMark() {
	buffered, _ := s.in.Peek(s.in.Buffered())
	skip := bytes.Index(buffered[1:], []byte(syncMark)) + 1
	if skip == 0 {
		skip = len(buffered) - len(syncMark) + 1
	}
	_, _ = s.in.Discard(skip) // they are buffered
}
