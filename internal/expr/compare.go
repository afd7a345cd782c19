package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
)

// A relation is the result of a comparison for less, equal and greater.
type relation [3]truth

func (r relation) orders() bool { return r[0] != r[2] }

func relationOf(operator string) relation {
	return relation{truthOf(strings.Contains(operator, "<")), truthOf(strings.Contains(operator, "=")), truthOf(strings.Contains(operator, ">"))}
}

// An operand is a bound expression with its place.
type operand struct {
	*node
	at *syntax.Node
}

func (b *Builder) operands(list ...*syntax.Node) []operand {
	operands := make([]operand, len(list))
	for i, s := range list {
		operands[i] = operand{b.value(s), s}
	}
	return operands
}

// isDateString reports whether a value is a constant like '2024-01-31'. One like '20240131' may as well be an id.
func (o operand) isDateString() bool {
	if o.typ != Text || o.declared || o.constant == nil {
		return false
	}
	text := o.constant.texts[0]
	_, ok := key.ParseISOTime(text)
	return ok && text[4] == '-'
}

// commonType returns the type in which values are compared, or from which one is chosen.
func commonType(operands []operand, ordered bool) Type {
	common := nullType
	for _, o := range operands {
		if o.typ != nullType && (common == nullType || common <= Text && o.typ > common) {
			common = o.typ
		}
	}
	isColumn := func(o operand) bool { return o.typ == Untyped }
	isOtherText := func(o operand) bool { return o.typ == Text && !o.isDateString() }
	if ordered && common == Text && slices.ContainsFunc(operands, isColumn) && !slices.ContainsFunc(operands, isOtherText) {
		return Time
	}
	if common == nullType {
		return Text
	}
	return common
}

func (b *Builder) coerceAll(operands []operand, t Type) []*node {
	nodes := make([]*node, len(operands))
	for i, o := range operands {
		nodes[i] = b.coerce(o.at, o.node, t)
	}
	return nodes
}

func (b *Builder) comparison(s *syntax.Node) *node {
	b.checkCompared(s.Args...)
	return b.compare(s, s.Text, s.Args[0], s.Args[1])
}

// checkCompared refuses what can never be true, and so is a mistake. It adds a hint to the error for an unknown column that may be a string.
func (b *Builder) checkCompared(sides ...*syntax.Node) {
	for i, s := range sides {
		switch {
		case s.Kind == syntax.String && s.Text == "" && b.program.options.EmptyIsNull:
			b.failf(s, "an empty field is a null, which equals nothing; use is null, or is not null")
		case s.Kind == syntax.Null && len(sides) == 2:
			b.failf(s, "a comparison with null is never true; use is null, or is not null")
		case s.Kind == syntax.Column && i > 0:
			if _, err := b.resolve(s); err != nil {
				b.failf(s, "%w; a string takes single quotes, as in '%.40s'", err, strings.ReplaceAll(s.Text, "'", "''"))
			}
		}
	}
}

func (b *Builder) compare(s *syntax.Node, operator string, left, right *syntax.Node) *node {
	r, operands := relationOf(operator), b.operands(left, right)
	t := commonType(operands, r.orders())
	if t == Text && r.orders() {
		b.checkDateOrder(operands[0], operands[1])
		b.checkDateOrder(operands[1], operands[0])
	}
	args := b.coerceAll(operands, t)
	return b.add(s, fmt.Sprint(operator, t), node{typ: Bool, run: r.kernel(t), args: args, readsNumbers: t == Untyped, bounds: boundsOf(r, args)})
}

// checkDateOrder refuses to order a column with no type against a date whose bytes are not in the order of time.
func (b *Builder) checkDateOrder(column, value operand) {
	if column.typ == Untyped && value.at.Kind == syntax.String && isMisorderedDate(value.at.Text) {
		b.failf(value.at, "this date would be compared by its bytes; write it as '2024-01-31', and read a column in another format with strptime, or add ::text")
	}
}

// isMisorderedDate reports whether text starts like 31/01/2024, 1/31/24, 31-Jan-2024 or 2024-1-5. One like 1.2.10 may be a version.
func isMisorderedDate(text string) bool {
	const digits = "0123456789"
	at := strings.IndexAny(text, "/.- ")
	if at < 0 {
		return false
	}
	parts := strings.SplitN(text, text[at:at+1], 3)
	if len(parts) < 3 {
		return false
	}
	first, second := parts[0], parts[1]
	third := len(parts[2]) - len(strings.TrimLeft(parts[2], digits))
	isMonth := key.MonthNumber([]byte(second)) != 0
	switch {
	case first == "" || second == "" || strings.Trim(first, digits) != "" || !isMonth && (len(second) > 2 || strings.Trim(second, digits) != ""):
		return false
	case len(first) == 4:
		return text[at] != '.' && (third == 1 || third == 2 && len(second) != 2)
	}
	return len(first) <= 2 && (third == 4 || third == 2 && (isMonth || text[at] == '/'))
}

func (r relation) kernel(t Type) func(call) {
	switch {
	case t == Num:
		return r.numbers
	case t == Time:
		return r.times
	case t == Text && !r.orders():
		return r.equalTexts
	}
	return func(c call) {
		left, right, out := c.arg(0), c.arg(1), c.outTruths()
		for i := range out {
			out[i] = unknown
			if left.isNull(i) || right.isNull(i) {
				continue
			}
			if order, ok := c.compareAt(t, left, right, i, r.orders()); ok {
				out[i] = r[order+1]
			}
		}
	}
}

// of returns the result for two whole numbers whose difference fits 64 bits, with no branch to mispredict.
func (r *relation) of(x, y int64) truth { return r[1+(x-y)>>63-(y-x)>>63] }

func (r relation) numbers(c call) {
	left, right, out := c.numbers(0), c.numbers(1), c.outTruths()
	for i := r.usualNumbers(left, right, out, 0); i < len(out); i = r.usualNumbers(left, right, out, i+1) {
		a, b := left[i], right[i]
		if a.State == decimal.Null || b.State == decimal.Null {
			out[i] = unknown
		} else {
			out[i] = r[c.compareNumbers(a, b)+1]
		}
	}
}

// usualNumbers compares from row i on while the numbers are Small and can be aligned unchecked, and returns where it stopped.
// It makes no call, so all stays in registers.
func (r *relation) usualNumbers(left, right []decimal.Number, out []truth, i int) int {
	const fewDigits, fewBits = 8, 38 // so many more digits leave such a coefficient below 2^62
	for left, right = left[:len(out)], right[:len(out)]; uint(i) < uint(len(out)); i++ {
		a, b := &left[i], &right[i]
		if a.State != decimal.Small || b.State != decimal.Small {
			break
		}
		x, y := a.Coef, b.Coef
		if a.Scale != b.Scale {
			moreX, moreY := uint32(max(b.Scale-a.Scale, 0)), uint32(max(a.Scale-b.Scale, 0))
			if moreX|moreY >= fewDigits || (magnitude(x)|magnitude(y))>>fewBits != 0 {
				break
			}
			x, y = x*int64(decimal.Pow10[moreX%fewDigits]), y*int64(decimal.Pow10[moreY%fewDigits])
		}
		out[i] = r.of(x, y)
	}
	return i
}

func (r relation) times(c call) {
	left, right, out := c.times(0), c.times(1), c.outTruths()
	for i := range out {
		switch a, b := left[i], right[i]; {
		case a.Form == key.NoTime || b.Form == key.NoTime:
			out[i] = unknown
		case a.Nanos == b.Nanos:
			out[i] = r.of(a.Seconds, b.Seconds)
		default:
			out[i] = r[compareTimes(a, b)+1]
		}
	}
}

func (r relation) equalTexts(c call) {
	left, right, out := c.texts(0), c.texts(1), c.outTruths()
	for i := range out {
		switch {
		case left[i] == nil || right[i] == nil:
			out[i] = unknown
		case bytes.Equal(left[i], right[i]):
			out[i] = r[1]
		default:
			out[i] = r[0]
		}
	}
}

func compareTimes(a, b key.Time) int {
	if a.Seconds != b.Seconds {
		return cmp.Compare(a.Seconds, b.Seconds)
	}
	return cmp.Compare(a.Nanos, b.Nanos)
}

// compareAt compares the i-th values of two vectors, which are not null. It reports false if that has made the row a bad one.
func (c call) compareAt(t Type, a, b *vector, i int, ordered bool) (order int, ok bool) {
	switch t {
	case Text:
		return bytes.Compare(a.texts[i], b.texts[i]), true
	case Num:
		return c.compareNumbers(a.numbers[i], b.numbers[i]), true
	case Time:
		return compareTimes(a.times[i], b.times[i]), true
	case Bool:
		return cmp.Compare(a.truths[i], b.truths[i]), true
	}
	order, err := c.compareUntyped(a, b, i, ordered)
	if err != nil {
		c.fail(i, err)
	}
	return order, err == nil
}

// compareUntyped compares two values as numbers if both are, as instants if both are ISO dates, and otherwise as bytes,
// unless that would hide a choice.
func (e *Evaluator) compareUntyped(left, right *vector, i int, ordered bool) (int, error) {
	a, b := left.texts[i], right.texts[i]
	if bytes.Equal(a, b) {
		return 0, nil
	}
	aFormat, bFormat := e.formatOf(left.kinds, i), e.formatOf(right.kinds, i)
	if aFormat.IsNumber(a) && bFormat.IsNumber(b) {
		x, xErr := e.parseNumber(a, aFormat)
		y, yErr := e.parseNumber(b, bFormat)
		if xErr != nil || yErr != nil {
			return 0, cmp.Or(xErr, yErr)
		}
		order := e.compareNumbers(x, y)
		if order == 0 && !ordered && (left.kinds[i] != key.Number || right.kinds[i] != key.Number) {
			return 0, fmt.Errorf("%.40q and %.40q are equal as numbers, and differ as text; say which with ::num or ::text", a, b)
		}
		return order, nil
	}
	if x, ok := key.ParseISOTime(a); ok {
		if y, ok := key.ParseISOTime(b); ok {
			return compareTimes(x, y), nil
		}
	}
	if ordered && !(guard.SortsAsText(a, aFormat) && guard.SortsAsText(b, bFormat)) {
		return 0, fmt.Errorf("%.40q and %.40q are not two numbers, two ISO dates or two words; "+
			"say how to compare them with ::num, strptime or ::text, or name a missing value with --null", a, b)
	}
	return bytes.Compare(a, b), nil
}

// between is two comparisons that both see every row, so that the value is read once.
func (b *Builder) between(s *syntax.Node) *node {
	b.checkCompared(s.Args...)
	low, high := b.compare(s, ">=", s.Args[0], s.Args[1]), b.compare(s, "<=", s.Args[0], s.Args[2])
	return b.add(s, "between", node{typ: Bool, args: []*node{low, high}, bounds: slices.Concat(low.bounds, high.bounds), run: func(c call) {
		low, high, out := c.truths(0), c.truths(1), c.outTruths()
		for i := range out {
			out[i] = min(low[i], high[i])
		}
	}})
}

func (b *Builder) distinct(s *syntax.Node) *node {
	operands := b.operands(s.Args...)
	t := commonType(operands, false)
	return b.add(s, fmt.Sprint("distinct", t), node{typ: Bool, args: b.coerceAll(operands, t), readsNumbers: t == Untyped, run: func(c call) {
		left, right, out := c.arg(0), c.arg(1), c.outTruths()
		for i := range out {
			leftNull, rightNull := c.isMissing(left, i), c.isMissing(right, i)
			out[i] = truthOf(leftNull != rightNull)
			if !leftNull && !rightNull {
				order, _ := c.compareAt(t, left, right, i, false)
				out[i] = truthOf(order != 0)
			}
		}
	}})
}

// extreme binds least, for a sign of -1, or greatest. Both skip nulls.
func extreme(sign int) func(*Builder, *syntax.Node) *node {
	return func(b *Builder, s *syntax.Node) *node {
		operands := b.operands(s.Args...)
		t := commonType(operands, true)
		return b.add(s, s.Text, node{typ: t, args: b.coerceAll(operands, t), readsNumbers: t == Untyped, run: func(c call) {
			best := &c.state.vector
			best.gather(c.arg(0), c.every[:c.len()])
			for k := 1; k < len(c.node.args); k++ {
				next := c.arg(k)
				for i := range c.len() {
					if next.isNull(i) {
						continue
					}
					order := sign
					if !best.isNull(i) {
						order, _ = c.compareAt(t, next, best, i, true)
					}
					if order == sign {
						best.set(i, next)
					}
				}
			}
		}})
	}
}
