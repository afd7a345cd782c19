package vfs

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const ownDescriptors = "/proc/self/fd/"

// CreateUnnamed implements FS.
func (o OS) CreateUnnamed(dir string, perm fs.FileMode) (File, error) {
	if unix.Access(ownDescriptors, unix.X_OK) != nil {
		return nil, errors.ErrUnsupported // Link could not name the file
	}
	f, err := o.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, perm)
	if errors.Is(err, unix.EISDIR) { // a kernel that does not know the flag
		err = errors.ErrUnsupported
	}
	return f, err
}

// Link implements FS.
func (OS) Link(f File, name string) error {
	from := ownDescriptors + strconv.Itoa(int(f.Fd()))
	if err := unix.Linkat(unix.AT_FDCWD, from, unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &fs.PathError{Op: "link", Path: name, Err: err}
	}
	return nil
}

// InMemory reports whether the files in dir are held in RAM.
func InMemory(dir string) bool {
	var info unix.Statfs_t
	if unix.Statfs(dir, &info) != nil {
		return false
	}
	return uint32(info.Type) == unix.TMPFS_MAGIC || uint32(info.Type) == unix.RAMFS_MAGIC
}
