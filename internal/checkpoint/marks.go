package checkpoint

import (
	"sync"
	"time"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
)

// Note remembers, for Watch, that a stretch of input ends where a chunk does, unless a later chunk is noted for it.
// Call it after the chunk's last batch, and before Done.
func (r *Runs) Note(stretch int64, c *source.Chunk) {
	if r.lock != nil {
		end := c.End()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ends[stretch] = end
	}
}

// Watch returns a handler of a sort's events that marks each noted stretch once it is in kept runs, and then calls next.
func (r *Runs) Watch(next func(mergesort.Event)) func(mergesort.Event) {
	if r.lock == nil {
		return next
	}
	return func(event mergesort.Event) {
		if event.Kind == mergesort.SequenceDone {
			r.mu.Lock()
			end, noted := r.ends[event.Sequence]
			delete(r.ends, event.Sequence)
			r.mu.Unlock()
			if noted {
				r.Mark(end)
			}
		}
		next(event)
	}
}

// Mark says that the runs kept so far hold exactly the input before position. It does not wait for
// the disk: Commit reports a failure.
func (r *Runs) Mark(position source.Position) {
	if r.lock == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifest.add(mark{Runs: r.kept.Len(), Position: position})
	r.saver.request()
}

func (r *Runs) saveMarks() error {
	r.mu.Lock()
	current := r.manifest
	r.mu.Unlock()
	return r.save(current)
}

// A saver saves in the background. Requests that come while it is busy share the next save.
type saver struct {
	wanted   chan struct{}
	stopping chan struct{}
	// stop waits until all requests are served, and returns the first error. It may be called again.
	stop func() error
}

func startSaver(save func() error) *saver {
	s := &saver{wanted: make(chan struct{}, 1), stopping: make(chan struct{})}
	result := make(chan error, 1)
	go func() { result <- s.serve(save) }()
	s.stop = sync.OnceValue(func() error {
		close(s.stopping)
		close(s.wanted)
		return <-result
	})
	return s
}

func (s *saver) request() {
	select {
	case s.wanted <- struct{}{}:
	default:
	}
}

func (s *saver) serve(save func() error) error {
	// A save takes several syncs. Resting for this multiple of its time leaves the disk to the runs.
	const rest = 4
	for range s.wanted {
		start := time.Now()
		if err := save(); err != nil {
			return err
		}
		select {
		case <-time.After(rest * time.Since(start)):
		case <-s.stopping:
		}
	}
	return nil
}
