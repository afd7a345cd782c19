package text

import (
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// appendJSON appends a value as compact JSON. After an error dst is as it was.
func appendJSON(dst, value []byte, kind key.Kind, numbers decimal.Format) ([]byte, error) {
	switch {
	case value == nil:
		return append(dst, "null"...), nil
	case kind == key.Number:
		return appendJSONNumber(dst, value, numbers)
	case kind == key.Bool:
		return append(dst, value...), nil
	case !utf8.Valid(value):
		return dst, fmt.Errorf("%s is not UTF-8, which JSON must be; name the input's encoding with --encoding", show(value))
	case kind == key.Nested:
		return appendCompact(dst, value), nil
	}
	return appendJSONString(dst, value), nil
}

// appendJSONString escapes only what JSON requires.
func appendJSONString(dst, value []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	from := 0
	for i := 0; i < len(value); i++ {
		if i+8 <= len(value) {
			i += min(bits.TrailingZeros64(stringStops(word(value, i)))/8, 7)
		}
		c := value[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, from = append(dst, value[from:i]...), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, '\\', 'n')
		case '\r':
			dst = append(dst, '\\', 'r')
		case '\t':
			dst = append(dst, '\\', 't')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, value[from:]...), '"')
}

// appendCompact appends good JSON without the spaces between its tokens.
func appendCompact(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case ' ', '\t':
		case '"':
			end, _ := skipString(text, i)
			end = max(end, i+1)
			dst, i = append(dst, text[i:end]...), end-1
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func isJSONNumber(text []byte, format decimal.Format) bool {
	return format.Thousands != '.' && skipNumber(text, 0) == len(text)
}

// appendJSONNumber respells a number by the grammar of JSON, and keeps its value and its decimals.
func appendJSONNumber(dst, text []byte, format decimal.Format) ([]byte, error) {
	if isJSONNumber(text, format) || isNonFinite(text) {
		return append(dst, text...), nil
	}
	var parts decimal.Parts
	if !format.Scan(text, &parts) {
		switch decimal.InfinitySign(text) {
		case 1:
			return append(dst, "Infinity"...), nil
		case -1:
			return append(dst, "-Infinity"...), nil
		}
		return dst, format.Explain(text)
	}
	if parts.Negative {
		dst = append(dst, '-')
	}
	whole := len(dst)
	for _, c := range parts.Whole {
		if isDigit(c) && (c != '0' || len(dst) > whole) {
			dst = append(dst, c)
		}
	}
	if len(dst) == whole {
		dst = append(dst, '0')
	}
	if len(parts.Fraction) > 0 {
		dst = append(append(dst, '.'), parts.Fraction...)
	}
	if parts.Exponent != 0 {
		dst = strconv.AppendInt(append(dst, 'e'), parts.Exponent, 10)
	}
	return dst, nil
}
