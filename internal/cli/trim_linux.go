package cli

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// trimCode keeps the program's own pages out of a small cap, as far as they are not in use.
//
// Linux answers a fault in a mapped file by mapping all the cached pages around it, so that soon
// the whole of a program and its libraries count as resident, which is half of the smallest cap. It
// stops at the end of a mapping. So this cuts the mappings into small ones, by giving every other
// piece a different hint, and then drops the pages that only start-up needed.
// Calling drop does that again, for the code that an earlier phase has left behind.
func trimCode() (drop func()) {
	var readOnly [][2]uintptr
	drop = func() {
		for _, mapping := range readOnly {
			advise(mapping[0], mapping[1], unix.MADV_DONTNEED)
		}
	}
	defer drop()
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return drop
	}
	piece := uintptr(max(8<<10, os.Getpagesize()))
	var start, end uintptr
	var writable bool
	for line := range bytes.Lines(maps) {
		switch {
		case bytes.IndexByte(line[:min(len(line), 17)], '-') > 0: // "start-end perms offset device inode path"
			fields := bytes.Fields(line)
			start, end = 0, 0
			if len(fields) > 5 && fields[5][0] == '/' {
				from, to, _ := bytes.Cut(fields[0], []byte("-"))
				start, end, writable = address(from), address(to), fields[1][1] == 'w'
			}
		case start < end && bytes.HasPrefix(line, []byte("Anonymous:")):
			for at := start; at < end; at += 2 * piece {
				advise(at, min(piece, end-at), unix.MADV_RANDOM)
			}
			// Dropping a page that was written to, as relocations do, would undo the write.
			if !writable && bytes.HasSuffix(line, []byte(" 0 kB\n")) {
				readOnly = append(readOnly, [2]uintptr{start, end - start})
			}
		}
	}
	return drop
}

func address(hex []byte) uintptr {
	n, _ := strconv.ParseUint(string(hex), 16, 64)
	return uintptr(n)
}

func advise(start, length uintptr, advice int) {
	_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, start, length, uintptr(advice)) // only a hint
}
