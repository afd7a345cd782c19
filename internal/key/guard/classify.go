package guard

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// longestSpelling is more than any date or amount takes. JavaScript's dates, with their zone in words, are the longest.
const longestSpelling = 80

// A spelling is what one value says about its column.
type spelling struct {
	class    class
	form     form
	ruledOut uint16 // a bit for each of its readings, or of groupings, that does not fit
	// Other digits in the place of those among this many leading bytes would give the same spelling.
	anyDigits int
	unitAt    int // where the unit of a quantity starts
}

const allRuledOut = 1<<16 - 1

// classify describes a value that is not null.
func classify(value []byte, format decimal.Format) spelling {
	text := bytes.TrimSpace(value)
	switch {
	case len(value) > longestSpelling, isCode(text):
		return spelling{class: word}
	case format.IsNumber(value):
		return spelling{class: number}
	case key.IsAddress(text):
		return classifyAddress(value)
	case !bytes.ContainsFunc(text, unicode.IsDigit):
		return classifyWord(value)
	}
	if s, ok := classifyAmount(text, format); ok {
		return s
	}
	var d dateScanner
	if s, ok := d.classify(value); ok {
		return s
	}
	if s, ok := classifyQuantity(value); ok {
		return s
	}
	if isEstimate(text, format) {
		return spelling{class: estimate}
	}
	return classifyWord(value)
}

// isCode reports whether text is like C104 or img7.png: a digit follows letters that are no month and no
// currency. It only spares such values the other tests.
func isCode(text []byte) bool {
	n := 0
	for n < len(text) && lower(text[n])-'a' < 26 {
		n++
	}
	if n == 0 || n == len(text) || !decimal.IsDigit(text[n]) || bytes.IndexByte(text, ':') >= 0 {
		return false
	}
	name := text[:n]
	return n == 1 || key.MonthNumber(name) == 0 && key.WeekdayNumber(name) == 0 && !otherMonths.hasFolded(name) && !currencyNames.has(name)
}

// hashOf is never zero.
func hashOf(text []byte) uint32 { return uint32(xxh3.Hash(text)) | 1 }

// appendShape appends text with every digit made a 1, which is in range in any field of a date.
func appendShape(dst, text []byte) []byte {
	for _, c := range text {
		if decimal.IsDigit(c) {
			c = '1'
		}
		dst = append(dst, c)
	}
	return dst
}

func shapeOf(text []byte) uint32 {
	var buf [longestSpelling]byte
	return hashOf(appendShape(buf[:0], text))
}

// classifyAddress knows that IPv4 addresses sort as bytes if their numbers have the same widths.
func classifyAddress(value []byte) spelling {
	s := spelling{class: address, form: form{Layout: hashOf([]byte("ip"))}}
	if bytes.Count(value, []byte(":")) < 2 {
		s.form.Shape = shapeOf(value)
	}
	return s
}

func classifyWord(value []byte) spelling {
	text := bytes.TrimSpace(value)
	var buf [longestSpelling]byte
	letters := buf[:0]
	for _, c := range text {
		if decimal.IsDigit(c) || lower(c)-'a' < 26 || c >= utf8.RuneSelf {
			letters = append(letters, lower(c))
		}
	}
	switch {
	case infinities.hasFolded(text): // it sorts after the numbers, as it should
		return spelling{class: number}
	case len(text) > 0 && (text[0] == '-' || text[0] == '+') && infinities.hasFolded(text[1:]):
		return spelling{class: amount, ruledOut: allRuledOut}
	case key.MonthNumber(text) != 0:
		return spelling{class: monthName, form: form{Shape: hashOf(value)}}
	case len(letters) > 0 && !placeholders.has(letters):
		return spelling{class: word}
	case len(value) == 0 || value[0] < '0':
		return spelling{class: lowPlaceholder}
	}
	return spelling{class: placeholder}
}

// IsPlaceholder reports whether a value is a usual stand-in for a missing one, such as n/a or a dash.
func IsPlaceholder(value []byte) bool {
	class := classify(value, decimal.Format{}).class
	return class == placeholder || class == lowPlaceholder
}

// SortsAsText reports whether a value is neither a number nor spelled like an amount, a date or an address.
func SortsAsText(value []byte, format decimal.Format) bool {
	return !bytes.ContainsAny(value, "0123456789") || classify(value, format).class == word
}
