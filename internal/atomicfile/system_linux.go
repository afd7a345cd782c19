package atomicfile

import (
	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/internal/vfs"
)

// startWriteback asks the disk to take a stretch of the file, and does not wait. Sync reports any failure.
func startWriteback(file vfs.File, offset, n int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, n, unix.SYNC_FILE_RANGE_WRITE)
}

// isMounted reports whether the file is a mount of its own, as one that a container was given often is.
func isMounted(path string) bool {
	var info unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &info) == nil && info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
