// Known spends known amounts of CPU time in each kind of section.
package main

import (
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/internal/turn"
)

func threadCPU() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
	return time.Duration(now.Nano())
}

func burn(milliseconds time.Duration) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for start := threadCPU(); threadCPU()-start < milliseconds*time.Millisecond; {
	}
	return nil
}

func main() {
	var queue turn.Queue
	var outer, shared sync.Mutex
	var stripes [4]sync.Mutex // striped by worker
	var helper sync.WaitGroup

	helper.Go(func() { burn(20) })
	helper.Wait()
	queue.Run(1, func(int) error { return burn(20) })
	outer.Lock() // it does not stop the workers
	queue.Run(len(stripes), func(worker int) error {
		shared.Lock()
		place := queue.Take()
		burn(20)
		shared.Unlock()

		place.Defer(func() error { return burn(10) })
		stripes[worker].Lock()
		burn(10)
		stripes[worker].Unlock()
		burn(30)

		place.Wait()
		place.Done(burn(20))
		return burn(30)
	})
	outer.Unlock()
	os.Exit(0)
}
