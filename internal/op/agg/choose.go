package agg

import (
	"cmp"
	"encoding/binary"

	"github.com/xsort/xsort/internal/aggregate/groupsort"
	"github.com/xsort/xsort/internal/pipeline"
)

// A rowBatch is some whole rows, with the keys of their groups.
type rowBatch = pipeline.GroupBatch[wholeRows]

type wholeRows struct {
	texts  [][]byte
	orders [][]byte // their keys of --order-by, if the chooser sorts
	pos    []uint64 // only if the input order is restored
}

// A chooser is the pipeline.Reducer of whole rows. It writes a row as soon as it knows that the row is chosen,
// and holds those of the open group that may still be.
type chooser struct {
	choice   Choice
	n        int64
	sorts    bool // the rows of a group do not come in their order
	eager    bool // it may write before the group ends
	rowIsKey bool // so the rows need not be held
	out      *pipeline.RowOutlet

	seen        int64 // rows of the open group
	held, spare *groupsort.Sorter
	pos         [posSize]byte
}

func (r *rows) newChooser(role pipeline.Role, out *pipeline.RowOutlet, config groupsort.Config) *chooser {
	return &chooser{
		choice: r.choice, n: r.n, sorts: r.sortsGroups(), eager: role != pipeline.FirstGroup && !r.sortsGroups(),
		rowIsKey: r.rowIsKey, out: out, held: groupsort.New(config), spare: groupsort.New(config),
	}
}

func (c *chooser) Close() {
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

// wantsOnlyFirst reports whether no row after a group's first n can be chosen.
func (c *chooser) wantsOnlyFirst() bool { return c.choice == Unique || c.choice == Head && !c.sorts }

func (c *chooser) Whole(b *rowBatch, bounds []int) error {
	for i, start := range bounds[:len(bounds)-1] {
		end, key := bounds[i+1], b.Keys[start]
		if c.sorts && end-start > 1 {
			if err := cmp.Or(c.Extend(key, b, start, end), c.Finish(key)); err != nil {
				return err
			}
			continue
		}
		from, to := c.chosen(int64(end - start))
		for row := start + int(from); row < start+int(to); row++ {
			c.out.Add(key, b.Rows.texts[row], b.Rows.pos[row])
		}
	}
	return nil
}

func (c *chooser) Extend(key []byte, b *rowBatch, from, to int) error {
	count := int64(to - from)
	seen := c.seen + count
	switch {
	case c.wantsOnlyFirst():
		to = from + int(min(max(c.n-c.seen, 0), count))
	case c.choice == Tail && !c.sorts:
		from = to - int(min(c.n, count))
	}
	for row := from; row < to; row++ {
		var order []byte
		if c.sorts {
			order = b.Rows.orders[row]
		}
		if err := c.take(key, order, b.Rows.texts[row], b.Rows.pos[row]); err != nil {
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
	case c.seen > c.n && c.wantsOnlyFirst():
		return nil
	case c.eager && (c.choice == Head || c.choice == Repeated && c.seen > 1):
		err := c.writeHeld(key, 0, 1)
		c.out.Add(key, text, pos)
		return err
	case c.rowIsKey:
		text = nil
	}
	if !c.held.Fits(len(order) + posSize + len(text)) {
		if err := c.prune(); err != nil {
			return err
		}
	}
	binary.LittleEndian.PutUint64(c.pos[:], pos)
	return c.held.Add(order, c.pos[:], text)
}

// drainHeld visits the held rows from one place in their order up to another, and forgets them all.
func (c *chooser) drainHeld(from, to int64, visit func(order, payload []byte) error) error {
	if c.held.Len() == 0 {
		return nil
	}
	defer c.held.Reset()
	c.held.Sort()
	for i := int64(0); i < to && c.held.Next(); i++ {
		if i < from {
			continue
		}
		payload, err := c.held.Payload()
		if err != nil {
			return err
		}
		if err := visit(c.held.Key(), payload); err != nil {
			return err
		}
	}
	return c.held.Err()
}

// heldRow takes the payload of a held row apart.
func (c *chooser) heldRow(key, payload []byte) (text []byte, pos uint64) {
	if c.rowIsKey {
		return key, binary.LittleEndian.Uint64(payload)
	}
	return payload[posSize:], binary.LittleEndian.Uint64(payload)
}

func (c *chooser) writeHeld(key []byte, from, to int64) error {
	return c.drainHeld(from, to, func(_, payload []byte) error {
		text, pos := c.heldRow(key, payload)
		c.out.Add(key, text, pos)
		return nil
	})
}

// prune drops the held rows that cannot be chosen any more. It waits until they are a third of all, which keeps its work linear.
func (c *chooser) prune() error {
	held := c.held.Len()
	if c.choice != Head && c.choice != Tail || 3*(held-min(c.n, held)) < held || c.held.IsExternal() {
		return nil
	}
	from, to := c.chosen(held)
	err := c.drainHeld(from, to, func(order, payload []byte) error { return c.spare.Add(order, nil, payload) })
	c.held, c.spare = c.spare, c.held
	return err
}

func (c *chooser) Full() bool {
	if c.held.Len() == 0 || c.held.Fits(heldBatch) {
		return false
	}
	// Rows that fitted one sorter fit the other, so pruning does not fail here.
	return c.prune() != nil || !c.held.Fits(heldBatch)
}

func (c *chooser) Finish(key []byte) error {
	from, to := c.chosen(c.held.Len())
	if c.choice == Unique && c.seen > 1 {
		to = 0
	}
	c.seen = 0
	return c.writeHeld(key, from, to)
}

func (c *chooser) MoveTo(carry pipeline.Reducer[wholeRows], key []byte) error {
	to := carry.(*chooser)
	seen := to.seen + c.seen
	err := c.drainHeld(0, c.held.Len(), func(order, payload []byte) error {
		text, pos := c.heldRow(key, payload)
		return to.take(key, order, text, pos)
	})
	to.seen = seen
	c.seen = 0
	return err
}
