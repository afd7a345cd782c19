package atomicfile

import (
	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/internal/vfs"
)

// startWriteback asks the disk to take a stretch of the file, and does not wait. Sync reports any failure.
func startWriteback(file vfs.File, offset, n int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, n, unix.SYNC_FILE_RANGE_WRITE)
}
