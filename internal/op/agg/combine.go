package agg

import (
	"cmp"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/spool"
)

// A combiner is the pipeline.Reducer of results: it adds up each group's rows or states, and writes one row
// or the stored state. Its open group is its record 0.
type combiner struct {
	job      *results
	slab     *slab.Slab
	values   *slab.Slab // the carry's own, so that it can drain them; otherwise slab
	store    *state.Store
	finisher *state.Finisher // nil for the first group of a segment
	keys     *state.KeyReader
	out      *sink.Writer
	format   decimal.Format
	distrust bool // records from the sort may have been in a file
	damaged  bool // the open group has part of a record that was refused

	groups, zeros [slab.MaxStep]uint32
	buffer        mem.Buffer
}

// newGroupStream returns a stream of combiners, whose memory comes from env.
func (r *results) newGroupStream(env *job.Env, m combineMemory, distrust bool) (*pipeline.GroupStream[stateRows], error) {
	longRows, codec := env.Memory.Child("long rows", m.longRows), spool.NewCodec(env)
	newCombiner := func(role pipeline.Role, out *sink.Writer, permit func() error) (pipeline.Reducer[stateRows], error) {
		c := &combiner{job: r, out: out, format: r.assumed, distrust: distrust, buffer: mem.Buffer{Scope: longRows, Permit: permit}}
		room := m.inner
		if role == pipeline.CarriedGroup {
			room = m.carry
		}
		room.Env, room.LongRows, room.Codec, room.Permit = env, longRows, codec, permit
		if err := c.allocate(role, m, room); err != nil {
			return nil, err
		}
		c.store = r.layout.NewStore(c.slab, 0, c.values)
		if role != pipeline.FirstGroup {
			c.finisher, c.keys = r.layout.NewFinisher(r.style, room), r.layout.NewKeyReader(r.grouping)
		}
		return c, nil
	}
	return pipeline.NewGroupStream(pipeline.GroupConfig[stateRows, *sink.Writer]{
		Workers: m.workers, LongRows: longRows, NewOutlet: r.out.NewWriter, NewReducer: newCombiner,
	})
}

func (c *combiner) allocate(role pipeline.Role, m combineMemory, room state.Room) (err error) {
	layout, env := c.job.layout, room.Env
	if c.slab, err = slab.New(env.Memory, "groups", m.slab, layout.Width()); err != nil {
		return err
	}
	c.values = c.slab
	if role == pipeline.CarriedGroup {
		if layout.HasValueSets() {
			if c.values, err = slab.New(env.Memory, "a group's values", m.carriedValues, 0); err != nil {
				return err
			}
		}
		c.slab.OverflowInto(room.LongRows)
		c.values.OverflowInto(room.LongRows)
	}
	c.values.SetLimit(c.values.Size() - c.job.combineReserve())
	if env.RunLimit > 0 {
		c.values.SetLimit(int(env.RunLimit) + layout.Width())
	}
	return nil
}

func (c *combiner) Close() {
	if c.finisher != nil {
		c.finisher.Close()
	}
	if c.values != c.slab {
		c.values.Close()
	}
	c.slab.Close()
	c.buffer.Reset()
}

func (c *combiner) Full() bool { return c.slab.Full() }

func (c *combiner) reset() error {
	c.slab.Reset()
	c.values.Reset()
	return cmp.Or(c.slab.Err(), c.values.Err())
}

// follow takes up the decimal mark once a value has shown it, which happens at most once.
func (c *combiner) follow(format decimal.Format) {
	if format == c.format || format == c.job.assumed {
		return
	}
	c.format = format
	c.store.SetFormat(format)
	if c.finisher != nil {
		c.finisher.SetFormat(format)
		c.keys.SetFormat(format)
	}
}

// add adds row from+i of a batch to groups[i].
func (c *combiner) add(b *stateBatch, from int, groups []uint32) (err error) {
	switch rows := &b.Rows; {
	case rows.values != nil:
		c.follow(rows.values.Format)
		c.store.Add(rows.values, from, groups)
	case rows.stored == nil && !c.distrust:
		err = c.store.Merge(rows.records[from:from+len(groups)], groups)
	default:
		err = mergeStored(c.store, b, from, groups)
		c.damaged = c.damaged || err != nil
	}
	return cmp.Or(err, c.slab.Err(), c.values.Err())
}

func (c *combiner) Extend(_ []byte, b *stateBatch, from, to int) error {
	c.slab.Extend(1)
	if err := c.add(b, from, c.zeros[:to-from]); err != nil {
		return err
	}
	return c.makeRoom()
}

// makeRoom drains the values of the carry's group if they fill their slab.
func (c *combiner) makeRoom() error {
	if c.values == c.slab || !c.values.Full() {
		return nil
	}
	defer c.values.Reset()
	return c.finisher.Drain(c.store, 0)
}

func (c *combiner) MoveTo(carry pipeline.Reducer[stateRows], _ []byte) error {
	if c.damaged { // the job is failing, and Merge would trust the state
		return nil
	}
	to := carry.(*combiner)
	to.slab.Extend(1)
	to.follow(c.format)
	err := c.store.Split(0, &c.buffer, func(record []byte) error {
		return cmp.Or(to.store.Merge([][]byte{record}, to.zeros[:1]), to.slab.Err(), to.values.Err(), to.makeRoom())
	})
	return cmp.Or(err, c.reset())
}

func (c *combiner) Finish(key []byte) error {
	c.slab.Extend(1)
	err := c.write(key, 0)
	c.finisher.Release()
	return cmp.Or(err, c.reset())
}

func (c *combiner) Whole(b *stateBatch, bounds []int) error {
	step := b.Rows.step(c.slab)
	for len(bounds) > 1 {
		n := min(len(bounds)-1, step)
		groups := c.numberGroups(bounds[:n+1])
		c.slab.Extend(n)
		err := c.add(b, bounds[0], groups)
		for group := 0; group < n && err == nil; group++ {
			err = c.write(b.Keys[bounds[group]], uint32(group))
		}
		c.finisher.Release()
		if err := cmp.Or(err, c.reset(), c.out.Err()); err != nil {
			return err
		}
		bounds = bounds[n:]
	}
	return nil
}

// numberGroups returns the group of each row between the first and the last bound. A running sum over marks
// at the bounds takes no branch that depends on the groups' sizes.
func (c *combiner) numberGroups(bounds []int) []uint32 {
	first, last := bounds[0], len(bounds)-1
	groups := c.groups[:bounds[last]-first]
	clear(groups)
	for _, start := range bounds[1:last] {
		groups[start-first] = 1
	}
	for i := 1; i < len(groups); i++ {
		groups[i] += groups[i-1]
	}
	return groups
}

func (c *combiner) write(key []byte, group uint32) error {
	o := &c.job.options
	if err := c.store.CheckOrder(group); err != nil {
		return err
	}
	if o.Partial {
		return c.finisher.Records(c.store, group, func(record []byte) error {
			c.out.Add(key, record)
			return c.out.Err()
		})
	}
	if (o.Choice == Repeated || o.Choice == Unique) && (c.store.Count(group) > 1) != (o.Choice == Repeated) {
		return nil
	}
	if c.job.onlyKeys {
		c.out.Add(key, key)
		return nil
	}
	values, kinds, err := c.keys.Read(key, c.store, group)
	if err != nil {
		return err
	}
	row, err := c.finisher.Row(c.store, group, values, kinds)
	if err != nil {
		return err
	}
	if c.job.style.Schema.Dialect.Format == text.Lines {
		row = row[:len(row)-1] // the output adds the line end
	}
	c.out.Add(key, row)
	return nil
}
