package source

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/source/stream"
)

const (
	purpose = "input"
	// smallSize holds the head of a usual input, and any block of a raw file.
	smallSize = 64 << 10
	// windowShare is the part of the cap that is set aside for a zstd window that cannot be seen ahead.
	windowShare = 16
)

// readMemory is the memory of an Input, and the limits that its grant sets.
type readMemory struct {
	scope   *mem.Scope
	cap     int64
	maxRow  int
	workers int
	surplus int64    // of the grant
	chunks  [][]byte // a buffer for each worker of Each; nil until Start

	long    longBuffer
	garbage atomic.Int64 // heap that zstd windows and long rows have left
}

func newReadMemory(env *job.Env, mostWorkers int) *readMemory {
	m := &readMemory{scope: env.Memory.Child(purpose, mem.Unbounded), cap: env.Cap, maxRow: env.MaxRow(), workers: max(1, env.Workers)}
	if mostWorkers > 0 {
		m.workers = min(m.workers, mostWorkers)
	}
	return m
}

// charge accounts for heap that stays until the Input is closed.
func (m *readMemory) charge(n int64) error {
	_, err := m.scope.Charge(purpose, n)
	return err
}

// shortRow returns the length past which a row waits for its turn, since it may take much scratch. The scratch
// of shorter rows, on all workers together, stays under a sixteenth of one long row.
func (m *readMemory) shortRow() int { return max(text.BatchBytes, m.maxRow/(16*m.workers)) }

func (m *readMemory) tooLong(maybeOpenQuote bool) error {
	return format.TooLong(m.maxRow, maybeOpenQuote)
}

// noteWindow counts a large zstd window as garbage, which it will be when its input is done.
func (m *readMemory) noteWindow(window int64) {
	if window > smallSize {
		m.garbage.Store(window)
	}
}

// sweep returns to the system the large pieces of heap that are no longer used.
func (m *readMemory) sweep() {
	if m.garbage.Swap(0) > 0 {
		debug.FreeOSMemory()
	}
}

func (m *readMemory) close() {
	m.sweep() // the job may spend the memory again at once
	m.scope.Close()
	m.long.buf = nil
}

// A longBuffer is the one buffer for rows that fit no other. It is allocated when the first of them comes.
type longBuffer struct {
	mu    sync.Mutex
	buf   []byte
	taken bool
}

// takeLong returns the long buffer or, while another cursor holds it, one from what is left of the scope.
func (m *readMemory) takeLong() (buf []byte, err error) {
	l, size := &m.long, m.maxRow+format.LongSlack
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken {
		if buf, err = m.scope.Alloc(purpose, size); err != nil {
			return nil, fmt.Errorf("several inputs have long rows at once: %w", err)
		}
		return buf, nil
	}
	if l.buf == nil {
		l.buf, err = m.scope.Alloc(purpose, size)
	}
	l.taken = err == nil
	return l.buf, err
}

func (m *readMemory) putLong(buf []byte) {
	l := &m.long
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.buf != nil && &buf[0] == &l.buf[0] {
		l.taken = false
	} else {
		m.scope.Free(buf)
	}
}

// readBuffers is the format.Buffers that one input is read in, and passes on to the next.
type readBuffers struct {
	memory   *readMemory
	small    []byte
	unpacker *stream.Unpacker
	long     []byte // while it is held
	// reclaim waits until no chunk lies in the long buffer. It is nil until rows are handed out.
	reclaim func() error
	// permit, if set, waits until no other input that is being read can hold the long buffer.
	permit func() error
}

func (b *readBuffers) Small() []byte { return b.small }
func (b *readBuffers) MaxRow() int   { return b.memory.maxRow }

func (b *readBuffers) Long() (_ []byte, err error) {
	switch {
	case b.long == nil && b.permit != nil:
		err = b.permit()
	case b.long != nil && b.reclaim != nil:
		err = b.reclaim()
	}
	if b.long == nil && err == nil {
		b.long, err = b.memory.takeLong()
	}
	return b.long, err
}

func (b *readBuffers) DropLong() {
	if b.long != nil {
		b.memory.putLong(b.long)
		b.long = nil
	}
}

// newUnpacker returns an unpacker for the inputs, which allows for a zstd window of the cap over share.
func (l inputList) newUnpacker(limit, share int64) *stream.Unpacker {
	u := stream.NewUnpacker(limit, share)
	for _, i := range l {
		u.Expect(i.packing, i.window)
	}
	return u
}
