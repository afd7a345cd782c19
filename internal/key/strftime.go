package key

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
)

// A dateFormat reads dates by a strftime format. It first collects the fields of a value and then
// checks them against each other (see calendar.go), so none is dropped. Libraries for strptime hand
// back only an instant, which cannot show a wrong weekday or a 31 February.
type dateFormat struct {
	steps []step
	has   fieldSet
}

// A step is a directive, or with letter 0 a character that stands for itself.
type step struct {
	letter  byte
	literal rune
	// decimals lets %S take a point and decimals.
	decimals bool
	// closer is the bracket that follows a directive, if one does.
	closer byte
}

// A numeric directive reads up to that many digits, in a range, into a field.
type numeric struct {
	field       field
	digits      int
	least, most int64
}

var numerics = [utf8.RuneSelf]numeric{
	'Y': {fullYear, 4, 0, 9999}, 'y': {shortYear, 2, 0, 99}, 'C': {century, 2, 0, 99},
	'G': {weekYear, 4, 0, 9999}, 'g': {shortWeekYear, 2, 0, 99},
	'm': {month, 2, 1, 12}, 'd': {monthDay, 2, 1, 31}, 'e': {monthDay, 2, 1, 31}, 'j': {yearDay, 3, 1, 366},
	'V': {isoWeek, 2, 1, 53}, 'U': {sundayWeek, 2, 0, 53}, 'W': {mondayWeek, 2, 0, 53},
	'u': {weekday, 1, 1, 7}, 'w': {weekday, 1, 0, 6},
	'H': {hour, 2, 0, 23}, 'k': {hour, 2, 0, 23}, 'I': {halfDayHour, 2, 1, 12}, 'l': {halfDayHour, 2, 1, 12},
	'M': {minute, 2, 0, 59}, 'S': {second, 2, 0, 60},
}

// otherDirectives gives the field of each directive that is not numeric.
var otherDirectives = map[byte]field{
	'b': month, 'B': month, 'h': month, 'a': weekday, 'A': weekday, 'p': afternoon, 'P': afternoon,
	'f': nanosecond, 's': unixSecond, 'z': zoneOffset, 'Z': zoneName, 'o': ordinalSuffix,
}

// shorthands are the directives that stand for others.
var shorthands = map[byte]string{
	'c': "%a %b %e %H:%M:%S %Y", '+': "%a %b %e %H:%M:%S %Z %Y", 'v': "%e-%b-%Y",
	'F': "%Y-%m-%d", 'D': "%m/%d/%y", 'x': "%m/%d/%y",
	'r': "%I:%M:%S %p", 'T': "%H:%M:%S", 'X': "%H:%M:%S", 'R': "%H:%M", 'n': " ", 't': " ",
}

// newDateFormat returns a format even with an error, which then reads no value as it should.
func newDateFormat(layout string) (*dateFormat, error) {
	f := new(dateFormat)
	if err := f.compile(layout); err != nil {
		return f, err
	}
	for i := range f.steps {
		s, next := &f.steps[i], rune(0)
		if i+1 < len(f.steps) {
			next = f.steps[i+1].literal
		}
		s.decimals = (s.letter == 'S' || s.letter == 's') && !f.has.any(nanosecond) && next != '.'
		if next == ')' || next == ']' {
			s.closer = byte(next)
		}
	}
	return f, f.has.check()
}

func (f *dateFormat) compile(layout string) error {
	for layout != "" {
		r, size := utf8.DecodeRuneInString(layout)
		layout = layout[size:]
		if r != '%' {
			f.addLiteral(r)
			continue
		}
		// Flags for padding, and the colons of %:z, matter only in printing.
		layout = strings.TrimLeft(layout, "-_0^#:")
		if layout == "" {
			return errors.New("it ends in a lone %")
		}
		r, size = utf8.DecodeRuneInString(layout)
		layout = layout[size:]
		letter := byte(min(r, utf8.RuneSelf-1))
		field, known := otherDirectives[letter]
		if numerics[letter].digits > 0 {
			field, known = numerics[letter].field, true
		}
		switch {
		case known:
			f.steps = append(f.steps, step{letter: letter})
			f.has.add(field)
		case letter == '%':
			f.addLiteral('%')
		case shorthands[letter] != "":
			layout = shorthands[letter] + layout
		default:
			return fmt.Errorf("%q is no directive", "%"+string(r))
		}
	}
	return nil
}

func (f *dateFormat) addLiteral(r rune) {
	if unicode.IsSpace(r) {
		r = ' '
	}
	if n := len(f.steps); r != ' ' || n > 0 && f.steps[n-1].literal != ' ' {
		f.steps = append(f.steps, step{literal: r})
	}
}

func checkDateFormat(layout string) error {
	for _, modifier := range [...]string{":desc", ":nulls-first", ":trim"} {
		if strings.HasSuffix(layout, modifier) {
			return fmt.Errorf("date=FORMAT takes the rest of the key, so it comes last; put %s before it", modifier)
		}
	}
	if _, err := newDateFormat(layout); err != nil {
		return fmt.Errorf("date format %q cannot be used: %w", layout, err)
	}
	return nil
}

var (
	errShortYear = errors.New("a year of two digits needs %y")
	errZoneName  = errors.New("a zone's name does not give its offset; only UTC and GMT are known, or use %z")
	errRepeated  = errors.New("it gives one field twice, with different values")
)

func (f *dateFormat) parse(value []byte) (instant, error) {
	r := dateReader{rest: decimal.TrimSpace(value)}
	for _, s := range f.steps {
		switch {
		case s.letter == 0 && !r.readLiteral(s.literal):
			return instant{}, fmt.Errorf("expected %q", s.literal)
		case s.letter != 0 && !r.read(s):
			return instant{}, fmt.Errorf("cannot read %%%c", s.letter)
		}
	}
	switch {
	case len(r.rest) > 0:
		return instant{}, fmt.Errorf("%.20q is left over", string(r.rest))
	case r.err != nil:
		return instant{}, r.err
	}
	return r.fields.instant()
}

// A dateReader collects the fields of one value.
type dateReader struct {
	rest   []byte
	fields dateFields
	err    error // about a field that could be read
}

func (r *dateReader) set(f field, value int64) {
	if r.fields.has.any(f) && r.fields.values[f] != value {
		r.err = errRepeated
	}
	r.fields.has.add(f)
	r.fields.values[f] = value
}

// readLiteral takes a character. A space stands for any run of white space.
func (r *dateReader) readLiteral(want rune) bool {
	if want == ' ' {
		before := len(r.rest)
		r.rest = bytes.TrimLeftFunc(r.rest, unicode.IsSpace)
		return len(r.rest) < before || before == 0
	}
	got, size := utf8.DecodeRune(r.rest)
	if got != want || size == 0 {
		return false
	}
	r.rest = r.rest[size:]
	return true
}

// digits takes up to most digits.
func (r *dateReader) digits(most int) (value int64, n int) {
	for ; n < most && n < len(r.rest) && decimal.IsDigit(r.rest[n]); n++ {
		value = value*10 + int64(r.rest[n]-'0')
	}
	r.rest = r.rest[n:]
	return value, n
}

func (r *dateReader) read(s step) (ok bool) {
	switch s.letter {
	case 'b', 'B', 'h':
		return r.readName(month, monthNames[:])
	case 'a', 'A':
		return r.readName(weekday, weekdayNames[:])
	case 'p', 'P':
		i := r.readWord("am", "pm", "a.m.", "p.m.")
		r.set(afternoon, int64(i%2))
		return i >= 0
	case 'o':
		return r.readWord("st", "nd", "rd", "th") >= 0
	case 'f':
		return r.readDecimals()
	case 'z':
		return r.readOffset()
	case 'Z':
		return r.readZoneName(s.closer)
	case 's':
		ok = r.readUnix()
	default:
		ok = r.readNumeric(s.letter)
	}
	if ok && s.decimals && len(r.rest) > 1 && r.rest[0] == '.' {
		r.rest = r.rest[1:]
		return r.readDecimals()
	}
	return ok
}

func (r *dateReader) readNumeric(letter byte) bool {
	d := &numerics[letter]
	if d.digits == 2 && len(r.rest) > 0 && r.rest[0] == ' ' { // padded with a space
		r.rest = r.rest[1:]
	}
	value, n := r.digits(d.digits)
	if n == 0 || value < d.least || value > d.most {
		return false
	}
	switch {
	case d.digits == 4 && n < 4 && value < 100:
		r.err = errShortYear
	case d.field == weekday && value == 0:
		value = 7
	}
	r.set(d.field, value)
	return true
}

func (r *dateReader) readUnix() bool {
	const mostDigits = 18 // fit an int64; the year is checked later
	r.fields.before1970 = len(r.rest) > 0 && r.rest[0] == '-'
	if r.fields.before1970 {
		r.rest = r.rest[1:]
	}
	value, n := r.digits(mostDigits)
	r.set(unixSecond, value)
	return n > 0
}

// readDecimals takes the decimals of a second, of which nine count.
func (r *dateReader) readDecimals() bool {
	value, n := r.digits(9)
	r.set(nanosecond, value*int64(decimal.Pow10[9-n]))
	r.rest = bytes.TrimLeft(r.rest, "0123456789")
	return n > 0
}

// readOffset takes Z, or hours with optional minutes and seconds, with or without colons.
func (r *dateReader) readOffset() bool {
	if r.readLiteral('Z') {
		r.set(zoneOffset, 0)
		return true
	}
	digits, negative := decimal.CutSign(r.rest)
	seconds, fields, rest := cutClock(digits)
	if len(digits) == len(r.rest) || fields == 0 {
		return false
	}
	if negative {
		seconds = -seconds
	}
	r.rest = rest
	r.set(zoneOffset, int64(seconds))
	return true
}

// readZoneName takes a name such as UTC, CEST or +03. Before a closing bracket it takes any text, such as Europe/Paris.
func (r *dateReader) readZoneName(closer byte) bool {
	size := len(r.rest) - len(bytes.TrimLeftFunc(r.rest, unicode.IsLetter))
	if end := bytes.IndexByte(r.rest, closer); closer != 0 && end > 0 {
		size = end
	} else if digits, _ := decimal.CutSign(r.rest); len(digits) < len(r.rest) {
		size = len(r.rest) - len(bytes.TrimLeft(digits, "0123456789"))
	}
	if name := string(r.rest[:size]); name != "UTC" && name != "GMT" {
		r.set(zoneName, 1)
	}
	r.rest = r.rest[size:]
	return size > 0
}

// readWord takes the first of the lower-case words that is next, in either case, and returns its index or -1.
func (r *dateReader) readWord(words ...string) int {
	for i, word := range words {
		if sharedLetters(r.rest, word) == len(word) {
			r.rest = r.rest[len(word):]
			return i
		}
	}
	return -1
}

func (r *dateReader) readName(f field, names []string) bool {
	number, size := cutName(r.rest, names)
	r.rest = r.rest[size:]
	r.set(f, int64(number))
	return number > 0
}

var (
	monthNames = [...]string{
		"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
	}
	weekdayNames = [...]string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

// cutName finds a name, or its abbreviation, at the front of text. It returns its number from 1, or 0.
func cutName(text []byte, names []string) (number, size int) {
	for i, name := range names {
		switch n := sharedLetters(text, name); {
		case n < 3:
		case n == len(name), name[:n] == "sept", name[:n] == "tues", name[:n] == "thur", name[:n] == "thurs":
			return i + 1, n
		default:
			return i + 1, 3
		}
	}
	return 0, 0
}

// sharedLetters counts the bytes at the front of text that are those of a lower-case word, in either case.
func sharedLetters(text []byte, word string) (n int) {
	for n < len(text) && n < len(word) && (text[n] == word[n] || text[n]^0x20 == word[n] && word[n] >= 'a') {
		n++
	}
	return n
}

// MonthNumber returns 1 to 12 for the name of a month as %b reads it, and otherwise 0.
func MonthNumber(text []byte) int { return nameNumber(text, monthNames[:]) }

// WeekdayNumber returns 1 (Monday) to 7 for the name of a weekday as %a reads it, and otherwise 0.
func WeekdayNumber(text []byte) int { return nameNumber(text, weekdayNames[:]) }

func nameNumber(text []byte, names []string) int {
	if number, size := cutName(text, names); size == len(text) {
		return number
	}
	return 0
}
