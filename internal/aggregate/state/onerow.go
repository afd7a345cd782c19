package state

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/decimal"
)

// Where no table pays, each row becomes a record. This file writes the usual ones straight from the rows, as
// add and then encode would. Each encodeRows reports whether it could.

// EncodeRows sets records[i] to the state of row from+i alone, unless some row or part is not of the usual kind.
// They are valid until the next call. It takes at most a step of rows, and does not change the store.
func (e *BatchEncoder) EncodeRows(s *Store, rows *Rows, from int, records [][]byte) bool {
	at := e.begin(s.layout, len(records))
	for _, a := range s.parts {
		if !a.encodeRows(e.buf, at, rows, from) {
			return false
		}
	}
	e.end(records)
	return true
}

func (c *counter) encodeRows(buf []byte, at []int, rows *Rows, from int) bool {
	const zero, one = 0, 1 << 3 // as putUint writes them
	put := func(i int, counts bool) {
		count := byte(zero)
		if counts {
			count = one
		}
		buf[at[i]] = count
		at[i]++
	}
	switch c.kind {
	case rowCount:
		for i := range at {
			put(i, true)
		}
	case valueCount:
		for i, value := range rows.Values[c.columns[0]][from:][:len(at)] {
			put(i, value != nil)
		}
	case numberCount:
		others := rows.Numbers[c.columns[len(c.columns)-1]][from:][:len(at)]
		for i, n := range rows.Numbers[c.columns[0]][from:][:len(at)] {
			put(i, n.State != decimal.Null && others[i].State != decimal.Null)
		}
	default:
		return false
	}
	return true
}

func (a *adder) encodeRows(buf []byte, at []int, rows *Rows, from int) bool {
	if a.kind != productSum || len(a.columns) > 1 || a.partner >= 0 {
		return false
	}
	for i, n := range rows.Numbers[a.columns[0]][from:][:len(at)] {
		switch coef := zigzag(n.Coef); {
		case n.State == decimal.Small && coef <= maxUint && n.Scale < shortScale:
			buf[at[i]] = byte(n.Scale+1) << 4
			at[i] = putUint(buf, at[i]+1, coef)
		case n.State == decimal.Null:
			buf[at[i]] = 0
			at[i]++
		default:
			return false
		}
	}
	return true
}

// shortScale bounds the scales with which the head of a sum takes one byte.
const shortScale = 15

func (p *extremum) encodeRows(buf []byte, at []int, rows *Rows, from int) bool {
	if len(p.columns) > 1 || p.spec.Trim {
		return false
	}
	kinds, pos := rows.kinds(p.columns[0], from)[:len(at)], rows.Pos[from:][:len(at)]
	for i, value := range rows.Values[p.columns[0]][from:][:len(at)] {
		switch {
		case value == nil:
			buf[at[i]] = 0
			at[i]++
			continue
		case len(value) > len(heldText{}):
			return false
		}
		start := putUint(buf, at[i], uint64(len(value))<<3|uint64(kinds[i]+1))
		if cap(value) >= len(heldText{}) {
			*(*heldText)(buf[start:]) = heldText(value[:len(heldText{})])
		} else {
			copy(buf[start:], value)
		}
		at[i] = putUint(buf, start+len(value), pos[i])
	}
	return true
}

func (v *valueSet) encodeRows(buf []byte, at []int, rows *Rows, from int) bool {
	put := func(i int, lo, hi uint64, n int) {
		piece := buf[at[i]:][:1+shortEntry]
		piece[0] = byte(n) << 3
		binary.LittleEndian.PutUint64(piece[1:], lo)
		binary.LittleEndian.PutUint64(piece[9:], hi)
		at[i] += 1 + n
	}
	if v.kind == numberSet {
		for i, n := range rows.Numbers[v.columns[0]][from:][:len(at)] {
			switch {
			case hasShortEntry(n):
				lo, hi, size := shortNumberEntry(n)
				put(i, lo, hi, size)
			case n.State == decimal.Null:
				put(i, 0, 0, 0)
			default:
				return false
			}
		}
		return true
	}
	if !v.takesPlainText(rows) {
		return false
	}
	for i, value := range rows.Values[v.columns[0]][from:][:len(at)] {
		switch {
		case isShortText(value):
			lo, hi, size := shortTextEntry(value)
			put(i, lo, hi, size)
		case value == nil:
			put(i, 0, 0, 0)
		default:
			return false
		}
	}
	return true
}
