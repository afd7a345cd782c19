// Package spill provides temporary space on disk that cannot outlive the process.
//
// A [Space] keeps any number of [File] values in a few unnamed files that only their owner can read, so
// neither SIGKILL nor a low limit on descriptors matters, and what one File gives back the next
// one reuses. [Kept] is the exception: a directory of runs that stay.
package spill

import (
	"io"

	"github.com/xsort/xsort/internal/tempspace"
)

var (
	// ErrLimit is wrapped by the error of a write that would pass Options.Limit.
	ErrLimit = tempspace.ErrLimit
	// ErrHasRuns is wrapped by the error of [Keep] for a directory that holds runs already.
	ErrHasRuns = tempspace.ErrHasRuns
)

// An *Error is a failure of the disk under a Space, and unwraps to its cause. Its fields are:
//
//	Dir string // the directory
//	Op  string // "create", "write" or "read"
//	Err error  // the cause
type Error = tempspace.Error

// Options configure a [Space]. The zero value is a good choice.
type Options struct {
	// Dirs are used in rotation. None means DefaultDir.
	Dirs []string
	// Limit is the most bytes that the files may take on disk; 0 means no limit.
	Limit int64
}

// DefaultDir returns $TMPDIR, else /tmp, but /var/tmp where /tmp is held in RAM.
func DefaultDir() string { return tempspace.DefaultDir() }

// A Space is temporary storage. It is safe for concurrent use.
type Space tempspace.Space

// New returns an empty space. It checks at once that each of options.Dirs can be written; the
// default directory is first touched when it is needed.
func New(options Options) (*Space, error) {
	space, err := tempspace.New(tempspace.Options{Dirs: options.Dirs, Limit: options.Limit})
	return (*Space)(space), err
}

func (s *Space) inner() *tempspace.Space { return (*tempspace.Space)(s) }

// Create returns an empty file.
func (s *Space) Create() *File { return &File{s.inner().Create()} }

// Dirs returns the directories in use.
func (s *Space) Dirs() []string { return s.inner().Dirs() }

// Used returns the bytes that open Files hold.
func (s *Space) Used() int64 { return s.inner().Used() }

// Peak returns the bytes taken on disk, which never shrink before Close.
func (s *Space) Peak() int64 { return s.inner().Peak() }

// Close gives all the space back to the system. No File may be used after it.
func (s *Space) Close() { s.inner().Close() }

// A File is a sequence of bytes in a [Space]. Any number of goroutines may call ReadAt, or one any method.
type File struct{ file *tempspace.File }

// Size returns the number of bytes written.
func (f *File) Size() int64 { return f.file.Size() }

// Write appends p.
func (f *File) Write(p []byte) (int, error) { return f.file.Write(p) }

// WriteAt writes p at offset. What it skips past the end has no defined content.
func (f *File) WriteAt(p []byte, offset int64) (int, error) { return f.file.WriteAt(p, offset) }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) { return f.file.ReadAt(p, offset) }

// Seal says that no more will be written for now, so that other files can use what this one had set aside.
func (f *File) Seal() { f.file.Seal() }

// Drain returns a reader of the whole file that gives back space as it goes, so that a merge
// needs little more room than its input had. Only Close may be called after it.
func (f *File) Drain() io.Reader { return f.file.Drain() }

// Close gives the file's space back for reuse. It never fails.
func (f *File) Close() error { return f.file.Close() }

// Kept is a directory of runs that outlive the process, for extsort's Config.Keep. They are raw files
// called run-000001.raw and so on, and a file with such a name is always whole. It is safe for concurrent use.
type Kept tempspace.Kept

// Keep creates dir if need be, and refuses one that already has runs.
func Keep(dir string) (*Kept, error) {
	kept, err := tempspace.Keep(dir)
	return (*Kept)(kept), err
}

// Len returns the number of runs.
func (k *Kept) Len() int { return (*tempspace.Kept)(k).Len() }

// Path returns the name of run n, counting from 1.
func (k *Kept) Path(n int) string { return (*tempspace.Kept)(k).Path(n) }
