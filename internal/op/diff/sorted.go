package diff

import (
	"bytes"
	"io"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// mergeSorted reads both inputs side by side, under --sorted.
func (op *Operator) mergeSorted() error {
	if err := op.job.Enter(mergePhase, 0); err != nil {
		return err
	}
	sorter, err := op.job.NewSorter(op.sortConfig())
	if err != nil {
		return err
	}
	f := &faults{out: op.out, inOrder: true}
	for _, s := range op.table.sides {
		open := func(*mem.Scope) (mergesort.Source, error) {
			encoder := newRecordEncoder(s, op.job.Grant(mergePhase, recordStage))
			return &sortedInput{encoder: encoder, cursor: s.in.Cursor(), failure: &f.ofInputs[s.index]}, nil
		}
		if err := sorter.AddSorted(mergesort.Sorted{Open: open}); err != nil {
			return err
		}
	}
	if err := op.merge(sorter, f); err != nil {
		return err
	}
	for _, s := range op.table.sides {
		if err := s.in.Finish(); err != nil {
			return err
		}
	}
	return nil
}

// A sortedInput feeds one side to the merge, and checks its order.
//
// The merge reads ahead as far as its memory allows. So an error goes through it as a last record, with the key of
// the row before, and is reported when the result gets there.
type sortedInput struct {
	encoder *recordEncoder
	cursor  *source.Cursor
	batch   *source.Batch
	next    int // in the batch
	failure *error
}

func (in *sortedInput) Next(previous []byte) (keys, records [][]byte, err error) {
	for *in.failure == nil && len(keys) == 0 {
		if in.batch == nil || in.next == in.batch.Len() {
			in.next = 0
			in.batch, *in.failure = in.cursor.Next()
			if *in.failure != nil {
				break
			} else if in.batch == nil {
				return nil, nil, io.EOF
			}
		}
		keys, records, *in.failure = in.encode(previous)
	}
	if len(keys) > 0 {
		return keys, records, nil
	}
	last := make(record, shortTag)
	last[0] = byte(in.encoder.index) | failureFlag
	return [][]byte{bytes.Clone(previous)}, [][]byte{last}, io.EOF
}

// encode returns the next rows of the batch, up to any that is at fault.
func (in *sortedInput) encode(previous []byte) (keys, records [][]byte, err error) {
	e := in.encoder
	in.next, err = e.encode(in.batch, in.next)
	for i, k := range e.keys {
		if bytes.Compare(k, previous) < 0 {
			const shown = 1000
			at := e.rows[i]
			text := row.Shorten(e.schema.Shown(in.batch.Rows[at]), shown)
			return e.keys[:i], e.records[:i], &source.DisorderError{Where: in.batch.Where(at), Row: text}
		}
		previous = k
	}
	return e.keys, e.records, err
}

func (in *sortedInput) Release() { in.encoder.release() }

func (in *sortedInput) Close() {
	in.encoder.release()
	in.cursor.Close()
}
