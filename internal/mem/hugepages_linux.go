//go:build !race

package mem

import "golang.org/x/sys/unix"

// adviseHugePages saves page faults and TLB misses on large mappings. A huge page never reaches
// past the mappings that are charged, so the budget holds.
func adviseHugePages(mapping []byte) {
	const worthwhile = 4 << 20 // holds a whole huge page of 2 MiB wherever it starts
	if len(mapping) >= worthwhile {
		_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) // only a hint
	}
}
