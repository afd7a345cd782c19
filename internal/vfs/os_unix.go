//go:build unix

package vfs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// createDoomed creates a file that is gone once closed. It has a name for an instant, in which a kill would leave
// it, empty. So all of a user's processes try the same name first, and whoever finds it there removes it.
func createDoomed(fsys FS, dir string) (File, error) {
	naming.Lock()
	defer naming.Unlock()
	name := filepath.Join(dir, TempPrefix+strconv.Itoa(os.Geteuid()))
	f, err := fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, private)
	if errors.Is(err, fs.ErrExist) {
		_ = fsys.Remove(name) // it may be gone, or another user's
		name = randomName(dir)
		f, err = fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, private)
	}
	if err != nil {
		return nil, err
	}
	if err := fsys.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		_ = f.Close() // nothing was written
		return nil, err
	}
	return f, nil
}

// TryLock takes a lock that lasts until f is closed or the process dies, and reports whether it was free.
func TryLock(f File) (bool, error) {
	err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// SyncDir makes the names in dir durable.
func SyncDir(fsys FS, dir string) error {
	f, err := Open(fsys, dir)
	if err != nil {
		return err
	}
	if err = f.Sync(); errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // the file system has nothing to sync
	}
	return cmp.Or(err, f.Close())
}

// FreeSpace returns the bytes that this user can still write in dir.
func FreeSpace(dir string) (int64, error) {
	var info unix.Statfs_t
	if err := unix.Statfs(dir, &info); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(info.Bavail) * int64(info.Bsize), nil //nolint:unconvert // the types differ between systems
}

// MaxOpenFiles returns how many files the process may have open at once.
func MaxOpenFiles() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return plentyOfFiles
	}
	return int(min(limit.Cur, plentyOfFiles))
}
