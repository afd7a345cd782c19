package source

import (
	"errors"
	"io"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/vfs"
)

// A pipe is an input whose writer may take any time.
type pipe struct {
	fd      int          // -1 if there is none to watch
	stopped func() error // reports that the job has ended for another reason
	recent  []byte       // the last bytes, in which the mark of a failure may have begun
}

func newPipe(file vfs.File, fifo bool) *pipe {
	p := &pipe{fd: int(file.Fd())}
	if fifo {
		vfs.WidenPipe(int(file.Fd()))
	}
	return p
}

// wait returns once a read will not block, or the job has stopped: an error in rows that were read
// already must not wait for the writer's next row.
func (p *pipe) wait() error {
	const patienceMillis = 50
	for p.fd >= 0 && p.stopped != nil && !readable(p.fd, patienceMillis) {
		if err := p.stopped(); err != nil {
			return readError{err}
		}
	}
	return nil
}

// read reads the next bytes, and fails at the mark with which a command upstream says that it has failed.
func (p *pipe) read(from io.Reader, buf []byte) (int, error) {
	if err := p.wait(); err != nil {
		return 0, err
	}
	n, err := from.Read(buf)
	if at := p.findFailure(buf[:n]); at >= 0 {
		return at, readError{text.ErrUpstream}
	}
	if err != nil && err != io.EOF {
		err = readError{cannotRead(err)}
	}
	return n, err
}

// findFailure returns how many of some new bytes come before the mark and the line end that it brings, or -1.
func (p *pipe) findFailure(fresh []byte) int {
	const overlap = len(text.FailureMark) - 1
	p.recent = append(p.recent, fresh[:min(len(fresh), overlap)]...)
	if text.IndexFailure(p.recent) >= 0 {
		return 0
	}
	if at := text.IndexFailure(fresh); at >= 0 {
		return max(0, at-1)
	}
	last := p.recent
	if len(fresh) > overlap {
		last = fresh
	}
	p.recent = append(p.recent[:0], last[max(0, len(last)-overlap):]...)
	return -1
}

// blameUpstream replaces an error in a binary format with the failure upstream, if it was the start of its mark that
// broke the format. It does not wait for the writer, who sends the mark in one piece.
func (s *stream) blameUpstream(err error) error {
	if s.pipe == nil {
		return err
	}
	rest := make([]byte, 1)
	for range len(text.FailureMark) {
		if s.err != nil || s.pipe.fd >= 0 && !readable(s.pipe.fd, 0) {
			break
		}
		_, _ = s.Read(rest) // s.err keeps it
	}
	if errors.Is(s.err, text.ErrUpstream) {
		return text.ErrUpstream
	}
	return err
}
