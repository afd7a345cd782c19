// Package vfs is the one seam between the product and the file system, where tests inject faults.
package vfs

import (
	"io"
	"io/fs"
	"os"
	"runtime"
)

// A File is an open file. *os.File is one.
type File interface {
	io.ReadWriteCloser
	io.ReaderAt
	io.WriterAt
	io.Seeker
	Name() string
	Stat() (fs.FileInfo, error)
	ReadDir(n int) ([]fs.DirEntry, error)
	Chmod(fs.FileMode) error
	Sync() error
	Fd() uintptr
}

// An FS is a file system. Methods named as in package os do the same.
type FS interface {
	OpenFile(name string, flag int, perm fs.FileMode) (File, error)
	// CreateUnnamed opens a new file in dir that has no name, and so cannot outlive the process
	// until Link gives it one. Where the system cannot do that, the error is errors.ErrUnsupported.
	CreateUnnamed(dir string, perm fs.FileMode) (File, error)
	// Link names a file from CreateUnnamed. The name must not exist.
	Link(f File, name string) error
	Rename(from, to string) error
	Remove(name string) error
	// PinsOpenFiles reports whether an open file can be neither renamed, replaced nor removed, as on Windows.
	PinsOpenFiles() bool
	MkdirAll(dir string, perm fs.FileMode) error
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
	ReadDir(dir string) ([]fs.DirEntry, error)
}

// Open opens a file for reading.
func Open(fsys FS, name string) (File, error) { return fsys.OpenFile(name, os.O_RDONLY, 0) }

// ReadFile returns all of a small file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	f, err := Open(fsys, name)
	if err != nil {
		return nil, err
	}
	defer f.Close() // it was only read
	return io.ReadAll(f)
}

// OS is the real file system.
type OS struct{}

// OpenFile implements FS.
func (OS) OpenFile(name string, flag int, perm fs.FileMode) (File, error) {
	f, err := os.OpenFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(name string) error { return os.Remove(name) }

// PinsOpenFiles implements FS.
func (OS) PinsOpenFiles() bool { return runtime.GOOS == "windows" }

// MkdirAll implements FS.
func (OS) MkdirAll(dir string, perm fs.FileMode) error { return os.MkdirAll(dir, perm) }

// Stat implements FS.
func (OS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// Lstat implements FS.
func (OS) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }

// Readlink implements FS.
func (OS) Readlink(name string) (string, error) { return os.Readlink(name) }

// ReadDir implements FS.
func (OS) ReadDir(dir string) ([]fs.DirEntry, error) { return os.ReadDir(dir) }
