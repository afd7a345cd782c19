// Package faultfs is a file system for tests that makes chosen calls fail.
package faultfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/xsort/xsort/internal/vfs"
)

// An Op is a kind of call.
type Op string

// The calls that can fail.
const (
	Create Op = "create" // or open
	Read   Op = "read"
	Write  Op = "write"
	Sync   Op = "sync"
	Close  Op = "close"
	Rename Op = "rename" // or link
)

// Change stands for every call that may change what is on disk: create, write, rename and remove.
// A process killed before each of these in turn leaves every state that a crash can.
const Change Op = "change"

const remove Op = "remove"

// Ops lists the calls that can fail.
func Ops() []Op { return []Op{Create, Read, Write, Sync, Close, Rename} }

// An FS is the real file system, but for the Nth call of Op, counting from 1. A failed write
// stores half its bytes and reports a full disk; other calls report an I/O error.
type FS struct {
	vfs.OS
	Op Op
	N  int64
	// ForGood fails every later call of Op too.
	ForGood bool
	// NoUnnamed plays a system that has no unnamed files.
	NoUnnamed bool
	// Windows plays a system that has no unnamed files, and that pins open ones.
	Windows bool
	// Instead, if set, is called in place of failing.
	Instead func()

	calls atomic.Int64
	open  openFiles
}

// Struck reports whether there was an Nth call.
func (f *FS) Struck() bool { return f.calls.Load() >= f.N }

// OpenFiles returns the number of files that were opened and not closed.
func (f *FS) OpenFiles() int { return f.open.count() }

func (f *FS) fault(op Op, name string) error {
	if changes := op == Create || op == Write || op == Rename || op == remove; op != f.Op && (f.Op != Change || !changes) {
		return nil
	}
	if n := f.calls.Add(1); n < f.N || n > f.N && !f.ForGood {
		return nil
	}
	if f.Instead != nil {
		f.Instead()
		return nil
	}
	if op == Write {
		return &fs.PathError{Op: string(op), Path: name, Err: syscall.ENOSPC}
	}
	return &fs.PathError{Op: string(op), Path: name, Err: syscall.EIO}
}

func (f *FS) create(name string, open func() (vfs.File, error)) (vfs.File, error) {
	if err := f.fault(Create, name); err != nil {
		return nil, err
	}
	inner, err := open()
	if err != nil {
		return nil, err
	}
	opened := &file{File: inner, fs: f}
	f.open.add(opened)
	return opened, nil
}

// OpenFile implements vfs.FS.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.OS.OpenFile(name, flag, perm) })
}

// CreateUnnamed implements vfs.FS.
func (f *FS) CreateUnnamed(dir string, perm fs.FileMode) (vfs.File, error) {
	if f.NoUnnamed || f.Windows {
		return nil, errors.ErrUnsupported
	}
	return f.create(dir, func() (vfs.File, error) { return f.OS.CreateUnnamed(dir, perm) })
}

// Link implements vfs.FS.
func (f *FS) Link(unnamed vfs.File, name string) error {
	if err := f.fault(Rename, name); err != nil {
		return err
	}
	return f.OS.Link(unnamed, name)
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	if err := f.fault(Rename, to); err != nil {
		return err
	}
	if f.Windows && (f.open.holds(from) || f.open.holds(to)) {
		return &fs.PathError{Op: string(Rename), Path: to, Err: errPinned}
	}
	return f.OS.Rename(from, to)
}

// Remove implements vfs.FS.
func (f *FS) Remove(name string) error {
	if err := f.fault(remove, name); err != nil {
		return err
	}
	// Windows itself removes a temporary file when it is closed. Here that is done while it is open.
	if f.Windows && !strings.HasPrefix(filepath.Base(name), vfs.TempPrefix) && f.open.holds(name) {
		return &fs.PathError{Op: string(remove), Path: name, Err: errPinned}
	}
	return f.OS.Remove(name)
}

var errPinned = errors.New("the file is open")

// PinsOpenFiles implements vfs.FS.
func (f *FS) PinsOpenFiles() bool { return f.Windows || f.OS.PinsOpenFiles() }

type file struct {
	vfs.File
	fs *FS
}

func (f *file) Read(p []byte) (int, error) {
	if err := f.fs.fault(Read, f.Name()); err != nil {
		return 0, err
	}
	return f.File.Read(p)
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fs.fault(Read, f.Name()); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f *file) Write(p []byte) (int, error) {
	if err := f.fs.fault(Write, f.Name()); err != nil {
		n, _ := f.File.Write(p[:len(p)/2])
		return n, err
	}
	return f.File.Write(p)
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.fs.fault(Write, f.Name()); err != nil {
		n, _ := f.File.WriteAt(p[:len(p)/2], offset)
		return n, err
	}
	return f.File.WriteAt(p, offset)
}

func (f *file) Sync() error {
	if err := f.fs.fault(Sync, f.Name()); err != nil {
		return err
	}
	return f.File.Sync()
}

func (f *file) Close() error {
	f.fs.open.remove(f)
	fault := f.fs.fault(Close, f.Name())
	if err := f.File.Close(); fault == nil {
		return err
	}
	return fault
}
