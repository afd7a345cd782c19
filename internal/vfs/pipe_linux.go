package vfs

import "golang.org/x/sys/unix"

// WidenPipe lets a pipe's writer run ahead by the most that Linux allows by default, where it would
// otherwise sleep every 64 KiB. It does nothing to other files.
func WidenPipe(fd int) {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 1<<20) // a narrow pipe works too
}
