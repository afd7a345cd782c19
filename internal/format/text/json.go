package text

import (
	"bytes"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/key"
)

// The grammar of JSON (RFC 8259), within one line. Each skip function takes the index at which something starts and
// returns the index after it or, if it is malformed, the complement (^i) of the index of the fault.
// As in encoding/json, bytes that are not UTF-8 are accepted in strings. So are the words that Python writes
// for floats that are not finite.

// maxDepth is how deep arrays and objects may nest in a value.
const maxDepth = 1024

// byteAt returns b[i], or past the end a line end, which no value may hold.
func byteAt(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return '\n'
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && (b[i] == ' ' || b[i] == '\t') {
		i++
	}
	return i
}

// stringStops marks the first byte of w that cannot stand for itself in a string.
func stringStops(w uint64) uint64 {
	// Flipping bit 1 moves the quote next to the control characters.
	return firstBelow(w^spread(2), ' '+1) | firstEqual(w, '\\')
}

func skipString(b []byte, i int) (end int, escaped bool) {
	for i++; ; {
		if i+8 <= len(b) {
			stops := stringStops(word(b, i))
			if stops == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(stops) / 8
		}
		switch c := byteAt(b, i); {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			_, size := unescapeOne(b[i:])
			if size == 0 {
				return ^i, escaped
			}
			i, escaped = i+size, true
		case c < ' ':
			return ^i, escaped
		default:
			i++
		}
	}
}

// unescapeOne returns the UTF-16 unit that the escape at the start of b stands for, and its size: 0 if it is none.
func unescapeOne(b []byte) (r rune, size int) {
	switch c := byteAt(b, 1); c {
	case '"', '\\', '/':
		return rune(c), 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'n':
		return '\n', 2
	case 'r':
		return '\r', 2
	case 't':
		return '\t', 2
	case 'u':
		for i := 2; i < 6; i++ {
			switch c := byteAt(b, i); {
			case isDigit(c):
				r = r<<4 | rune(c-'0')
			case c|0x20-'a' < 6:
				r = r<<4 | rune(c|0x20-'a'+10)
			default:
				return 0, 0
			}
		}
		return r, 6
	}
	return 0, 0
}

// appendUnescaped appends the value of the text between a good string's quotes, which is never longer than the text.
// Half a surrogate pair becomes U+FFFD.
func appendUnescaped(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		r, size := unescapeOne(text[i:])
		dst, text = append(dst, text[:i]...), text[i+size:]
		if utf16.IsSurrogate(r) && byteAt(text, 0) == '\\' {
			low, size := unescapeOne(text)
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				text = text[size:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// loneSurrogate returns the first escape of a good string that is half of a surrogate pair, or nil.
func loneSurrogate(text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return nil
		}
		r, size := unescapeOne(text[i:])
		escape := text[i : i+size]
		text = text[i+size:]
		if !utf16.IsSurrogate(r) {
			continue
		}
		low, size := unescapeOne(text)
		if byteAt(text, 0) != '\\' || utf16.DecodeRune(r, low) == utf8.RuneError {
			return escape
		}
		text = text[size:]
	}
}

func isDigit(c byte) bool { return c-'0' < 10 }

// notDigits marks the first byte of w that is no digit.
func notDigits(w uint64) uint64 {
	w ^= spread('0')
	return (w + spread(0x80-10) | w) & highBits
}

// skipDigits skips none or more.
func skipDigits(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		if others := notDigits(word(b, i)); others != 0 {
			return i + bits.TrailingZeros64(others)/8
		}
	}
	for isDigit(byteAt(b, i)) {
		i++
	}
	return i
}

func skipNumber(b []byte, i int) int {
	if byteAt(b, i) == '-' {
		i++
	}
	end := skipDigits(b, i)
	if end == i || b[i] == '0' && end > i+1 {
		return ^i
	}
	if byteAt(b, end) == '.' {
		i = end + 1
		if end = skipDigits(b, i); end == i {
			return ^i
		}
	}
	if byteAt(b, end)|0x20 == 'e' {
		if i = end + 1; byteAt(b, i) == '+' || byteAt(b, i) == '-' {
			i++
		}
		if end = skipDigits(b, i); end == i {
			return ^i
		}
	}
	return end
}

func isNonFinite(value []byte) bool {
	return string(value) == "NaN" || string(value) == "Infinity" || string(value) == "-Infinity"
}

func skipWord(b []byte, i int, want string) int {
	if len(b)-i < len(want) || string(b[i:i+len(want)]) != want {
		return ^i
	}
	return i + len(want)
}

// skipValue skips any value, and reports whether it is a string with escapes.
func skipValue(b []byte, i int) (end int, escaped bool) {
	switch byteAt(b, i) {
	case '"':
		return skipString(b, i)
	case '{', '[':
		return skipNested(b, i), false
	case 't':
		return skipWord(b, i, "true"), false
	case 'f':
		return skipWord(b, i, "false"), false
	case 'n':
		return skipWord(b, i, "null"), false
	case 'N':
		return skipWord(b, i, "NaN"), false
	case 'I':
		return skipWord(b, i, "Infinity"), false
	case '-':
		if byteAt(b, i+1) == 'I' {
			return skipWord(b, i, "-Infinity"), false
		}
	}
	return skipNumber(b, i), false
}

// skipKey skips a member's key and colon, and returns the start of its value, and the text between the key's quotes.
func skipKey(b []byte, i int) (next int, name []byte, escaped bool) {
	if byteAt(b, i) != '"' {
		return ^i, nil, false
	}
	end, escaped := skipString(b, i)
	if end < 0 {
		return end, nil, false
	}
	colon := skipSpace(b, end)
	if byteAt(b, colon) != ':' {
		return ^colon, nil, false
	}
	return skipSpace(b, colon+1), b[i+1 : end-1], escaped
}

// skipNested skips an array or object. In place of recursion it keeps a bit for each level, set for an object.
func skipNested(b []byte, i int) int {
	var objects [maxDepth / 64]uint64
	closer := func(level uint) byte { return ']' + byte(objects[level/64]>>(level%64)&1)*('}'-']') }
	for depth := uint(0); ; {
		opened := false
		if c := byteAt(b, i); c == '{' || c == '[' {
			if depth == maxDepth {
				return ^i
			}
			objects[depth/64] = objects[depth/64]&^(1<<(depth%64)) | uint64(c>>5&1)<<(depth%64)
			depth++
			i = skipSpace(b, i+1)
			opened = byteAt(b, i) != closer(depth-1)
		} else if i, _ = skipValue(b, i); i < 0 {
			return i
		}
		if !opened {
			for i = skipSpace(b, i); byteAt(b, i) == closer(depth-1); i = skipSpace(b, i+1) {
				if depth--; depth == 0 {
					return i + 1
				}
			}
			if byteAt(b, i) != ',' {
				return ^i
			}
			i = skipSpace(b, i+1)
		}
		if closer(depth-1) == '}' {
			if i, _, _ = skipKey(b, i); i < 0 {
				return i
			}
		}
	}
}

// eachElement calls visit at the start of each value in the array or object at b[i], with its key if it has one.
// It is for visit to skip the value.
func eachElement(b []byte, i int, visit func(name []byte, escaped bool, at int) (end int)) int {
	closer := b[i] + ('}' - '{')
	if i = skipSpace(b, i+1); byteAt(b, i) == closer {
		return i + 1
	}
	for {
		var name []byte
		var escaped bool
		if closer == '}' {
			if i, name, escaped = skipKey(b, i); i < 0 {
				return i
			}
		}
		if i = visit(name, escaped, i); i < 0 {
			return i
		}
		switch i = skipSpace(b, i); byteAt(b, i) {
		case closer:
			return i + 1
		case ',':
			i = skipSpace(b, i+1)
		default:
			return ^i
		}
	}
}

// jsonValue returns the value and kind of a good JSON text. A string with escapes is appended to scratch.
func jsonValue(text []byte, escaped bool, scratch []byte) (value []byte, _ key.Kind, _ []byte) {
	if len(text) == 0 {
		return nil, key.Text, scratch
	}
	switch text[0] {
	case '"':
		text = text[1 : len(text)-1]
		if escaped {
			start := len(scratch)
			scratch = appendUnescaped(scratch, text)
			text = scratch[start:]
		}
		return text, key.String, scratch
	case 'n':
		return nil, key.Text, scratch
	case 't', 'f':
		return text, key.Bool, scratch
	case '{', '[':
		return text, key.Nested, scratch
	}
	return text, key.Number, scratch
}

// EachJSONMember calls visit for each member of a row of JSON Lines, as far as the row is a good object. The name is
// unescaped, which allocates if it has escapes; the value is as it is written.
func EachJSONMember(row []byte, visit func(name, value []byte)) {
	start := skipSpace(row, 0)
	if byteAt(row, start) != '{' {
		return
	}
	eachElement(row, start, func(name []byte, escaped bool, at int) int {
		end, _ := skipValue(row, at)
		if escaped {
			name = appendUnescaped(nil, name)
		}
		if end >= 0 {
			visit(name, row[at:end])
		}
		return end
	})
}

// JSONNames returns the names that EachJSONMember visits, each once.
func JSONNames(row []byte) []string {
	var names []string
	seen := map[string]bool{}
	EachJSONMember(row, func(text, _ []byte) {
		if name := string(text); !seen[name] {
			names, seen[name] = append(names, name), true
		}
	})
	return names
}

// IsJSON reports whether the first line of b is one JSON value.
func IsJSON(b []byte) bool {
	end, _ := skipValue(b, skipSpace(b, 0))
	return end >= 0 && isLineEnd(byteAt(b, skipSpace(b, end)))
}
