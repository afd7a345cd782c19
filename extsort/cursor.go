package extsort

import (
	"bytes"
	"errors"
	"iter"

	"github.com/xsort/xsort/internal/mergesort"
)

var errGroupOrder = errors.New("extsort: the group keys do not ascend; a group key must follow the sort's order, as the leading part of the sort key does")

// A cursor walks a sorted result, and finds where its groups start. It decodes a row only when its value is needed.
type cursor[T any] struct {
	rows   *mergesort.Iterator
	decode func() (*T, error)               // the current row, to memory that lasts until the next
	by     func(dst []byte, value T) []byte // nil if a group is the rows of one key

	value       *T // of the current row, or nil until it is needed
	startsGroup bool
	ended       bool
	err         error

	groupKey, nextKey []byte // what by gave for the current group, and for a row that may start the next
	groupCount        int64  // that have started
	unread            int64  // the number of the group whose sequence may be ranged over, or 0
}

func (c *cursor[T]) stop(err error) bool {
	c.ended, c.err = true, err
	return false
}

// next moves to the next row, and reports whether there is one.
func (c *cursor[T]) next() bool {
	if c.ended {
		return false
	}
	if !c.rows.Next() {
		return c.stop(c.rows.Err())
	}
	c.value = nil
	c.startsGroup = !c.rows.Same()
	if c.startsGroup && c.by != nil && !c.compareGroupKey() {
		return false
	}
	if c.startsGroup {
		c.groupCount++
	}
	return true
}

// compareGroupKey settles whether a row with a new sort key starts a group, and reports whether the cursor can go on.
func (c *cursor[T]) compareGroupKey() bool {
	if !c.load() {
		return false
	}
	c.nextKey = c.by(c.nextKey[:0], *c.value)
	switch order := bytes.Compare(c.nextKey, c.groupKey); {
	case order < 0:
		return c.stop(errGroupOrder)
	case order == 0 && c.groupCount > 0:
		c.startsGroup = false
	default:
		c.groupKey = append(c.groupKey[:0], c.nextKey...)
	}
	return true
}

// load sets value to that of the current row, and reports whether it could.
func (c *cursor[T]) load() bool {
	if c.value != nil {
		return true
	}
	var err error
	if c.value, err = c.decode(); err != nil {
		return c.stop(err)
	}
	return true
}

func (c *cursor[T]) all(yield func(T) bool) {
	for c.next() && c.load() && yield(*c.value) {
	}
}

func (c *cursor[T]) distinct(yield func(T) bool) {
	for c.next() {
		if c.startsGroup && !(c.load() && yield(*c.value)) {
			return
		}
	}
}

func (c *cursor[T]) groups(yield func(first T, values iter.Seq[T]) bool) {
	defer func() { c.unread = 0 }()
	for c.next(); !c.ended && c.load(); {
		group := c.groupCount
		c.unread = group
		if !yield(*c.value, func(yield func(T) bool) { c.readGroup(group, yield) }) {
			return
		}
		for c.groupCount == group && c.next() { // what the caller left
		}
	}
}

// readGroup starts on the group's first row, and stops at the latest on that of the next group.
// It loads that row too, since the caller may close the sort before the loop moves on.
func (c *cursor[T]) readGroup(group int64, yield func(T) bool) {
	if c.unread != group {
		panic("extsort: a group can be ranged over only once, and only before the next group")
	}
	c.unread = 0
	for yield(*c.value) && c.next() && c.load() && !c.startsGroup {
	}
}
