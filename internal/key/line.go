package key

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/decimal"
)

// LineEncoder makes the keys of lines: a part for each -k, then the line itself
// where it is the last resort. A key may be a prefix of another.
type LineEncoder struct {
	order    LineOrder
	parts    []linePart
	restores bool
	// The order is -n on the whole line. The number's spelling is then the last
	// resort, and a line that is a plain number is not stored at all.
	wholeNumber bool
	wholeFolded bool // likewise -f: see putFoldedLine
	fields      fieldFinder
	collator    *collator
	floats      floatParser

	out          scratch
	kept, folded scratch
}

type linePart struct {
	LineKey
	order LineOptions // one of the options that choose an order, or none for text
	flip  byte        // 0xff if reversed
	whole bool        // the text is the line, unchanged
}

// NewLineEncoder returns an encoder of keys up to maxKey bytes long.
func NewLineEncoder(order LineOrder, maxKey int) *LineEncoder {
	e := &LineEncoder{order: order, restores: order.Restores(), fields: fieldFinder{sep: -1}}
	e.collator = newCollator(order.Locale, false)
	e.setMaxKey(maxKey)
	if order.Sep != "" {
		e.fields.sep = int(order.Sep[0])
	}
	keys := order.effectiveKeys()
	if e.collator != nil && e.restores {
		lastResort := LineKey{Field: 1, Char: 1}
		if order.Reverse {
			lastResort.Options = reversed
		}
		keys = append(keys, lastResort)
	}
	for _, k := range keys {
		p := linePart{LineKey: k, order: k.Options & (Numeric | General | Human | Month | Random | Version)}
		if p.order&Random != 0 {
			p.order = Random
		}
		if k.Options&reversed != 0 {
			p.flip = 0xff
		}
		p.whole = k.isWholeLine() && k.Options&(Blanks|Dictionary|Fold|Printable) == 0
		e.parts = append(e.parts, p)
	}
	if e.restores && len(keys) == 1 && keys[0].isWholeLine() && (e.parts[0].flip != 0) == order.Reverse {
		options := keys[0].Options &^ reversed
		e.wholeNumber, e.wholeFolded = options == Numeric, options == Fold
	}
	return e
}

func (e *LineEncoder) setMaxKey(n int) {
	e.out.limit, e.kept.limit, e.folded.limit = n, n, n
}

// Reset reuses the memory of all keys made so far, and frees what a long one took.
func (e *LineEncoder) Reset() {
	e.out.reset()
	e.kept.reset()
	e.folded.reset()
}

// Encode sets keys[from:n] to the keys of those lines, which have no line ends.
// n is less than to only with ErrTooLong about line n. Under an Identity order
// the keys are the lines themselves.
func (e *LineEncoder) Encode(lines [][]byte, from, to int, keys [][]byte) (n int, err error) {
	if e.order.Identity() {
		return from + copy(keys[from:to], lines[from:to]), nil
	}
	s := &e.out
	for ; from < to; from += groupRows {
		end := min(from+groupRows, to)
		for left := e.encodeShort(lines[from:end], keys[from:end]); left != 0; left &= left - 1 {
			i := from + bits.TrailingZeros64(left)
			s.begin()
			switch {
			case e.wholeNumber:
				e.putNumberLine(lines[i])
			case e.wholeFolded:
				s.putFoldedLine(lines[i])
				if e.order.Reverse {
					s.descend(0)
				}
			default:
				e.putLine(lines[i])
			}
			if s.failed() {
				s.discard()
				return i, ErrTooLong
			}
			keys[i] = s.key()
		}
	}
	return to, nil
}

// encodeShort takes the lines that are plain numbers, under -n, and returns a bit
// for each other line.
func (e *LineEncoder) encodeShort(lines, keys [][]byte) (left uint64) {
	var g group
	if !e.wholeNumber || len(lines[0]) > len(window{}) || !g.begin(&e.out, len(lines), 0) {
		return allRows(len(lines))
	}
	c := column{desc: flipWord(e.parts[0].flip), mark: '.', zeroStep: perZero, numbers: true}
	g.left = g.putColumn(&c, lines, allText[:])
	return g.finish(keys)
}

func (e *LineEncoder) putNumberLine(line []byte) {
	s := &e.out
	if !s.room(0) {
		return
	}
	used, how := s.putCommonNumber(line, '.')
	if used == 0 {
		e.putNumeric(line)
	}
	switch {
	case how == beforePlain:
		how = spellingOf(line, s.key(), '.')
	case used == len(line):
	case line[used] < '.': // as in "12 apples": before any longer plain spelling
		how += afterPlain - plain
	case line[used] > '9':
		how = afterAll
	default:
		how = spellingOf(line, s.key(), '.')
	}
	s.putEnd(0, how)
	if e.order.Reverse {
		s.descend(0)
	}
	if how.textFollows() {
		e.putLastResort(line)
	}
}

func (e *LineEncoder) putLine(line []byte) {
	s := &e.out
	e.fields.restart()
	for i := range e.parts {
		p, text := &e.parts[i], line
		if !p.whole {
			text = e.filter(e.fields.cut(line, &p.LineKey), p.Options)
		}
		if s.tooLong || !s.room(0) {
			return
		}
		head := s.size()
		e.putPart(p, text)
		if p.flip != 0 {
			s.descend(head)
		}
	}
	if e.restores {
		e.putLastResort(line)
	}
}

// putLastResort needs to mark the end of the line only in reverse, where a line
// comes before its own prefix.
func (e *LineEncoder) putLastResort(line []byte) {
	if !e.order.Reverse {
		e.out.putRaw(line)
		return
	}
	head := e.out.size()
	e.out.putText(line)
	e.out.descend(head)
}

// filter applies -d, -i and -f. With a locale, they treat all that is not ASCII
// as letters.
func (e *LineEncoder) filter(text []byte, options LineOptions) []byte {
	if options&(Dictionary|Printable) != 0 {
		e.kept.restart()
		if !e.kept.room(len(text)) {
			e.out.tooLong = true
			return nil
		}
		kept := e.kept.buf
		for _, c := range text {
			keep := ' ' <= c && c <= '~'
			if options&Dictionary != 0 {
				keep = isLetter(c) || decimal.IsDigit(c) || isBlank(c)
			}
			if keep || c >= utf8.RuneSelf && e.collator != nil {
				kept = append(kept, c)
			}
		}
		text = kept
		if options&Fold != 0 && e.collator == nil {
			e.kept.putCased(text, 'a') // in place
			return text
		}
	}
	if options&Fold != 0 {
		e.folded.restart()
		if e.collator != nil && options&(Human|Version) == 0 {
			e.folded.putFoldedFor(e.collator, text)
		} else {
			e.folded.putCased(text, 'a')
		}
		text = e.folded.buf
		e.out.tooLong = e.out.tooLong || e.folded.tooLong
	}
	return text
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func (e *LineEncoder) putPart(p *linePart, text []byte) {
	s := &e.out
	head := s.size()
	switch p.order {
	case Numeric:
		e.putNumeric(text)
		s.putEnd(head, plain)
	case Human:
		s.putByte(0)
		rest := e.putNumeric(text)
		s.putEnd(head+1, plain)
		s.key()[head] = humanScale(s.key()[head+1], rest)
	case General:
		s.buf = e.floats.appendKey(s.buf, text)
	case Month:
		s.putByte(monthOf(text[skipBlanks(text, 0):]))
	case Version:
		s.putVersion(text)
	case Random:
		// The text parts lines whose hashes collide, unless the last resort does.
		s.buf = binary.BigEndian.AppendUint64(s.buf, xxh3.HashSeed(text, e.order.Salt))
		if !e.onlyHashed(p) {
			s.putText(text)
		}
	default:
		if e.collator != nil {
			s.putCollated(e.collator, text)
		} else {
			s.putText(text)
		}
	}
}

func (e *LineEncoder) onlyHashed(p *linePart) bool { return p.whole && e.restores && len(e.parts) == 1 }

// putNumeric appends the body of the number that -n finds in text, which is zero
// if there is none, and returns what follows it.
func (e *LineEncoder) putNumeric(text []byte) (rest []byte) {
	text = text[skipBlanks(text, 0):]
	if used, _ := e.out.putCommonNumber(text, '.'); used > 0 {
		return text[used:]
	}
	var p decimal.Parts
	text, p.Negative = bytes.CutPrefix(text, []byte("-"))
	rest = p.CutDigits(text, '.')
	e.out.putParts(&p)
	return rest
}

// humanScale orders numbers by sign and SI suffix, given the head of the number.
func humanScale(head byte, suffix []byte) byte {
	scale := 0
	if len(suffix) > 0 && suffix[0] > '9' {
		scale = strings.IndexByte("kKMGTPEZYRQ", suffix[0])
		if scale <= 0 {
			scale++
		}
	}
	return byte(0x80 + scale*max(-1, min(1, int(head)-headZero)))
}

// monthOf returns 1 to 12 for a text that starts like a month's name, else 0.
func monthOf(text []byte) byte {
	if len(text) < 3 {
		return 0
	}
	// The sum of the last two letters is a perfect hash of the twelve names.
	const names = "\x00\x00\x00janfebmaraprmayjunjulaugsepoctnovdec"
	a, b, c := text[0]|0x20, text[1]|0x20, text[2]|0x20
	month := monthBySum[(b+c)&31]
	if name := names[3*month:]; name[0] != a || name[1] != b || name[2] != c {
		return 0
	}
	return month
}

var monthBySum = [32]byte{
	('a' + 'n') & 31: 1, ('e' + 'b') & 31: 2, ('a' + 'r') & 31: 3, ('p' + 'r') & 31: 4,
	('a' + 'y') & 31: 5, ('u' + 'n') & 31: 6, ('u' + 'l') & 31: 7, ('u' + 'g') & 31: 8,
	('e' + 'p') & 31: 9, ('c' + 't') & 31: 10, ('o' + 'v') & 31: 11, ('e' + 'c') & 31: 12,
}
