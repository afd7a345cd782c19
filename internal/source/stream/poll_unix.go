//go:build unix

package stream

import (
	"errors"

	"golang.org/x/sys/unix"
)

// readable waits up to the given time for fd to have bytes, an end or an error to report.
func readable(fd, millis int) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, millis)
	return n != 0 && !errors.Is(err, unix.EINTR)
}
