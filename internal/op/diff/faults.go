package diff

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A rowFault is an error about the row in hand that does not say yet where that is.
type rowFault struct{ error }

// A badValue is like a rowFault, but --reject may divert its row if it is met in reading.
type badValue struct{ error }

func (e badValue) Unwrap() error { return e.error }

func tooLong(what string, limit int) error {
	return rowFault{fmt.Errorf("%s takes more than %s, the limit under this memory cap; raise -S", what, mem.FormatSize(int64(limit)))}
}

// settleFault deals with an error that may be about row i: it diverts the row and returns nil, or says where it is.
func settleFault(b *source.Batch, i int, err error) error {
	if bad, ok := errors.AsType[badValue](err); ok {
		return b.Reject(i, bad.error)
	}
	if fault, ok := errors.AsType[rowFault](err); ok {
		return b.Where(i).Wrap(fault.error)
	}
	return err
}

// A recordFault is an error about a row that the merge has met.
type recordFault struct {
	error
	side     int
	position uint64
}

// blame makes a recordFault of an error that is about the row. Others it leaves as they are.
func blame(r record, err error) error {
	_, isBad := errors.AsType[badValue](err)
	if _, isFault := errors.AsType[rowFault](err); isBad || isFault {
		return recordFault{err, r.side(), r.position()}
	}
	return err
}

// faults keeps the fault that comes first in the input. A merge of unsorted input meets them in key order,
// so at the first one it mutes the output and reads on.
type faults struct {
	out *sink.Output
	// inOrder says that the merge meets the rows in input order, and so stops at the first fault.
	inOrder bool
	// ofInputs has the error for each side's record with the failureFlag.
	ofInputs [2]error

	muted atomic.Bool
	mu    sync.Mutex
	first *recordFault
}

// precedes reports whether a fault at that row would be the first so far.
func (f *faults) precedes(side int, position uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.precedesLocked(side, position)
}

func (f *faults) precedesLocked(side int, position uint64) bool {
	return f.first == nil || side < f.first.side || side == f.first.side && position < f.first.position
}

func (f *faults) note(fault recordFault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.precedesLocked(fault.side, fault.position) {
		f.first = &fault
	}
}

func (t *table) locate(fault recordFault) error {
	return t.sides[fault.side].where(fault.position).Wrap(fault.error)
}

// An outlet is a writer whose errors no longer count once an earlier turn has met a fault.
type outlet struct {
	*sink.Writer
	faults *faults
	turn   turn.Waiter
}

func (o *outlet) Begin(waiter turn.Waiter) {
	o.turn = waiter
	o.Writer.Begin(waiter)
}

func (o *outlet) End() error {
	err := o.Writer.End()
	if err == nil || o.turn != nil && o.turn.Wait() != nil || !o.faults.muted.Load() {
		return err
	}
	o.Discard()
	return nil
}

// report takes note of a fault. permit waits for the turn. An error means that the merge must stop.
func (o *outlet) report(fault recordFault, permit func() error) error {
	f := o.faults
	if !f.muted.Load() {
		if err := permit(); err != nil {
			return err
		}
		if err := o.End(); err != nil { // about an earlier row
			return err
		}
		o.Begin(nil)
		f.out.Mute()
		f.muted.Store(true)
	}
	f.note(fault)
	return nil
}
