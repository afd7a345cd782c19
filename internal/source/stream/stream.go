// Package stream turns a file or a pipe into bytes: it opens it, tells from its first bytes how it is packed,
// decompresses it, and notices when it shrinks or its writer fails.
package stream

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

// Stdin is the name of the standard input.
const Stdin = "-"

// ErrShrunk is the error for a file that has become shorter since it was first seen.
var ErrShrunk = errors.New("the file has shrunk while it was read; run the command again once nothing writes to it")

// A Stream is the bytes of one open input, as they are stored. ReadAt may be called from any goroutine.
type Stream struct {
	*format.Lookahead
	own     vfs.File     // nil for stdin, which stays open
	regular *regularFile // one of these two is set
	pipe    *pipe
	fetched int64
	copied  *tempspace.File // takes the place of a pipe that has been spooled
	holders atomic.Int32    // less one
}

// A regularFile is only read by offset, so that it does not matter who else has its descriptor.
type regularFile struct {
	vfs.File
	opened fs.FileInfo
	temp   *tempspace.Space // is told how long reads take, if set
	start  int64            // where stdin stood
}

// Open opens a file, or Stdin.
func Open(env *job.Env, name string) (*Stream, error) {
	if name == Stdin {
		return newStream(env.Stdin, nil, env.Temp)
	}
	file, err := vfs.Open(env.FS, name)
	if err != nil {
		return nil, CannotRead(err)
	}
	return newStream(file, file, env.Temp)
}

func newStream(from io.Reader, own vfs.File, temp *tempspace.Space) (*Stream, error) {
	s := &Stream{own: own}
	s.Lookahead = format.NewLookahead(readerFunc(s.fetch))
	file, ok := from.(vfs.File)
	if !ok {
		s.pipe = &pipe{from: from, fd: noDescriptor}
	} else if err := s.inspect(file, temp); err != nil {
		s.Close()
		return nil, CannotRead(err)
	}
	return s, nil
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

func (s *Stream) inspect(file vfs.File, temp *tempspace.Space) error {
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("is a directory")
	case !info.Mode().IsRegular():
		s.pipe = newPipe(file, info.Mode()&fs.ModeNamedPipe != 0)
		return nil
	}
	s.regular = &regularFile{File: file, opened: info, temp: temp}
	if s.own == nil { // a script may have read the first lines of stdin
		s.regular.start, err = file.Seek(0, io.SeekCurrent)
	}
	return err
}

// CannotRead words a failure of the system.
func CannotRead(err error) error { return readError{fmt.Errorf("cannot read: %w", vfs.Cause(err))} }

// A readError is a failure below the format, which must not be reported as damage to that.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// IsPipe reports whether a read may wait for another process.
func (s *Stream) IsPipe() bool { return s.pipe != nil }

// Size returns the size that a regular file had when it was opened, and -1 for a pipe.
func (s *Stream) Size() int64 {
	if s.copied != nil {
		return s.copied.Size()
	}
	if s.regular == nil {
		return -1
	}
	return max(0, s.regular.opened.Size()-s.regular.start)
}

// Fetched returns how many bytes have been read in sequence.
func (s *Stream) Fetched() int64 { return s.fetched }

func (s *Stream) fetch(p []byte) (n int, err error) {
	if s.pipe != nil {
		n, err = s.pipe.read(p)
	} else {
		n, err = s.ReadAt(p, s.fetched)
	}
	s.fetched += int64(n)
	return n, err
}

// ReadAt reads a regular file. One that ends before its size has shrunk, unless it never had that size, as those of /sys.
func (s *Stream) ReadAt(p []byte, offset int64) (int, error) {
	if s.copied != nil {
		return s.copied.ReadAt(p, offset)
	}
	began := time.Now()
	n, err := s.regular.ReadAt(p, s.regular.start+offset)
	if temp := s.regular.temp; temp != nil {
		temp.NoteRead(n, time.Since(began))
	}
	switch {
	case err == io.EOF && offset+int64(n) < s.Size() && s.regular.hasChanged():
		return n, readError{ErrShrunk}
	case err != nil && err != io.EOF:
		return n, CannotRead(err)
	}
	return n, err
}

func (f *regularFile) hasChanged() bool {
	now, err := f.Stat()
	return err != nil || now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime())
}

// CheckTail refuses a file in which a failed command's stream was saved.
func (s *Stream) CheckTail() error {
	if s.Size() < int64(len(text.FailureMark)) {
		return nil
	}
	tail := make([]byte, min(s.Size(), 2*int64(len(text.FailureMark))))
	n, _ := s.ReadAt(tail, s.Size()-int64(len(tail))) // reading the rows reports it
	if text.IndexFailure(tail[:n]) >= 0 {
		return text.ErrUpstream
	}
	return nil
}

// Consume leaves a file on stdin at its end, as reading it would for the next command of a script.
func (s *Stream) Consume() {
	if s.own == nil && s.regular != nil {
		_, _ = s.regular.Seek(0, io.SeekEnd) // it could be sought when it was opened
	}
}

// Spool copies a pipe to temporary space, from where it can be read like a file.
func (s *Stream) Spool(env *job.Env) error {
	s.StopWhen(env.Context.Err)
	copied := env.Temp.Create()
	_, err := io.Copy(copied, s.Lookahead)
	copied.Seal()
	s.copied, s.pipe = copied, nil
	return err
}

// Retain returns the stream, which now takes one more Close to close. Any goroutine may call either.
func (s *Stream) Retain() *Stream {
	s.holders.Add(1)
	return s
}

// Close closes the file, unless it is stdin.
func (s *Stream) Close() {
	if s.holders.Add(-1) >= 0 {
		return
	}
	if s.copied != nil {
		_ = s.copied.Close() // it never fails
	}
	if s.own != nil {
		_ = s.own.Close() // it was only read
	}
}
