package mergesort

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/mem"
)

// A sort takes rows, gives its result once, and is closed. This file turns calls out of that order into errors.

var (
	errClosed      = errors.New("extsort: the sort is closed")
	errEnded       = errors.New("extsort: the result was taken already")
	errOpenBuilder = errors.New("extsort: a builder is still open")
)

const builderPurpose = "sorting"

// remember makes an error final, so that a caller who overlooks it gets no result with rows missing.
func (s *Sorter) remember(err *error) {
	if *err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failure = cmp.Or(s.failure, *err)
	}
}

// checkOpen returns why the sort takes no more rows, if it does not.
func (s *Sorter) checkOpen() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusal()
}

func (s *Sorter) refusal() error {
	switch {
	case s.closed:
		return errClosed
	case s.ended:
		return errEnded
	}
	return cmp.Or(s.failure, s.keepErr)
}

// finishAdding checks that all rows so far are in settled runs.
func (s *Sorter) finishAdding() error {
	if err := cmp.Or(s.feeder.finish(), s.checkOpen()); err != nil {
		return err
	}
	if slices.ContainsFunc(s.arena.Uses(), func(u mem.Use) bool { return u.Purpose == builderPurpose }) {
		return errOpenBuilder
	}
	if len(s.ahead) > 0 {
		return fmt.Errorf("extsort: the numbers given to Builder.Begin skip or repeat one, at %d or before", s.next)
	}
	return nil
}

// endInput lets the first caller through to the result. With merging set, Close waits for endMerge.
func (s *Sorter) endInput(merging bool) error {
	if err := s.finishAdding(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refusal(); err != nil {
		return err
	}
	s.ended, s.merging = true, merging
	return nil
}

func (s *Sorter) endMerge() {
	s.mu.Lock()
	s.merging = false
	closed := s.closed
	s.mu.Unlock()
	if closed {
		s.free()
	}
}

// Close stops the sort and frees its goroutines, memory and temporary space. An [Iterator] may be
// unfinished, and a running Merge frees them as it returns. No builder may be running: to
// stop other goroutines, cancel the context and wait for them. Closing again does nothing.
func (s *Sorter) Close() {
	s.mu.Lock()
	notNow := s.closed || s.merging
	s.closed = true
	s.mu.Unlock()
	if s.cancel(); !notNow {
		s.free()
	}
}

func (s *Sorter) free() {
	if s.result != nil {
		s.result.Close()
	}
	s.background.Wait()
	for b := range s.holders.Range {
		b.(*Builder).release()
	}
	for _, st := range s.ahead {
		s.runs = append(s.runs, st.runs...)
	}
	for _, r := range s.runs {
		s.discard(r)
	}
	s.runs, s.feeder = nil, nil
	clear(s.ahead)
	s.releaseWorkers()
	s.arena.Close()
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
