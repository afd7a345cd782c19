package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/vfs"
)

const stdinName = "-"

// A stream is the bytes of one open input, as they are stored.
type stream struct {
	lookahead
	source  io.Reader
	file    vfs.File // nil for stdin, which stays open
	regular vfs.File
	opened  fs.FileInfo // of the regular file
	start   int64       // where stdin stood
	random  io.ReaderAt
	size    int64 // of a regular file, else -1
	offset  int64 // of the next fetch
	end     int64 // where fetching stops, if before the file does
	pipe    *pipe // set if a read may wait for another process
	fetched int64 // bytes that the meter has not been told of
}

func openStream(env *job.Env, name string) (*stream, error) {
	s := &stream{source: env.Stdin, size: -1, end: noStop}
	s.read = s.fetch
	if name != stdinName {
		file, err := vfs.Open(env.FS, name)
		if err != nil {
			return nil, cannotRead(err)
		}
		s.source, s.file = file, file
	}
	file, ok := s.source.(vfs.File)
	if !ok {
		s.pipe = &pipe{fd: -1}
		return s, nil
	}
	if err := s.inspect(file); err != nil {
		s.close()
		return nil, cannotRead(err)
	}
	return s, nil
}

var errDirectory = errors.New("is a directory")

func (s *stream) inspect(file vfs.File) error {
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errDirectory
	case !info.Mode().IsRegular():
		s.pipe = newPipe(file, info.Mode()&fs.ModeNamedPipe != 0)
		return nil
	}
	start := int64(0)
	if s.file == nil { // a script may have read the first lines of stdin
		if start, err = file.Seek(0, io.SeekCurrent); err != nil {
			return err
		}
	}
	s.size = max(0, info.Size()-start)
	s.regular, s.opened, s.start = file, info, start
	s.random = io.NewSectionReader(file, start, s.size)
	return nil
}

func cannotRead(err error) error { return fmt.Errorf("cannot read: %w", vfs.Cause(err)) }

// A readError is a failure of the system, as against one of the format on top.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func (s *stream) fetch(p []byte) (n int, err error) {
	if s.offset >= s.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), s.end-s.offset)]
	if s.pipe != nil {
		n, err = s.pipe.read(s.source, p)
	} else if n, err = s.source.Read(p); err != nil && (err != io.EOF || s.offset+int64(n) < s.size && s.hasChanged()) {
		err = readError{s.explainShortRead(err)}
	}
	s.offset += int64(n)
	s.fetched += int64(n)
	return n, err
}

var errShrunk = errors.New("the file has shrunk while it was read; run the command again once nothing writes to it")

// hasChanged tells a file that has shrunk from one that never had its size, as those of /sys.
func (s *stream) hasChanged() bool {
	now, err := s.regular.Stat()
	return err != nil || now.Size() != s.opened.Size() || !now.ModTime().Equal(s.opened.ModTime())
}

// explainShortRead words the error of a read within the size that a file had.
func (s *stream) explainShortRead(err error) error {
	if err == io.EOF {
		return errShrunk
	}
	return cannotRead(err)
}

// checkTail refuses a file in which a failed command's stream was saved.
func (s *stream) checkTail() error {
	if s.random == nil || s.size < int64(len(text.FailureMark)) {
		return nil
	}
	tail := make([]byte, min(s.size, 2*int64(len(text.FailureMark))))
	n, _ := s.random.ReadAt(tail, s.size-int64(len(tail))) // reading the rows reports it
	if text.IndexFailure(tail[:n]) >= 0 {
		return text.ErrUpstream
	}
	return nil
}

// jump goes on from the given offset of a regular file.
func (s *stream) jump(offset int64) {
	s.ahead, s.err, s.offset = nil, nil, offset
	if _, err := s.regular.Seek(s.start+offset, io.SeekStart); err != nil {
		s.err = readError{cannotRead(err)}
	}
}

// rewind leaves a file on stdin where it stood, for the next command of a script.
func (s *stream) rewind() {
	if s.file == nil && s.regular != nil {
		s.jump(0)
	}
}

// A skipper reads a regular file's stream from its start, and seeks without a system call.
type skipper struct {
	*io.SectionReader
	stream *stream
}

func (s *stream) skipper() skipper {
	s.fetched = 0
	return skipper{io.NewSectionReader(s.random, 0, s.size), s}
}

func (s skipper) Read(p []byte) (int, error) {
	n, err := s.SectionReader.Read(p)
	if s.stream.fetched += int64(n); err != nil && err != io.EOF {
		err = readError{cannotRead(err)}
	}
	return n, err
}

// Seek is only used to go forward from where the reader stands.
func (s skipper) Seek(n int64, whence int) (int64, error) {
	s.stream.fetched += n
	return s.SectionReader.Seek(n, whence)
}

func (s *stream) close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
		s.file = nil
	}
}

// A lookahead is a reader whose first bytes can be inspected. It repeats its first error.
type lookahead struct {
	read  func([]byte) (int, error)
	ahead []byte
	err   error // due once ahead is used up
}

func (l *lookahead) Read(p []byte) (n int, err error) {
	switch {
	case len(l.ahead) > 0:
		n = copy(p, l.ahead)
		l.ahead = l.ahead[n:]
		return n, nil
	case l.err == nil:
		n, l.err = l.read(p)
	}
	return n, l.err
}

// peek returns the first n bytes, or fewer before the end or an error.
func (l *lookahead) peek(n int) []byte {
	for len(l.ahead) < n && l.err == nil {
		var got int
		l.ahead = slices.Grow(l.ahead, n)
		got, l.err = l.read(l.ahead[len(l.ahead):max(n, min(8, cap(l.ahead)))])
		l.ahead = l.ahead[:len(l.ahead)+got]
	}
	return l.ahead[:min(n, len(l.ahead))]
}

// startsWith waits for no byte after the first that differs, so that a short line on a pipe is not held up.
func (l *lookahead) startsWith(magic string) bool {
	for n := 1; n <= len(magic); n++ {
		if string(l.peek(n)) != magic[:n] {
			return false
		}
	}
	return true
}

// matches is startsWith for a pattern, in which ? stands for any byte but a line feed.
func (l *lookahead) matches(pattern string) bool {
	for i := range len(pattern) {
		start := l.peek(i + 1)
		if len(start) <= i || start[i] != pattern[i] && (pattern[i] != '?' || start[i] == '\n') {
			return false
		}
	}
	return true
}

// skip drops a prefix, and reports whether it was there.
func (l *lookahead) skip(prefix string) bool {
	found := l.startsWith(prefix)
	if found {
		l.ahead = l.ahead[len(prefix):]
	}
	return found
}
