// Package mem turns a cap on a process's resident memory into a plan, and keeps to it.
//
// The Go runtime's own limit is soft, so data lives in a [Scope]: memory outside the heap that is
// charged to a named purpose, is resident only once touched, and returns to the system when freed.
// Heap that grows with settings or data is charged to a scope too.
//
// Each stage of a job declares a [Need], and [NewPlan] turns the needs, the cap and the cores into
// workers and a [Grant] for each stage. Only [LimitGarbage] changes a process-wide setting.
package mem

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	cgroup "github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/pbnjay/memory"
)

// MinCap is the smallest cap that a Go process can keep while it does useful work.
const MinCap = 16 << 20

const (
	maxDefaultCap = 1 << 30 // a job without -S leaves the machine to others
	unitLetters   = "KMGTPE"
)

// threadMemory is what a busy thread takes for its stacks and its allocator caches.
const threadMemory = 128 << 10

// threadGarbage is the garbage that each thread beyond the first may add. A collection visits the buffers of
// all threads, so more of them must make it rarer.
func threadGarbage(limit int64) int64 {
	const capShare, most = 1024, 256 << 10
	return min(limit/capShare, most)
}

// furtherThread returns what [Budget] sets aside for each thread beyond the first.
func furtherThread(limit int64) int64 { return threadMemory + threadGarbage(limit) }

// RoomyCap is the cap from which [Budget] allows for 10 MiB of resident code. At [MinCap] it allows for 4.
const RoomyCap = 64 << 20

// Budget returns how much of the cap a plan has for data: [BesideRuntime], less the garbage of further threads.
func Budget(limit int64, threads int) int64 {
	return max(0, BesideRuntime(limit, threads)-int64(threads-1)*threadGarbage(limit))
}

// BesideRuntime returns how much of the cap is left once the Go runtime, the program's code and
// the given number of busy threads have their share. It assumes that all else on the heap stays
// near 1 MiB, garbage included: charge what is more.
func BesideRuntime(limit int64, threads int) int64 {
	const (
		fixed = 7 << 20 // resident code, the runtime's tables and a small heap
		// Idle processors take this much: see capPerWorker.
		slackShare = 128
	)
	return max(0, limit-fixed-moreCode(limit)-int64(threads)*threadMemory-limit/slackShare)
}

func moreCode(limit int64) int64 { return max(0, min(limit, RoomyCap)-MinCap) / 8 }

// TrimmedCode returns how much more [Budget] would set aside if the commands did not drop unused code from a small cap.
func TrimmedCode(limit int64) int64 { return moreCode(RoomyCap) - moreCode(limit) }

// Garbage returns how much of what [Budget] sets aside is for heap that is no longer in use.
func Garbage(limit int64, threads int) int64 {
	// For one thread, less would have the collector run all the time, and more is what Go allows anyway.
	const least, most, capShare = 256 << 10, 4 << 20, 96
	return min(max(limit/capShare, least), most) + int64(threads-1)*threadGarbage(limit)
}

// Available returns the memory of the machine or, if less, what the process's cgroup (v1 or v2) allows.
func Available() int64 {
	total := memory.TotalMemory()
	if limit, err := cgroup.FromCgroup(); err == nil && (limit < total || total == 0) {
		total = limit
	}
	return int64(min(total, math.MaxInt64))
}

// DefaultCap returns a quarter of [Available], at least [MinCap] and at most 1 GiB.
func DefaultCap() int64 {
	return min(max(Available()/4, MinCap), maxDefaultCap)
}

// ParseSize reads a size such as 256M, 256MiB, 1.5G, 100b or 25% (of [Available]).
// Units are powers of 1024 in any letter case, and a bare number is KiB, as in GNU sort.
func ParseSize(text string) (int64, error) {
	unitText := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(unitText)], 64)
	unit, known := parseUnit(strings.ToUpper(strings.TrimSpace(unitText)))
	if err != nil || !known {
		return 0, fmt.Errorf("%q is not a size; write it like 256M, 2G, 25%% or 100b", text)
	}
	size := number * unit
	if size >= math.MaxInt64 {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return int64(size), nil
}

func parseUnit(unit string) (bytes float64, known bool) {
	switch unit {
	case "":
		return 1 << 10, true
	case "B":
		return 1, true
	case "%":
		return float64(Available()) / 100, true
	}
	power, rest := strings.IndexByte(unitLetters, unit[0])+1, unit[1:]
	return math.Ldexp(1, 10*power), power > 0 && (rest == "" || rest == "B" || rest == "IB")
}

// FormatSize writes a size for people, such as "100 B", "16 MiB" or "1.5 GiB".
func FormatSize(bytes int64) string {
	if bytes < 1<<10 {
		return strconv.FormatInt(bytes, 10) + " B"
	}
	power := (bits.Len64(uint64(bytes)) - 1) / 10
	number := strconv.FormatFloat(math.Ldexp(float64(bytes), -10*power), 'f', 1, 64)
	return strings.TrimSuffix(number, ".0") + " " + unitLetters[power-1:power] + "iB"
}
