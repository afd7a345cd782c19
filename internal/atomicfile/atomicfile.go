// Package atomicfile writes a file so that it holds its old content or the whole new content, never a part.
//
// The new content is staged in a file with no name, which cannot outlive the process. Where the system has no such
// files it is staged under a hidden name beside the target; one left by a killed process is removed by the next
// Create. Devices, FIFOs and open descriptors such as /dev/stdout are written plainly.
//
// A File serves one goroutine at a time. Its errors name it as the user did.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/xsort/xsort/internal/pagecache"
	"github.com/xsort/xsort/internal/vfs"
)

// A File is new content on its way to a path.
type File struct {
	fsys     vfs.FS
	path     string // as given
	target   string // with symbolic links followed; empty for plain writes
	file     vfs.File
	borrowed bool   // file is stdout or stderr, and stays open
	stage    *stage // nil while the content has no name
	replaces bool   // the target existed at Create
	hadBytes bool   // and was not empty
	durable  bool   // even a new file is synced

	behind    pagecache.Appender
	written   int64
	allocated int64 // writes up to here ask for no more blocks
	err       error // the first failure: content with a gap is never committed
	done      bool
}

// Create starts new content for path, and fails at once if it could not be put there.
func Create(fsys vfs.FS, path string) (*File, error) {
	f := &File{fsys: fsys, path: path}
	if err := f.open(); err != nil {
		return nil, f.fail(err)
	}
	return f, nil
}

func (f *File) open() error {
	target, err := follow(f.fsys, f.path)
	if err != nil {
		return err
	}
	if std := standardStream(target); std != nil {
		f.file, f.borrowed = std, true
		return nil
	}
	old, err := f.fsys.Stat(target)
	_, base := filepath.Split(target)
	switch {
	case err != nil && (base == "" || !errors.Is(err, fs.ErrNotExist)):
		return err
	case isDescriptor(target): // whoever opened it has truncated it, or chose not to
		f.file, err = f.fsys.OpenFile(target, os.O_WRONLY|os.O_APPEND, 0)
		return err
	case err == nil && !old.Mode().IsRegular():
		f.file, err = f.fsys.OpenFile(target, os.O_WRONLY, 0)
		return err
	}
	f.target, f.replaces = target, err == nil
	f.hadBytes = f.replaces && old.Size() > 0
	perm := fs.FileMode(0o666)
	if f.replaces {
		if err := mayWrite(target, old); err != nil {
			return err
		}
		if obstacle := f.obstacle(old); obstacle != "" {
			return irreplaceable(obstacle)
		}
		perm = 0o600 // private until it takes the old file's mode
	}
	sweep(f.fsys, target)
	f.file, err = f.fsys.CreateUnnamed(f.dir(), perm)
	if errors.Is(err, errors.ErrUnsupported) {
		if f.stage, err = createStage(f.fsys, target, perm); err == nil {
			f.file = f.stage.file
		}
	}
	if f.replaces && errors.Is(err, fs.ErrPermission) {
		return irreplaceable("its directory is not writable")
	}
	return err
}

// obstacle returns why the system would refuse a rename over the old file, although that file is writable.
func (f *File) obstacle(old fs.FileInfo) string {
	if dir, err := f.fsys.Stat(f.dir()); err == nil && stickyBars(dir, old, os.Geteuid()) {
		return "it is another user's, in a sticky directory"
	}
	return pinned(f.target)
}

func (f *File) dir() string {
	dir, _ := filepath.Split(f.target)
	return dir + "."
}

func irreplaceable(cause string) error {
	return errors.New(cause + ", so it cannot be replaced safely; redirect with > to overwrite it in place")
}

// ReplacesData reports whether the file was there, and not empty, at Create.
func (f *File) ReplacesData() bool { return f.hadBytes }

// MakeDurable has Commit sync the content and its name even where they replace nothing.
func (f *File) MakeDurable() { f.durable = true }

// Plain returns the device, FIFO or descriptor that writes go straight to, or nil if they are staged.
func (f *File) Plain() vfs.File {
	if f.target != "" {
		return nil
	}
	return f.file
}

// Staged returns what has been written, for a File that is not Plain.
func (f *File) Staged() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.written) }

// Write implements io.Writer.
func (f *File) Write(p []byte) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	f.allocateFor(len(p))
	n, err := f.file.Write(p)
	if err != nil {
		return n, f.fail(err)
	}
	f.written += int64(n)
	if err := f.behind.Appended(f.file, n, f.replaces || f.durable); err != nil {
		return n, f.fail(err)
	}
	return n, nil
}

// allocateFor keeps the blocks of a large file allocated ahead of its writes.
func (f *File) allocateFor(n int) {
	const smallest, largest = 2 << 20, 64 << 20
	end := f.written + int64(n)
	if f.target == "" || end < smallest || end <= f.allocated {
		return
	}
	from := max(f.written, f.allocated)
	if f.allocated = end + min(end, largest); !vfs.Preallocate(f.file, from, f.allocated-from) {
		f.allocated = math.MaxInt64
	}
}

// Commit puts the content in place. If it fails, the old content is untouched.
func (f *File) Commit() error {
	if f.done {
		return f.err
	}
	defer f.Abort()
	if f.err != nil {
		return f.err
	}
	if err := f.commit(); err != nil {
		return f.fail(err)
	}
	return nil
}

func (f *File) commit() error {
	if f.target == "" {
		return f.close()
	}
	if f.allocated > 0 {
		vfs.ReleaseTail(f.file, f.written)
	}
	if err := f.putInPlace(); err != nil {
		return err
	}
	if f.durable {
		// The content is in place, so to fail now would have the job run twice. Not every directory can be opened.
		_ = vfs.SyncDir(f.fsys, f.dir())
	}
	return nil
}

func (f *File) putInPlace() error {
	if f.stage == nil && !f.replaces {
		if err := f.syncIfDurable(); err != nil {
			return err
		}
		if err := f.fsys.Link(f.file, f.target); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := f.prepareToReplace(); err != nil {
		return err
	}
	if f.stage == nil {
		return linkOver(f.fsys, f.file, f.target)
	}
	return f.stage.moveTo(f.target)
}

// syncIfDurable is for a new name, where a power cut has no old content to lose.
func (f *File) syncIfDurable() error {
	if !f.durable {
		return nil
	}
	return f.file.Sync()
}

// prepareToReplace gives the content the access rights of the file that it replaces, if any, and syncs it.
func (f *File) prepareToReplace() error {
	old, err := f.fsys.Stat(f.target)
	if errors.Is(err, fs.ErrNotExist) {
		return f.syncIfDurable()
	}
	if err != nil {
		return err
	}
	if err := inheritAccess(f.file, f.target, old); err != nil {
		return err
	}
	return f.file.Sync()
}

// inheritAccess gives a file the access rights of the old one at path.
func inheritAccess(file vfs.File, path string, old fs.FileInfo) error {
	mode := inheritOwner(file, old)
	if err := inheritAttributes(file, path); err != nil {
		return err
	}
	// A chmod would rewrite an NFSv4 ACL, which has set the mode by itself.
	if staged, err := file.Stat(); err != nil || staged.Mode() != mode {
		// File systems without modes, such as FAT, refuse the call.
		if err := file.Chmod(mode); err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// Abort drops the content. It does nothing after Commit.
func (f *File) Abort() {
	if f.done {
		return
	}
	f.done = true
	if f.stage != nil {
		f.stage.remove() // which closes the file
		return
	}
	_ = f.close() // the content is in place already, or unwanted
}

func (f *File) close() error {
	file := f.file
	f.file = nil
	if file == nil || f.borrowed {
		return nil
	}
	return file.Close()
}

func (f *File) fail(err error) error {
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		err = link.Err
	}
	f.err = fmt.Errorf("%s: cannot write: %w", f.path, vfs.Cause(err))
	return f.err
}

// Target returns the path that a File for path would write, and whether that stands for an open descriptor.
func Target(fsys vfs.FS, path string) (target string, descriptor bool, err error) {
	target, err = follow(fsys, path)
	return target, isDescriptor(target), err
}

// follow returns the path that a chain of symbolic links ends at, which need not exist.
func follow(fsys vfs.FS, path string) (string, error) {
	const maxLinks = 40 // as in Linux
	for range maxLinks {
		if isDescriptor(path) {
			return path, nil
		}
		info, err := fsys.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode()&fs.ModeSymlink == 0 {
			return path, nil
		}
		if err != nil {
			return "", err
		}
		next, err := fsys.Readlink(path)
		if err != nil {
			return "", err
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(next) {
			next = dir + next // not cleaned, since "link/.." is not "."
		}
		path = next
	}
	return "", syscall.ELOOP
}

// isDescriptor reports whether path stands for a file that some process holds open.
func isDescriptor(path string) bool {
	dir := filepath.Dir(path)
	return dir == "/dev/fd" || strings.HasPrefix(dir, "/proc/") && filepath.Base(dir) == "fd"
}

// standardStream returns stdout or stderr if path names it. Opening it afresh would lose its offset.
func standardStream(path string) vfs.File {
	switch path {
	case "/dev/fd/1", "/proc/self/fd/1":
		return os.Stdout
	case "/dev/fd/2", "/proc/self/fd/2":
		return os.Stderr
	}
	return nil
}
