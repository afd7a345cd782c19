package vfs

import "golang.org/x/sys/unix"

// WidenPipe lets a pipe's writer run ahead, where it would otherwise sleep every 64 KiB. It does nothing to other files.
func WidenPipe(fd int) { growPipe(fd, widestPipe/2) }

// MakeRoomInPipe lets a pipe take 2*PipePiece bytes more than WidenPipe does, even if nobody reads.
func MakeRoomInPipe(fd int) { growPipe(fd, widestPipe) }

func growPipe(fd, size int) {
	if old, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && old < size {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) // a narrow pipe works too
	}
}
