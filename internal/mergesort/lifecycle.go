package mergesort

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

var (
	errClosed      = errors.New("extsort: the sort is closed")
	errEnded       = errors.New("extsort: the result was taken already")
	errOpenBuilder = errors.New("extsort: a builder is still open")
)

// A lifecycle turns calls that come out of order into errors: a sort takes rows, gives its result once, and is closed.
type lifecycle struct {
	failure atomic.Pointer[error] // the first that may have cost a row

	mu                     sync.Mutex
	builders               map[*Builder]struct{} // those that hold memory
	ended, merging, closed bool
}

// remember makes an error final, so that a caller who overlooks it gets no result with rows missing.
func (l *lifecycle) remember(err *error) {
	if *err != nil {
		l.failure.CompareAndSwap(nil, new(*err))
	}
}

// refusal returns why the sort takes no more rows, if it does not.
func (l *lifecycle) refusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusalLocked()
}

func (l *lifecycle) failed() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *lifecycle) refusalLocked() error {
	switch {
	case l.closed:
		return errClosed
	case l.ended:
		return errEnded
	}
	return l.failed()
}

func (l *lifecycle) register(b *Builder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.builders == nil {
		l.builders = map[*Builder]struct{}{}
	}
	l.builders[b] = struct{}{}
}

// unregister reports whether b was the last open builder.
func (l *lifecycle) unregister(b *Builder) (last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, open := l.builders[b]
	delete(l.builders, b)
	return open && len(l.builders) == 0
}

func (l *lifecycle) openBuilders() []*Builder {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.builders))
}

// endInput lets the first caller through to the result. With merging set, Close leaves its work to endMerge.
func (l *lifecycle) endInput(merging bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusalLocked(); err != nil {
		return err
	}
	l.ended, l.merging = true, merging
	return nil
}

// endMerge reports whether the sort was closed meanwhile, and so is the caller's to free.
func (l *lifecycle) endMerge() (free bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.merging = false
	return l.closed
}

// close reports whether the sort is the caller's to free.
func (l *lifecycle) close() (free bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	free = !l.closed && !l.merging
	l.closed = true
	return free
}

// finishAdding checks that all rows so far are in the list of runs.
func (s *Sorter) finishAdding() error {
	if err := cmp.Or(s.feeder.finish(), s.life.refusal()); err != nil {
		return err
	}
	if len(s.life.openBuilders()) > 0 {
		return errOpenBuilder
	}
	_, err := s.list.nextStretch()
	return err
}

func (s *Sorter) endInput(merging bool) error {
	if err := s.finishAdding(); err != nil {
		return err
	}
	return s.life.endInput(merging)
}

// Close stops the sort and frees its goroutines, memory and temporary space. An [Iterator] may be
// unfinished, and a running Merge frees them as it returns. No builder may be running: to
// stop other goroutines, cancel the context and wait for them. Closing again does nothing.
func (s *Sorter) Close() {
	free := s.life.close()
	s.cancel()
	if free {
		s.free()
	}
}

func (s *Sorter) free() {
	if s.result != nil {
		s.result.Close()
	}
	s.background.Wait()
	s.feeder = nil
	for _, b := range s.life.openBuilders() {
		b.release()
	}
	if s.spiller != nil {
		s.spiller.abandon()
	}
	for _, r := range s.list.clear() {
		s.discard(r)
	}
	s.scope.Close()
	if s.ownsTemp {
		s.config.Temp.Close()
	}
}

// guard runs work on one of the sorter's own goroutines, where the caller could not recover from a panic.
func guard(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("extsort: panic: %v", value)
		}
	}()
	return work()
}
