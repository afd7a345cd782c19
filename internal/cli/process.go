package cli

import (
	"bytes"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xsort/xsort/internal/cli/restart"
	_ "github.com/xsort/xsort/internal/cli/stack" // for its init
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
)

// fitProcess keeps what no stage declares, the Go runtime and the program's code, within what mem.Budget sets aside
// for it. It may start the process anew, so nothing may have been read or written yet.
func fitProcess(env *job.Env) {
	if startedTooLarge(env.Cap) {
		restart.Small()
	}
	useThreads(min(env.Workers, runtime.GOMAXPROCS(0)))
	var code *programCode
	if env.Cap < mem.RoomyCap && !injectsFaults {
		code = findProgramCode()
		code.trim(coarsePiece)
		env.Meter.OnPhase = code.dropIfFine
	}
	whenJobGrows(env, func() {
		mem.LimitGarbage(mem.Garbage(env.Cap, max(int(garbageThreads.Load()), 1)))
		code.trim(finePiece)
	})
}

// garbageThreads is the threads whose garbage every phase of the plan has room for, or 0 before there is a plan.
var garbageThreads atomic.Int64

// fitPlan gives the runtime the threads and the garbage that a plan has set memory aside for.
func fitPlan(limit int64, plan mem.Plan) {
	// With fewer, the job fits the first heap that Go allows, and may be too short to repay a change.
	const manyThreads = 8
	useThreads(plan.Workers())
	threads := plan.FewestWorkers()
	garbageThreads.Store(int64(threads))
	if threads >= manyThreads {
		mem.LimitGarbage(mem.Garbage(limit, threads))
	}
}

// whenJobGrows calls tighten once, when the job has taken a good part of its budget or has filled a first heap.
// A tiny job does neither, and so is spared work that would take longer than the job.
func whenJobGrows(env *job.Env, tighten func()) {
	const (
		// A larger cap has room for the first heap of 4 MiB that Go allows. A smaller one gets this percentage of it.
		roomForGarbage, firstHeapPercent = 256 << 20, 42
		// What is left of the smallest budget covers that heap, and the code that coarse pieces keep in memory.
		budgetPercent = 50
	)
	tighten = sync.OnceFunc(tighten)
	if env.Cap < roomForGarbage {
		debug.SetGCPercent(firstHeapPercent)
		env.Memory.OnPassing(env.Memory.Budget()/100*budgetPercent, tighten)
	}
	mem.AfterNextCollection(tighten)
}

// startedTooLarge reports whether the runtime has taken, or will take, more than the cap sets aside for it.
func startedTooLarge(limit int64) bool {
	// Huge pages round the heap and the runtime's tables up by several MiB, which only such a cap can spare.
	const roomForHugePages = 1 << 30
	processors := runtime.GOMAXPROCS(0)
	return processors > max(restart.FewProcessors, mem.MostWorkers(limit, processors)) || limit < roomForHugePages && forcesHugePages()
}

// forcesHugePages reports whether the system backs memory with huge pages unasked.
func forcesHugePages() bool {
	if runtime.GOOS != "linux" {
		return false
	}
	setting, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // missing if the kernel has none
	return bytes.Contains(setting, []byte("[always]"))
}

// useThreads lets so many workers run at once, as far as there are processors.
func useThreads(workers int) {
	if threads := min(workers, restart.Processors); threads != runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(threads)
	}
}

// nowOrSoon puts off set-up that can wait until a job has proved not to be tiny, and so spares the tiny ones its cost.
func nowOrSoon(now bool, setUp func()) {
	const tinyJob = 4 * time.Millisecond // a few times what a command takes to start
	if now {
		setUp()
	} else {
		time.AfterFunc(tinyJob, setUp)
	}
}
