package guard

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
)

// groupings are the usual ways to write a number, the plainer first. A spelling's ruledOut has a bit for each.
var groupings = [...]decimal.Format{
	{Mark: '.'}, {Mark: ','},
	{Mark: '.', Thousands: ','}, {Mark: ',', Thousands: '.'},
	{Mark: '.', Thousands: ' '}, {Mark: ',', Thousands: ' '},
	{Mark: '.', Thousands: '\''}, {Mark: ',', Thousands: '\''},
	{Mark: '.', Thousands: '_'}, {Mark: ',', Thousands: '_'},
}

// failedGroupings returns a bit for each grouping in which text is no number, and whether there is another.
func failedGroupings(text []byte) (failed uint16, isNumber bool) { return failedIn(false, text) }

// withoutAccounting is the bit after those of the groupings. It rules out all of them, unless --accounting is given.
const withoutAccounting = 1 << len(groupings)

func failedIn(accounting bool, text []byte) (failed uint16, isNumber bool) {
	for i, format := range groupings {
		format.Accounting = accounting
		if format.IsNumber(text) {
			isNumber = true
		} else {
			failed |= 1 << i
		}
	}
	return failed, isNumber
}

// classifyAmount recognises a number that is written in another format, in other digits, or with a
// currency, a percent sign or an accountant's sign.
func classifyAmount(text []byte, format decimal.Format) (_ spelling, ok bool) {
	first, last := bytes.IndexFunc(text, unicode.IsDigit), bytes.LastIndexFunc(text, unicode.IsDigit)
	if first < 0 {
		return spelling{}, false
	}
	_, size := utf8.DecodeRune(text[last:])
	before, digits, after := text[:first], text[first:last+size], text[last+size:]
	isLetter := func(c byte) bool { return lower(c)-'a' < 26 && lower(c) != 'e' }
	if slices.ContainsFunc(digits, isLetter) || bytes.ContainsAny(digits, "/:") || !isAffix(before) || !isAffix(after) ||
		bytes.Count(text, []byte("(")) != bytes.Count(text, []byte(")")) {
		return spelling{}, false
	}
	if failed, isNumber := failedGroupings(text); isNumber {
		return spelling{class: amount, ruledOut: failed}, true
	}
	if failed, isNumber := failedIn(true, text); isNumber {
		return spelling{class: amount, ruledOut: failed | withoutAccounting}, true
	}
	if !isASCII(digits) {
		digits = bytes.Map(asciiDigit, digits)
	}
	if _, isNumber := failedGroupings(digits); !isNumber && !format.IsNumber(digits) {
		return spelling{}, false
	}
	return spelling{class: amount, ruledOut: allRuledOut}, true
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

// asciiDigit maps the digits and marks of any script to ones that a number may have.
func asciiDigit(r rune) rune {
	switch {
	case unicode.IsDigit(r):
		return '1'
	case r == '٫' || r == '．':
		return '.'
	case r == '٬' || r == '，':
		return ','
	}
	return r
}

// isAffix reports whether text may stand before or after the digits of an amount.
func isAffix(text []byte) bool {
	unit := bytes.TrimFunc(text, isSign)
	name := bytes.TrimFunc(unit, func(r rune) bool { return isSymbol(r) || isSign(r) })
	switch {
	case len(name) == 0:
		return true
	case len(name) < len(unit): // a country before its sign, as in R$ and US$, or a code beside it
		return len(name) <= 3 && !bytes.ContainsFunc(name, func(r rune) bool { return !unicode.IsUpper(r) })
	case currencyNames.has(name):
		return true
	}
	return currencyCodes.has(name) && bytes.ContainsFunc(text, unicode.IsSpace)
}

func isSign(r rune) bool {
	switch r {
	case '+', '-', '−', '–', '(', ')', '.', ',':
		return true
	}
	return unicode.IsSpace(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r) // marks of direction come with Arabic and Hebrew
}

func isSymbol(r rune) bool {
	return r == '$' || r == '%' || r >= utf8.RuneSelf && (r == '‰' || r == '％' || unicode.Is(unicode.Sc, r))
}

// classifyQuantity recognises a number with a unit. Any one word may be that after a space, but only a well-known one may touch it.
func classifyQuantity(value []byte) (s spelling, ok bool) {
	unit := bytes.TrimLeft(value, "+-0123456789.,")
	digits := value[:len(value)-len(unit)]
	name := bytes.TrimSpace(unit)
	if len(name) == 0 || len(name) > longestWord || bytes.ContainsFunc(name, unicode.IsSpace) || slices.ContainsFunc(name, decimal.IsDigit) ||
		len(name) == len(unit) && !shortUnits.hasFolded(name) {
		return s, false
	}
	if _, isNumber := failedGroupings(digits); !isNumber {
		return s, false
	}
	s = spelling{class: quantity, unitAt: len(digits)}
	if digits[0] != '-' {
		s.form.Shape = shapeOf(digits)
	}
	return s, true
}

// isEstimate reports whether text is a number after one word or a sign of comparison.
func isEstimate(text []byte, format decimal.Format) bool {
	if rest := bytes.TrimLeft(text, "<>=~≤≥≈"); len(rest) < len(text) {
		return format.IsNumber(rest)
	}
	first, rest, _ := bytes.Cut(text, []byte(" "))
	return !slices.ContainsFunc(first, decimal.IsDigit) && format.IsNumber(rest)
}
