// Package memlimit turns a cap on a process's resident memory into a budget, and keeps to it.
//
// The Go runtime's own limit is soft, so data lives in an [Arena]: memory outside the heap that is
// charged to a named purpose, is resident only once touched, and returns to the system when freed.
// [FitProcess] holds the Go heap to its share of a cap, and returns what is left for data. It is the only
// function here that changes process-wide settings. [Budget] is for a program that manages its own heap.
package memlimit

import "github.com/xsort/xsort/internal/mem"

// MinCap, 16 MiB, is the smallest cap that a Go process can keep while it does useful work.
const MinCap = mem.MinCap

// Budget returns how much of the cap is left for data once the Go runtime, the program's code and
// the given number of busy threads have their share. It assumes that all else on the heap stays
// near 1 MiB, garbage included: charge what is more. It is never 0, which to extsort would mean its default.
func Budget(limit int64, threads int) int64 {
	return max(1, mem.BesideRuntime(limit, threads)-mem.TrimmedCode(limit))
}

// Available returns the memory of the machine or, if less, what the process's cgroup (v1 or v2) allows.
func Available() int64 { return mem.Available() }

// DefaultCap returns a quarter of [Available], at least [MinCap] and at most 1 GiB.
func DefaultCap() int64 { return mem.DefaultCap() }

// ParseSize reads a size such as 256M, 256MiB, 1.5G, 100b or 25% (of [Available]).
// Units are powers of 1024 in any letter case, and a bare number is KiB, as in GNU sort.
func ParseSize(text string) (int64, error) { return mem.ParseSize(text) }

// FormatSize writes a size for people, such as "100 B", "16 MiB" or "1.5 GiB".
func FormatSize(bytes int64) string { return mem.FormatSize(bytes) }
