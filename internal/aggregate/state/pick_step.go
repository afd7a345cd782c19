package state

import (
	"encoding/binary"
	"math"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/swar"
)

// offerAll offers candidate i to groups[i]. Loops for the usual rows settle most, and leave the rest to offerRow.
func (p *extremum) offerAll(c *candidates, groups []uint32) {
	ordered, text := !p.store.layout.unordered, p.ranking == byValue && !p.class.holdsNumbers() && !p.spec.Trim
	for i := 0; i < len(groups); i++ {
		switch {
		case p.ranking == byBytes, p.ranking == byKey, text:
			i = p.skipLosingBytes(c, i, groups)
		case p.ranking == byValue && ordered:
			i = p.skipLosingNumbers(c, p.offerShort(c, i, groups), groups)
		case p.ranking == byPosition && ordered && !p.spec.Trim:
			i = p.offerByPosition(c, i, groups)
		}
		if i < len(groups) {
			p.offerRow(c, i, groups[i])
		}
	}
}

// offerByPosition is offer for first and last. It starts at row i, and returns the first row that wins with a long text.
func (p *extremum) offerByPosition(c *candidates, i int, groups []uint32) int {
	choices, takesLast := p.choices, p.sign > 0
	texts, pos, kinds := c.by[:len(groups)], c.pos[:len(groups)], c.kinds[:len(groups)]
	for ; i < len(groups); i++ {
		by, held := texts[i], choices.At(groups[i])
		if by == nil || !held.by.null() && (pos[i] == held.pos || pos[i] > held.pos != takesLast) {
			continue
		}
		if len(by) > maxInPlace || cap(by) < len(heldText{}) || held.by[stateByte] == outside {
			break
		}
		held.pos, held.by = pos[i], heldText(by[:len(heldText{})])
		held.by[kindByte], held.by[stateByte] = byte(kinds[i]), byte(len(by)+1)
	}
	return i
}

// skipLosingBytes returns the first row from i on that does not lose by its first eight bytes, as nearly all of a large group do.
func (p *extremum) skipLosingBytes(c *candidates, i int, groups []uint32) int {
	list, flip := c.by, uint64(int64(p.sign)>>1)
	if p.ranking == byKey {
		list = c.keys
	}
	for ; i < len(groups); i++ {
		held := &p.choices.At(groups[i]).by
		if held.null() || c.numbers != nil && c.numbers[i].State != decimal.Null {
			break
		}
		if p.ranking == byKey {
			held = p.keys.At(groups[i])
		}
		own := swar.Load(list[i])
		front, mask := held.front()
		if own&mask == front {
			front = swar.Load(held.get(p.store.slab))
		}
		if own^flip >= front^flip {
			break
		}
	}
	return i
}

// skipLosingNumbers is skipLosingBytes for short numbers of any scales, which it compares as floats.
func (p *extremum) skipLosingNumbers(c *candidates, i int, groups []uint32) int {
	const margin = 1e-12 // far above the error of the products
	sign := float64(p.sign)
	for ; i < len(groups); i++ {
		n, held := &c.numbers[i], p.numberChoices.At(groups[i])
		if held.by.null() || n.State&held.number.State != decimal.Small || max(n.Scale, held.number.Scale) > decimal.SmallDigits {
			break
		}
		x, y := float64(n.Coef)*float64(int64(decimal.Pow10[held.number.Scale])), float64(held.number.Coef)*float64(int64(decimal.Pow10[n.Scale]))
		if sign*(y-x) <= margin*math.Abs(y) {
			break
		}
	}
	return i
}

// offerShort is offer for the usual rows: short numbers at their group's scale. It starts at row i, and returns the
// first row that is unusual, or that wins and has a second column. In a group's first rows winning is as likely as
// losing, so it updates the choice through a mask and not a branch.
func (p *extremum) offerShort(c *candidates, i int, groups []uint32) int {
	choices, sign, paired := p.numberChoices, int64(p.sign), uint64(0)
	if c.values != nil {
		paired = 1
	}
	texts, numbers, pos, kinds := c.by[:len(groups)], c.numbers[:len(groups)], c.pos[:len(groups)], c.kinds[:len(groups)]
	for ; i < len(groups); i++ {
		by, n, held := texts[i], &numbers[i], choices.At(groups[i])
		front, back := binary.LittleEndian.Uint64(held.by[:]), binary.LittleEndian.Uint64(held.by[8:])
		taken := (back>>56 + 0xff) >> 8                                                                          // 1 if a row has won, else 0
		unlike := uint64(held.number.State^decimal.Small) | uint64(uint32(held.number.Scale^n.Scale)) | back>>63 // or held outside
		lead := (n.Coef-held.number.Coef)*sign + int64((pos[i]-held.pos)>>63)                                    // a tie goes to the earlier row
		wins := uint64(-lead>>63) | (taken - 1)                                                                  // all bits or none
		if unlike&-taken|wins&paired|uint64(n.State^decimal.Small) != 0 || len(by) > maxInPlace || cap(by) < len(heldText{}) {
			break
		}
		tail := uint64(len(by)+1)<<56 | uint64(kinds[i])<<48
		by = by[:len(heldText{})]
		binary.LittleEndian.PutUint64(held.by[:], front^(front^binary.LittleEndian.Uint64(by))&wins)
		binary.LittleEndian.PutUint64(held.by[8:], back^(back^(binary.LittleEndian.Uint64(by[8:])&(1<<48-1)|tail))&wins)
		held.pos ^= (held.pos ^ pos[i]) & wins
		held.number.Coef ^= (held.number.Coef ^ n.Coef) & int64(wins)
		held.number.Scale, held.number.State = n.Scale, decimal.Small
	}
	return i
}
