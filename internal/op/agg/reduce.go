package agg

import (
	"cmp"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/op/agg/state"
	"github.com/xsort/xsort/internal/sink"
)

// A combiner is the reducer of results. Its open group is its record 0.
type combiner struct {
	job      *results
	slab     *slab.Slab
	values   *slab.Slab // the carry's own, so that it can drain them; otherwise slab
	store    *state.Store
	finisher *state.Finisher
	keys     *state.KeyReader
	out      *sink.Writer
	format   decimal.Format
	distrust bool
	damaged  bool // the open group has part of a record that was refused

	groups, zeros [slab.MaxStep]uint32
	buffer        slab.Buffer
}

func (r *results) newStream(m reduceMemory) (*stream, error) {
	return newStream(r.env, r.out.NewWriter, func(role role, out *sink.Writer, permit func() error) (_ reducer, err error) {
		c := &combiner{job: r, out: out, format: r.assumed, distrust: m.distrust, buffer: slab.Buffer{Arena: r.env.Memory, Permit: permit}}
		if c.slab, err = slab.New(r.env.Memory, "groups", m.lane, r.layout.Width()); err != nil {
			return c, err
		}
		c.values = c.slab
		room := m.inner
		if role == carryGroup && r.layout.ValueSets() > 0 {
			if c.values, err = slab.New(r.env.Memory, "a group's values", m.carryValues, 0); err != nil {
				return c, err
			}
			room = m.carry
			c.values.SetLimit(max(m.carryValues-2*text.BatchBytes, m.carryValues/2))
		} else {
			c.slab.SetLimit(m.lane - 2*text.BatchBytes)
		}
		if r.env.RunLimit > 0 {
			c.values.SetLimit(int(r.env.RunLimit) + r.layout.Width())
		}
		c.store = r.layout.NewStore(c.slab, 0, c.values)
		if room.Permit = permit; role != firstGroup {
			c.finisher, c.keys = r.layout.NewFinisher(r.env, r.style, room), r.layout.NewKeyReader(r.grouping)
		}
		return c, nil
	})
}

func (c *combiner) close() {
	if c.finisher != nil {
		c.finisher.Close()
	}
	if c.values != c.slab {
		c.values.Close()
	}
	c.slab.Close()
	c.buffer.Start()
}

func (c *combiner) full() bool { return c.slab.Full() }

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
	if c.store.SetFormat(format); c.finisher != nil {
		c.finisher.SetFormat(format)
		c.keys.SetFormat(format)
	}
}

// add adds row from+i of a batch to groups[i].
func (c *combiner) add(b *batch, from int, groups []uint32) error {
	switch {
	case b.rows != nil:
		c.follow(b.rows.Format)
		c.store.Add(b.rows, from, groups)
		return nil
	case b.stored == nil && !c.distrust:
		return c.store.Merge(b.records[from:from+len(groups)], groups)
	}
	err := mergeStored(c.store, b, from, groups)
	c.damaged = c.damaged || err != nil
	return err
}

// mergeStored adds records that have been in a file. Those of an input take its place in the order.
func mergeStored(store *state.Store, b *batch, from int, groups []uint32) error {
	for i, group := range groups {
		var pos uint64
		if b.stored != nil {
			pos = b.stored.Pos(from + i)
		}
		if err := store.MergeStored(b.records[from+i], group, pos, b.wait); err != nil && b.stored != nil {
			return cmp.Or(b.wait(), b.stored.Errorf(from+i, "%w", err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *combiner) extend(_ []byte, b *batch, from, to int) error {
	c.slab.Extend(1)
	if err := c.add(b, from, c.zeros[:to-from]); err != nil {
		return err
	}
	return c.relieve()
}

// relieve makes room for more values of the carry's group.
func (c *combiner) relieve() error {
	err := cmp.Or(c.slab.Err(), c.values.Err())
	if err != nil || c.values == c.slab || !c.values.Full() {
		return err
	}
	err = c.finisher.Drain(c.store, 0)
	c.values.Reset()
	return err
}

func (c *combiner) moveTo(carry reducer, _ []byte) error {
	if c.damaged { // the job is failing, and Merge would trust the state
		return nil
	}
	to := carry.(*combiner)
	to.slab.Extend(1)
	to.follow(c.format)
	err := c.store.Split(0, &c.buffer, func(record []byte) error {
		return cmp.Or(to.store.Merge([][]byte{record}, to.zeros[:1]), to.relieve())
	})
	return cmp.Or(err, c.reset())
}

func (c *combiner) finish(key []byte) error {
	c.slab.Extend(1)
	err := c.write(key, 0)
	c.finisher.Release()
	return cmp.Or(err, c.reset())
}

func (c *combiner) whole(b *batch, bounds []int) error {
	step := c.slab.Step()
	for len(bounds) > 1 {
		n := min(len(bounds)-1, step)
		from, to := bounds[0], bounds[n]
		// A row's group is the number of bounds up to it.
		groups := c.groups[:to-from]
		clear(groups)
		for _, start := range bounds[1:n] {
			groups[start-from] = 1
		}
		for i := 1; i < len(groups); i++ {
			groups[i] += groups[i-1]
		}
		c.slab.Extend(n)
		err := c.add(b, from, groups)
		for group := 0; group < n && err == nil; group++ {
			err = c.write(b.keys[bounds[group]], uint32(group))
		}
		c.finisher.Release()
		if err = cmp.Or(err, c.reset(), c.out.Err()); err != nil {
			return err
		}
		bounds = bounds[n:]
	}
	return nil
}

func (c *combiner) write(key []byte, group uint32) error {
	o := &c.job.options
	if o.Partial {
		return c.finisher.Records(c.store, group, func(record []byte) error {
			c.out.Add(key, record)
			return c.out.Err()
		})
	}
	if o.Choice != NoRows && (c.store.Count(group) > 1) != (o.Choice == Repeated) {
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
	if d := &c.job.style.Schema.Dialect; d.Format == text.Lines {
		row = row[:len(row)-1] // the output adds the line end
	}
	c.out.Add(key, row)
	return nil
}
