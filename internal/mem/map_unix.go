//go:build unix && !race

package mem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const readWrite = unix.PROT_READ | unix.PROT_WRITE

func mapMemory(n int) ([]byte, error) {
	mapping, err := unix.Mmap(-1, 0, n, readWrite, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err == nil {
		adviseHugePages(mapping)
	}
	return mapping, err
}

// discardMemory maps nothing over b: unlike madvise, that frees its pages at once on every Unix,
// and no huge page can grow back into it.
func discardMemory(b []byte) {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_FIXED
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&b[0]), uintptr(len(b)), unix.PROT_NONE, flags) // fails only for a bad address
}

func unmapMemory(mapping []byte) {
	_ = unix.Munmap(mapping) // fails only for a bad address
}
