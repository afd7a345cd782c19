package state

import (
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
)

// A RunningSum is the sum of some numbers that come and go. It gives what the operations sum and mean would
// for those that it has now. The zero value has none.
type RunningSum struct {
	// Format is that of the texts of Big numbers.
	Format decimal.Format

	coef   int64 // unless isWide
	scale  int   // the most decimals of any number
	isWide bool
	wide   exact
	count  uint64
	// fewer counts the numbers that have fewer decimals than scale, in rising order of those.
	fewer []scaleCount
	calc  calculator
}

type scaleCount struct {
	scale int
	count uint64
}

// mostShort bounds the coefficient of a sum that is not wide, so that adding another cannot overflow.
const mostShort = 1 << 62

// Reset forgets all numbers.
func (s *RunningSum) Reset() {
	s.coef, s.scale, s.count, s.fewer = 0, 0, 0, s.fewer[:0]
	if s.isWide {
		s.isWide, s.wide = false, exact{}
	}
}

// Len returns how many numbers the sum has.
func (s *RunningSum) Len() uint64 { return s.count }

// Add adds a number, unless it is null. Only a Big one needs its text.
func (s *RunningSum) Add(n decimal.Number, text []byte) {
	if sum := s.coef + n.Coef; n.State == decimal.Small && int(n.Scale) == s.scale && !s.isWide && uint64(sum+mostShort) < 2*mostShort {
		s.coef = sum
		s.count++
	} else if n.State != decimal.Null {
		s.countScale(int(n.Scale))
		s.count++
		s.accumulate(n, text, 1)
	}
}

// Remove takes out a number that was added.
func (s *RunningSum) Remove(n decimal.Number, text []byte) {
	if n.State == decimal.Null {
		return
	}
	if s.count--; s.count == 0 {
		s.Reset()
		return
	}
	s.accumulate(n, text, -1)
	if i, found := s.findScale(int(n.Scale)); found {
		if s.fewer[i].count--; s.fewer[i].count == 0 {
			s.fewer = slices.Delete(s.fewer, i, i+1)
		}
	} else if last := len(s.fewer) - 1; last >= 0 && s.countFewer() == s.count {
		s.lowerScale(s.fewer[last].scale)
		s.fewer = s.fewer[:last]
	}
}

func (s *RunningSum) findScale(scale int) (int, bool) {
	return slices.BinarySearchFunc(s.fewer, scale, func(c scaleCount, scale int) int { return cmp.Compare(c.scale, scale) })
}

func (s *RunningSum) countFewer() (count uint64) {
	for _, c := range s.fewer {
		count += c.count
	}
	return count
}

// countScale notes the decimals of a number that is about to be added.
func (s *RunningSum) countScale(scale int) {
	if scale > s.scale && s.count > 0 {
		s.fewer = append(s.fewer, scaleCount{s.scale, s.count - s.countFewer()})
	} else if scale < s.scale {
		i, found := s.findScale(scale)
		if !found {
			s.fewer = slices.Insert(s.fewer, i, scaleCount{scale: scale})
		}
		s.fewer[i].count++
	}
}

// accumulate adds sign times a number.
func (s *RunningSum) accumulate(n decimal.Number, text []byte, sign int64) {
	if n.State == decimal.Small && !s.isWide {
		a, okA := int128Of(s.coef).shifted(int(n.Scale) - s.scale)
		b, okB := int128Of(sign * n.Coef).shifted(s.scale - int(n.Scale))
		if sum := a.add(b); okA && okB && sum.isInt64() && sum.abs().lo < mostShort {
			s.coef, s.scale = int64(sum.lo), max(s.scale, int(n.Scale))
			return
		}
	}
	c := &s.calc
	s.set(c.add(s.value(), c.mul(c.parsed(n, text, s.Format), c.int(sign))))
}

// lowerScale drops decimals, which are zeros.
func (s *RunningSum) lowerScale(scale int) {
	if drop := s.scale - scale; !s.isWide && drop <= decimal.SmallDigits {
		s.coef, s.scale = s.coef/int64(decimal.Pow10[drop]), scale
		return
	}
	c := &s.calc
	x := c.next(scale)
	x.coef.Quo(&s.value().coef, &c.scaled(c.number(1, scale), s.scale).coef)
	s.set(x)
}

func (s *RunningSum) value() *exact {
	if s.isWide {
		return &s.wide
	}
	return s.calc.number(s.coef, s.scale)
}

// set makes a result of the calculator the sum, and resets the calculator.
func (s *RunningSum) set(x *exact) {
	s.scale, s.coef = x.scale, x.coef.Int64()
	s.isWide = !x.coef.IsInt64() || s.coef <= -mostShort || s.coef >= mostShort
	if s.isWide {
		s.wide.scale = x.scale
		s.wide.coef.Set(&x.coef)
	} else if cap(s.wide.coef.Bits()) > keptWords {
		s.wide = exact{}
	}
	s.calc.reset()
}

// Below reports whether the sum is less than a number.
func (s *RunningSum) Below(n decimal.Number, text []byte) bool {
	if n.State == decimal.Small && int(n.Scale) == s.scale && !s.isWide {
		return s.coef < n.Coef
	}
	defer s.calc.reset()
	return s.calc.sub(s.value(), s.calc.parsed(n, text, s.Format)).coef.Sign() < 0
}

// AppendSum appends the sum, with as many decimals as the longest of its numbers.
func (s *RunningSum) AppendSum(dst []byte, format decimal.Format) []byte {
	if s.isWide {
		return s.wide.append(dst, format)
	}
	return format.Append(dst, s.coef, s.scale)
}

// AppendMean appends the mean of the numbers, of which there must be some.
func (s *RunningSum) AppendMean(dst []byte, format decimal.Format) []byte {
	mean, ok := shortMean(s.coef, s.scale, s.count)
	if s.isWide || !ok {
		mean = s.calc.divide(s.value(), s.calc.int(int64(s.count)))
		s.calc.reset()
	}
	return mean.append(dst, format)
}
