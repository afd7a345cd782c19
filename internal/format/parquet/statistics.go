package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

// longestStatistic is where long values are cut, as most writers do.
const longestStatistic = 64

// An extremes is the least and the greatest of some values of a leaf, as a page has them but without their lengths.
// The zero value has seen none.
type extremes struct {
	least, greatest []byte // with one byte more than longestStatistic if they were cut
	seen, hasNaN    bool
}

// hasOrder reports whether Parquet defines one for the leaf, and it is computed here.
func (l *leaf) hasOrder() bool {
	switch l.typ.Kind {
	case typed.Int96, typed.Interval, typed.Float16, typed.Geometry, typed.Geography, typed.Nothing:
		return false
	}
	return l.width <= longestStatistic
}

func (l *leaf) compare(a, b []byte) int {
	le := binary.LittleEndian
	switch {
	case l.physical == format.Float:
		return cmp.Compare(math.Float32frombits(le.Uint32(a)), math.Float32frombits(le.Uint32(b)))
	case l.physical == format.Double:
		return cmp.Compare(math.Float64frombits(le.Uint64(a)), math.Float64frombits(le.Uint64(b)))
	case l.holdsWords() && l.typ.Kind == typed.Uint:
		return cmp.Compare(uint64(typed.Word(a)), uint64(typed.Word(b)))
	case l.holdsWords():
		return cmp.Compare(typed.Word(a), typed.Word(b))
	case l.typ.Kind == typed.Decimal && a[0] != b[0]:
		return cmp.Compare(int8(a[0]), int8(b[0]))
	}
	return bytes.Compare(a, b)
}

func (e *extremes) include(l *leaf, least, greatest []byte) {
	cut := func(value []byte) []byte { return value[:min(len(value), longestStatistic+1)] }
	if !e.seen || l.compare(least, e.least) < 0 {
		e.least = append(e.least[:0], cut(least)...)
	}
	if !e.seen || l.compare(greatest, e.greatest) > 0 {
		e.greatest = append(e.greatest[:0], cut(greatest)...)
	}
	e.seen = true
}

func (e *extremes) merge(l *leaf, other *extremes) {
	e.hasNaN = e.hasNaN || other.hasNaN
	if other.seen {
		e.include(l, other.least, other.greatest)
	}
}

// add takes in values in the plain encoding, but with a byte for each bit.
func (e *extremes) add(l *leaf, plain []byte) {
	unsigned := l.typ.Kind == typed.Uint
	switch {
	case len(plain) == 0 || !l.hasOrder():
	case l.physical == format.Boolean:
		addNumbers[uint8](e, l, plain)
	case l.physical == format.Float:
		addNumbers[float32](e, l, plain)
	case l.physical == format.Double:
		addNumbers[float64](e, l, plain)
	case l.physical == format.Int32 && unsigned:
		addNumbers[uint32](e, l, plain)
	case l.physical == format.Int32:
		addNumbers[int32](e, l, plain)
	case l.physical == format.Int64 && unsigned:
		addNumbers[uint64](e, l, plain)
	case l.physical == format.Int64:
		addNumbers[int64](e, l, plain)
	default:
		e.addBytes(l, plain)
	}
}

func addNumbers[T uint8 | int32 | uint32 | int64 | uint64 | float32 | float64](e *extremes, l *leaf, plain []byte) {
	numbers := mem.View[T](plain)
	least, greatest := numbers[0], numbers[0]
	for _, n := range numbers {
		least, greatest = min(least, n), max(greatest, n)
	}
	if math.IsNaN(float64(least)) {
		e.hasNaN = true
		return
	}
	var both [16]byte
	width := len(plain) / len(numbers)
	copy(mem.View[T](both[:]), []T{least, greatest})
	e.include(l, both[:width], both[width:2*width])
}

func (e *extremes) addBytes(l *leaf, plain []byte) {
	var least, greatest, value []byte
	signed := l.typ.Kind == typed.Decimal
	for len(plain) > 0 {
		if l.width == 0 && !signed && least != nil {
			if plain = skipBetween(plain, swar.Load(least), swar.Load(greatest)); len(plain) == 0 {
				break
			}
		}
		if l.width > 0 {
			value, plain = plain[:l.width], plain[l.width:]
		} else {
			value, plain, _ = cutSized(plain)
		}
		switch {
		case least == nil:
			least, greatest = value, value
		case signed && l.compare(value, least) < 0, !signed && isBefore(value, least):
			least = value
		case signed && l.compare(value, greatest) > 0, !signed && isBefore(greatest, value):
			greatest = value
		}
	}
	e.include(l, least, greatest)
}

// skipBetween passes over the byte arrays whose first eight bytes lie strictly between two words.
func skipBetween(plain []byte, low, high uint64) []byte {
	at := 0
	for at+4+8 <= len(plain) {
		front := (*[4 + 8]byte)(plain[at:])
		length := binary.LittleEndian.Uint32(front[:])
		if word := binary.BigEndian.Uint64(front[4:]) &^ (^uint64(0) >> (8 * uint64(length))); word <= low || word >= high {
			break
		}
		at += 4 + int(length)
	}
	return plain[at:]
}

// isBefore compares bytes, most often by the first eight alone.
func isBefore(a, b []byte) bool {
	if len(a) >= 8 && len(b) >= 8 {
		if x, y := binary.BigEndian.Uint64(a), binary.BigEndian.Uint64(b); x != y {
			return x < y
		}
	}
	return bytes.Compare(a, b) < 0
}

// statistics leaves out the extremes of floats with a NaN, since readers disagree on where that belongs.
func (e *extremes) statistics(l *leaf, nulls int64) format.Statistics {
	s := format.Statistics{NullCount: nulls}
	if !e.seen || e.hasNaN {
		return s
	}
	least, greatest := append([]byte{}, e.least...), append([]byte{}, e.greatest...)
	if l.typ.Kind == typed.Float { // a zero stands for both
		if zero := make([]byte, l.width); l.compare(least, zero) == 0 {
			least[l.width-1] = 0x80
		}
		if zero := make([]byte, l.width); l.compare(greatest, zero) == 0 {
			greatest = zero
		}
	}
	s.IsMinValueExact, s.IsMaxValueExact = thrift.New(len(least) <= longestStatistic), thrift.New(len(greatest) <= longestStatistic)
	if !s.IsMinValueExact.V {
		end := longestStatistic
		for end > 0 && l.typ.IsText() && !utf8.RuneStart(least[end]) {
			end--
		}
		least = least[:end]
	}
	if !s.IsMaxValueExact.V {
		if greatest = above(greatest[:longestStatistic], l.typ.IsText()); greatest == nil {
			return format.Statistics{NullCount: nulls}
		}
	}
	s.MinValue, s.MaxValue = least, greatest
	return s
}

// above returns a short value that is above all with the prefix, or nil if there is none.
func above(prefix []byte, isText bool) []byte {
	for end := len(prefix); end > 0; end-- {
		if !isText && prefix[end-1] < 0xff {
			prefix[end-1]++
			return prefix[:end]
		}
		if r, size := utf8.DecodeLastRune(prefix[:end]); isText && r != utf8.RuneError && utf8.ValidRune(r+1) {
			return utf8.AppendRune(prefix[:end-size], r+1)
		}
	}
	return nil
}
