package stream

import (
	"errors"
	"io"
	"time"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/vfs"
)

const noDescriptor = -1

// A pipe is an input whose writer may take any time.
type pipe struct {
	from    io.Reader
	fd      int
	stopped func() error // reports that the job has ended for another reason
	recent  []byte       // the last bytes, in which the mark of a failure may have begun
}

func newPipe(file vfs.File, fifo bool) *pipe {
	p := &pipe{from: file, fd: int(file.Fd())}
	if fifo {
		vfs.WidenPipe(p.fd)
	}
	return p
}

// StopWhen ends a wait for a pipe once stopped returns an error: an error in rows that were read already must not
// wait for the writer's next row.
func (s *Stream) StopWhen(stopped func() error) {
	if s.pipe != nil {
		s.pipe.stopped = stopped
	}
}

// Hurry makes the reads of a pipe fail once they have taken about as long as a user would notice.
func (s *Stream) Hurry() {
	deadline := time.Now().Add(time.Second / 2)
	s.StopWhen(func() error {
		if time.Now().After(deadline) {
			return io.ErrNoProgress
		}
		return nil
	})
}

// wait returns once a read will not block, or the job has stopped.
func (p *pipe) wait() error {
	const patienceMillis = 50 // too short to notice, and too long to cost anything
	for p.fd != noDescriptor && p.stopped != nil && !readable(p.fd, patienceMillis) {
		if err := p.stopped(); err != nil {
			return readError{err}
		}
	}
	return nil
}

// read reads the next bytes, and fails at the mark with which a command upstream says that it has failed.
func (p *pipe) read(buf []byte) (int, error) {
	if err := p.wait(); err != nil {
		return 0, err
	}
	n, err := p.from.Read(buf)
	if at := p.findFailure(buf[:n]); at >= 0 {
		return at, readError{text.ErrUpstream}
	}
	if err != nil && err != io.EOF {
		err = CannotRead(err)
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

// FailedUpstream reports whether a pipe ends in the mark of a failure at about the place that it has been read to, so
// that it was the start of the mark that broke a binary format. It does not wait for the writer, who sends the mark whole.
func (s *Stream) FailedUpstream() bool {
	if s.pipe == nil {
		return false
	}
	var rest [len(text.FailureMark)]byte
	for read := s.fetched; s.Err() == nil && s.fetched-read < int64(len(rest)); {
		if s.pipe.fd != noDescriptor && !readable(s.pipe.fd, 0) {
			break
		}
		_, _ = s.Read(rest[:]) // Err has it
	}
	return errors.Is(s.Err(), text.ErrUpstream)
}
