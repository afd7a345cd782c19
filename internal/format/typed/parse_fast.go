package typed

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// AppendUsual appends the fields of the first values of a row, as far as they are short and plainly written, and returns
// their number. It is much faster than Append, which takes the others.
func AppendUsual(dst []byte, parsers []Parser, values [][]byte) (_ []byte, n int) {
	buf, at := dst[:cap(dst)], len(dst)
	for ; n < len(values) && n < len(parsers) && at+1+shortText <= len(buf); n++ {
		p, text := &parsers[n], values[n]
		if text == nil {
			buf[at] = Null
			at++
		} else if p.Type.Kind == Text && len(text) <= shortText && cap(text) >= shortText && isASCII(text) {
			buf[at] = byte(len(text) + 1)
			*(*[shortText]byte)(buf[at+1:]) = [shortText]byte(text[:shortText])
			at += 1 + len(text)
		} else if word, ok := p.usualWord(text); ok {
			at = PutWord(buf, at, word)
		} else {
			break
		}
	}
	return buf[:at], n
}

// shortText is how much is copied in one move.
const shortText = 32

// isASCII may be false for short text that is, since it also looks at what follows that.
func isASCII(text []byte) bool {
	le, all := binary.LittleEndian, (*[shortText]byte)(text[:shortText])
	return (le.Uint64(all[:])|le.Uint64(all[8:])|le.Uint64(all[16:])|le.Uint64(all[24:]))&0x8080808080808080 == 0
}

func (p *Parser) usualWord(text []byte) (word int64, ok bool) {
	switch p.Type.Kind {
	case Int, Decimal:
		if n, err := p.numbers.Parse(text); err == nil {
			return p.scaled(n)
		}
	case Date:
		var at [1]key.Time
		ok = p.times.ReadDates([][]byte{text}, at[:]) == 1
		return at[0].Seconds / daySeconds, ok
	}
	return 0, false
}

// countUsual returns how many of the first values are sure to fit.
func (p *Parser) countUsual(values [][]byte) int {
	const step = 64
	switch p.Type.Kind {
	case Int, Decimal:
		var numbers [step]decimal.Number
		good, _ := p.numbers.ParseAll(values[:min(len(values), step)], numbers[:]) // the next one is looked at again
		for i := range numbers[:good] {
			if _, ok := p.scaled(numbers[i]); !ok && values[i] != nil {
				return i
			}
		}
		return good
	case Date:
		var times [step]key.Time
		return p.times.ReadDates(values[:min(len(values), step)], times[:])
	}
	return 0
}
