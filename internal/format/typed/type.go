package typed

import (
	"slices"

	"github.com/xsort/xsort/internal/key"
)

// A Kind is a family of types.
type Kind uint8

// The kinds. Raw files record their names, not their numbers.
const (
	Text Kind = iota
	JSON
	Enum

	Binary
	BSON
	Geometry
	Geography

	Fixed // Size bytes
	UUID
	Interval // months, days and milliseconds
	Float16
	Int96 // nanoseconds of the day, and the Julian day

	// These are words.
	Bool
	Int       // of Size bits
	Uint      // of Size bits, with the bits of an int32 or an int64
	Float     // of Size bits, likewise
	Date      // days since 1970
	Time      // since midnight, in seconds with Scale decimals
	Timestamp // since 1970, likewise
	Decimal   // of Size digits with Scale decimals. Beyond 18 digits it may be longer than a word
	Nothing   // every value is null

	Struct
	List
	Map
	Variant

	// These hold text until a Census has seen all values, and settled their type.
	Num          // any number
	AnyDate      // dates, or dates with times
	AnyTimestamp // in any unit, with or without a zone
	Auto         // anything
)

// MaxDigits is the greatest precision of a decimal: that of 256 bits.
const MaxDigits = 76

// A Type is that of a column, or of a field within one. It does not change once it is made.
type Type struct {
	Kind   Kind
	Size   int
	Scale  int // of a Geography, the number of its edge algorithm
	UTC    bool
	CRS    string  // of a Geometry or Geography
	Fields []Field // of a Struct, List, Map or Variant, as Parquet lays them out

	root   *node // set if it is nested
	leaves []*node
}

// A Repetition says how many values a field has.
type Repetition uint8

// The repetitions.
const (
	Optional Repetition = iota
	Required
	Repeated
)

// A Field is a part of a nested type.
type Field struct {
	Name       string
	Repetition Repetition
	Type       *Type
}

// IsWord reports whether every value is read by Word.
func (t *Type) IsWord() bool {
	return Bool <= t.Kind && t.Kind <= Nothing && (t.Kind != Decimal || t.Size <= wordDigits)
}

// wordDigits is the most digits that always fit a word.
const wordDigits = 18

// IsNested reports whether a value has parts.
func (t *Type) IsNested() bool { return Struct <= t.Kind && t.Kind <= Variant }

// IsSettled reports whether Parquet can hold the type as it is.
func (t *Type) IsSettled() bool { return t.Kind < Num }

// IsText reports whether a value is its own text form.
func (t *Type) IsText() bool { return t.Kind <= Enum || t.Kind >= Num && t.Kind != Auto }

// FixedSize returns the bytes of every value, or 0 if they differ or are words.
func (t *Type) FixedSize() int {
	switch t.Kind {
	case Fixed:
		return t.Size
	case UUID:
		return 16
	case Interval, Int96:
		return 12
	case Float16:
		return 2
	}
	return 0
}

// DecimalSize returns the bytes that hold any decimal of so many digits.
func DecimalSize(digits int) int {
	const bitsPer1000Digits = 3322 // log2(10), rounded up
	return digits*bitsPer1000Digits/1000/8 + 1
}

// Ordering returns the modifier of a key that orders the text forms as their values.
func (t *Type) Ordering() string {
	switch t.Kind {
	case Int, Uint, Decimal, Num:
		return "num"
	case Float, Float16:
		return "float"
	case Date, Timestamp, Int96, AnyDate, AnyTimestamp:
		return "date"
	case Binary, BSON, Geometry, Geography, Fixed:
		return "base64"
	case Auto:
		return ""
	}
	return "text"
}

// JSONKind returns what the text form is in JSON.
func (t *Type) JSONKind() key.Kind {
	switch {
	case t.Ordering() == "num", t.Ordering() == "float":
		return key.Number
	case t.Kind == Bool:
		return key.Bool
	case t.IsNested():
		return key.Nested
	}
	return key.String
}

// OfText returns the type that holds values of t which have been through their text form.
func (t *Type) OfText() *Type {
	switch {
	case t.IsNested():
		return &Type{Kind: JSON}
	case t.Kind == Interval:
		return &Type{Kind: Text}
	case t.Kind == Float16:
		return &Type{Kind: Float, Size: 32}
	}
	return t
}

// Same reports whether two types have the same values in the same form. Writers differ in what they call the parts
// of a list or a map, which is ignored.
func (t *Type) Same(other *Type) bool { return t.same(other, false) }

func (t *Type) same(other *Type, anyNames bool) bool {
	if t.Kind != other.Kind || t.Size != other.Size || t.Scale != other.Scale || t.UTC != other.UTC || t.CRS != other.CRS {
		return false
	}
	wraps := t.Kind == List || t.Kind == Map
	return slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
		inner := wraps && (t.Kind == Map || wrapsElement(a) && wrapsElement(b))
		return (a.Name == b.Name || anyNames || wraps) && a.Repetition == b.Repetition && a.Type.same(b.Type, inner)
	})
}

// Check reports whether a value that is not null has the form of its type.
func (t *Type) Check(value []byte) bool {
	switch {
	case t.Kind == Nothing:
		return false
	case t.IsWord():
		return len(value) >= 1 && len(value) <= 8
	case t.Kind == Decimal:
		return len(value) >= 1 && len(value) <= DecimalSize(t.Size)
	case t.IsNested():
		return t.checkNested(value)
	}
	size := t.FixedSize()
	return size == 0 || len(value) == size
}
