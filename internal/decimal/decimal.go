// Package decimal reads and prints exact decimal numbers.
//
// A number is an optional sign, digits with at most one decimal mark, and an
// optional exponent, with any spaces or tabs around it: 7, -0.50, .5, 5., +1e3.
// It may have any length. NaN, infinities, hexadecimal and currency signs are
// not numbers (but see Format.Accounting), and leading zeros do not make one octal.
//
// Functions may read the capacity of a text beyond its length, and write that of a destination.
// Nothing keeps a reference to its input, and all is safe for concurrent use.
package decimal

// Format says how numbers are written. The zero value has a decimal point and
// no thousands separator.
type Format struct {
	Mark      byte // '.' or ','; zero means '.'
	Thousands rune // zero means none
	// Accounting allows one currency, and parentheses or a trailing minus for the sign.
	Accounting bool
}

// DecimalMark returns the byte between the integer part and the fraction.
func (f Format) DecimalMark() byte {
	if f.Mark == 0 {
		return '.'
	}
	return f.Mark
}

// Equal reports whether two formats spell numbers alike. Unlike ==, it takes an unset mark for a point.
func (f Format) Equal(other Format) bool {
	return f.DecimalMark() == other.DecimalMark() && f.Thousands == other.Thousands && f.Accounting == other.Accounting
}

// State says whether a Number holds its value.
type State uint8

const (
	Null  State = iota // no value
	Small              // the value is Coef / 10^Scale
	Big                // more than 18 digits: read the text again with ParseBig
)

// Number is a parsed number. It takes 16 bytes and holds no pointer.
type Number struct {
	Coef  int64 // less than 10^18 in magnitude; zero unless Small
	Scale int32 // decimals as written, after the exponent: never negative; set for Big too
	State State
}

// MaxExponent bounds the exponent of a number that is used in arithmetic, where a few bytes of text would
// otherwise become any number of digits. It is beyond the range of every float format in common use.
const MaxExponent = 9999
