package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The probes of a running process give 0 once it has gone.

// Resident is the process's resident memory now.
func Resident(pid int) int64 { return number(fmt.Sprintf("/proc/%d/status", pid), "VmRSS") << 10 }

// BytesRead is how much the process has read so far.
func BytesRead(pid int) int64 { return number(fmt.Sprintf("/proc/%d/io", pid), "rchar") }

// TempSpace is the disk space of the files under dir that the process has open, unnamed ones too.
func TempSpace(pid int, dir string) (size int64) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	counted := map[uint64]bool{}
	for _, link := range links {
		var file syscall.Stat_t
		target, _ := os.Readlink(link)
		if strings.HasPrefix(target, dir+"/") && syscall.Stat(link, &file) == nil && !counted[file.Ino] {
			counted[file.Ino] = true
			size += file.Blocks * 512
		}
	}
	return size
}

// Field is the value on the first line of a /proc or cgroup file that starts with name.
func Field(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, name); ok && strings.IndexAny(value, " \t:") == 0 {
			return strings.Trim(value, " \t:\n")
		}
	}
	return ""
}

func number(path, name string) (n int64) {
	_, _ = fmt.Sscan(Field(path, name), &n)
	return n
}
