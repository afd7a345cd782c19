package typed

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A Census settles the type of a column from all its values. The result does not depend on their order.
// The zero value has seen none.
type Census struct {
	seen  traits // of any value
	whole int    // the most digits before the point
	// The fewest and the most decimals. The fewest is kept inverted, so that both only grow.
	fewest, most int
	needed       int // the most decimals, less the zeros at their end
}

type traits uint16

const (
	isNumber traits = 1 << iota
	isBool
	isDate
	isLocalTime
	isZonedTime
	isOther

	beyondInt     // or no integer
	beyondDecimal // infinite, or NaN
	beyondFloat
	hasMicros
	hasNanos
	beyondNanos // too early or late to be counted in them

	classes = isNumber | isBool | isDate | isLocalTime | isZonedTime | isOther
)

// CommonDigits is the most digits of a decimal that Spark, DuckDB and Polars read.
const CommonDigits = 38

// Add takes in what another census of the column has seen.
func (c *Census) Add(other Census) {
	*c = Census{c.seen | other.seen, max(c.whole, other.whole), max(c.fewest, other.fewest), max(c.most, other.most), max(c.needed, other.needed)}
}

// Observe counts a value of a type that is not settled.
func (c *Census) Observe(t *Type, value []byte) {
	switch {
	case value == nil || c.seen&isOther != 0:
	case t.Kind == Num:
		c.observeNumber(value, false)
	case t.Kind != Auto:
		c.observeTime(value)
	case len(value) > 0 && value[0] == quotedMark:
		c.observeTime(value[1:])
	case string(value) == "true" || string(value) == "false":
		c.seen |= isBool
	case isCanonical(value):
		c.observeNumber(value, true)
	default:
		c.observeTime(value)
	}
}

// isCanonical reports whether text is a number as one is printed.
func isCanonical(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	whole, fraction, hasPoint := bytes.Cut(digits, []byte("."))
	allDigits := func(b []byte) bool {
		_, n := decimal.LeadingDigits(b)
		return n > 0 && n == len(b)
	}
	isMinusZero := len(digits) < len(text) && len(bytes.Trim(digits, "0.")) == 0
	return allDigits(whole) && (whole[0] != '0' || len(whole) == 1) && (!hasPoint || allDigits(fraction)) && !isMinusZero && len(text) < longestFloat
}

// observeNumber counts a plain number. If its spelling counts, a float must print the same.
func (c *Census) observeNumber(text []byte, spelled bool) {
	c.seen |= isNumber
	var parts decimal.Parts
	if !(decimal.Format{}).Scan(text, &parts) {
		c.seen |= beyondInt | beyondDecimal
		return
	}
	decimals := max(len(parts.Fraction)-int(parts.Exponent), 0)
	whole := len(bytes.TrimLeft(parts.Whole, "0")) + int(parts.Exponent)
	c.whole, c.fewest, c.most = max(c.whole, whole), max(c.fewest, math.MaxInt32-decimals), max(c.most, decimals)
	c.needed = max(c.needed, len(bytes.TrimRight(parts.Fraction, "0"))-int(parts.Exponent))
	if decimals > 0 {
		c.seen |= beyondInt
	} else if whole > wordDigits {
		if _, err := strconv.ParseInt(string(text), 10, 64); err != nil {
			c.seen |= beyondInt
		}
	}
	if c.seen&beyondFloat == 0 {
		_, exact, err := parseFloat(text, decimal.Format{}, 64)
		if err != nil || !exact || spelled && decimals > 0 && text[len(text)-1] == '0' {
			c.seen |= beyondFloat
		}
	}
}

func (c *Census) observeTime(text []byte) {
	var buf [usualText]byte
	at, ok := key.ParseISOTime(text)
	if !ok || !bytes.Equal(appendInstant(buf[:0], at), text) {
		c.seen |= isOther
		return
	}
	c.seen |= [...]traits{key.DateOnly: isDate, key.LocalTime: isLocalTime, key.ZonedTime: isZonedTime}[at.Form]
	if at.Nanos%1_000_000 != 0 {
		c.seen |= hasMicros
	}
	if at.Nanos%1000 != 0 {
		c.seen |= hasNanos
	}
	if max(at.Seconds, -at.Seconds) >= math.MaxInt64/1_000_000_000 {
		c.seen |= beyondNanos
	}
}

// Settle returns the narrowest type that holds every value, as a refinement of the one that they were observed with.
func (c *Census) Settle(t *Type) (*Type, error) {
	var settled *Type
	switch class := c.seen & classes; {
	case t.Kind == Num:
		if settled = c.number(true); settled == nil {
			return nil, errors.New("its numbers need more than 38 digits, and a float would round them; declare text, or round them")
		}
	case t.Kind == AnyDate && class&^isDate == 0, t.Kind == Auto && class == isDate:
		settled = &Type{Kind: Date}
	case t.Kind != Auto:
		if settled = c.timestamp(); settled == nil || class&isOther != 0 {
			return nil, errors.New("no unit holds all its times exactly; declare text")
		}
	case class == isBool:
		settled = &Type{Kind: Bool}
	case class == isNumber:
		settled = c.number(c.most == math.MaxInt32-c.fewest)
	case class == isLocalTime || class == isZonedTime:
		settled = c.timestamp()
	}
	if settled == nil {
		settled = &Type{Kind: Text}
	}
	return settled, nil
}

// Fits reports whether a type is sure to hold exactly all the values.
func (c *Census) Fits(t *Type) bool {
	holds := func(whole, decimals int) bool {
		return c.seen&(classes|beyondDecimal) == isNumber && c.whole <= whole && c.needed <= decimals
	}
	switch class := c.seen & classes; {
	case t.IsNested():
		return false
	case class == 0:
		return true
	case t.Kind == Int:
		return holds(len(strconv.FormatInt(math.MaxInt64>>(64-t.Size), 10))-1, 0)
	case t.Kind == Decimal:
		return holds(t.Size-t.Scale, t.Scale)
	case t.Kind == Float && t.Size == 64:
		const exactDigits = 15
		return class == isNumber && c.seen&beyondFloat == 0 || c.whole+c.needed <= exactDigits && holds(exactDigits, exactDigits)
	case t.Kind == Timestamp && class&^(isDate|isLocalTime|isZonedTime) == 0:
		beyond := map[int]traits{3: hasMicros, 6: hasNanos, 9: beyondNanos}[t.Scale]
		return c.seen&beyond == 0 && t.UTC == (class&isZonedTime != 0)
	}
	return false
}

// number chooses among few precisions, so that the files of different days are likely to agree.
func (c *Census) number(mayBeDecimal bool) *Type {
	digits := c.whole + c.most
	mayBeDecimal = mayBeDecimal && c.seen&beyondDecimal == 0
	switch {
	case c.seen&beyondInt == 0:
		return &Type{Kind: Int, Size: 64}
	case mayBeDecimal && digits <= wordDigits:
		return &Type{Kind: Decimal, Size: wordDigits, Scale: c.most}
	case mayBeDecimal && digits <= CommonDigits:
		return &Type{Kind: Decimal, Size: CommonDigits, Scale: c.most}
	case c.seen&beyondFloat == 0:
		return &Type{Kind: Float, Size: 64}
	}
	return nil
}

// timestamp prefers microseconds, the only unit that every reader takes as it is.
func (c *Census) timestamp() *Type {
	t := &Type{Kind: Timestamp, Scale: 6, UTC: c.seen&isZonedTime != 0}
	if c.seen&hasNanos != 0 {
		t.Scale = 9
		if c.seen&beyondNanos != 0 {
			return nil
		}
	}
	return t
}
