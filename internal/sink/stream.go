package sink

import (
	"io"
	"slices"

	"github.com/xsort/xsort/internal/format"
)

// A stream is the bytes of an output, in order. Only the holder of the turn may use it.
type stream struct {
	to         io.Writer   // takes plain bytes
	compressor *compressor // nil unless to is one
	header     []byte      // until it is written
	last       byte        // of the header, or of what has been written
}

func newStream(dest *destination, path string) stream {
	_, compression := format.Extensions(path)
	if compression == "" {
		return stream{to: dest}
	}
	c := &compressor{dest: dest, zstd: compression == format.Zstd}
	return stream{to: c, compressor: c}
}

// setHeader sets what is written before the first row, or else at the end.
func (s *stream) setHeader(header []byte) {
	s.header = header
	if len(header) > 0 {
		s.last = header[len(header)-1]
	}
}

// restart begins another file, after close.
func (s *stream) restart(header []byte) {
	s.last = 0
	s.setHeader(header)
	if s.compressor != nil {
		s.compressor.written = false
	}
}

func (s *stream) writeHeader() error {
	header := s.header
	if len(header) == 0 {
		return nil
	}
	s.header = nil
	_, err := s.to.Write(header)
	return err
}

func (s *stream) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	s.last = p[len(p)-1]
	// A short result is one write, or head -n 1 could close the pipe between its header and its rows.
	const short = 16 << 10
	if len(s.header) > 0 && len(s.header)+len(p) <= short {
		s.header = slices.Concat(s.header, p)
		return len(p), s.writeHeader()
	}
	if err := s.writeHeader(); err != nil {
		return 0, err
	}
	return s.to.Write(p)
}

// writeMember writes bytes that are compressed already, given the last of them as it was.
func (s *stream) writeMember(member []byte, last byte) error {
	if err := s.writeHeader(); err != nil {
		return err
	}
	s.last = last
	return s.compressor.writeMember(member)
}

func (s *stream) close() error {
	if err := s.writeHeader(); err != nil || s.compressor == nil {
		return err
	}
	return s.compressor.close()
}

// Mute drops all further bytes. It is for a job that will fail, but reads on to find the error that comes first.
// Only the holder of the turn may call it.
func (o *Output) Mute() { o.stream.to = io.Discard }
