package memlimit

import (
	"fmt"
	"runtime"

	"github.com/xsort/xsort/internal/mem"
)

// FitProcess sets up the Go runtime so that the whole process stays under limit bytes of resident memory, and returns
// the budget that is left for its sorts and arenas together. Call it once, at the start of main.
//
// heap is the most that the program itself keeps on the Go heap at one time, not counting garbage; under 1 MiB it may be 0.
// The limit allows for 6 MiB of code in use, so a very large program should add the rest to heap.
//
// It takes over the GOGC setting, so that garbage stays within a sixteenth of limit, and lowers GOMAXPROCS to one for each 16 MiB.
// If limit is under [MinCap] or leaves a budget under 1 MiB, it changes nothing and returns an error that wraps [ErrBudget].
func FitProcess(limit, heap int64) (budget int64, err error) {
	const (
		leastBudget  = 1 << 20 // what a sort needs
		garbageShare = 16      // a program may allocate for each row, and then needs far more than the commands
		// While a busy machine holds up the collector's thread, others go on allocating: some MiB, at 300 MB/s for 20 ms.
		// The least cap has no room for that, and so gets one thread.
		mostOvershoot = 8 << 20
		capPerThread  = MinCap
	)
	threads := int(min(limit/capPerThread, int64(runtime.GOMAXPROCS(0))))
	garbage, overshoot := limit/garbageShare, min((limit-MinCap)/4, mostOvershoot)
	budget = Budget(limit, threads) - garbage - overshoot - min(max(heap, 0), limit)
	if limit < MinCap || budget < leastBudget {
		return 0, fmt.Errorf("%w: a cap of %s leaves no room for data beside the runtime and a heap of %s", ErrBudget, FormatSize(limit), FormatSize(heap))
	}
	if threads < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(threads)
	}
	mem.LimitGarbage(garbage)
	return budget, nil
}
