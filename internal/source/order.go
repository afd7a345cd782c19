package source

import (
	"bytes"
	"fmt"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/row"
)

// An Order is what the keys of consecutive rows are checked for.
type Order uint8

// The checks.
const (
	Unchecked Order = iota
	Ascending
	Strict // ascending, with no two equal
)

// follows reports whether a key may come after another.
func (o Order) follows(previous, key []byte) bool {
	order := bytes.Compare(previous, key)
	return order < 0 || order == 0 && o == Ascending
}

// A DisorderError is a row whose key is out of order. It is a job.ErrDisorder.
type DisorderError struct {
	Where Where
	Row   string // without its line end, and cut short if it is long
}

func (e *DisorderError) Error() string {
	return fmt.Sprintf("%s: disorder: %s", e.Where, escape.String(e.Row))
}

func (e *DisorderError) Unwrap() error { return job.ErrDisorder }

// A lastKey is a copy of the last key so far, if there was one.
type lastKey struct {
	key    []byte
	exists bool
}

func (l *lastKey) set(key []byte) { l.key, l.exists = append(l.key[:0], key...), true }

// An orderCheck is a chunk's part in checking that keys ascend. Until the chunk has the turn it
// cannot see the key before its first, so it keeps that one for then.
type orderCheck struct {
	last       lastKey // of the chunk, until it has the turn
	first      []byte
	firstRow   []byte
	firstPlace format.Place
	failure    error
}

func (o *orderCheck) begin() { o.last.exists, o.failure = false, nil }

// checkOrder returns the first of some decoded rows that is out of order, and ends the chunk there.
func (c *Chunk) checkOrder(from, to int) int {
	d, o, check := c.decoder, &c.order, c.in.selection.check
	keys, last := d.keys.lists[0][:to], &o.last
	if c.hasTurn {
		last = &c.queue.lastKey
	}
	i, previous := from, last.key
	if !last.exists {
		if !c.hasTurn {
			o.first, o.firstRow, o.firstPlace = append(o.first[:0], keys[i]...), d.original(d.rows.Ordinal(i)), d.place(i)
		}
		previous, last.exists = keys[i], true
		i++
	}
	for ; i < len(keys); i++ {
		if !check.follows(previous, keys[i]) {
			c.err = c.disorder(d.original(d.rows.Ordinal(i)), d.place(i))
			return i
		}
		previous = keys[i]
	}
	last.set(previous)
	return to
}

// checkFirstKey joins the chunk's keys so far to those before it, once it has the turn.
func (c *Chunk) checkFirstKey() error {
	o, before := &c.order, &c.queue.lastKey
	if !o.last.exists {
		return nil
	}
	if before.exists && !c.in.selection.check.follows(before.key, o.first) {
		return c.disorder(o.firstRow, o.firstPlace)
	}
	before.set(o.last.key)
	return nil
}

func (c *Chunk) disorder(line []byte, place format.Place) error {
	const shown = 1000 // bytes: a few lines of a terminal
	if c.layout.opaque {
		return &DisorderError{c.decoder.Where(place), "a stored key is below the one before it"}
	}
	return &DisorderError{c.decoder.Where(place), row.Shorten(c.layout.schema.Shown(line), shown)}
}
