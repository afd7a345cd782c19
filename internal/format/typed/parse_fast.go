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

// usualStep is how many values are parsed at a time.
const usualStep = 64

// ahead returns the values to try after so many were usual, so that few are parsed in vain where most are not.
func ahead(values [][]byte, usual int) [][]byte { return values[:min(len(values), 2*usual+1)] }

// usualWords parses the first values, as far as they are null or plainly written, and returns their number.
func (p *Parser) usualWords(values [][]byte, words []int64) (n int) {
	values = values[:min(len(values), usualStep)]
	switch p.Type.Kind {
	case Int, Decimal:
		var numbers [usualStep]decimal.Number
		n, _ = p.numbers.ParseAll(values, numbers[:]) // the next one is looked at again
		scale, low, high := int32(p.Type.Scale), p.low, p.high
		for i, number := range numbers[:n] {
			word, ok := number.Coef, true
			if number.State != decimal.Small || number.Scale != scale || word < low || word > high {
				word, ok = p.rescale(number)
			}
			if words[i] = word; !ok && values[i] != nil {
				return i
			}
		}
	case Date:
		var times [usualStep]key.Time
		n = p.times.ReadDates(values, times[:])
		for i := range times[:n] {
			words[i] = times[i].Seconds / daySeconds
		}
	}
	return n
}

// Words parses values that are all null or plainly written words, and reports whether they are. Such values pass Check.
func (p *Parser) Words(values [][]byte, words []int64) bool {
	for i := 0; i < len(values); {
		n := p.usualWords(values[i:], words[i:])
		if n == 0 && values[i] != nil {
			return false
		}
		i += max(n, 1)
	}
	return true
}

// A Slot is where one row is being made: buf[At:End] is free.
type Slot struct{ At, End int32 }

// SlotSlack is what a slot must have besides room for its fields.
const SlotSlack = 1 + shortText

// PutColumn adds the field of values[i] to the row in slots[i], and reports whether all have fitted their type and slot.
func (p *Parser) PutColumn(buf []byte, slots []Slot, values [][]byte, kind key.Kind) bool {
	var words [usualStep]int64
	for i, usual := 0, len(values); i < len(values); i++ {
		if usual = p.putUsual(buf, slots[i:], ahead(values[i:], usual), words[:]); usual > 0 {
			i += usual - 1
			continue
		}
		s := &slots[i]
		field, err := p.Append(buf[s.At:s.At:s.End], values[i], kind)
		if s.At += int32(len(field)); err != nil || s.At > s.End-SlotSlack {
			return false
		}
	}
	return true
}

// putUsual is PutColumn for the first values, as far as they are plainly written. It returns their number.
func (p *Parser) putUsual(buf []byte, slots []Slot, values [][]byte, words []int64) int {
	if p.Type.Kind == Text {
		return putASCII(buf, slots, values)
	}
	n := p.usualWords(values, words)
	PutWords(buf, slots, values[:n], words)
	return n
}

// PutWords is PutColumn for values whose words are known.
func PutWords(buf []byte, slots []Slot, values [][]byte, words []int64) {
	slots = slots[:len(values)]
	for i, word := range words[:len(values)] {
		if s := &slots[i]; values[i] == nil {
			buf[s.At] = Null
			s.At++
		} else {
			s.At = int32(PutWord(buf, int(s.At), word))
		}
	}
}

func putASCII(buf []byte, slots []Slot, values [][]byte) int {
	slots = slots[:len(values)]
	for i, text := range values {
		if len(text) > shortText || cap(text) < shortText || !isASCII(text) {
			return i
		}
		field := (*[SlotSlack]byte)(buf[slots[i].At:])
		field[0] = byte(len(text) + 1)
		*(*[shortText]byte)(field[1:]) = [shortText]byte(text[:shortText])
		slots[i].At += int32(1 + len(text))
	}
	return len(values)
}
