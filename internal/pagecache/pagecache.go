// Package pagecache keeps the disk busy behind a writer whose data the page cache cannot hold.
//
// Left alone, the system starts to write only when the cache is full of dirty pages, and in a container it then stops
// every thread that wants a page, to read as well. Writing in steps lets the disk and the workers run side by side.
package pagecache

import (
	"sync"
	"time"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/vfs"
)

// Memory returns that of the machine or the container. Tests replace it.
var Memory = sync.OnceValue(mem.Available)

// Overflows reports whether so many written bytes are more than the cache takes at no cost. Linux slows writers from about a sixth of memory.
func Overflows(written int64) bool { return written > leastStep && written > Memory()/6 }

// A smaller step would leave the disk idle between requests, and a larger one is no faster.
const leastStep, mostStep = 512 << 10, 8 << 20

// step is how much goes to the disk at a time.
func step() int64 { return min(max(Memory()/64, leastStep), mostStep) }

// A span is the smallest stretch of a file that covers some writes.
type span struct{ from, to int64 }

// A WriteBehind sends one file's writes to the disk. The zero value is ready, and safe for concurrent use.
type WriteBehind struct {
	mu         sync.Mutex
	size       int64 // of the writes in open
	open, sent span
}

// Wrote takes note of a write. After each step it waits until the disk has taken the step before, and returns how long that took.
func (w *WriteBehind) Wrote(f vfs.File, offset, n int64) (waited time.Duration, err error) {
	due, before := w.add(offset, n)
	if due.to == 0 {
		return 0, nil
	}
	if before.to > 0 {
		start := time.Now()
		err = await(f, before)
		waited = time.Since(start)
	}
	send(f, due)
	return waited, err
}

func (w *WriteBehind) add(offset, n int64) (due, before span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.size == 0 {
		w.open = span{offset, offset}
	}
	w.open = span{min(w.open.from, offset), max(w.open.to, offset+n)}
	w.size += n
	if w.size < step() {
		return span{}, span{}
	}
	before = w.sent
	w.sent, w.size = w.open, 0
	return w.sent, before
}

// An Appender is a WriteBehind for output, which is written in order and not read back. It serves one goroutine.
type Appender struct {
	written, unsent int64
	sent            [4]span // oldest first. All workers wait while this one does, so it looks further back than a WriteBehind
}

// Appended takes note of a write at the position of f, which need not be a regular file. If f is going to be synced, its writes
// are sent from the start. A failure that it returns is one that a sync will no longer report.
func (a *Appender) Appended(f vfs.File, n int, willSync bool) error {
	a.written += int64(n)
	overflows := Overflows(a.written)
	if !overflows && !willSync {
		return nil
	}
	a.unsent += int64(n)
	if a.unsent < leastStep || a.unsent < step() {
		return nil
	}
	end := position(f)
	due, before := span{end - a.unsent, end}, a.sent[0]
	a.unsent = 0
	if due.from < 0 {
		return nil
	}
	copy(a.sent[:], a.sent[1:])
	a.sent[len(a.sent)-1] = due
	send(f, due)
	if !overflows || before.to == 0 {
		return nil
	}
	if err := await(f, before); err != nil {
		return err
	}
	if a.written > Memory() { // the next program could not have found it all in the cache anyway
		vfs.DropCache(f, before.from, before.to-before.from)
	}
	return nil
}
