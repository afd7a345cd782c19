package cli

import (
	"bytes"
	"os"
	"strconv"
)

// resident returns the process's resident memory and its peak, or zeros where /proc is missing.
// The peak from getrusage would start at that of the parent process.
func resident() (now, peak int64) {
	status, _ := os.ReadFile("/proc/self/status")
	field := func(name string) int64 {
		_, rest, _ := bytes.Cut(status, []byte(name))
		number, _, _ := bytes.Cut(rest, []byte("kB"))
		kibibytes, _ := strconv.ParseInt(string(bytes.TrimSpace(number)), 10, 64)
		return kibibytes << 10
	}
	return field("VmRSS:"), field("VmHWM:")
}
