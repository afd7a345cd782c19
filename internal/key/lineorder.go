package key

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// LineOptions is a set of GNU sort's ordering options.
type LineOptions uint16

// The options, in the order of their letters in optionLetters.
const (
	Blanks     LineOptions = 1 << iota // -b
	Dictionary                         // -d
	Fold                               // -f
	General                            // -g
	Human                              // -h
	Printable                          // -i
	Month                              // -M
	Numeric                            // -n
	Random                             // -R
	reversed                           // r on a key; for all keys, see LineOrder.Reverse
	Version                            // -V
)

const optionLetters = "bdfghiMnRrV"

// cutOptions reads the option letters at the front of text.
func cutOptions(text string) (options LineOptions, rest string) {
	for ; text != ""; text = text[1:] {
		i := strings.IndexByte(optionLetters, text[0])
		if i < 0 {
			break
		}
		options |= 1 << i
	}
	return options, text
}

// String returns the options' letters.
func (o LineOptions) String() string {
	var letters []byte
	for i := range len(optionLetters) {
		if o&(1<<i) != 0 {
			letters = append(letters, optionLetters[i])
		}
	}
	return string(letters)
}

func (o LineOptions) check() error {
	if o&Dictionary != 0 {
		o &^= Printable
	}
	orders := 0
	for _, order := range [...]LineOptions{Numeric, General, Human, Month, Version | Random | Dictionary | Printable} {
		if o&order != 0 {
			orders++
		}
	}
	if orders > 1 {
		return fmt.Errorf("options '-%s' are incompatible", o&^(Blanks|reversed))
	}
	return nil
}

// LineKey is the argument of one -k. Fields and characters count from 1.
type LineKey struct {
	Field, Char       int
	EndField, EndChar int         // zero: the end of the line; of the field
	Options           LineOptions // Blanks is for the start only
	EndBlanks         bool
}

func (k LineKey) isWholeLine() bool { return k.Field == 1 && k.Char == 1 && k.EndField == 0 }

// ParseLineKey reads F[.C][OPTS][,F[.C][OPTS]].
func ParseLineKey(text string) (LineKey, error) {
	var k LineKey
	start, end, hasEnd := strings.Cut(text, ",")
	var err error
	k.Field, k.Char, k.Options, err = parsePosition(start, 1)
	if err == nil && k.Char == 0 {
		err = errors.New("character offset is zero")
	}
	if err == nil && hasEnd {
		var options LineOptions
		k.EndField, k.EndChar, options, err = parsePosition(end, 0)
		k.Options |= options &^ Blanks
		k.EndBlanks = options&Blanks != 0
	}
	if err != nil {
		return LineKey{}, fmt.Errorf("invalid field specification %q: %w; write -k like 2,2n or 1.3,1.5, or use --by to name a column", text, err)
	}
	return k, nil
}

func parsePosition(text string, defaultChar int) (field, char int, options LineOptions, err error) {
	field, text, ok := cutCount(text)
	if !ok {
		return 0, 0, 0, errors.New("a field number is missing")
	}
	if field == 0 {
		return 0, 0, 0, errors.New("field number is zero")
	}
	char = defaultChar
	if rest, dotted := strings.CutPrefix(text, "."); dotted {
		if char, text, ok = cutCount(rest); !ok {
			return 0, 0, 0, errors.New("invalid number after '.'")
		}
	}
	options, text = cutOptions(text)
	if text != "" {
		return 0, 0, 0, errors.New("stray character in field spec")
	}
	return field, char, options, nil
}

// cutCount reads a number as C's strtoul does, but saturates: no line is that long.
func cutCount(text string) (n int, rest string, ok bool) {
	text = strings.TrimPrefix(strings.TrimLeft(text, cSpaces), "+")
	rest = strings.TrimLeft(text, "0123456789")
	count, _ := strconv.ParseUint(text[:len(text)-len(rest)], 10, 64)
	return int(min(count, math.MaxInt/2)), rest, len(rest) < len(text)
}

// String returns the canonical spelling, which ParseLineKey reads back.
func (k LineKey) String() string {
	text := strconv.Itoa(k.Field)
	if k.Char > 1 {
		text += "." + strconv.Itoa(k.Char)
	}
	text += k.Options.String()
	if k.EndField == 0 {
		return text
	}
	text += "," + strconv.Itoa(k.EndField)
	if k.EndChar > 0 {
		text += "." + strconv.Itoa(k.EndChar)
	}
	if k.EndBlanks {
		text += "b"
	}
	return text
}

// ParseLineSep reads the argument of -t: one byte, or \0 for the zero byte.
func ParseLineSep(text string) (string, error) {
	switch {
	case text == `\0`:
		return "\x00", nil
	case text == "":
		return "", errors.New("empty tab; give -t one character")
	case len(text) > 1:
		return "", fmt.Errorf(`multi-character tab %.40q; give -t one byte, such as $'\t' for a tab`, text)
	}
	return text, nil
}

// LineOrder is an order of lines, as GNU sort's options give it under LC_ALL=C.
// The zero value orders whole lines by their bytes.
//
// Lines whose keys are equal are ordered by all their bytes, as a last resort.
// Stable and Unique turn that off, so that equal keys have equal bytes.
type LineOrder struct {
	Sep     string // one byte, from ParseLineSep; empty: a field starts at the blanks before it
	Keys    []LineKey
	Options LineOptions // for the keys that have none of their own, or for the whole line
	Reverse bool
	Stable  bool
	Unique  bool
	Salt    uint64 // chooses the order of Random
	Locale  string // from ParseLocale
}

// effectiveKeys returns the keys with what they inherit.
func (o LineOrder) effectiveKeys() []LineKey {
	keys := append([]LineKey(nil), o.Keys...)
	if len(keys) == 0 && o.Options != 0 {
		keys = append(keys, LineKey{Field: 1, Char: 1})
	}
	for i := range keys {
		if k := &keys[i]; k.Options == 0 && !k.EndBlanks {
			k.Options, k.EndBlanks = o.Options, o.Options&Blanks != 0
			if o.Reverse {
				k.Options |= reversed
			}
		}
	}
	return keys
}

// Check refuses options that cannot go together, such as -n and -M.
func (o LineOrder) Check() error {
	for _, k := range o.effectiveKeys() {
		if err := k.Options.check(); err != nil {
			return err
		}
	}
	return nil
}

// Identity reports whether a line is its own key.
func (o LineOrder) Identity() bool {
	return len(o.Keys) == 0 && o.Options == 0 && !o.Reverse && o.Locale == ""
}

// Restores reports whether a line's key holds all of the line.
func (o LineOrder) Restores() bool {
	return !o.Stable && !o.Unique || len(o.Keys) == 0 && o.Options == 0
}

// IsRandom reports whether the order depends on Salt.
func (o LineOrder) IsRandom() bool {
	for _, k := range o.effectiveKeys() {
		if k.Options&Random != 0 {
			return true
		}
	}
	return false
}

// String returns the order as options separated by spaces, which ParseLineOrder
// reads back. It is empty for the zero value.
func (o LineOrder) String() string {
	var words []string
	add := func(present bool, word string) {
		if present {
			words = append(words, word)
		}
	}
	quoted := strings.ReplaceAll(strconv.QuoteToASCII(o.Sep), " ", `\x20`)
	add(o.Sep != "" && len(o.Keys) > 0, "-t"+quoted[1:len(quoted)-1])
	add(o.Options != 0, "-"+o.Options.String())
	for _, k := range o.Keys {
		add(true, "-k"+k.String())
	}
	add(o.Reverse, "-r")
	add(o.Stable, "-s")
	add(o.Unique, "-u")
	add(o.IsRandom(), "--salt="+strconv.FormatUint(o.Salt, 10))
	add(o.Locale != "", "--locale="+o.Locale)
	return strings.Join(words, " ")
}

// ParseLineOrder reads what LineOrder.String wrote.
func ParseLineOrder(text string) (LineOrder, error) {
	var o LineOrder
	for word := range strings.FieldsSeq(text) {
		if err := o.apply(word); err != nil {
			return LineOrder{}, fmt.Errorf("bad option %.40q in an order of lines: %w", word, err)
		}
	}
	return o, o.Check()
}

func (o *LineOrder) apply(word string) (err error) {
	switch name, value, _ := strings.Cut(word, "="); {
	case word == "-s":
		o.Stable = true
	case word == "-u":
		o.Unique = true
	case name == "--salt":
		o.Salt, err = strconv.ParseUint(value, 10, 64)
	case name == "--locale":
		o.Locale, err = ParseLocale(value)
	case strings.HasPrefix(word, "-t"):
		o.Sep, err = strconv.Unquote(`"` + word[2:] + `"`)
		if err == nil {
			o.Sep, err = ParseLineSep(o.Sep)
		}
	case strings.HasPrefix(word, "-k"):
		var k LineKey
		k, err = ParseLineKey(word[2:])
		o.Keys = append(o.Keys, k)
	default:
		options, rest := cutOptions(word[1:])
		if word[0] != '-' || rest != "" {
			return errors.New("unknown option")
		}
		o.Options |= options &^ reversed
		o.Reverse = o.Reverse || options&reversed != 0
	}
	return err
}

// Version identifies the bytes that this build makes for o, as Spec.Version does.
func (o LineOrder) Version() string {
	return Spec{NoCase: o.Locale != "", Locale: o.Locale}.Version()
}
