package pipeline

import (
	"cmp"
	"encoding/binary"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/turn"
)

// A RowOutlet is an Outlet that takes rows to the output, or else to a sort that puts them back in input order.
type RowOutlet struct {
	writer *sink.Writer

	builder *mergesort.Builder
	waiter  turn.Waiter
	buffer  mem.Buffer
	place   [8]byte
	err     error
}

// A Producer writes all rows of a job, to outlets that it makes: one for each worker, and one more.
type Producer func(newOutlet func() *RowOutlet) error

// WriteInTurn writes a producer's rows in the order of its turns.
func WriteInTurn(out *sink.Output, produce Producer) error {
	return produce(func() *RowOutlet { return &RowOutlet{writer: out.NewWriter()} })
}

// A Reorder is the stage that sorts rows by their place in the input.
type Reorder struct {
	// Config is that of the sort. It takes rows in the current phase.
	Config mergesort.Config
	// Phase is the one in which it merges them, and Out is written.
	Phase string
	Out   *sink.Output
	// LongRows has room for a long row from RowOutlet.Space, if that is used.
	LongRows *mem.Scope
}

// WriteInInputOrder writes a producer's rows in the order of their positions.
func (j *Job) WriteInInputOrder(r Reorder, produce Producer) error {
	r.Config.Workers++ // the carry has a builder too
	r.Config.RangeLimit = r.Out.BufferSize(j.Grant(r.Phase, Write))
	sorter, err := j.NewSorter(r.Config)
	if err != nil {
		return err
	}
	var builders []*mergesort.Builder
	err = produce(func() *RowOutlet {
		o := &RowOutlet{builder: sorter.NewBuilder()}
		o.buffer = mem.Buffer{Scope: r.LongRows, Permit: o.wait}
		builders = append(builders, o.builder)
		return o
	})
	if err != nil {
		return err
	}
	if err := closeBuilders(builders); err != nil {
		return err
	}
	if err := j.Enter(r.Phase, 0); err != nil {
		return err
	}
	return writePayloads(sorter, r.Out, r.Config.MergeWorkers)
}

func writePayloads(sorter *mergesort.Sorter, out *sink.Output, workers int) error {
	writers := make([]*sink.Writer, workers)
	for i := range writers {
		writers[i] = out.NewWriter()
	}
	return sorter.Merge(func(part *mergesort.Range) error {
		w := writers[part.Worker()]
		w.Begin(part)
		for i := range part.Len() {
			w.Add(nil, part.Payload(i))
		}
		return w.End()
	})
}

// Begin implements Outlet.
func (o *RowOutlet) Begin(w turn.Waiter) {
	o.waiter = w
	if o.writer != nil {
		o.writer.Begin(w)
	}
}

func (o *RowOutlet) wait() error {
	if o.waiter == nil {
		return nil
	}
	return o.waiter.Wait()
}

// End implements Outlet.
func (o *RowOutlet) End() error {
	if o.writer != nil {
		return o.writer.End()
	}
	return o.err
}

// Add adds a row, with its key for raw output, and its position in the input.
func (o *RowOutlet) Add(key, row []byte, pos uint64) {
	if o.writer != nil {
		o.writer.Add(key, row)
		return
	}
	// Seven bytes count 64 PiB, and the sort keeps so short a key in its entry.
	binary.BigEndian.PutUint64(o.place[:], pos)
	o.err = cmp.Or(o.err, o.builder.Add(o.place[1:], row))
}

// Space returns an empty slice with room for n bytes, to build a row in and pass to Commit.
func (o *RowOutlet) Space(n int) ([]byte, error) {
	if o.writer == nil {
		return o.buffer.Grow(o.buffer.Reset(), n)
	}
	space := o.writer.Space(n)
	return space, o.writer.Err()
}

// Commit is Add for a row that was appended to what Space returned.
func (o *RowOutlet) Commit(key, row []byte, pos uint64) {
	if o.writer != nil {
		o.writer.Commit(key, row)
		return
	}
	o.Add(key, row, pos)
	o.buffer.Reset()
}
