package pagecache

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/internal/vfs"
)

// send asks the disk to take a span, and does not wait. await, or a sync, reports any failure.
func send(f vfs.File, s span) {
	_ = unix.SyncFileRange(int(f.Fd()), s.from, s.to-s.from, unix.SYNC_FILE_RANGE_WRITE)
}

// await waits until the disk has taken what was sent of a span.
func await(f vfs.File, s span) error {
	err := unix.SyncFileRange(int(f.Fd()), s.from, s.to-s.from, unix.SYNC_FILE_RANGE_WAIT_BEFORE)
	if errors.Is(err, errors.ErrUnsupported) || err == unix.ESPIPE || err == unix.EINVAL || err == unix.EPERM {
		return nil // a device, or a sandbox that lacks the call
	}
	return err
}

// position returns where the next write to f goes, or -1.
func position(f vfs.File) int64 {
	at, err := unix.Seek(int(f.Fd()), 0, io.SeekCurrent)
	if err != nil {
		return -1
	}
	return at
}
