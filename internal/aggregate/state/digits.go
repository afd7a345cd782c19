package state

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
)

// Exact arithmetic takes heap in proportion to the digits of its numbers. This file limits them, so that the
// heap fits in the room that a stage has for a long row.

// An arithmetic is the costliest thing that is done with the numbers of a column.
type arithmetic uint8

const (
	addition       arithmetic = iota + 1 // about 4 bytes of heap for a digit, most of it to print the result
	multiplication                       // up to 40, for kurtosis
)

// A number may have this share of the row limit in digits, on either side of its decimal mark.
var digitShares = [...]int{addition: 5, multiplication: 64}

// manyDigits is the length from which only the holder of the turn computes: kurtosis then takes over 64 KiB.
const manyDigits = 1500

// errManyDigits is the error for a stored state that was made under a larger cap.
var errManyDigits = errors.New("a stored state holds a number with more digits than the memory cap allows; raise -S")

func (p *part) arithmetic() arithmetic {
	if p.factors() > 1 {
		return multiplication
	}
	return addition
}

func (q query) arithmetic() arithmetic {
	if q.kind != queryPercentile { // it takes several of them, or a difference for each number
		return multiplication
	}
	return addition
}

func (l *Layout) computesWith(column string, a arithmetic) {
	i := l.numbers.place(column)
	l.arithmetic[i] = max(l.arithmetic[i], a)
}

// digitLimit returns the most digits that a number of a column may have before its decimal mark, and after it.
// It returns 0 for no limit. Any exponent is within the limit, which matters only to the tiny rows of tests.
func (l *Layout) digitLimit(column int) int {
	a := l.arithmetic[column]
	if a == 0 || l.options.AnyDigits {
		return 0
	}
	return max(l.options.MaxRow/digitShares[a], decimal.MaxExponent+decimal.SmallDigits)
}

// withinLimit reports whether a stored term of so many digits in all could come from numbers within the limit.
// A sum spans the longest whole part and the longest fraction, and carries add some.
func (l *Layout) withinLimit(p *part, column, digits int) bool {
	const carries = 64 // digits; a sum of 2^64 terms adds only 20
	limit := l.digitLimit(column)
	return limit == 0 || digits <= max(p.factors(), 1)*(2*limit+carries)
}

// measureDigits sets rows.step and rows.huge for the first n rows, and reports the first that has a number past the limit, or n.
func (l *Layout) measureDigits(rows *Rows, n int) (row int, err error) {
	most := 0
	for column := range l.numbers.items {
		numbers := rows.Numbers[column][:n]
		if allOrdinary(numbers) {
			continue
		}
		limit := l.digitLimit(column)
		for i := 0; i < n && limit > 0; i++ {
			digits := rows.digits(column, i)
			if digits > limit {
				n = i
				err = fmt.Errorf("column %.40q has a number of %d digits, and these operations take at most %d under this memory cap; raise -S",
					l.numbers.items[column], digits, limit)
			}
			most = max(most, digits)
		}
	}
	// A term of a sum takes less than a byte for each digit.
	rows.step = min(max(text.BatchBytes/max(l.factors*most, 1), 1), slab.MaxStep)
	rows.huge = most > manyDigits
	return n, err
}

// allOrdinary reports whether no number is Big or has 32 decimals. It takes no branch for each.
func allOrdinary(numbers []decimal.Number) bool {
	var scales int32
	var states decimal.State
	for ; len(numbers) >= 4; numbers = numbers[4:] { // the loop itself would cost as much as its work
		scales |= numbers[0].Scale | numbers[1].Scale | numbers[2].Scale | numbers[3].Scale
		states |= numbers[0].State | numbers[1].State | numbers[2].State | numbers[3].State
	}
	for i := range numbers {
		scales |= numbers[i].Scale
		states |= numbers[i].State
	}
	return scales < 32 && states&decimal.Big == 0
}

// digits returns the length of the longer side of a number, written without an exponent.
func (r *Rows) digits(column, row int) int {
	n := r.Numbers[column][row]
	if n.State != decimal.Big {
		return int(n.Scale)
	}
	var p decimal.Parts
	if written := r.NumberText[column][row]; !r.Format.Scan(written, &p) {
		decimal.Format{}.Scan(written, &p) // a JSON number has a point, whatever the options say
	}
	return max(len(bytes.TrimLeft(p.Whole, "0"))+int(p.Exponent), int(n.Scale))
}
