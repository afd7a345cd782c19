package sort

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/turn"
)

var errLimit = errors.New("the limit is reached")

// A mergeOutput writes the ranges of a merge, each whole or not at all.
type mergeOutput struct {
	op      *operator
	writers writers

	// For the holder of the turn.
	delivered, skip int64
	lastKey         []byte // under -u or --limit, for lines
	written         int64
}

// A heldTurn, once acquired, is held even if the merge fails meanwhile, so that a range is written whole.
type heldTurn struct {
	turn.Waiter
	held bool
}

func (t *heldTurn) Wait() (err error) {
	if !t.held {
		err = t.Waiter.Wait()
		t.held = err == nil
	}
	return err
}

func (o *mergeOutput) write(r *mergesort.Range) error { return o.writeFrom(r, 0, &heldTurn{Waiter: r}) }

// writeRest is write for a second attempt, which starts with the rows that the first one delivered.
func (o *mergeOutput) writeRest(r *mergesort.Range) error {
	if err := r.Wait(); err != nil {
		return err
	}
	from := min(o.skip, int64(r.Len()))
	o.skip -= from
	return o.writeFrom(r, int(from), r)
}

func (o *mergeOutput) writeFrom(r *mergesort.Range, from int, waiter turn.Waiter) (err error) {
	if o.op.mergesDisorder() {
		err = o.writeLines(r, from, waiter)
	} else {
		err = o.writers.writeFrom(r, from, waiter)
	}
	if err == nil {
		o.delivered += int64(r.Len() - from)
	}
	return err
}

// writeLines writes lines, some of which may be displaced.
func (o *mergeOutput) writeLines(r *mergesort.Range, from int, waiter turn.Waiter) error {
	w, end, options := &o.writers[r.Worker()], o.op.lineEnd(), &o.op.options
	counts := options.Order.Unique || options.Limit != NoLimit
	if counts {
		if err := waiter.Wait(); err != nil {
			return err
		}
	}
	w.Begin(waiter)
	for i := from; i < r.Len(); i++ {
		k, payload := r.Key(i), r.Payload(i)
		var displaced []byte
		if len(payload) > 0 && payload[0] == end {
			displaced = payload[1:]
		}
		for more := true; more; more = len(displaced) > 0 {
			if displaced != nil {
				k, displaced = cutPart(displaced)
				payload, displaced = cutPart(displaced)
			}
			if counts {
				if o.written == options.Limit {
					return cmp.Or(w.End(), errLimit)
				}
				if options.Order.Unique && o.written > 0 && bytes.Equal(k, o.lastKey) {
					continue
				}
				o.lastKey, o.written = k, o.written+1
			}
			w.add(k, payload)
		}
	}
	if counts {
		o.lastKey = bytes.Clone(o.lastKey)
	}
	return w.End()
}
