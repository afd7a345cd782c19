package key

import (
	"unicode/utf8"

	"golang.org/x/text/collate"

	"github.com/xsort/xsort/internal/decimal"
)

// collatedPiece is the most text that is collated at once. The library's memory
// grows with it, many times over and outside any limit of ours.
const collatedPiece = 1 << 10

// A collation key is about five times its text. A few ligatures stand for whole phrases. So that a batch of
// keys has a bound, weights beyond mostWeights for each byte, and spareWeights more, are cut off.
const (
	mostWeights  = 6
	spareWeights = 128
)

type collator struct {
	rules   *collate.Collator
	weights collate.Buffer
	natural bool
	turkic  bool
	exact   bool    // only the same bytes are equal
	spelled scratch // the text with a length before each run of digits
}

func newCollator(locale string, natural bool) *collator {
	if locale == "" {
		return nil
	}
	t, _ := tailoringOf(locale) // ParseLocale has checked it
	return &collator{rules: collate.New(t.table), natural: natural || t.numeric, exact: t.exact, turkic: t.turkic}
}

// putCollated appends the collation key of text, and a tie-break where collation
// alone would merge different values: bytes that are not UTF-8 all weigh the same.
func (s *scratch) putCollated(c *collator, text []byte) {
	tieBreak := c.exact || !utf8.Valid(text)
	rest := text
	if c.natural {
		c.spelled.limit = s.limit
		c.spelled.restart()
		defer c.spelled.reset()
		tieBreak = c.spelled.putLengthsBeforeDigits(text) || tieBreak
		rest = c.spelled.buf
		s.tooLong = s.tooLong || c.spelled.tooLong
	}
	for !s.tooLong {
		n := min(len(rest), collatedPiece)
		for n < len(rest) && n > collatedPiece-utf8.UTFMax && !utf8.RuneStart(rest[n]) {
			n--
		}
		c.weights.Reset()
		weights := c.rules.Key(&c.weights, rest[:n])
		if most := mostWeights*n + spareWeights; len(weights) > most {
			weights, tieBreak = weights[:most], true
		}
		s.putText(weights)
		rest = rest[n:]
		if len(rest) == 0 || s.tooLong {
			break
		}
		s.buf[len(s.buf)-1] = 1 // in place of the piece's end
		s.putByte(1)
	}
	s.putTieBreak(text, tieBreak)
}

// putLengthsBeforeDigits rewrites text so that runs of digits collate by value.
// (The library's numeric option puts 0b after 1.)
func (s *scratch) putLengthsBeforeDigits(text []byte) (padded bool) {
	for len(text) > 0 && !s.tooLong {
		var others, digits []byte
		others, digits, text = cutRuns(text)
		s.putRaw(others)
		for ; isPadded(digits); digits = digits[1:] {
			padded = true
		}
		if len(digits) > 0 {
			var buf [20]byte
			length := decimal.AppendUint(buf[:0], uint64(len(digits)))
			s.putByte('0' + byte(len(length)-1))
			s.putRaw(length)
			s.putRaw(digits)
		}
	}
	return padded
}
