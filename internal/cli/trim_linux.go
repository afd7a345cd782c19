package cli

import (
	"bufio"
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// fileMappings returns the mappings of the program and its libraries.
func fileMappings() (list []mapping) {
	maps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return nil
	}
	defer maps.Close()
	var next mapping
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		switch line := lines.Bytes(); {
		case bytes.IndexByte(line[:min(len(line), 17)], '-') > 0: // "start-end perms offset device inode path"
			next = mapping{}
			if fields := bytes.Fields(line); len(fields) > 5 && fields[5][0] == '/' {
				from, to, _ := bytes.Cut(fields[0], []byte("-"))
				next = mapping{start: address(from), end: address(to), clean: fields[1][1] != 'w'}
			}
		case next.start < next.end && bytes.HasPrefix(line, []byte("Anonymous:")):
			next.clean = next.clean && bytes.HasSuffix(line, []byte(" 0 kB"))
			list = append(list, next)
		}
	}
	return list
}

func address(hex []byte) uintptr {
	n, _ := strconv.ParseUint(string(hex), 16, 64)
	return uintptr(n)
}

// cut divides a mapping, by giving every other piece a different hint.
func (m mapping) cut(piece uintptr) {
	piece = max(piece, uintptr(os.Getpagesize()))
	hint, other := unix.MADV_RANDOM, unix.MADV_NORMAL
	for at := m.start; at < m.end; at += piece {
		advise(at, min(piece, m.end-at), hint)
		hint, other = other, hint
	}
}

func (m mapping) drop() { advise(m.start, m.end-m.start, unix.MADV_DONTNEED) }

func advise(start, length uintptr, advice int) {
	_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, start, length, uintptr(advice)) // only a hint
}
