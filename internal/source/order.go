package source

import (
	"bytes"

	"github.com/xsort/xsort/internal/row"
)

// An orderCheck is a chunk's part in checking that keys ascend. Until the chunk has the turn it
// cannot see the key before its first, so it keeps that one for then.
type orderCheck struct {
	started     bool
	first, last []byte
	firstRow    []byte
	firstAt     int64
	failure     error
}

func (o *orderCheck) begin() { o.started, o.failure = false, nil }

// follows reports whether a key may come after another.
func (o Order) follows(previous, key []byte) bool {
	return bytes.Compare(previous, key) < 2-int(o)
}

// checkOrder returns the first of the rows that is out of order, and ends the chunk there.
func (c *Chunk) checkOrder(from, to int) int {
	keys, o, check := c.keys[0][:to], &c.order, c.in.check
	last, started := &o.last, &o.started
	if c.hasTurn {
		last, started = &c.lane.lastKey, &c.lane.hasKey
	}
	i, previous := from, *last
	if !*started {
		if !c.hasTurn {
			o.first, o.firstRow, o.firstAt = append(o.first[:0], keys[i]...), c.scanned.Rows[i], c.locate(i)
		}
		i, previous, *started = i+1, keys[i], true
	}
	for ; i < len(keys); i++ {
		if !check.follows(previous, keys[i]) {
			c.err = c.disorder(c.scanned.Rows[i], c.locate(i))
			return i
		}
		previous = keys[i]
	}
	*last = append((*last)[:0], previous...)
	return to
}

// checkFirstKey joins the chunk's keys so far to those before it, once it has the turn.
func (c *Chunk) checkFirstKey() error {
	o, l := &c.order, c.lane
	if !o.started {
		return nil
	}
	if l.hasKey && !c.in.check.follows(l.lastKey, o.first) {
		return c.disorder(o.firstRow, o.firstAt)
	}
	l.lastKey, l.hasKey = append(l.lastKey[:0], o.last...), true
	return nil
}

func (c *Chunk) disorder(line []byte, at int64) error {
	const shown = 1000
	if c.layout.opaque {
		return &DisorderError{c.where(at), "a stored key is below the one before it"}
	}
	return &DisorderError{c.where(at), row.Shorten(c.layout.schema.Dialect.Body(line), shown)}
}
