package typed

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

const (
	daySeconds = 24 * 60 * 60
	// julian1970 is the Julian day on which 1970 began.
	julian1970 = 2_440_588
	// quotedMark starts a value of type Auto that was a JSON string. UTF-8 has no such byte.
	quotedMark = 0xff

	// usualText holds the text form of any word but a float that is huge or tiny, with the slack that printing it needs.
	usualText = 64
	// longestFloat holds that of 5e-324.
	longestFloat = 340
)

// TextBound returns a size that AppendText does not exceed for a value.
func (t *Type) TextBound(value []byte) int {
	switch {
	case t.Kind <= Enum, t.Kind >= Num:
		return len(value)
	case t.Kind <= Fixed:
		return base64.StdEncoding.EncodedLen(len(value))
	case t.Kind == Decimal:
		return usualText + t.Size
	case t.Kind == Float:
		if f := math.Abs(t.float(Word(value))); f > 1e30 || f < 1e-30 && f != 0 {
			return longestFloat
		}
	case t.IsNested():
		return t.jsonBound(value)
	}
	return usualText
}

// AppendText appends the text form of a value that is not null.
func (t *Type) AppendText(dst, value []byte) []byte {
	switch t.Kind {
	case Text, JSON, Enum, Num, AnyDate, AnyTimestamp:
		return append(dst, value...)
	case Auto:
		return append(dst, Unmark(value)...)
	case Binary, BSON, Geometry, Geography, Fixed:
		return base64.StdEncoding.AppendEncode(dst, value)
	case UUID:
		for _, part := range [][]byte{value[:4], value[4:6], value[6:8], value[8:10]} {
			dst = append(hex.AppendEncode(dst, part), '-')
		}
		return hex.AppendEncode(dst, value[10:])
	case Interval:
		le := binary.LittleEndian
		dst = fmt.Appendf(dst, "P%dM%dDT%d", le.Uint32(value), le.Uint32(value[4:]), le.Uint32(value[8:])/1000)
		return append(appendFraction(dst, int64(le.Uint32(value[8:])%1000), 3), 'S')
	case Float16:
		return appendFloat16(dst, binary.LittleEndian.Uint16(value))
	case Int96:
		seconds, nanos := floorDivide(int64(binary.LittleEndian.Uint64(value)), 1e9)
		day := int64(int32(binary.LittleEndian.Uint32(value[8:]))) - julian1970
		return appendFraction(appendDateTime(dst, day*daySeconds+seconds), nanos, 9)
	case Struct, List, Map, Variant:
		return t.appendJSON(dst, value)
	}
	if len(value) > 8 {
		return decimal.Format{}.AppendBig(dst, bigOf(value), t.Scale)
	}
	return t.AppendWordText(dst, Word(value))
}

// Unmark returns the text in a value whose type is not settled.
func Unmark(value []byte) []byte { return bytes.TrimPrefix(value, []byte{quotedMark}) }

// AppendWordText is AppendText for a value that has been read as a word. It takes at most WordTextBound bytes.
func (t *Type) AppendWordText(dst []byte, word int64) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, word != 0)
	case Uint:
		if t.Size < 64 {
			word = int64(uint32(word))
		}
		return decimal.AppendUint(dst, uint64(word))
	case Float:
		return appendFloat(dst, t.float(word), t.Size)
	case Date:
		return appendDate(dst, int64(int32(word)))
	case Time:
		seconds, fraction := floorDivide(word, int64(decimal.Pow10[t.Scale]))
		return appendFraction(appendClock(dst, seconds), fraction, t.Scale)
	case Timestamp:
		seconds, fraction := floorDivide(word, int64(decimal.Pow10[t.Scale]))
		dst = appendFraction(appendDateTime(dst, seconds), fraction, t.Scale)
		if t.UTC {
			dst = append(dst, 'Z')
		}
		return dst
	}
	return decimal.Format{}.Append(dst, word, t.Scale)
}

// Times gives what reading the text forms of some words would, if they are dates or timestamps of the years 0 to 9999.
func (t *Type) Times(words []int64, times []key.Time) (ok bool) {
	times = times[:len(words)]
	switch t.Kind {
	case Date:
		for i, word := range words {
			times[i] = key.Time{Seconds: int64(int32(word)) * daySeconds, Form: key.DateOnly}
		}
	case Timestamp:
		form, perSecond, nanos := key.LocalTime, int64(decimal.Pow10[t.Scale]), int64(decimal.Pow10[9-t.Scale])
		if t.UTC {
			form = key.ZonedTime
		}
		for i, word := range words {
			seconds, fraction := floorDivide(word, perSecond)
			times[i] = key.Time{Seconds: seconds, Nanos: uint32(fraction * nanos), Form: form}
		}
	default:
		return false
	}
	var outside int64
	for i := range times {
		outside |= (times[i].Seconds - key.FirstSecond) | (key.LastSecond - times[i].Seconds)
	}
	return outside >= 0
}

// WordTextBound returns the room that AppendWordText needs for any word.
func (t *Type) WordTextBound() int {
	if t.Kind == Float {
		return longestFloat
	}
	return usualText + t.Scale
}

func (t *Type) float(word int64) float64 {
	if t.Size == 32 {
		return float64(math.Float32frombits(uint32(word)))
	}
	return math.Float64frombits(uint64(word))
}

func bigOf(value []byte) *big.Int {
	digits := slices.Clone(value)
	slices.Reverse(digits)
	n := new(big.Int).SetBytes(digits)
	if int8(digits[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return n
}

func appendFloat(dst []byte, f float64, size int) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case size == 64 && f != 0 && !math.IsNaN(f):
		return decimal.Format{}.AppendFloat(dst, f)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}

// appendFloat16 appends the shortest decimal that is nearer to a half-precision float than to its neighbours.
func appendFloat16(dst []byte, half uint16) []byte {
	f := float16(half)
	if f == 0 || math.IsNaN(f) || math.IsInf(f, 0) {
		return appendFloat(dst, f, 64)
	}
	gap := math.Abs(f - float16(half-1))
	var buf [usualText]byte
	for digits := 0; ; digits++ {
		short, _ := strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], f, 'e', digits, 64)), 64) // it was just printed
		if math.Abs(short-f) < gap/2 {
			return appendFloat(dst, short, 64)
		}
	}
}

func float16(half uint16) float64 {
	exponent, fraction := int(half>>10&31), float64(half&1023)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		return math.NaN()
	}
	if half>>15 != 0 {
		return -f
	}
	return f
}

func floorDivide(n, by int64) (quotient, rest int64) {
	quotient, rest = n/by, n%by
	if rest < 0 {
		return quotient - 1, rest + by
	}
	return quotient, rest
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func appendDate(dst []byte, day int64) []byte {
	if key.FirstSecond/daySeconds <= day && day <= key.LastSecond/daySeconds {
		return key.AppendDate(dst, key.Time{Seconds: day * daySeconds})
	}
	year, month, date := time.Unix(day*daySeconds, 0).UTC().Date()
	return fmt.Appendf(dst, "%+05d-%02d-%02d", year, month, date)
}

func appendClock(dst []byte, seconds int64) []byte {
	hours, rest := floorDivide(seconds, 3600)
	if 0 <= hours && hours <= 99 {
		dst = appendPair(dst, int(hours))
	} else {
		dst = strconv.AppendInt(dst, hours, 10)
	}
	return appendPair(append(appendPair(append(dst, ':'), int(rest/60)), ':'), int(rest%60))
}

func appendDateTime(dst []byte, seconds int64) []byte {
	day, clock := floorDivide(seconds, daySeconds)
	return appendClock(append(appendDate(dst, day), 'T'), clock)
}

// appendFraction appends a fraction of a second with so many decimals, less the zeros at its end.
func appendFraction(dst []byte, fraction int64, decimals int) []byte {
	if fraction == 0 {
		return dst
	}
	point := len(dst)
	dst = decimal.AppendUint(dst, decimal.Pow10[decimals]+uint64(fraction))
	dst[point] = '.'
	return bytes.TrimRight(dst, "0")
}
