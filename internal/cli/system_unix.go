//go:build unix

package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

const errBrokenPipe = unix.EPIPE

// claimTerminal reports whether this process may draw on stderr now: it is in the foreground, and no other
// command of the pipeline is drawing. The claim lasts until the process ends.
func claimTerminal() bool {
	fd := os.Stderr.Fd()
	if group, err := unix.IoctlGetInt(int(fd), unix.TIOCGPGRP); err == nil && int32(group) != int32(unix.Getpgrp()) {
		return false
	}
	err := unix.FcntlFlock(fd, unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	return err != unix.EAGAIN && err != unix.EACCES
}
