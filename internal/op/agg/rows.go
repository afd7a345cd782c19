package agg

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/groupsort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/op/agg/state"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// rows is a job that writes some of each group's rows.
type rows struct {
	*Job
	grouping state.Grouping
	orderBy  []key.Spec
	choice   Choice // never Distinct, which is a Head of 1
	n        int64

	keyed    bool // Batch.Keys[0] starts with the group's key; else all rows are one group
	rowIsKey bool // the rows are lines, and their own keys
	reorders bool // a second sort puts the chosen rows back in input order
}

func (j *Job) planRows() (_ *rows, err error) {
	o := &j.options
	r := &rows{Job: j, choice: o.Choice, n: o.N, keyed: len(o.By) > 0 || o.rowIsKey()}
	if r.choice != Head && r.choice != Tail {
		r.n = 1
	}
	if r.choice == Distinct {
		r.choice = Head
	}
	if r.grouping, err = j.grouping(); err != nil {
		return nil, err
	}
	if r.orderBy, err = j.resolveAll(o.OrderBy); err != nil {
		return nil, err
	}
	r.rowIsKey = r.grouping.RowIsKey && !r.grouping.JSON
	j.streams = o.Sorted || !j.keepsRuns() && !r.keyed
	request := source.Request{Ordered: r.orderBy, LateMark: j.lateMark()}
	if r.choice == Head {
		request.Use = guard.TakesFirst
	} else if r.choice == Tail {
		request.Use = guard.TakesLast
	}
	switch {
	case !j.streams:
		specs := slices.Concat(j.keyRequest(r.grouping), r.orderBy)
		if request.Keys = [][]key.Spec{specs}; len(specs) > 0 && j.recordsOrder(specs) {
			request.Check = source.Ascending
		}
		if !r.keyed && len(r.orderBy) == 0 {
			request.Keys = nil
		}
		if len(r.orderBy) > 0 {
			group := key.NewEncoder(r.grouping.Specs, j.in.Schema().Numbers, j.env.MaxRow())
			request.Group = func(k []byte) []byte { return k[:min(len(k), group.Len(k))] }
		}
	case r.keyed:
		request.Keys, request.Check = [][]key.Spec{j.keyRequest(r.grouping)}, source.Ascending
		fallthrough
	default:
		if len(r.orderBy) > 0 {
			request.Keys = append(request.Keys, r.orderBy)
		}
	}
	if err := j.in.Select(request); err != nil {
		return nil, err
	}
	inOrder := j.streams && len(r.orderBy) == 0
	r.reorders = o.KeepOrder && !inOrder

	schema := j.in.Schema()
	if r.keyed && len(r.orderBy) == 0 && !r.reorders {
		schema.Order, schema.Unique = j.in.Order(), r.n == 1 && r.choice != Repeated
		o.Output.RowIsKey = r.rowIsKey
	}
	j.out, err = sink.Create(j.env, o.Output, schema)
	return r, err
}

// presorted reports whether the input is a raw file in the order of the sort that the job would do.
func (r *rows) presorted() bool { return !r.streams && r.keyed && r.recordsOrder(nil) }

func (r *rows) stages() []job.Stage {
	sorts := !r.streams && !r.presorted()
	m := r.planMemory(sorts)
	by := r.describeKey(r.grouping)
	if len(r.orderBy) > 0 {
		by += ", then by " + joinSpecs(r.orderBy)
	}
	chosen := [...]string{Head: fmt.Sprint("the first ", r.n), Tail: fmt.Sprint("the last ", r.n), Repeated: "the repeated rows", Unique: "the only row"}[r.choice]
	choose := job.Stage{Name: "choose", Kind: job.SemiBlocking, Detail: chosen + " of each group", Memory: m.choose}
	sort, reorder := r.expectedPlans(m)
	var stages []job.Stage
	if sorts {
		if r.filters() {
			stages = append(stages, job.Stage{Name: "filter", Kind: job.Streaming, Detail: "drop rows that cannot be chosen", Memory: int64(m.table * r.env.Workers)})
		}
		stages = append(stages, job.Stage{Name: "sort", Kind: job.FullBlocking, Detail: by, Memory: m.sort, Sort: &sort})
	} else {
		choose.Detail += ", " + by
	}
	if stages = append(stages, choose); r.reorders {
		stages = append(stages, job.Stage{Name: "reorder", Kind: job.FullBlocking, Detail: "the chosen rows, by place in the input",
			Memory: m.reorder, Sort: &reorder})
	}
	return stages
}

func (r *rows) reorderConfig(m rowMemory) mergesort.Config {
	config := r.env.SortConfig(m.reorder)
	config.Workers++ // the carry has a builder too
	config.InputSize = r.in.TextSize()
	config.MergeMemory = m.all
	return config
}

func (r *rows) run() error {
	presorted := r.presorted()
	m := r.planMemory(!r.streams && !presorted)
	if r.streams || presorted {
		return r.choose(m, func(s *stream) error {
			r.env.Meter.Begin("read and choose", r.in.Size())
			splitters := r.newSplitters()
			err := s.fromInput(r.in, func(worker int, from *source.Batch, b *batch) error {
				splitters[worker].fromInput(from, b)
				return nil
			})
			if err == nil {
				err = r.in.Finish()
			}
			r.in.Close()
			return err
		})
	}
	sorter, err := r.newSort(r.sortConfig(m))
	if err != nil {
		return err
	}
	defer sorter.close()
	if err := r.sort(sorter, m); err != nil {
		return err
	}
	if err := sorter.grantAllBut(m.choose + m.reorder); err != nil {
		return err
	}
	return r.choose(m, func(s *stream) error {
		defer sorter.close()
		splitters := r.newSplitters()
		return s.fromMerge(sorter.Sorter, func(worker int, keys, payloads [][]byte, b *batch) { splitters[worker].fromSort(keys, payloads, b) })
	})
}

// choose runs the stream that feed fills, and then restores the input order if that is wanted.
func (r *rows) choose(m rowMemory, feed func(*stream) error) (err error) {
	var reorder *budgetedSort
	var outlets []*rowOutlet
	if r.reorders {
		if reorder, err = r.newSort(r.reorderConfig(m)); err != nil {
			return err
		}
		defer reorder.close()
	}
	newOutlet := func() *rowOutlet {
		o := &rowOutlet{writer: r.out.NewWriter()}
		if outlets = append(outlets, o); reorder != nil {
			o.builder = reorder.NewBuilder()
		}
		return o
	}
	s, err := newStream(r.env, newOutlet, func(role role, out *rowOutlet, permit func() error) (reducer, error) {
		config := groupsort.Config{Env: r.env, Size: m.lane, Long: r.env.MaxRow() + 2*posSize, Longest: r.env.MaxRow(), SortMemory: max(m.group, mergesort.MinMemory), Permit: permit}
		if role == carryGroup {
			config.Size, config.Limit = m.carry, r.env.RunLimit
		}
		return r.newChooser(role, out, config), nil
	})
	if err != nil {
		return err
	}
	if err = feed(s); err == nil {
		err = s.end()
	}
	if s.close(); err != nil || reorder == nil {
		return err
	}
	for _, o := range outlets {
		err = cmp.Or(err, o.builder.Close())
	}
	if err = cmp.Or(err, reorder.grantAllBut(0)); err != nil {
		return err
	}
	return reorder.Merge(func(part *mergesort.Range) error {
		w := outlets[part.Worker()].writer
		w.Begin(part)
		for i := range part.Len() {
			w.Add(nil, part.Payload(i))
		}
		return w.End()
	})
}

// A rowOutlet takes chosen rows to the output, or to the sort by position.
type rowOutlet struct {
	writer  *sink.Writer
	builder *mergesort.Builder
	place   [8]byte
	err     error
}

func (o *rowOutlet) Begin(w turn.Waiter) { o.writer.Begin(w) }
func (o *rowOutlet) End() error          { return cmp.Or(o.err, o.writer.End()) }

func (o *rowOutlet) add(key, row []byte, pos uint64) {
	if o.builder == nil {
		o.writer.Add(key, row)
	} else if o.err == nil {
		// Seven bytes count 64 PiB, and sort without a second look.
		binary.BigEndian.PutUint64(o.place[:], pos)
		o.err = o.builder.Add(o.place[1:], row)
	}
}

// A splitter takes apart the rows that one worker gets.
type splitter struct {
	*rows
	group               *key.Encoder
	keys, texts, noKeys [slab.MaxStep][]byte
	pos                 []uint64
}

func (r *rows) newSplitters() []splitter {
	splitters := make([]splitter, r.env.Workers)
	for i := range splitters {
		splitters[i] = splitter{rows: r, group: key.NewEncoder(r.grouping.Specs, r.in.Schema().Numbers, 0), pos: make([]uint64, slab.MaxStep)}
	}
	return splitters
}

// sortKeysOf returns the keys by which a job that does not stream orders a batch.
func (s *splitter) sortKeysOf(b *source.Batch) [][]byte {
	if s.keyed || len(s.orderBy) > 0 {
		return b.Keys[0]
	}
	return s.noKeys[:b.Len()]
}

// groupKeys cuts the keys of a sort to those of the groups.
func (s *splitter) groupKeys(keys [][]byte) [][]byte {
	if len(s.orderBy) == 0 {
		return keys
	}
	for i, k := range keys {
		s.keys[i] = k[:s.group.Len(k)]
	}
	return s.keys[:len(keys)]
}

func (s *splitter) fromInput(from *source.Batch, b *batch) {
	b.texts, b.keys, b.orders = from.Rows, s.noKeys[:from.Len()], nil
	switch {
	case !s.streams:
		b.keys = s.groupKeys(from.Keys[0])
	case s.keyed:
		b.keys = from.Keys[0]
	}
	if s.streams && len(s.orderBy) > 0 {
		b.orders = from.Keys[len(from.Keys)-1]
	}
	if b.pos = s.pos; s.reorders {
		b.pos = positions(s.pos, from)
	}
}

// posSize is the bytes of a position at the front of a payload.
const posSize = 8

func (s *splitter) fromSort(keys, payloads [][]byte, b *batch) {
	b.keys, b.texts, b.pos = s.groupKeys(keys), payloads, s.pos
	if s.reorders {
		for i, payload := range payloads {
			s.pos[i], s.texts[i] = binary.LittleEndian.Uint64(payload), payload[posSize:]
		}
		b.texts = s.texts[:len(keys)]
	}
	if s.rowIsKey {
		b.texts = keys
	}
}
