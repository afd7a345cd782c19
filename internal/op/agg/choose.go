package agg

import (
	"cmp"
	"encoding/binary"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/op/agg/groupsort"
)

// A chooser is the reducer of whole rows. It writes a row as soon as it knows that the row is chosen,
// and holds those of the open group that may still be.
type chooser struct {
	choice Choice
	n      int64
	sorts  bool // the rows of a group do not come in their order
	eager  bool // it may write before the group ends
	out    *rowOutlet

	seen        int64 // rows of the open group
	held, spare *groupsort.Sorter
	place       [posSize]byte
}

func (r *rows) newChooser(role role, out *rowOutlet, config groupsort.Config) *chooser {
	c := &chooser{choice: r.choice, n: r.n, sorts: r.streams && len(r.orderBy) > 0, out: out}
	c.eager = role != firstGroup && !c.sorts
	c.held, c.spare = groupsort.New(config), groupsort.New(config)
	return c
}

func (c *chooser) close() {
	c.held.Close()
	c.spare.Close()
}

// chosen returns which of a group's rows, once they are in order, are chosen.
func (c *chooser) chosen(rows int64) (from, to int64) {
	switch {
	case c.choice == Head:
		return 0, min(c.n, rows)
	case c.choice == Tail:
		return max(rows-c.n, 0), rows
	case (rows > 1) == (c.choice == Repeated):
		return 0, rows
	}
	return 0, 0
}

func (c *chooser) whole(b *batch, bounds []int) error {
	for i, start := range bounds[:len(bounds)-1] {
		end, key := bounds[i+1], b.keys[start]
		if c.sorts && end-start > 1 {
			if err := cmp.Or(c.extend(key, b, start, end), c.finish(key)); err != nil {
				return err
			}
			continue
		}
		from, to := c.chosen(int64(end - start))
		for row := start + int(from); row < start+int(to); row++ {
			c.out.add(key, b.texts[row], b.pos[row])
		}
	}
	return nil
}

func (c *chooser) extend(key []byte, b *batch, from, to int) error {
	seen := c.seen + int64(to-from)
	switch {
	case c.choice == Unique || c.choice == Head && !c.sorts:
		to = from + int(clamp(c.n-c.seen, 0, int64(to-from)))
	case c.choice == Tail && !c.sorts:
		from = to - int(min(c.n, int64(to-from)))
	}
	for row := from; row < to; row++ {
		var order []byte
		if c.sorts {
			order = b.orders[row]
		}
		if err := c.take(key, order, b.texts[row], b.pos[row]); err != nil {
			return err
		}
	}
	c.seen = seen
	return nil
}

// take adds one row to the open group.
func (c *chooser) take(key, order, text []byte, pos uint64) error {
	c.seen++
	switch {
	case c.seen > c.n && (c.choice == Unique || c.choice == Head && !c.sorts):
		return nil
	case c.eager && (c.choice == Head || c.choice == Repeated && c.seen > 1):
		err := c.release(key, 0, 1)
		c.out.add(key, text, pos)
		return err
	}
	if !c.held.Fits(len(order) + posSize + len(text)) {
		if err := c.prune(); err != nil {
			return err
		}
	}
	binary.LittleEndian.PutUint64(c.place[:], pos)
	return c.held.Add(order, c.place[:], text)
}

// each visits the held rows from one place in their order to another, and forgets them all.
func (c *chooser) each(from, to int64, visit func(order, payload []byte) error) error {
	if c.held.Len() == 0 {
		return nil
	}
	defer c.held.Reset()
	c.held.Sort()
	for i := int64(0); i < to && c.held.Next(); i++ {
		if i >= from {
			if err := visit(c.held.Entry()); err != nil {
				return err
			}
		}
	}
	return c.held.Err()
}

func (c *chooser) release(key []byte, from, to int64) error {
	return c.each(from, to, func(_, payload []byte) error {
		c.out.add(key, payload[posSize:], binary.LittleEndian.Uint64(payload))
		return nil
	})
}

// prune drops the held rows that cannot be chosen any more, if they are a good part of all.
func (c *chooser) prune() error {
	held := c.held.Len()
	if c.choice != Head && c.choice != Tail || held-c.n < (held+2)/3 || c.held.Overflowed() {
		return nil
	}
	from, to := c.chosen(held)
	err := c.each(from, to, func(order, payload []byte) error { return c.spare.Add(order, nil, payload) })
	c.held, c.spare = c.spare, c.held
	return err
}

func (c *chooser) full() bool {
	return c.held.Len() > 0 && !c.held.Fits(text.BatchBytes+text.BatchBytes/2) && (c.prune() != nil || !c.held.Fits(text.BatchBytes+text.BatchBytes/2))
}

func (c *chooser) finish(key []byte) error {
	from, to := c.chosen(c.held.Len())
	if c.choice == Unique && c.seen > 1 {
		to = 0
	}
	c.seen = 0
	return c.release(key, from, to)
}

func (c *chooser) moveTo(carry reducer, key []byte) error {
	to := carry.(*chooser)
	seen := to.seen + c.seen
	err := c.each(0, c.held.Len(), func(order, payload []byte) error {
		return to.take(key, order, payload[posSize:], binary.LittleEndian.Uint64(payload))
	})
	to.seen, c.seen = seen, 0
	return err
}
