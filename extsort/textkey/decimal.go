package textkey

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A Decimal is text that is known to be a decimal number. It may have any length, and is never rounded.
// The zero value is 0. For arithmetic, give its String to math/big or to a decimal package. The operator ==
// compares spellings, so 7 and 7.0 differ there, though their keys are equal.
type Decimal struct{ text string }

// ParseDecimal reads a number such as 7, -0.50, .5 or 1e3: an optional sign, digits with at most one
// decimal point, and an optional exponent. It drops spaces and tabs around the number.
func ParseDecimal(text string) (Decimal, error) {
	if !(decimal.Format{}).IsNumber(bytesOf(text)) {
		return Decimal{}, fmt.Errorf("textkey: %.40q is not a decimal number", text)
	}
	return Decimal{strings.Trim(text, " \t")}, nil
}

// String returns the number as it was written.
func (d Decimal) String() string { return cmp.Or(d.text, "0") }

// MarshalText implements encoding.TextMarshaler, so that JSON holds the number as a string.
func (d Decimal) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It takes what ParseDecimal does.
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDecimal(string(text))
	return err
}

// AppendDecimal appends d so that it orders by its exact value: 7, 7.0 and .7e1 have the same key.
// The encoding never changes, so these keys may be stored.
func AppendDecimal(dst []byte, d Decimal) []byte { return decimals.append(dst, d.String()) }

var decimals = newSharedEncoder(key.Spec{Type: key.TypeNum})
