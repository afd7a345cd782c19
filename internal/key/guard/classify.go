package guard

import (
	"bytes"
	"strings"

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
}

const allRuledOut = 1<<16 - 1

// classify describes a value that is not null.
func classify(value []byte, format decimal.Format) spelling {
	text := bytes.TrimSpace(value)
	switch {
	case len(value) > longestSpelling:
		return spelling{class: word}
	case format.IsNumber(value):
		return spelling{class: number}
	case key.IsAddress(text):
		return classifyAddress(value)
	}
	if s, ok := classifyAmount(text, format); ok {
		return s
	}
	var d dateScanner
	if s, ok := d.classify(value); ok {
		return s
	}
	return classifyWord(value)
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
		if strings.IndexByte(placeholderPunctuation, c) < 0 {
			letters = append(letters, lower(c))
		}
	}
	switch {
	case isOneOf(text, "inf infinity"): // it sorts after the numbers, as it should
		return spelling{class: number}
	case isOneOf(text, "-inf -infinity +inf +infinity"):
		return spelling{class: amount, ruledOut: allRuledOut}
	case key.MonthNumber(text) != 0:
		return spelling{class: monthName, form: form{Shape: hashOf(value)}}
	case len(letters) > 0 && !isOneOf(letters, placeholders):
		return spelling{class: word}
	case len(value) == 0 || value[0] < '0':
		return spelling{class: lowPlaceholder}
	}
	return spelling{class: placeholder}
}

// A placeholder is one of these words, or none, with any of this punctuation: N/A, n.a., (null), \N, #DIV/0!, --.
const (
	placeholderPunctuation = ` !"#'()*-./:<>?[\]_{}`
	placeholders           = "na nan nat n null nil none undefined missing unknown unk empty blank void nodata novalue notset " +
		"notavailable notapplicable notknown notprovided notreported notspecified unavailable unspecified invalid " +
		"tbd tba tbc pending error err nd nr ns nm nv ka nc sd div0 value ref name num – — − … ∅"
)

// isOneOf reports whether text, in either case of ASCII, is among the lower-case words of a list.
func isOneOf(text []byte, list string) bool {
	const longestWord = 16
	if len(text) == 0 || len(text) > longestWord || bytes.IndexByte(text, ' ') >= 0 {
		return false
	}
	var buf [longestWord]byte
	for i, c := range text {
		buf[i] = lower(c)
	}
	return hasWord(list, string(buf[:len(text)]))
}

// hasWord reports whether a word is among those of a list, which spaces separate.
func hasWord(list, word string) bool {
	for from := 0; word != ""; {
		i := strings.Index(list[from:], word)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(word)
		if (start == 0 || list[start-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return !strings.Contains(word, " ")
		}
		from = start + 1
	}
	return false
}

func lower(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}
