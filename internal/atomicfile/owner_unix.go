//go:build unix

package atomicfile

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/internal/vfs"
)

// mayWrite fails for a write-protected file, which a rename would replace all the same.
// It does not open the file, since that would wake whatever watches it for changes.
func mayWrite(path string, _ fs.FileInfo) error { return unix.Access(path, unix.W_OK) }

// inheritOwner gives file as much of old's ownership as this user may, and returns the mode that it should have.
func inheritOwner(file vfs.File, old fs.FileInfo) fs.FileMode {
	mode := old.Mode().Perm()
	owner, ok := old.Sys().(*syscall.Stat_t)
	if !ok {
		return mode
	}
	fd := int(file.Fd())
	if unix.Fchown(fd, int(owner.Uid), int(owner.Gid)) == nil {
		return mode | old.Mode()&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky)
	}
	if unix.Fchown(fd, -1, int(owner.Gid)) != nil {
		mode = mode&^0o070 | mode&(mode<<3)&0o070 // another group gets no more than everybody has
	}
	return mode
}

// stickyBars reports whether a directory keeps the user from replacing a file in it, as /tmp does with another's.
func stickyBars(dir, file fs.FileInfo, user int) bool {
	owns := func(info fs.FileInfo) bool {
		owner, ok := info.Sys().(*syscall.Stat_t)
		return !ok || int(owner.Uid) == user
	}
	return dir.Mode()&fs.ModeSticky != 0 && user != 0 && !owns(dir) && !owns(file)
}

// flush gives the error that closing the file would, which is where NFS reports a full quota, and leaves it open.
func flush(file vfs.File) error {
	twin, err := unix.Dup(int(file.Fd()))
	if err != nil {
		return file.Sync()
	}
	return unix.Close(twin)
}
