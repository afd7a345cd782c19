package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
)

// fitProcess keeps what no stage declares, the Go runtime and the program's code, within what mem.Budget sets aside
// for it. It may start the process anew, so nothing may have been read or written yet.
func fitProcess(env *job.Env) {
	if settings := startUpSettings(env); len(settings) > 0 {
		restart(settings)
	}
	limitThreads(env.Workers)
	// A larger cap has room for the 4 MiB of garbage that Go allows at first.
	const roomForGarbage = 256 << 20
	nowOrSoon(env.Cap < roomForGarbage, func() { limitGarbage(mem.Garbage(env.Cap)) })
	if env.Cap < mem.RoomyCap && !injectsFaults {
		trimCode()
	}
}

// startUpSettings returns the variables, if any, that the runtime should have started with. It sets up every
// processor and touches its heap before main runs, and gives neither back.
func startUpSettings(env *job.Env) map[string]string {
	const (
		// So many processors are in the fixed part of the budget.
		freeProcessors = 16
		// Huge pages round the heap and the runtime's tables up by several MiB, which only such a cap can spare.
		roomForHugePages = 1 << 30
		noHugePages      = "disablethp=1"
	)
	settings := map[string]string{}
	if cpus := runtime.GOMAXPROCS(0); cpus > max(freeProcessors, mem.MostWorkers(env.Cap, cpus)) {
		settings["GOMAXPROCS"] = strconv.Itoa(env.Workers)
	}
	if given := os.Getenv("GODEBUG"); env.Cap < roomForHugePages && !strings.Contains(given, noHugePages) && forcesHugePages() {
		settings["GODEBUG"] = strings.TrimPrefix(given+","+noHugePages, ",")
	}
	return settings
}

func limitThreads(workers int) {
	if workers < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(workers)
	}
}

// limitGarbage has the collector run before more than so many bytes are garbage. Go takes only a share of
// the live heap, so the share is set again after each collection. Data lives outside the heap, so these are cheap.
func limitGarbage(allowed int64) {
	const (
		smallestHeap = 4 << 20 // Go takes a smaller heap to be this large
		leastPercent = 2       // below this the collector would never rest
		mostPercent  = 25
	)
	current := 0
	set := func(live int64) {
		if percent := int(min(max(100*allowed/max(live, smallestHeap), leastPercent), mostPercent)); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
	set(0)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	afterEachCollection(func() {
		metrics.Read(live)
		set(int64(live[0].Value.Uint64()))
	})
}

func afterEachCollection(do func()) {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		do()
		afterEachCollection(do)
	}, struct{}{})
}

// nowOrSoon puts off set-up that can wait until a job has proved not to be tiny, and so spares the tiny ones its cost.
func nowOrSoon(now bool, setUp func()) {
	const tinyJob = 4 * time.Millisecond
	if now {
		setUp()
	} else {
		time.AfterFunc(tinyJob, setUp)
	}
}
