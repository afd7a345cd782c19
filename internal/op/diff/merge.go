package diff

import (
	"errors"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
)

// A batch is some records in key order.
type batch = pipeline.GroupBatch[[][]byte]

// merge settles the groups of a sort, and writes the result.
func (op *Operator) merge(sorter *mergesort.Sorter, f *faults) error {
	t, grant := op.table, op.job.Grant(mergePhase, compareStage)
	var settlers []*settler
	stream, err := pipeline.NewGroupStream(pipeline.GroupConfig[[][]byte, *outlet]{
		Workers: grant.Workers, LongRows: grant.Scope,
		NewOutlet: func() *outlet { return &outlet{Writer: op.out.NewWriter(), faults: f} },
		NewReducer: func(role pipeline.Role, out *outlet, permit func() error) (pipeline.Reducer[[][]byte], error) {
			s := &settler{result: op.result, out: out, maxRow: grant.MaxRow, buffer: mem.Buffer{Scope: grant.Scope, Permit: permit}}
			settlers = append(settlers, s)
			if len(t.On) > 0 {
				return newKeyedReducer(s), nil
			}
			return newRepeatsReducer(s, role, op.job.Env), nil
		},
	})
	if err != nil {
		return err
	}
	defer stream.Close()

	hasSuffix, wide := t.ordersRepeats(), t.isWide()
	err = stream.FromMerge(sorter, !hasSuffix, func(_ int, keys, records [][]byte, b *batch) {
		last := len(keys) - 1
		b.Keys, b.Rows = keys, records
		b.Long = b.Long || wide || len(keys[last])+len(records[last]) > text.BatchBytes
		for i := 0; hasSuffix && i < len(keys); i++ {
			keys[i] = keys[i][:len(keys[i])-keySuffixLen]
		}
	})
	if err == nil {
		err = stream.End(false)
	}
	if err == nil && f.first != nil {
		err = t.locate(*f.first)
	}
	for _, s := range settlers {
		op.counts = op.counts.plus(s.counts)
	}
	return err
}

// A settler is what the reducers have in common: it writes and counts rows, and reports faults.
type settler struct {
	*result
	out    *outlet
	maxRow int
	buffer mem.Buffer // unused itself; its copies share the memory for long rows
	counts Counts

	renderer *renderer           // made on first use, since a first group needs none
	_        [mem.CacheLine]byte // keeps the next worker off these cache lines
}

func (s *settler) tools() *renderer {
	if s.renderer == nil {
		s.renderer = newRenderer(s.result, newComparer(s.table, s.buffer, s.maxRow), s.buffer, s.maxRow)
	}
	return s.renderer
}

func (s *settler) write(r record, kind change, changed []byte) error {
	if err := s.tools().write(s.out.Writer, r, kind, changed); err != nil {
		return s.fail(err)
	}
	return nil
}

// fail returns nil if the merge is to go on after an error.
func (s *settler) fail(err error) error {
	fault, ok := errors.AsType[recordFault](err)
	switch {
	case !ok:
		return err
	case s.out.faults.inOrder:
		return s.locate(fault)
	}
	return s.out.report(fault, s.buffer.Permit)
}
