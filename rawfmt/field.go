package rawfmt

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/xsort/xsort/extsort/textkey"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/owned"
	"github.com/xsort/xsort/internal/row"
)

// A column says how its values are written.
type column struct {
	nulls   row.Nulls
	numbers decimal.Format
	times   *key.TimeReader
	binary  bool // as base64
}

func newColumn(spec key.Spec, nulls row.Nulls, numbers decimal.Format) (column, error) {
	times, err := key.NewTimeReader(spec.DateFormat)
	return column{nulls: nulls, numbers: numbers, times: times, binary: spec.Base64}, err
}

// A field is one value of the current row.
type field struct {
	*column
	text   []byte // borrowed; nil for a null
	kind   key.Kind
	copier *owned.Copier
}

var errNull = errors.New("the value is null; scan it into a pointer, which can be nil")

// store sets the variable that dest points to.
func (f field) store(dest any) error {
	switch dest.(type) {
	case *string, **string:
		return storeAs(dest, f, field.string)
	case *[]byte, **[]byte:
		return storeAs(dest, f, field.bytes)
	case *int, **int:
		return storeAs(dest, f, integer[int])
	case *int64, **int64:
		return storeAs(dest, f, integer[int64])
	case *uint64, **uint64:
		return storeAs(dest, f, integer[uint64])
	case *float64, **float64:
		return storeAs(dest, f, field.float)
	case *textkey.Decimal, **textkey.Decimal:
		return storeAs(dest, f, field.decimal)
	case *bool, **bool:
		return storeAs(dest, f, field.bool)
	case *time.Time, **time.Time:
		return storeAs(dest, f, field.time)
	}
	return fmt.Errorf("it cannot be scanned into a %v; pass the address of a variable whose type Scan lists", reflect.TypeOf(dest))
}

// storeAs takes a *V or a **V.
func storeAs[V any](dest any, f field, parse func(field) (V, error)) error {
	pointer, nullable := dest.(**V)
	if nullable && f.text == nil {
		*pointer = nil
		return nil
	}
	value, err := parse(f)
	switch {
	case err != nil && f.text == nil:
		return errNull
	case err != nil:
		return err
	case nullable:
		*pointer = new(value)
	default:
		*dest.(*V) = value
	}
	return nil
}

func (f field) string() (string, error) {
	text := f.copier.Copy(f.text)
	return unsafe.String(unsafe.SliceData(text), len(text)), nil
}

func (f field) bytes() ([]byte, error) {
	if f.binary && len(f.text) > 0 {
		return base64.StdEncoding.AppendDecode(nil, f.text)
	}
	return f.copier.Copy(f.text), nil
}

func (f field) bool() (bool, error) { return typed.ParseBool(f.text) }

func (f field) time() (time.Time, error) {
	t, err := f.times.Read(f.text)
	return time.Unix(t.Seconds, int64(t.Nanos)).UTC(), err
}

// format returns how the value is written if it is a number. The numbers of JSON have a format of their own.
func (f field) format() decimal.Format {
	if f.kind == key.Number {
		return decimal.Format{}
	}
	return f.numbers
}

// number returns the number with a decimal point, and without separators or a currency.
func (f field) number() (string, error) {
	var parts decimal.Parts
	format := f.format()
	if !format.Scan(f.text, &parts) {
		return "", fmt.Errorf("%.40q is not a number", f.text)
	}
	if format.DecimalMark() == '.' && format.Thousands == 0 && !format.Accounting {
		f.text = decimal.TrimSpace(f.text)
		return f.string()
	}
	var plain []byte
	if parts.Negative {
		plain = append(plain, '-')
	}
	plain = (&decimal.Parts{Whole: parts.Whole}).AppendDigits(plain)
	if len(parts.Fraction) > 0 {
		plain = append(append(plain, '.'), parts.Fraction...)
	}
	if parts.Exponent != 0 {
		plain = strconv.AppendInt(append(plain, 'e'), parts.Exponent, 10)
	}
	return string(plain), nil
}

func (f field) decimal() (textkey.Decimal, error) {
	number, err := f.number()
	if err != nil {
		return textkey.Decimal{}, err
	}
	return textkey.ParseDecimal(number)
}

func (f field) float() (float64, error) {
	number, err := f.number()
	if err != nil {
		number = string(decimal.TrimSpace(f.text))
		if decimal.InfinitySign(f.text) == 0 && !strings.EqualFold(number, "nan") {
			return 0, err
		}
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is too large for a float64", f.text)
	}
	return value, nil
}

type integers interface{ int | int64 | uint64 }

func fits[To, From integers](n From) bool { return From(To(n)) == n && (To(n) < 0) == (n < 0) }

// integer also takes a whole number that has decimals or an exponent, such as 7.0 or 1e3.
func integer[V integers](f field) (V, error) {
	n, err := f.format().Parse(f.text)
	if err == nil && n.State == decimal.Small && n.Scale == 0 && fits[V](n.Coef) {
		return V(n.Coef), nil
	}
	var whole, rest big.Int
	if scale, err := f.format().ParseBig(f.text, &whole); err == nil {
		whole.QuoRem(&whole, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil), &rest)
		signed, unsigned := whole.Int64(), whole.Uint64()
		switch {
		case rest.Sign() != 0:
		case whole.IsInt64() && fits[V](signed):
			return V(signed), nil
		case whole.IsUint64() && fits[V](unsigned):
			return V(unsigned), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a whole number that fits in %T", f.text, V(0))
}
