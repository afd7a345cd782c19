package typed

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// A Parser makes the fields of one column from text. It has no state, so goroutines may share one.
type Parser struct {
	Type    *Type
	numbers decimal.Format
	times   *key.TimeReader
	// An integer, or a decimal without its point, lies from low to high.
	low, high int64
}

// FieldGrowth is the most that a field is longer than the text that it was made from.
const FieldGrowth = 40

// NewParser returns a parser for text that is written as the column declares, with such numbers.
func NewParser(t *Type, column row.Column, numbers decimal.Format) Parser {
	p := Parser{Type: t, numbers: numbers}
	switch t.Kind {
	case Int:
		p.high = math.MaxInt64 >> (64 - t.Size)
		p.low = -p.high - 1
	case Uint:
		p.high = math.MaxInt64 >> max(63-t.Size, 0)
	case Decimal:
		p.high = int64(decimal.Pow10[min(t.Size, wordDigits)]) - 1
		p.low = -p.high
	case Date, Time, Timestamp, Int96, AnyDate, AnyTimestamp:
		p.times, _ = key.NewTimeReader(key.Spec{}.WithDefault(column.Type).DateFormat) // WithDefault gives none that fails
	}
	return p
}

// Append appends the field of a value, which is nil for a null. The kind is its type in JSON. A float is rounded,
// and any other value that the type cannot hold exactly is an error. Then dst comes back as it was.
func (p *Parser) Append(dst, text []byte, kind key.Kind) ([]byte, error) {
	t := p.Type
	if text == nil || len(text) == 0 && t.Kind > Geography && t.Kind != Auto {
		return append(dst, Null), nil
	}
	numbers := p.numbers
	if kind == key.Number && numbers != (decimal.Format{}) && !numbers.IsNumber(text) {
		numbers = decimal.Format{}
	}
	switch t.Kind {
	case Text, JSON, Enum, Auto:
		if !utf8.Valid(text) {
			return dst, fmt.Errorf("%s is not UTF-8, as a string in Parquet must be; name the input's encoding with --encoding", show(text))
		}
		// A census reads a point as the decimal mark, so where that is a comma the value is marked as no number.
		if t.Kind == Auto && (kind == key.String || numbers.Mark == ',' && bytes.IndexByte(text, '.') >= 0) {
			return End(append(append(Begin(dst), quotedMark), text...), len(dst)), nil
		}
		return Append(dst, text), nil
	case Int, Uint, Decimal:
		return p.appendExact(dst, text, numbers)
	case Float:
		f, _, err := parseFloat(text, numbers, t.Size)
		return appendIf(dst, floatWord(f, t.Size), err)
	case Num:
		return appendNumberText(dst, text, numbers)
	case Bool:
		truth, err := ParseBool(text)
		if truth {
			return appendIf(dst, 1, err)
		}
		return appendIf(dst, 0, err)
	case Date, Time, Timestamp, Int96, AnyDate, AnyTimestamp:
		return p.appendTime(dst, text)
	}
	return p.appendBytes(dst, text)
}

func appendIf(dst []byte, word int64, err error) ([]byte, error) {
	if err != nil {
		return dst, err
	}
	return AppendWord(dst, word), nil
}

// Check returns the index of the first value that the type cannot hold exactly, and why, or else their number.
// Values of a type that is text pass.
func (p *Parser) Check(values [][]byte) (int, error) {
	var buf [usualText]byte
	var words [usualStep]int64
	for i, usual := 0, len(values); i < len(values); i++ {
		if usual = p.usualWords(ahead(values[i:], usual), words[:]); usual > 0 {
			i += usual - 1
			continue
		}
		var err error
		switch text := values[i]; {
		case len(text) == 0:
		case p.Type.Kind == Float:
			var exact bool
			if _, exact, err = parseFloat(text, p.numbers, p.Type.Size); err == nil && !exact {
				err = p.misfit(text, "declare num to keep every digit")
			}
		default:
			_, err = p.Append(buf[:0], text, key.Number)
		}
		if err != nil {
			return i, err
		}
	}
	return len(values), nil
}

func show(text []byte) string { return row.Quote(row.Shorten(text, 40)) }

func (p *Parser) misfit(text []byte, remedy string) error {
	return fmt.Errorf("%s does not fit the type %s exactly; %s", show(text), p.Type, remedy)
}

// scaled returns a number as an integer or a decimal holds it, if that is sure to be exact.
func (p *Parser) scaled(n decimal.Number) (word int64, ok bool) {
	if n.State == decimal.Small && int(n.Scale) == p.Type.Scale {
		return n.Coef, p.low <= n.Coef && n.Coef <= p.high
	}
	return p.rescale(n)
}

func (p *Parser) rescale(n decimal.Number) (word int64, ok bool) {
	word = n.Coef
	switch shift := p.Type.Scale - int(n.Scale); {
	case n.State != decimal.Small || shift < -wordDigits || shift > wordDigits:
		return 0, false
	case shift < 0:
		unit := int64(decimal.Pow10[-shift])
		if word%unit != 0 {
			return 0, false
		}
		word /= unit
	case shift > 0:
		if max(word, -word) >= int64(decimal.Pow10[wordDigits-shift]) {
			return 0, false
		}
		word *= int64(decimal.Pow10[shift])
	}
	return word, p.low <= word && word <= p.high
}

func (p *Parser) appendExact(dst, text []byte, numbers decimal.Format) ([]byte, error) {
	n, err := numbers.Parse(text)
	if err != nil {
		return dst, err
	}
	t := p.Type
	if word, ok := p.scaled(n); ok {
		if t.Kind == Uint && t.Size < 64 {
			word = int64(int32(word))
		}
		return AppendWord(dst, word), nil
	}
	var coef, rest big.Int
	scale, err := numbers.ParseBig(text, &coef)
	if err != nil {
		return dst, err
	}
	coef.Mul(&coef, bigPower(t.Scale))
	coef.QuoRem(&coef, bigPower(int(scale)), &rest)
	switch {
	case rest.Sign() != 0:
	case t.Kind == Int && coef.IsInt64() && p.low <= coef.Int64() && coef.Int64() <= p.high:
		return AppendWord(dst, coef.Int64()), nil
	case t.Kind == Uint && t.Size == 64 && coef.IsUint64():
		return AppendWord(dst, int64(coef.Uint64())), nil
	case t.Kind == Decimal && coef.CmpAbs(bigPower(t.Size)) < 0:
		var digits [MaxDigits / 2]byte
		if coef.Sign() < 0 {
			coef.Add(&coef, rest.Lsh(big.NewInt(1), uint(8*len(digits))))
		}
		return AppendBigEndian(dst, coef.FillBytes(digits[:])), nil
	}
	return dst, p.misfit(text, "declare a wider type, or num")
}

func bigPower(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// appendPlain appends a number with a decimal point, and without spaces, thousands separators or a currency.
func appendPlain(dst, text []byte, numbers decimal.Format) []byte {
	if numbers.Accounting {
		var negative bool
		if text, negative = decimal.BareAmount(text); negative {
			dst = append(dst, '-')
		}
	}
	for _, c := range text {
		switch {
		case c == numbers.DecimalMark():
			dst = append(dst, '.')
		case decimal.IsDigit(c) || c == '-' || c|0x20 == 'e':
			dst = append(dst, c)
		}
	}
	return dst
}

func appendNumberText(dst, text []byte, numbers decimal.Format) ([]byte, error) {
	if isNonFinite(text) {
		return Append(dst, text), nil
	}
	if _, err := numbers.Parse(text); err != nil {
		return dst, err
	}
	return End(appendPlain(Begin(dst), text, numbers), len(dst)), nil
}

func isNonFinite(text []byte) bool {
	word, _ := decimal.CutSign(text)
	return len(word) >= len("inf") && word[0] > '9' && (bytes.EqualFold(word, []byte("inf")) || bytes.EqualFold(word, []byte("infinity")) || bytes.EqualFold(text, []byte("nan")))
}

// parseFloat also reports whether the float's shortest decimal is the number in the text.
func parseFloat(text []byte, numbers decimal.Format, size int) (f float64, exact bool, err error) {
	if isNonFinite(text) {
		f, err = strconv.ParseFloat(string(text), size)
		return f, true, err
	}
	n, err := numbers.Parse(text)
	if err != nil {
		return 0, false, err
	}
	// A double keeps any 15 digits, and dividing two exact ones rounds correctly.
	if size == 64 && n.State == decimal.Small && n.Coef != 0 && max(n.Coef, -n.Coef) < 1e15 && n.Scale <= wordDigits {
		return float64(n.Coef) / float64(decimal.Pow10[n.Scale]), true, nil
	}
	var buf, shortest [usualText]byte
	plain := appendPlain(buf[:0], text, numbers)
	if f, err = strconv.ParseFloat(string(plain), size); errors.Is(err, strconv.ErrRange) {
		return 0, false, fmt.Errorf("%s is too large for a float", show(text))
	}
	// Rounding changes the digits whenever it changes the number.
	return f, bytes.Equal(significant(plain), significant(strconv.AppendFloat(shortest[:0], f, 'e', -1, size))), err
}

// significant cuts a plain number, in place, to its digits from the first to the last that is not zero.
func significant(plain []byte) []byte {
	digits := plain[:0]
	for _, c := range plain {
		if c|0x20 == 'e' {
			break
		}
		if decimal.IsDigit(c) {
			digits = append(digits, c)
		}
	}
	return bytes.Trim(digits, "0")
}

func floatWord(f float64, size int) int64 {
	if size == 32 {
		return int64(int32(math.Float32bits(float32(f))))
	}
	return int64(math.Float64bits(f))
}

// ParseBool reads true or false, t or f, yes or no in any letter case, and 1 or 0.
func ParseBool(text []byte) (bool, error) {
	for i, word := range [...]string{"false", "true", "0", "1", "f", "t", "no", "yes"} {
		if bytes.EqualFold(text, []byte(word)) {
			return i%2 == 1, nil
		}
	}
	return false, fmt.Errorf("%s is not true or false; declare text, or use --null or --reject", show(text))
}

func (p *Parser) appendTime(dst, text []byte) ([]byte, error) {
	t := p.Type
	if t.Kind == Time {
		var buf [usualText]byte
		text = append(append(buf[:0], "1970-01-01T"...), text...)
	}
	at, err := p.times.Read(text)
	if err != nil {
		return dst, err
	}
	day, clock := floorDivide(at.Seconds, daySeconds)
	switch {
	case t.Kind == AnyDate || t.Kind == AnyTimestamp:
		return End(appendInstant(Begin(dst), at), len(dst)), nil
	case t.Kind == Date && (clock != 0 || at.Nanos != 0 || at.Form == key.ZonedTime):
		return dst, p.misfit(text, "declare timestamp")
	case t.Kind == Date:
		return AppendWord(dst, day), nil
	case at.Form == key.ZonedTime && !t.UTC:
		return dst, p.misfit(text, "it has a zone, so declare timestamp")
	case t.Kind == Int96:
		var value [12]byte
		binary.LittleEndian.PutUint64(value[:], uint64(clock*1e9+int64(at.Nanos)))
		binary.LittleEndian.PutUint32(value[8:], uint32(day+julian1970))
		return Append(dst, value[:]), nil
	}
	perSecond, unit := int64(decimal.Pow10[t.Scale]), int64(decimal.Pow10[9-t.Scale])
	word := at.Seconds*perSecond + int64(at.Nanos)/unit
	if seconds, _ := floorDivide(word, perSecond); seconds != at.Seconds || int64(at.Nanos)%unit != 0 {
		return dst, p.misfit(text, "declare another unit, or text")
	}
	return AppendWord(dst, word), nil
}

func appendInstant(dst []byte, at key.Time) []byte {
	if at.Form == key.DateOnly {
		return appendDate(dst, at.Seconds/daySeconds)
	}
	dst = appendFraction(appendDateTime(dst, at.Seconds), int64(at.Nanos), 9)
	if at.Form == key.ZonedTime {
		dst = append(dst, 'Z')
	}
	return dst
}

func (p *Parser) appendBytes(dst, text []byte) (field []byte, err error) {
	switch t := p.Type; {
	case t.Kind == UUID:
		field = Begin(dst)
		for part := range bytes.SplitSeq(text, []byte("-")) {
			if err == nil {
				field, err = hex.AppendDecode(field, part)
			}
		}
	case t.Kind <= Fixed:
		field, err = base64.StdEncoding.AppendDecode(Begin(dst), text)
	default:
		return dst, fmt.Errorf("a value of the type %s cannot be made from text; give the column another type with --types", row.Quote(t.String()))
	}
	if err != nil || !p.Type.Check(field[len(dst)+1:]) {
		return dst, p.misfit(text, "declare text")
	}
	return End(field, len(dst)), nil
}
