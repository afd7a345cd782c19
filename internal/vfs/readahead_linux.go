package vfs

import "golang.org/x/sys/unix"

// SetReadAhead turns the system's own reading ahead in f on or off.
func SetReadAhead(f File, on bool) {
	advice := unix.FADV_RANDOM
	if on {
		advice = unix.FADV_NORMAL
	}
	_ = unix.Fadvise(int(f.Fd()), 0, 0, advice) // only a hint
}

// ReadAhead starts to bring a stretch of f into the page cache.
func ReadAhead(f File, offset, n int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, n, unix.FADV_WILLNEED) // only a hint
}

// DropCache frees the cached pages of a stretch of f that are not dirty.
func DropCache(f File, offset, n int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, n, unix.FADV_DONTNEED) // only a hint
}
