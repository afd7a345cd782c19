package mem

import "golang.org/x/sys/unix"

// keepPagesSmall stops one touched byte from taking a huge page.
func keepPagesSmall(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
}
