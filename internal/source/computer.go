package source

import (
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// A computer passes a reader's decoded rows through --where and --let. One decoded batch may become several.
type computer struct {
	*compute.Stage
	decoded  row.Batch
	file     *input // that the rows are from
	filename []byte
	subset   row.Subset
	cols     [][][]byte // for each slot
	kinds    [][]key.Kind
	long     bool // the rows at hand are one, whose values are longer than a batch
}

func newComputer(d *batchDecoder) *computer {
	s, memory := d.in.selection, d.in.memory
	if s.view.plan == nil {
		return nil
	}
	slots := len(s.slots) + len(s.computed)
	c := &computer{cols: make([][][]byte, slots), subset: row.NewSubset(s.passed, s.footprint.batchRows)}
	c.Stage = s.view.plan.NewStage(compute.LongRows{Limit: memory.maxRow, Scope: memory.scope, Permit: d.beginLong})
	if s.view.schema.Dialect.Format == text.JSONLines {
		c.kinds = make([][]key.Kind, slots)
	}
	return c
}

// computerMemory returns the heap that all computers share, and that of each.
func (s *selection) computerMemory(batchRows int) (shared, each int64) {
	if s.view.plan == nil {
		return 0, 0
	}
	const perSlot = 2 * 24 // two slices
	shared, each = s.view.plan.Memory()
	return shared, each + int64(row.SubsetMemory(len(s.passed), batchRows)+perSlot*(len(s.slots)+len(s.computed)))
}

// computerLongNeed declares what the holder of the turn may allocate to compute a long row.
func (s *selection) computerLongNeed() mem.Need {
	if s.view.plan == nil {
		return mem.Need{}
	}
	return s.view.plan.LongNeed()
}

// pending reports whether decoded rows are still to be computed. It is false for a nil computer.
func (c *computer) pending() bool { return c != nil && !c.Done() }

// forget drops all that refers to a long row. The computer may be nil.
func (c *computer) forget() {
	if c != nil {
		c.Forget()
		for _, values := range c.decoded.Cols {
			clear(values)
		}
		c.long = false
	}
}

// startComputing hands the decoded rows to the computer, if there is one.
func (d *batchDecoder) startComputing() {
	if c := d.computer; c != nil && !d.layout.opaque {
		c.decoded, d.rows = d.rows, row.Batch{}
		c.Start(&c.decoded, d.keys.format, c.filename)
	}
}

// compute gets the next rows that pass the filters, with their computed columns, or one that is at fault. They may be none.
func (d *batchDecoder) compute() error {
	c, s := d.computer, d.in.selection
	d.keys.reset()
	d.converter.reset()
	run, err := c.Next()
	if err != nil {
		return err
	}
	d.rows, d.next, d.fault, c.long = c.subset.Of(&c.decoded, run.Kept, c.cols, c.kinds), 0, run.Bad, run.Long
	switch {
	case errors.Is(run.Bad, compute.ErrTooLong):
		return d.where(0).Wrap(fmt.Errorf("what is computed from the row takes more than %s, the limit under this memory cap; raise -S",
			mem.FormatSize(int64(d.in.memory.maxRow))))
	case run.Bad != nil || len(run.Kept) == 0:
		return nil
	case run.Rows != nil:
		d.rows.Rows = run.Rows
	}
	for n, slot := range s.numbers {
		if s.computesNumbers(slot) {
			copy(d.numbers[n], run.Numbers(slot-len(s.slots)))
		}
	}
	for output, computed := range s.computed {
		slot := len(s.slots) + output
		values, kinds := run.Values(output)
		computed.nulls.Apply(values)
		c.cols[slot] = values
		if c.kinds != nil {
			c.kinds[slot] = kinds
		}
	}
	if run.Long {
		return d.beginLong()
	}
	return nil
}

// KeptShare returns the share of the chunk's rows so far that the filters have let pass.
func (c *Chunk) KeptShare() float64 {
	return 1 - float64(c.counts.Filtered)/float64(max(c.counts.Rows, 1))
}
