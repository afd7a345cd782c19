//go:build unix && !linux

package cli

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// resident returns the peak of the process's resident memory twice: it is all that the system tells.
func resident() (now, peak int64) {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it fails only for bad arguments
	peak = usage.Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	return peak, peak
}
