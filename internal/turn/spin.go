package turn

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// spinFor is about the cost of putting a thread to sleep and waking it in a virtual machine, and
// longer than the usual wait for a read or a write of one buffer.
const spinFor = 150 * time.Microsecond

// workers counts the goroutines of every [Queue.Run] in the process.
var workers atomic.Int64

// cores is how many goroutines can really run at once. GOMAXPROCS alone may be set above that.
var cores = sync.OnceValue(func() int64 { return int64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))) })

// spinningPays reports whether every worker has a core. If not, a spinner takes time from the one that it waits for.
func spinningPays() bool { return cores() > 1 && workers.Load() <= cores() }

// spin polls ready for a moment, and reports whether it came true.
func spin(ready func() bool) bool {
	for start := time.Now(); time.Since(start) < spinFor; {
		if ready() {
			return true
		}
	}
	return false
}

// A Mutex is a sync.Mutex for which one waiter at a time spins for a moment before it sleeps.
type Mutex struct {
	sync.Mutex
	spinner atomic.Bool
}

// Lock takes the mutex.
func (m *Mutex) Lock() {
	if !m.TryLock() && !m.spinToLock() {
		m.Mutex.Lock()
	}
}

func (m *Mutex) spinToLock() bool {
	if !spinningPays() || !m.spinner.CompareAndSwap(false, true) {
		return false
	}
	defer m.spinner.Store(false)
	return spin(m.TryLock)
}
