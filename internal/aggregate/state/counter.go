package state

import (
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
)

// A counter counts rows, values or numbers, or keeps the largest of a small measure of the numbers.
type counter struct {
	*part
	cells slab.Field[uint64]
}

// What the part "sign" keeps.
const (
	allPositive = iota
	someZero
	someNegative
)

func (c *counter) add(rows *Rows, from int, groups []uint32) {
	cells := c.cells
	switch c.kind {
	case rowCount:
		for _, g := range groups {
			*cells.At(g)++
		}
	case valueCount:
		for i, value := range rows.Values[c.columns[0]][from:][:len(groups)] {
			if value != nil {
				*cells.At(groups[i])++
			}
		}
	case numberCount:
		others := rows.Numbers[c.columns[len(c.columns)-1]][from:][:len(groups)]
		for i, n := range rows.Numbers[c.columns[0]][from:][:len(groups)] {
			if n.State != decimal.Null && others[i].State != decimal.Null {
				*cells.At(groups[i])++
			}
		}
	case mostDecimals:
		for i, n := range rows.Numbers[c.columns[0]][from:][:len(groups)] {
			*cells.At(groups[i]) = max(*cells.At(groups[i]), uint64(n.Scale))
		}
	case worstSign:
		for i, n := range rows.Numbers[c.columns[0]][from:][:len(groups)] {
			if n.State != decimal.Small || n.Coef <= 0 {
				*cells.At(groups[i]) = max(*cells.At(groups[i]), rows.sign(c.columns[0], from+i))
			}
		}
	}
}

func (c *counter) encode(dst []byte, group uint32) []byte {
	return appendUint(dst, *c.cells.At(group))
}

func (c *counter) merge(group uint32, r *reader) {
	cell := c.cells.At(group)
	if c.keepsLargest() {
		*cell = max(*cell, r.uint())
	} else {
		*cell += r.uint()
	}
	if *cell > c.most {
		r.fail()
	}
}

func (c *counter) keepsLargest() bool { return c.kind == mostDecimals || c.kind == worstSign }

func (c *counter) absorb(groups []uint32, other accumulator, from []uint32) {
	cells, others := c.cells, other.(*counter).cells
	if c.keepsLargest() {
		for i, g := range groups {
			*cells.At(g) = max(*cells.At(g), *others.At(from[i]))
		}
		return
	}
	for i, g := range groups {
		*cells.At(g) += *others.At(from[i])
	}
}

func (c *counter) size(uint32) int { return maxUintSize }
