package expr

import (
	"cmp"

	"github.com/xsort/xsort/internal/decimal"
)

// A rounding says which way a number goes that lies between two others.
type rounding uint8

const (
	halfAway rounding = iota
	down
	up
	towardsZero
)

// step returns what to add to a quotient that was cut towards zero, given the sign of the remainder, and how twice its magnitude compares with the divisor.
func (r rounding) step(sign, half int) int64 {
	if r == halfAway && half >= 0 || r == down && sign < 0 || r == up && sign > 0 {
		return int64(sign)
	}
	return 0
}

// round returns n with so many decimals. Fewer than none round to tens, hundreds and so on.
func (e *Evaluator) round(n decimal.Number, decimals int32, r rounding) (decimal.Number, error) {
	scale, dropped := max(decimals, 0), n.Scale-decimals
	if n.State == decimal.Small && dropped <= decimal.SmallDigits {
		coef, zeros := n.Coef, -dropped
		if dropped > 0 {
			divisor := int64(decimal.Pow10[dropped])
			rest := coef % divisor
			coef, zeros = coef/divisor+r.step(cmp.Compare(rest, 0), cmp.Compare(2*magnitude(rest), uint64(divisor))), scale-decimals
		}
		if coef, ok := shift(coef, zeros); ok {
			return decimal.Number{Coef: coef, Scale: scale, State: decimal.Small}, nil
		}
	}
	z := e.scaled(&e.temps[0], n, max(n.Scale, decimals))
	if dropped > 0 {
		divisor, rest := powerOfTen(&e.temps[2], dropped), &e.temps[1]
		z.QuoRem(z, divisor, rest)
		step := r.step(rest.Sign(), rest.Lsh(rest, 1).CmpAbs(divisor))
		z.Add(z, rest.SetInt64(step))
		z.Mul(z, powerOfTen(divisor, scale-decimals))
	}
	return e.number(z, int(scale))
}

// rounder rounds to as many decimals as the second argument says, or to none.
func rounder(r rounding) func(call) {
	round := func(e *Evaluator, n, decimals decimal.Number) (decimal.Number, error) {
		count, err := e.whole(decimals)
		if err == nil && max(count, -count) > MaxDigits {
			err = errTooManyDigits
		}
		if err != nil {
			return decimal.Number{}, err
		}
		return e.round(n, int32(count), r)
	}
	return func(c call) {
		if len(c.node.args) == 2 {
			binaryOp(round).run(c)
			return
		}
		out := c.outNumbers()
		for i, n := range c.numbers(0) {
			out[i] = c.slowly(i, round, n, integer(0))
		}
	}
}
