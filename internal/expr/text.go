package expr

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/swar"
)

// Text is UTF-8, counted in code points. A byte that is not valid there is one character, and passes unchanged.
// A function that only cuts a text returns a part of it, and copies nothing.

// empty is a text that is not null.
var empty = []byte{}

// concatenate joins its arguments. A null among them is skipped, or else makes the result null.
func concatenate(skipsNulls bool) func(call) {
	return func(c call) {
		for arg := range c.node.args {
			c.arg(arg) // all are evaluated first, since they use the scratch too
		}
		out := c.outTexts()
		for i := range out {
			text := c.room(0)
			for _, arg := range c.node.args {
				part := c.states[arg.id].view.texts[i]
				if part == nil && !skipsNulls {
					text = nil
					break
				}
				text = append(c.extend(text, len(part)), part...)
			}
			out[i] = c.keep(text)
		}
	}
}

func (b *Builder) concat(s *syntax.Node) *node {
	return b.apply(s, s.Text, Text, concatenate(true), b.coerceAll(b.operands(s.Args...), Text)...)
}

func length(c call) {
	out := c.outNumbers()
	for i, text := range c.texts(0) {
		out[i] = decimal.Number{}
		if text != nil {
			out[i] = integer(int64(countCharacters(text)))
		}
	}
}

func countCharacters(text []byte) int {
	if isASCII(text) {
		return len(text)
	}
	return utf8.RuneCount(text)
}

const highBits = 0x8080808080808080

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) > 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	return (all|swar.Load(text))&highBits == 0
}

// changeCase changes the case of the 26 letters from first, and of all beyond ASCII by change.
func (c call) changeCase(first byte, change func(rune) rune) {
	out := c.outTexts()
	for i, text := range c.texts(0) {
		switch {
		case text == nil:
			out[i] = nil
		case isASCII(text):
			out[i] = c.keep(appendASCIIInCase(c.room(len(text)), text, first))
		default:
			out[i] = c.inCase(text, first, change)
		}
	}
}

func lower(c call) { c.changeCase('A', unicode.ToLower) }
func upper(c call) { c.changeCase('a', unicode.ToUpper) }

const (
	caseBit = 'a' - 'A'
	letters = 26
)

// appendASCIIInCase works a word at a time, and so may write 8 bytes more than it appends.
func appendASCIIInCase(dst, text []byte, first byte) []byte {
	const ones = highBits >> 7
	end := len(dst) + len(text)
	for ; len(text) > 0; text = text[min(8, len(text)):] {
		w := swar.Load(text)
		isLetter := (w + ones*uint64(0x80-first)) &^ (w + ones*uint64(0x80-first-letters)) & highBits
		dst = binary.BigEndian.AppendUint64(dst, w^isLetter/(0x80/caseBit))
	}
	return dst[:end]
}

func (e *Evaluator) inCase(text []byte, first byte, change func(rune) rune) []byte {
	changed := e.room(0)
	for i, size := 0, 0; i < len(text); i += size {
		var r rune
		r, size = utf8.DecodeRune(text[i:])
		changed = e.extend(changed, utf8.UTFMax)
		switch {
		case size > 1:
			changed = utf8.AppendRune(changed, change(r))
		case text[i]-first < letters:
			changed = append(changed, text[i]^caseBit)
		default:
			changed = append(changed, text[i])
		}
	}
	return e.keep(changed)
}

// isPlain reports whether a byte is no space, nor part of one.
func isPlain(c byte) bool { return ' ' < c && c < utf8.RuneSelf }

// trimmer removes the characters of the second argument, or else spaces, from the ends of a text.
func trimmer(front, back bool) func(call) {
	return func(c call) {
		var sets [][]byte
		if len(c.node.args) == 2 {
			sets = c.texts(1)
		}
		var set []byte
		unwanted := func(r rune) bool {
			if sets == nil {
				return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r)
			}
			return bytes.ContainsRune(set, r)
		}
		out := c.outTexts()
		for i, text := range c.texts(0) {
			if sets != nil {
				set = sets[i]
			}
			out[i] = nil
			if text == nil || sets != nil && set == nil {
				continue
			}
			if sets == nil && len(text) > 0 && isPlain(text[0]) && isPlain(text[len(text)-1]) {
				out[i] = text
				continue
			}
			if front {
				text = bytes.TrimLeftFunc(text, unwanted)
			}
			if back {
				text = bytes.TrimRightFunc(text, unwanted)
			}
			out[i] = text
			if text == nil {
				out[i] = empty
			}
		}
	}
}

// skip returns the bytes of the first n characters, or of all if there are fewer.
func skip(text []byte, n int64) (at int) {
	if front := text[:min(max(n, 0), int64(len(text)))]; isASCII(front) {
		return len(front)
	}
	for ; n > 0 && at < len(text); n-- {
		size := 1
		if text[at] >= utf8.RuneSelf {
			_, size = utf8.DecodeRune(text[at:])
		}
		at += size
	}
	return at
}

// characters returns those from one number to another, counted from 0, as far as the text has them.
func characters(text []byte, from, to int64) []byte {
	from = max(from, 0)
	text = text[skip(text, from):]
	return text[:skip(text, to-from)]
}

// substr counts from 1, and from the end for a negative start. A negative length takes the characters before the start.
func substr(c call) {
	texts, starts, out := c.texts(0), c.numbers(1), c.outTexts()
	var lengths []decimal.Number
	if len(c.node.args) == 3 {
		lengths = c.numbers(2)
	}
	for i, text := range texts {
		start, ok := c.wholeAt(starts, i)
		length := int64(2 * smallLimit) // past the end from any start
		if ok && lengths != nil {
			length, ok = c.wholeAt(lengths, i)
		}
		out[i] = nil
		if !ok || text == nil {
			continue
		}
		from := start - 1
		if start < 0 {
			from = int64(countCharacters(text)) + start
		}
		out[i] = characters(text, min(from, from+length), max(from, from+length))
	}
}

func cutter(cut func(text []byte, n int64) []byte) func(call) {
	return func(c call) {
		texts, counts, out := c.texts(0), c.numbers(1), c.outTexts()
		for i, text := range texts {
			out[i] = nil
			if n, ok := c.wholeAt(counts, i); ok && text != nil {
				out[i] = cut(text, n)
			}
		}
	}
}

// left returns the first n characters, or all but the last -n.
func left(text []byte, n int64) []byte {
	if n < 0 {
		n += int64(countCharacters(text))
	}
	return text[:skip(text, n)]
}

// right returns the last n characters, or all but the first -n.
func right(text []byte, n int64) []byte {
	if n >= 0 {
		n -= int64(countCharacters(text))
	}
	return text[skip(text, -n):]
}

var errNoPadding = errors.New("the padding is empty")

// padder cuts or fills a text to a number of characters.
func padder(inFront bool) func(call) {
	return func(c call) {
		texts, widths, pads, out := c.texts(0), c.numbers(1), c.texts(2), c.outTexts()
		for i, text := range texts {
			width, ok := c.wholeAt(widths, i)
			out[i] = nil
			if !ok || text == nil || pads[i] == nil {
				continue
			}
			text = text[:skip(text, width)]
			missing := width - int64(countCharacters(text))
			if missing > 0 && len(pads[i]) == 0 {
				c.fail(i, errNoPadding)
				continue
			}
			padded := c.room(len(text))
			if !inFront {
				padded = append(padded, text...)
			}
			if len(pads[i]) == 1 && missing > 0 {
				start := len(padded)
				padded = c.extend(padded, int(min(missing, math.MaxInt/2)))[:start+int(missing)]
				fill(padded[start:], pads[i][0])
				missing = 0
			}
			for each := int64(countCharacters(pads[i])); missing > 0; missing -= each {
				pad := pads[i][:skip(pads[i], missing)]
				padded = append(c.extend(padded, len(pad)), pad...)
			}
			if inFront {
				padded = append(c.extend(padded, len(text)), text...)
			}
			out[i] = c.keep(padded)
		}
	}
}

func replace(c call) {
	texts, olds, news, out := c.texts(0), c.texts(1), c.texts(2), c.outTexts()
	for i, text := range texts {
		old, replacement := olds[i], news[i]
		out[i] = nil
		if text == nil || old == nil || replacement == nil {
			continue
		}
		at := bytes.Index(text, old)
		out[i] = text
		if at < 0 || len(old) == 0 {
			continue
		}
		result := c.room(0)
		for ; at >= 0; at = bytes.Index(text, old) {
			result = append(c.extend(result, at+len(replacement)), text[:at]...)
			result = append(result, replacement...)
			text = text[at+len(old):]
		}
		out[i] = c.keep(append(c.extend(result, len(text)), text...))
	}
}

func splitPart(c call) {
	texts, separators, numbers, out := c.texts(0), c.texts(1), c.numbers(2), c.outTexts()
	for i, text := range texts {
		out[i] = nil
		if n, ok := c.wholeAt(numbers, i); ok && text != nil && separators[i] != nil {
			out[i] = part(text, separators[i], n)
		}
	}
}

// part returns the n-th piece of a text, from the end if n is negative. With no separator, each character is a piece.
func part(text, separator []byte, n int64) []byte {
	if n < 0 && len(separator) == 0 {
		n += int64(countCharacters(text)) + 1
	} else if n < 0 {
		n += int64(bytes.Count(text, separator)) + 2
	}
	if n < 1 {
		return empty
	}
	if len(separator) == 0 {
		return characters(text, n-1, n)
	}
	for ; n > 1; n-- {
		var found bool
		if _, text, found = bytes.Cut(text, separator); !found {
			return empty
		}
	}
	text, _, _ = bytes.Cut(text, separator)
	return text
}

func strpos(c call) {
	texts, sought, out := c.texts(0), c.texts(1), c.outNumbers()
	for i, text := range texts {
		out[i] = decimal.Number{}
		if text == nil || sought[i] == nil {
			continue
		}
		out[i] = integer(0)
		if at := bytes.Index(text, sought[i]); at >= 0 {
			out[i] = integer(int64(countCharacters(text[:at])) + 1)
		}
	}
}

func textTest(test func(text, other []byte) bool) func(call) {
	return func(c call) {
		texts, others, out := c.texts(0), c.texts(1), c.outTruths()
		for i, text := range texts {
			out[i] = unknown
			if text != nil && others[i] != nil {
				out[i] = truthOf(test(text, others[i]))
			}
		}
	}
}
