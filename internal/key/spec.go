package key

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Kind is the JSON type of a value.
type Kind uint8

const (
	Text   Kind = iota // a field of delimited text, or any value that is matched by its text
	String             // a JSON string, escapes resolved
	Number             // a JSON number, as written
	Bool               // true or false
	Nested             // a JSON object or array, as written
)

// Type says what a key's values are, and so how they are ordered.
type Type uint8

const (
	Untyped    Type = iota // numbers by value, then everything else by bytes
	TypeText               // bytes
	TypeNum                // exact decimals
	TypeDate               // instants
	TypeIP                 // IPv4 and IPv6 addresses
	TypeRandom             // by a hash of the bytes
)

var typeNames = [...]string{Untyped: "", TypeText: "text", TypeNum: "num", TypeDate: "date", TypeIP: "ip", TypeRandom: "random"}

// Parses reports whether the type refuses the values that it cannot read.
func (t Type) Parses() bool { return t != Untyped && t != TypeText && t != TypeRandom }

// Spec is one part of a table's key: a column with its modifiers.
type Spec struct {
	Column     string
	Type       Type
	DateFormat string // strftime format of a TypeDate; empty for ISO 8601
	Floats     bool   // a TypeNum that takes infinities and NaN
	Base64     bool   // a TypeText that is ordered by the bytes that it encodes
	NoCase     bool
	Trim       bool
	Natural    bool
	Locale     string // canonical BCP 47 tag
	Desc       bool
	NullsFirst bool
	Seeded     bool   `json:",omitempty"`
	Seed       uint64 `json:",omitempty"` // of a TypeRandom
}

// ErrUnsupported is wrapped by the error about a locale or a date's format that is well-formed but would
// order wrongly. Earlier releases took those, so raw files may record them, and the functions that
// parse a key return it whole beside this error.
var ErrUnsupported = errors.New("unsupported")

type unsupportedError struct{ error }

func (unsupportedError) Is(target error) bool { return target == ErrUnsupported }

func unsupported(format string, args ...any) error {
	return unsupportedError{fmt.Errorf(format, args...)}
}

const modifierList = "text, num, float, base64, date, date=FORMAT, ip, random, nocase, trim, natural, locale=TAG, desc, nulls-first"

// An UnknownModifierError is the word that stands where a key needs a modifier.
type UnknownModifierError string

func (e UnknownModifierError) Error() string {
	return fmt.Sprintf(`unknown modifier %q; use %s, or write \: for a colon in a name`, string(e), modifierList)
}

// Split cuts s at each sep that no backslash protects. The pieces keep their
// backslashes, so that they can be split again; Unescape removes them.
func Split(s string, sep byte) []string {
	var pieces []string
	for {
		piece, rest, found := Cut(s, sep)
		pieces = append(pieces, piece)
		if !found {
			return pieces
		}
		s = rest
	}
}

// Cut is strings.Cut at the first sep that no backslash protects.
func Cut(s string, sep byte) (before, after string, found bool) {
	for i := 0; i < len(s); i++ {
		if isEscape(s, i) {
			i++
		} else if s[i] == sep {
			return s[:i], s[i+1:], true
		}
	}
	return s, "", false
}

// isEscape reports whether s[i] protects the next byte. Any other backslash
// stands for itself, as in a column called DOMAIN\user.
func isEscape(s string, i int) bool {
	return s[i] == '\\' && i+1 < len(s) && strings.IndexByte(`,:=\`, s[i+1]) >= 0
}

// Unescape removes the backslashes before a comma, colon, equals sign or backslash.
func Unescape(s string) string {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if isEscape(s, i) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// Escape protects the commas, colons and backslashes in a column's name.
func Escape(s string) string { return escapeAny(s, `,:\`) }

func escapeAny(s, special string) string {
	var b strings.Builder
	for i := range len(s) {
		if strings.IndexByte(special, s[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// ParseSpecs reads a list of keys, such as "region,amount:num:desc".
func ParseSpecs(list string) ([]Spec, error) {
	var specs []Spec
	for _, text := range Split(list, ',') {
		spec, err := ParseSpec(text)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// ParseSpec reads one key: COLUMN[:MODIFIER]...
func ParseSpec(text string) (Spec, error) {
	column, modifiers, found := Cut(text, ':')
	if column == "" {
		return Spec{}, fmt.Errorf("key %q names no column", text)
	}
	if found && modifiers == "" {
		return Spec{}, fmt.Errorf(`key %q ends in a colon; add a modifier, or write \: for a colon in a name`, text)
	}
	spec, err := ParseModifiers(modifiers)
	spec.Column = Unescape(column)
	if err != nil {
		return spec, fmt.Errorf("key %q: %w", text, err)
	}
	return spec, nil
}

// ParseModifiers reads modifiers separated by colons, such as "num:desc", into
// a Spec with no column. The empty string has none.
func ParseModifiers(text string) (s Spec, err error) {
	for more := text != ""; more; {
		modifier := text
		if strings.HasPrefix(text, "date=") {
			more = false
		} else {
			modifier, text, more = Cut(text, ':')
		}
		if failed := s.apply(modifier); errors.Is(failed, ErrUnsupported) {
			err = failed
		} else if failed != nil {
			return Spec{}, failed
		}
	}
	if s.foldsText() && s.Type.Parses() || s.Type == TypeRandom && (s.Natural || s.Locale != "") {
		return Spec{}, fmt.Errorf("nocase, natural and locale order text, and cannot go with %s", typeNames[s.Type])
	}
	if s.Base64 && (s.NoCase || s.Natural || s.Locale != "") {
		return Spec{}, errors.New("nocase, natural and locale order text, and cannot go with base64")
	}
	return s, err
}

func (s *Spec) apply(modifier string) (err error) {
	switch modifier {
	case "text":
		return s.setType(TypeText)
	case "num":
		return s.setType(TypeNum)
	case "float":
		s.Floats = true
		return s.setType(TypeNum)
	case "base64":
		s.Base64 = true
		return s.setType(TypeText)
	case "date":
		return s.setType(TypeDate)
	case "ip":
		return s.setType(TypeIP)
	case "random":
		return s.setType(TypeRandom)
	case "nocase":
		s.NoCase = true
	case "trim":
		s.Trim = true
	case "natural":
		s.Natural = true
	case "desc":
		s.Desc = true
	case "asc":
		s.Desc = false
	case "nulls-first":
		s.NullsFirst = true
	case "nulls-last":
		s.NullsFirst = false
	default:
		if format, ok := strings.CutPrefix(modifier, "date="); ok {
			s.DateFormat = Unescape(format)
			return cmp.Or(s.setType(TypeDate), checkDateFormat(s.DateFormat))
		}
		if seed, ok := strings.CutPrefix(modifier, "random="); ok {
			if s.Seed, err = strconv.ParseUint(seed, 10, 64); err != nil {
				return errors.New("random= takes a whole number, 0 or more")
			}
			s.Seeded = true
			return s.setType(TypeRandom)
		}
		tag, ok := strings.CutPrefix(modifier, "locale=")
		if !ok {
			return UnknownModifierError(modifier)
		}
		s.Locale, err = ParseLocale(tag)
	}
	return err
}

func (s *Spec) setType(t Type) error {
	if s.Type != Untyped && s.Type != t {
		return fmt.Errorf("%s and %s are both types; choose one", typeNames[s.Type], typeNames[t])
	}
	s.Type = t
	return nil
}

// foldsText reports whether a modifier orders the values as text of some kind.
func (s Spec) foldsText() bool { return s.Base64 || s.NoCase || s.Natural || s.Locale != "" }

// Typed reports whether the modifiers say what the values are. If not, a type
// declared for the column applies, or else package guard judges its values.
func (s Spec) Typed() bool { return s.Type != Untyped || s.Natural }

// WithDefault returns s with the column's declared type, such as "num" or
// "date=%d/%m/%Y", unless s is Typed. A bare date takes the declared format.
// A type that does not parse is ignored.
func (s Spec) WithDefault(declaredType string) Spec {
	d, err := ParseModifiers(declaredType)
	if s.Type == TypeDate && s.DateFormat == "" {
		s.DateFormat = d.DateFormat
	}
	s.Floats = s.Floats || s.Type == TypeNum && d.Floats
	if err != nil || s.Typed() {
		return s
	}
	d.Column, d.Desc, d.NullsFirst, d.Trim = s.Column, s.Desc, s.NullsFirst, s.Trim || d.Trim
	if d.Type == Untyped || d.Type == TypeText {
		d.NoCase, d.Locale = s.NoCase || d.NoCase, cmp.Or(s.Locale, d.Locale)
	}
	return d
}

// Modifiers returns the canonical modifiers, which ParseModifiers reads back.
func (s Spec) Modifiers() string {
	var words []string
	add := func(present bool, word string) {
		if present {
			words = append(words, word)
		}
	}
	add(s.Type != Untyped && s.DateFormat == "" && !s.Floats && !s.Base64 && !s.Seeded, typeNames[s.Type])
	add(s.Seeded, "random="+strconv.FormatUint(s.Seed, 10))
	add(s.Floats, "float")
	add(s.Base64, "base64")
	add(s.NoCase, "nocase")
	add(s.Trim, "trim")
	add(s.Natural, "natural")
	add(s.Locale != "", "locale="+s.Locale)
	add(s.Desc, "desc")
	add(s.NullsFirst, "nulls-first")
	add(s.DateFormat != "", "date="+escapeAny(s.DateFormat, `,\`))
	return strings.Join(words, ":")
}

// String returns the canonical spelling, which ParseSpec reads back.
func (s Spec) String() string {
	if modifiers := s.Modifiers(); modifiers != "" {
		return Escape(s.Column) + ":" + modifiers
	}
	return Escape(s.Column)
}

// encodingVersion is that of the keys that have never changed. A change gives a new version to just
// the specs that it touches, so that other stored orders stay of use.
const encodingVersion = "1"

// Version identifies the bytes that this build makes for s. Stored keys with
// another version cannot be compared with them.
func (s Spec) Version() string {
	version := encodingVersion
	if s.DateFormat != "" {
		if f, _ := newDateFormat(s.DateFormat); f.has.changedInVersion2() {
			version = "2"
		}
	}
	if s.NoCase {
		version += " " + foldVersion
	}
	if s.Locale != "" {
		version += " " + collationVersion(s.Locale, s.NoCase)
	}
	return version
}
