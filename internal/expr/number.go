package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/xsort/xsort/internal/decimal"
)

// Each operation has a path for numbers that are held in place, and falls back on math/big for the rest.

const (
	smallLimit = 1e18 // a Small coefficient is less in magnitude
	// shortBigWords is the longest number whose memory is kept for the next batch.
	shortBigWords = 16
)

var (
	errDivisionByZero = errors.New("division by zero; guard it with nullif or case, or use --reject")
	errTooManyDigits  = fmt.Errorf("a number in an expression may have at most %d digits", MaxDigits)
)

func integer(n int64) decimal.Number { return decimal.Number{Coef: n, State: decimal.Small} }

func isSmall(coef int64) bool { return -smallLimit < coef && coef < smallLimit }

// bigSize returns the heap that a long number takes.
func bigSize(z *big.Int) int { return 32 + max(cap(z.Bits()), 4)*bits.UintSize/8 }

// coefficient returns that of a number that is not null. It sets and returns z for a Small one. Do not change the result otherwise.
func (e *Evaluator) coefficient(n decimal.Number, z *big.Int) *big.Int {
	switch {
	case n.State == decimal.Small:
		return z.SetInt64(n.Coef)
	case n.Coef < 0:
		return e.program.bigs[-1-n.Coef]
	}
	return e.bigs[n.Coef]
}

// number returns z / 10^scale, and keeps no reference to z.
func (e *Evaluator) number(z *big.Int, scale int) (decimal.Number, error) {
	const bitsPerDigit = math.Ln10 / math.Ln2
	if scale > MaxDigits || float64(z.BitLen()-1) >= MaxDigits*bitsPerDigit {
		return decimal.Number{}, errTooManyDigits
	}
	if z.IsInt64() && isSmall(z.Int64()) {
		return decimal.Number{Coef: z.Int64(), Scale: int32(scale), State: decimal.Small}, nil
	}
	if e.usedBigs == len(e.bigs) {
		e.bigs = append(e.bigs, new(big.Int))
	}
	e.bigs[e.usedBigs].Set(z)
	e.usedBigs++
	e.bigBytes += 32 + 8*(len(z.Bits())+4) // by its length, so that a row's fate does not depend on the rows before
	e.room(0)
	return decimal.Number{Coef: int64(e.usedBigs - 1), Scale: int32(scale), State: decimal.Big}, nil
}

// shift returns coef × 10^digits, if that is Small.
func shift(coef int64, digits int32) (int64, bool) {
	if digits > decimal.SmallDigits {
		return 0, coef == 0
	}
	room := int64(decimal.Pow10[decimal.SmallDigits-digits])
	return coef * int64(decimal.Pow10[digits]), -room < coef && coef < room
}

// alike reports whether two numbers are Small and have one scale, so that their coefficients are aligned as they are.
func alike(a, b decimal.Number) bool {
	return a.State == decimal.Small && b.State == decimal.Small && a.Scale == b.Scale
}

// align returns the coefficients of two numbers at the greater of their scales, if they are Small there.
func align(a, b decimal.Number) (x, y int64, scale int32, ok bool) {
	switch {
	case a.State != decimal.Small || b.State != decimal.Small:
		return 0, 0, 0, false
	case a.Scale == b.Scale:
		return a.Coef, b.Coef, a.Scale, true
	case a.Scale < b.Scale:
		x, ok = shift(a.Coef, b.Scale-a.Scale)
		return x, b.Coef, b.Scale, ok
	}
	y, ok = shift(b.Coef, a.Scale-b.Scale)
	return a.Coef, y, a.Scale, ok
}

// powerOfTen sets z to 10^n.
func powerOfTen(z *big.Int, n int32) *big.Int {
	if int(n) < len(decimal.Pow10) {
		return z.SetUint64(decimal.Pow10[n])
	}
	return z.Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// scaled sets z to the coefficient of n at a scale no less than its own. It uses the last of the evaluator's temporaries.
func (e *Evaluator) scaled(z *big.Int, n decimal.Number, scale int32) *big.Int {
	if scale == n.Scale {
		return z.Set(e.coefficient(n, z))
	}
	return z.Mul(e.coefficient(n, z), powerOfTen(&e.temps[2], scale-n.Scale))
}

// alignBig is align for any numbers that are not null. The caller may change the results.
func (e *Evaluator) alignBig(a, b decimal.Number) (x, y *big.Int, scale int) {
	common := max(a.Scale, b.Scale)
	return e.scaled(&e.temps[0], a, common), e.scaled(&e.temps[1], b, common), int(common)
}

// compareNumbers compares two numbers that are not null.
func (e *Evaluator) compareNumbers(a, b decimal.Number) int {
	if x, y, _, ok := align(a, b); ok {
		return cmp.Compare(x, y)
	}
	x, y, _ := e.alignBig(a, b)
	return x.Cmp(y)
}

// A binaryOp computes a number from two that are not null.
type binaryOp func(e *Evaluator, a, b decimal.Number) (decimal.Number, error)

// slowly gives the i-th value by the general form of an operation.
func (c call) slowly(i int, op binaryOp, a, b decimal.Number) decimal.Number {
	if a.State == decimal.Null || b.State == decimal.Null {
		return decimal.Number{}
	}
	n, err := op(c.Evaluator, a, b)
	if err != nil {
		c.fail(i, err)
	}
	return n
}

func (op binaryOp) run(c call) {
	left, right, out := c.numbers(0), c.numbers(1), c.outNumbers()
	for i := range out {
		out[i] = c.slowly(i, op, left[i], right[i])
	}
}

// adder adds, or subtracts if sign is -1.
func adder(sign int64) func(call) {
	general := func(e *Evaluator, a, b decimal.Number) (decimal.Number, error) {
		x, y, scale := e.alignBig(a, b)
		if sign < 0 {
			y.Neg(y)
		}
		return e.number(x.Add(x, y), scale)
	}
	return func(c call) {
		left, right, out := c.numbers(0), c.numbers(1), c.outNumbers()
		for i := range out {
			x, y, scale, ok := left[i].Coef, right[i].Coef, left[i].Scale, alike(left[i], right[i])
			if !ok {
				x, y, scale, ok = align(left[i], right[i])
			}
			if sum := x + sign*y; ok && isSmall(sum) {
				out[i] = decimal.Number{Coef: sum, Scale: scale, State: decimal.Small}
			} else {
				out[i] = c.slowly(i, general, left[i], right[i])
			}
		}
	}
}

func magnitude(coef int64) uint64 { return uint64(max(coef, -coef)) }

func multiply(c call) {
	left, right, out := c.numbers(0), c.numbers(1), c.outNumbers()
	for i := range out {
		a, b := left[i], right[i]
		high, low := bits.Mul64(magnitude(a.Coef), magnitude(b.Coef))
		if a.State == decimal.Small && b.State == decimal.Small && high == 0 && low < smallLimit && a.Scale+b.Scale <= MaxDigits {
			out[i] = decimal.Number{Coef: a.Coef * b.Coef, Scale: a.Scale + b.Scale, State: decimal.Small}
		} else {
			out[i] = c.slowly(i, multiplyBig, a, b)
		}
	}
}

func multiplyBig(e *Evaluator, a, b decimal.Number) (decimal.Number, error) {
	return e.number(e.temps[2].Mul(e.coefficient(a, &e.temps[0]), e.coefficient(b, &e.temps[1])), int(a.Scale+b.Scale))
}

func isZero(n decimal.Number) bool { return n.State == decimal.Small && n.Coef == 0 }

// remainder has the sign of a.
func remainder(e *Evaluator, a, b decimal.Number) (decimal.Number, error) {
	if isZero(b) {
		return decimal.Number{}, errDivisionByZero
	}
	if x, y, scale, ok := align(a, b); ok {
		return decimal.Number{Coef: x % y, Scale: scale, State: decimal.Small}, nil
	}
	x, y, scale := e.alignBig(a, b)
	return e.number(x.Rem(x, y), scale)
}

// precision is the bits of a float64.
const precision = 53

// divide gives, as a mean does, the shortest decimal that identifies the float64 nearest to the quotient, with no bound on its exponent.
func divide(c call) {
	left, right, out := c.numbers(0), c.numbers(1), c.outNumbers()
	for i := range out {
		// Where both are exact as floats, so is the rounding of their quotient.
		if x, y, _, ok := align(left[i], right[i]); ok && y != 0 && magnitude(x)|magnitude(y) < 1<<precision {
			out[i] = c.fromQuotient(float64(x) / float64(y))
		} else {
			out[i] = c.slowly(i, divideBig, left[i], right[i])
		}
	}
}

// fromQuotient takes that of two whole numbers that floats hold exactly.
func (e *Evaluator) fromQuotient(f float64) decimal.Number {
	if whole := int64(f); float64(whole) == f {
		return integer(whole)
	}
	n, ok := decimal.Shortest(f)
	if !ok {
		var buf [32]byte
		n, _ = e.fromScientific(strconv.AppendFloat(buf[:0], f, 'e', -1, 64)) // it has few digits
	}
	return n
}

func divideBig(e *Evaluator, a, b decimal.Number) (decimal.Number, error) {
	if isZero(b) {
		return decimal.Number{}, errDivisionByZero
	}
	x, y, _ := e.alignBig(a, b)
	quotient := new(big.Float).SetPrec(precision).Quo(new(big.Float).SetInt(x), new(big.Float).SetInt(y))
	if f, accuracy := quotient.Float64(); accuracy == big.Exact && math.Abs(f) >= 0x1p-1022 {
		return e.fromScientific(strconv.AppendFloat(nil, f, 'e', -1, 64))
	}
	return e.fromScientific([]byte(quotient.Text('e', -1)))
}

// fromScientific reads a float of at most 17 digits, as strconv writes it in the format 'e'.
func (e *Evaluator) fromScientific(text []byte) (decimal.Number, error) {
	rest, negative := decimal.CutSign(text)
	coef, scale := int64(rest[0]-'0'), 0
	if rest = rest[1:]; rest[0] == '.' {
		var fraction uint64
		fraction, scale = decimal.LeadingDigits(rest[1:])
		coef, rest = coef*int64(decimal.Pow10[scale])+int64(fraction), rest[1+scale:]
	}
	if negative {
		coef = -coef
	}
	exponent, _ := decimal.LeadingDigits(rest[len("e+"):])
	if rest[1] == '-' {
		scale += int(exponent)
	} else {
		scale -= int(exponent)
	}
	if scale >= 0 {
		if scale > MaxDigits {
			return decimal.Number{}, errTooManyDigits
		}
		return decimal.Number{Coef: coef, Scale: int32(scale), State: decimal.Small}, nil
	}
	return e.number(e.scaled(&e.temps[0], integer(coef), int32(-scale)), 0)
}

// whole returns a number that counts something.
func (e *Evaluator) whole(n decimal.Number) (int64, error) {
	if n.State == decimal.Small && n.Scale == 0 {
		return n.Coef, nil
	}
	cut, err := e.round(n, 0, towardsZero)
	if err != nil || cut.State != decimal.Small || e.compareNumbers(cut, n) != 0 {
		return 0, fmt.Errorf("%.40s is not a whole number of at most %d digits", e.printNumber(n, e.input.Format), decimal.SmallDigits)
	}
	return cut.Coef, nil
}

// wholeAt is whole for the i-th value. It reports false for a null, and for a number that has made the row a bad one.
func (c call) wholeAt(numbers []decimal.Number, i int) (int64, bool) {
	if n := numbers[i]; n.State != decimal.Big && n.Scale == 0 {
		return n.Coef, n.State == decimal.Small
	}
	return c.anyWhole(numbers[i], i)
}

func (c call) anyWhole(number decimal.Number, i int) (int64, bool) {
	n, err := c.whole(number)
	if err != nil {
		c.fail(i, err)
	}
	return n, err == nil
}

func (e *Evaluator) sign(n decimal.Number) int {
	if n.State == decimal.Big {
		return e.coefficient(n, nil).Sign()
	}
	return cmp.Compare(n.Coef, 0)
}

func (e *Evaluator) negate(n decimal.Number) decimal.Number {
	if n.State != decimal.Big {
		n.Coef = -n.Coef
		return n
	}
	n, _ = e.number(e.temps[0].Neg(e.coefficient(n, nil)), int(n.Scale)) // it is no longer than before
	return n
}

func (e *Evaluator) abs(n decimal.Number) decimal.Number {
	if e.sign(n) < 0 {
		return e.negate(n)
	}
	return n
}

func (e *Evaluator) signOf(n decimal.Number) decimal.Number { return integer(int64(e.sign(n))) }

// mapNumbers applies a function to each number that is not null.
func mapNumbers(f func(*Evaluator, decimal.Number) decimal.Number) func(call) {
	return func(c call) {
		out := c.outNumbers()
		for i, n := range c.numbers(0) {
			out[i] = n
			if n.State != decimal.Null {
				out[i] = f(c.Evaluator, n)
			}
		}
	}
}

// normal returns a Small number without the zeros that end its decimals.
func normal(n decimal.Number) decimal.Number {
	if n.Coef == 0 {
		n.Scale = 0
	}
	for n.Scale > 0 && n.Coef%10 == 0 {
		n.Coef /= 10
		n.Scale--
	}
	return n
}
