package state

import (
	"math"
	"math/big"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
)

// A sum is exact. It is 128 bits at the largest scale so far, plus wide terms for what does not fit them.
type sum struct {
	small  int128
	places int32    // the scale plus one; 0 until there is a value
	wide   slab.Ref // the first wideTerm
}

// takes reports whether the sum is empty or has those places. A first value is as usual as a further one,
// so it tells them apart without a branch.
func (s *sum) takes(places int32) bool { return min(uint32(s.places), uint32(s.places^places)) == 0 }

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
	if a.kind != productSum {
		a.addTerms(rows, from, groups)
		return
	}
	for i, g := range groups {
		a.addProduct(a.cells.At(g), rows, from+i)
	}
}

// addTerms adds the logarithms or the reciprocals of the positive numbers.
func (a *adder) addTerms(rows *Rows, from int, groups []uint32) {
	var table *logTable
	if a.kind == logSum {
		table = logs()
	}
	for i, n := range rows.Numbers[a.columns[0]][from:][:len(groups)] {
		s := a.cells.At(groups[i])
		switch usual := n.State == decimal.Small && n.Coef > 0; {
		case usual && a.kind == logSum:
			a.addSmall(s, table.log(uint64(n.Coef), 0, int(n.Scale)), 0)
		case usual && n.Scale <= decimal.SmallDigits:
			q, scale := reciprocal(uint64(n.Coef))
			a.addSmall(s, q, scale-int(n.Scale))
		case n.State != decimal.Null && rows.sign(a.columns[0], from+i) == allPositive:
			a.addLongTerm(s, rows, from+i)
		}
	}
}

func (a *adder) addPlain(rows *Rows, from int, groups []uint32) {
	numbers := rows.Numbers[a.columns[0]][from:][:len(groups)]
	i := 0
	if a.store.slab.Len() <= fewSums {
		i = addToStarted(a.cells, numbers, groups) // on sorted input, whose groups are all new, it stops at once
	}
	for ; i < len(groups); i++ {
		if i += addAlike(a.cells, numbers[i:], groups[i:]); i < len(groups) {
			a.addProduct(a.cells.At(groups[i]), rows, from+i)
		}
	}
}

// addAlike adds numbers up to the first that is Big or has another scale than its sum, and returns how many it took.
// It makes no call, so that all it needs stays in registers.
func addAlike(cells slab.Field[sum], numbers []decimal.Number, groups []uint32) int {
	numbers = numbers[:len(groups)]
	for i, group := range groups {
		s, n := cells.At(group), &numbers[i]
		if places := n.Scale + 1; n.State == decimal.Small && s.takes(places) {
			s.small, s.places = s.small.add(int128Of(n.Coef)), places
		} else if n.State != decimal.Null {
			return i
		}
	}
	return len(groups)
}

// fewSums is the number of groups up to which first values are rare, and rows often wait for the sum of one just before.
const fewSums = 1 << 10

// addToStarted is addAlike for sums that have a value. It mostly stores one word, so that few loads have to wait.
func addToStarted(cells slab.Field[sum], numbers []decimal.Number, groups []uint32) int {
	numbers = numbers[:len(groups)]
	for i, group := range groups {
		s, n := cells.At(group), &numbers[i]
		if n.State != decimal.Small || s.places != n.Scale+1 {
			if n.State == decimal.Null {
				continue
			}
			return i
		}
		low := int64(s.small.lo)
		if total := low + n.Coef; total^low >= 0 { // a Small number cannot carry without changing the highest bit
			s.small.lo = uint64(total)
		} else {
			s.small = s.small.add(int128Of(n.Coef))
		}
	}
	return len(groups)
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
		productFits := (zigzag(x.Coef)|zigzag(y.Coef))>>32 == 0
		if x.State&y.State == decimal.Small && partners[i].State != decimal.Null && productFits && s.takes(places) {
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
		scale += int(n.Scale)
		fits = fits && ok && n.State == decimal.Small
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

func (a *adder) addLongTerm(s *sum, rows *Rows, row int) {
	calc := a.store.scratch()
	if x := rows.exact(calc, a.columns[0], row); a.kind == logSum {
		a.addSmall(s, calc.logOf(x), 0)
	} else {
		a.addWide(s, calc.reciprocalOf(x))
	}
}

// addSmall adds v / 10^scale, where v has headroom.
func (a *adder) addSmall(s *sum, v int128, scale int) {
	held := int(s.places) - 1
	if total := s.small.add(v); scale == held && total.hasHeadroom() {
		s.small = total
		return
	}
	if scale < held {
		shifted, ok := v.shifted(held - scale)
		if !ok {
			a.addWide(s, a.store.scratch().wide(v, scale))
			return
		}
		v, scale = shifted, held
	}
	total, ok := s.small.shifted(scale - held)
	total = total.add(v)
	if !ok || !total.hasHeadroom() {
		a.addWide(s, a.store.scratch().wide(s.small, held))
		total = v
	}
	s.small, s.places = total, int32(scale+1)
}

// value returns a group's sum, which is 0 if it has no value.
func (a *adder) value(group uint32, calc *calculator) *exact {
	s := a.cells.At(group)
	x := calc.wide(s.small, max(int(s.places)-1, 0))
	for term := range a.wideTerms(s) {
		x = calc.add(x, term.load(calc))
	}
	return x
}

func (a *adder) absorb(groups []uint32, other accumulator, from []uint32) {
	cells, others := a.cells, other.(*adder)
	for i, g := range groups {
		s, o := cells.At(g), others.cells.At(from[i])
		switch {
		case o.places == 0:
			continue
		case s.takes(o.places) && o.small.isInt64():
			s.small, s.places = s.small.add(o.small), o.places
		default:
			a.addSmall(s, o.small, int(o.places)-1)
		}
		if o.wide != 0 {
			for term := range others.wideTerms(o) {
				a.addWide(s, term.load(a.store.scratch()))
			}
		}
	}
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
		coef, scale = x.coef.Int64(), x.scale
		if !x.coef.IsInt64() || zigzag(coef) > maxUint {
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
	case r.stored && !a.admits(places-1, head&1*v>>1, r):
	case head&1 == 1:
		x := a.store.scratch().next(int(places) - 1)
		x.coef.SetBytes(r.bytes(v >> 1))
		if v&1 == 1 {
			x.coef.Neg(&x.coef)
		}
		a.addWide(s, x)
	case s.takes(int32(places)):
		s.small, s.places = s.small.add(int128Of(unzigzag(v))), int32(places)
	default:
		a.addSmall(s, int128Of(unzigzag(v)), int(places)-1)
	}
}

// admits checks the scale of a stored sum, and its length in bytes if it is long. Otherwise it fails the reader.
func (a *adder) admits(scale, length uint64, r *reader) bool {
	const tenthsOfDigitInByte = 24
	switch {
	case scale > math.MaxInt32/2 || length > uint64(len(r.data)):
		r.fail()
	case !a.store.layout.withinLimit(a.part, a.columns[0], int(max(scale, length*tenthsOfDigitInByte/10))):
		r.refuse(errManyDigits)
	case scale > a.most:
		r.fail()
	}
	return r.err == nil
}

// digits returns about how many a group's sum has, at least.
func (a *adder) digits(group uint32) int {
	s := a.cells.At(group)
	whole, scale := 0, int(s.places)
	if s.wide != 0 {
		for term := range a.wideTerms(s) {
			whole = max(whole, int(term.words)*wordDigits-int(term.scale))
			scale = max(scale, int(term.scale))
		}
	}
	return whole + scale
}

func (a *adder) size(group uint32) int {
	const fixed = 48 // the head, the length, the 128 bits, and the word that writing may spoil
	if a.cells.At(group).wide == 0 {
		return fixed
	}
	return fixed + a.digits(group)/2 // a digit takes less than half a byte
}
