package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// createDoomed creates a file that is gone once closed.
func createDoomed(fsys FS, dir string) (File, error) {
	return fsys.OpenFile(randomName(dir), os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, private)
}

// TryLock takes a lock that lasts until f is closed or the process dies, and reports whether it was free.
func TryLock(f File) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	pastAnyData := &windows.Overlapped{OffsetHigh: 1 << 30} // locks here bar reading what they cover
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, pastAnyData)
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

// SyncDir does nothing: Windows cannot sync a directory.
func SyncDir(FS, string) error { return nil }

// FreeSpace returns the bytes that this user can still write in dir.
func FreeSpace(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

// MaxOpenFiles returns how many files the process may have open at once.
func MaxOpenFiles() int { return plentyOfFiles }
