package turn

import (
	"sync"
	"time"
)

// spinFor is about the cost of putting a thread to sleep and waking it in a virtual machine, and
// longer than the usual wait for a read or a write of one buffer.
const spinFor = 150 * time.Microsecond

// Spin polls ready for a moment, and reports whether it came true.
func Spin(ready func() bool) bool {
	if ready() {
		return true
	}
	for start := time.Now(); time.Since(start) < spinFor; {
		if ready() {
			return true
		}
	}
	return false
}

// A Mutex is a sync.Mutex that spins for a moment before it sleeps.
type Mutex struct{ sync.Mutex }

// Lock takes the mutex.
func (m *Mutex) Lock() {
	if !Spin(m.TryLock) {
		m.Mutex.Lock()
	}
}
