package state

import (
	"math/big"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/agg/slab"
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
		for i, g := range groups {
			*cells.At(g) = max(*cells.At(g), rows.sign(c.columns[0], from+i))
		}
	}
}

func (c *counter) encode(dst []byte, group uint32) []byte {
	return appendUint(dst, *c.cells.At(group))
}

func (c *counter) merge(group uint32, r *reader) {
	cell, v := c.cells.At(group), r.uint()
	if c.kind == mostDecimals || c.kind == worstSign {
		*cell = max(*cell, v)
	} else {
		*cell += v
	}
	if *cell > c.most {
		r.fail()
	}
}

func (c *counter) size(uint32) int { return 8 }

// A sum is exact. It is 128 bits at the largest scale so far, and a number of any size for what does not fit them.
type sum struct {
	small  int128
	places int32 // the scale plus one; 0 until there is a value
	wide   slab.Ref
}

// A wideSum is followed by its words.
type wideSum struct {
	room, words int32
	scale       int32
	negative    bool
}

const (
	wideSumSize = 16
	wordSize    = bits.UintSize / 8
)

// An adder sums a product of columns, or the logarithms or reciprocals of one.
type adder struct {
	*part
	store *Store
	cells slab.Field[sum]
}

func (a *adder) add(rows *Rows, from int, groups []uint32) {
	if a.kind == productSum && len(a.columns) == 1 && a.partner < 0 {
		a.addPlain(rows, from, groups)
		return
	}
	if a.kind == productSum && len(a.columns) <= 2 {
		a.addPairs(rows, from, groups)
		return
	}
	for i, g := range groups {
		switch row := from + i; {
		case a.kind == productSum:
			a.addProduct(a.cells.At(g), rows, row)
		case rows.Numbers[a.columns[0]][row].State != decimal.Null && rows.sign(a.columns[0], row) == allPositive:
			a.addTerm(a.cells.At(g), rows, row)
		}
	}
}

func (a *adder) addPlain(rows *Rows, from int, groups []uint32) {
	cells := a.cells
	for i, n := range rows.Numbers[a.columns[0]][from:][:len(groups)] {
		// A first value is as usual as a further one, so neither takes a branch of its own.
		if s := cells.At(groups[i]); n.State == decimal.Small && min(uint32(s.places), uint32(s.places^(n.Scale+1))) == 0 {
			s.small, s.places = s.small.add(int128Of(n.Coef)), n.Scale+1
		} else if n.State != decimal.Null {
			a.addProduct(s, rows, from+i)
		}
	}
}

// addPairs adds the products of two numbers, or one number where its partner has one too.
func (a *adder) addPairs(rows *Rows, from int, groups []uint32) {
	other, alone := a.columns[len(a.columns)-1], len(a.columns) == 1
	partner := other
	if a.partner >= 0 {
		partner = a.partner
	}
	cells, others, partners := a.cells, rows.Numbers[other][from:][:len(groups)], rows.Numbers[partner][from:][:len(groups)]
	for i, x := range rows.Numbers[a.columns[0]][from:][:len(groups)] {
		s, y := cells.At(groups[i]), others[i]
		if alone {
			y.Coef, y.Scale = 1, 0
		}
		places := x.Scale + y.Scale + 1
		if x.State&y.State == decimal.Small && partners[i].State != decimal.Null && (zigzag(x.Coef)|zigzag(y.Coef))>>32 == 0 &&
			min(uint32(s.places), uint32(s.places^places)) == 0 {
			s.small, s.places = s.small.add(int128Of(x.Coef*y.Coef)), places
		} else {
			a.addProduct(s, rows, from+i)
		}
	}
}

func (a *adder) addProduct(s *sum, rows *Rows, row int) {
	if a.partner >= 0 && rows.Numbers[a.partner][row].State == decimal.Null {
		return
	}
	product, scale, fits := int128{lo: 1}, 0, true
	for _, column := range a.columns {
		n := rows.Numbers[column][row]
		if n.State == decimal.Null {
			return
		}
		var ok bool
		product, ok = product.times(n.Coef)
		scale, fits = scale+int(n.Scale), fits && ok && n.State == decimal.Small
	}
	if fits {
		a.addSmall(s, product, scale)
		return
	}
	calc := a.store.scratch()
	x := calc.int(1)
	for _, column := range a.columns {
		x = calc.mul(x, rows.exact(calc, column, row))
	}
	a.addWide(s, x)
}

// addTerm adds the logarithm or the reciprocal of a positive number.
func (a *adder) addTerm(s *sum, rows *Rows, row int) {
	n, calc := rows.Numbers[a.columns[0]][row], a.store.scratch()
	switch {
	case a.kind == logSum && n.State == decimal.Small:
		a.addSmall(s, logs().log(uint64(n.Coef), 0, int(n.Scale)), 0)
	case a.kind == logSum:
		a.addSmall(s, calc.logOf(rows.exact(calc, a.columns[0], row)), 0)
	case n.State == decimal.Small && n.Scale <= decimal.SmallDigits:
		q, scale := reciprocal(uint64(n.Coef))
		a.addSmall(s, q, scale-int(n.Scale))
	default:
		a.addWide(s, calc.reciprocalOf(rows.exact(calc, a.columns[0], row)))
	}
}

// addSmall adds a roomy v / 10^scale.
func (a *adder) addSmall(s *sum, v int128, scale int) {
	held := int(s.places) - 1
	if scale < held {
		shifted, ok := v.shifted(held - scale)
		if !ok {
			a.addWide(s, a.store.scratch().wide(v, scale))
			return
		}
		v, scale = shifted, held
	}
	total, ok := s.small.shifted(scale - held)
	if total = total.add(v); !ok || !total.roomy() {
		a.addWide(s, a.store.scratch().wide(s.small, held))
		total = v
	}
	s.small, s.places = total, int32(scale+1)
}

func (a *adder) addWide(s *sum, x *exact) {
	heap := a.store.slab
	if s.places = max(s.places, 1); s.wide != 0 {
		x = a.store.calc.add(x, a.wideOf(s, &a.store.calc))
	}
	words := x.coef.Bits()
	if s.wide == 0 || int(a.head(s).room) < len(words) {
		room := len(words) + len(words)/4 + 1
		s.wide = heap.Alloc(wideSumSize + room*wordSize)
		a.head(s).room = int32(room)
	}
	*a.head(s) = wideSum{a.head(s).room, int32(len(words)), int32(x.scale), x.coef.Sign() < 0}
	copy(a.words(s), words)
}

func (a *adder) head(s *sum) *wideSum { return &mem.View[wideSum](a.store.slab.At(s.wide))[0] }

func (a *adder) words(s *sum) []big.Word {
	return mem.View[big.Word](a.store.slab.At(s.wide)[wideSumSize:])[:a.head(s).words]
}

func (a *adder) wideOf(s *sum, calc *calculator) *exact {
	x := calc.next(int(a.head(s).scale))
	if x.coef.SetBits(append(x.coef.Bits()[:0], a.words(s)...)); a.head(s).negative {
		x.coef.Neg(&x.coef)
	}
	return x
}

// value returns a group's sum, which is 0 if it has no value.
func (a *adder) value(group uint32, calc *calculator) *exact {
	s := a.cells.At(group)
	x := calc.wide(s.small, max(int(s.places)-1, 0))
	if s.wide != 0 {
		x = calc.add(x, a.wideOf(s, calc))
	}
	return x
}

// short returns a group's sum if it has one, and that takes at most 60 bits.
func (a *adder) short(group uint32) (coef int64, scale int, ok bool) {
	s := a.cells.At(group)
	coef = int64(s.small.lo)
	return coef, int(s.places) - 1, s.places > 0 && s.wide == 0 && s.small.isInt64() && zigzag(coef) <= maxUint
}

func (a *adder) encode(dst []byte, group uint32) []byte {
	coef, scale, ok := a.short(group)
	if !ok {
		if a.cells.At(group).places == 0 {
			return append(dst, 0)
		}
		x := a.value(group, a.store.scratch())
		if coef, scale = x.coef.Int64(), x.scale; !x.coef.IsInt64() || zigzag(coef) > maxUint {
			return appendLong(appendUint(dst, uint64(scale+1)<<1|1), &x.coef)
		}
	}
	return appendUint(appendUint(dst, uint64(scale+1)<<1), zigzag(coef))
}

func appendLong(dst []byte, x *big.Int) []byte {
	n, negative := (x.BitLen()+7)/8, uint64(0)
	if x.Sign() < 0 {
		negative = 1
	}
	dst = slices.Grow(appendUint(dst, uint64(n)<<1|negative), n)
	x.FillBytes(dst[len(dst) : len(dst)+n])
	return dst[:len(dst)+n]
}

func (a *adder) merge(group uint32, r *reader) {
	head := r.uint()
	if head == 0 {
		return
	}
	s, places, v := a.cells.At(group), head>>1, r.uint()
	switch {
	case places-1 > a.most:
		r.fail()
	case head&1 == 1:
		x := a.store.scratch().next(int(places) - 1)
		if x.coef.SetBytes(r.bytes(v >> 1)); v&1 == 1 {
			x.coef.Neg(&x.coef)
		}
		a.addWide(s, x)
	case min(uint64(s.places), uint64(s.places)^places) == 0:
		s.small, s.places = s.small.add(int128Of(unzigzag(v))), int32(places)
	default:
		a.addSmall(s, int128Of(unzigzag(v)), int(places)-1)
	}
}

func (a *adder) size(group uint32) int {
	const fixed = 48
	if s := a.cells.At(group); s.wide != 0 {
		// Aligning the two parts adds less than half a byte a digit.
		return fixed + int(a.head(s).words)*wordSize + int(max(a.head(s).scale, s.places))/2
	}
	return fixed
}
