//go:build unix

package cli

import (
	"bytes"
	"os"
	"runtime"
	"syscall"
)

// restart replaces the process by the same command, with some more variables. It keeps the process's id and its
// descriptors. If that fails, it returns, and the job runs as it is.
func restart(settings map[string]string) {
	program, err := os.Executable()
	if err != nil {
		return
	}
	for name, value := range settings {
		_ = os.Setenv(name, value) // fails only for a bad name
	}
	_ = syscall.Exec(program, os.Args, os.Environ())
}

// forcesHugePages reports whether the system backs memory with huge pages unasked.
func forcesHugePages() bool {
	if runtime.GOOS != "linux" {
		return false
	}
	setting, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // missing if the kernel has none
	return bytes.Contains(setting, []byte("[always]"))
}
