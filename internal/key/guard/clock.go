package guard

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/xsort/xsort/internal/key"
)

// scanClock takes a time of day or a duration, with its zone, if one starts here.
func (d *dateScanner) scanClock() bool {
	if d.clockEnd > 0 {
		return false
	}
	start, hourDigits := d.at, d.digitsAt(d.at)
	end, fields := start+hourDigits, 1
	separators := ":"
	if d.fields == maxFields { // after a whole date nothing else can be meant
		separators = ":.-"
	}
	for fields < 3 && d.digitsAt(end+1) == 2 && strings.IndexByte(separators, d.text[end]) >= 0 {
		separators = string(rune(d.text[end]))
		end += len(":00")
		fields++
	}
	minutesEnd := min(end, start+hourDigits+len(":00"))
	secondsEnd := end
	end += d.decimalsSize(end, fields)
	half, halfEnd := d.halfOfDayAt(end)
	if hourDigits > 3 || hourDigits == 3 && d.fields > 0 || fields == 1 && half == "" {
		return false
	}
	directives := []string{"%H", "%M", "%S"}
	switch {
	case half != "":
		directives[0], d.lettered = "%I", true
	case fields == 2 && end > secondsEnd:
		directives = directives[1:]
	}
	d.write(strings.Join(directives[:fields], separators[:1]))
	if end > secondsEnd && d.text[secondsEnd] != '.' { // %S reads decimals after a point
		d.write(string(rune(d.text[secondsEnd])) + "%f")
	}
	d.write(half)
	d.clockStart, d.minutesEnd, d.clockEnd = start, minutesEnd, end
	d.at = halfEnd
	d.scanZone()
	return true
}

// decimalsSize returns the length of the decimals, with their mark, that follow a clock of so many fields at an offset.
func (d *dateScanner) decimalsSize(at, fields int) int {
	digits := d.digitsAt(at + 1)
	if fields < 2 || digits == 0 {
		return 0
	}
	// Java's logs have a comma there, and SQL Server has a colon.
	if mark := d.text[at]; mark == '.' || fields == 3 && (mark == ',' || mark == ':' && digits > 2) {
		return 1 + digits
	}
	return 0
}

// halfOfDayAt returns the format and the end of an AM or PM at an offset, or no format and that offset.
func (d *dateScanner) halfOfDayAt(at int) (layout string, end int) {
	rest := bytes.TrimLeftFunc(d.text[at:], unicode.IsSpace)
	start := len(d.text) - len(rest)
	name := d.name(start)
	if dotted := rest[:min(len(rest), len("a.m."))]; len(name) == 1 && halvesOfDay.hasFolded(dotted) {
		name = dotted
	}
	switch {
	case !halvesOfDay.hasFolded(name):
		return "", at
	case start > at:
		return " %p", start + len(name)
	}
	return "%p", start + len(name)
}

// scanZone takes the offset and the names of a zone. A name other than UTC or GMT stands for itself,
// unless an offset goes with it, so that values in different zones have different layouts.
func (d *dateScanner) scanZone() {
	hasOffset := false
	for {
		at, blank := d.at, ""
		if at < len(d.text) && d.text[at] == ' ' {
			at, blank = at+1, " "
		}
		rest, name := d.text[at:], d.name(at)
		offset := d.offsetSize(at)
		isName := len(name) >= 2 && len(name) <= 5 && bytes.Equal(name, bytes.ToUpper(name)) && key.MonthNumber(name) == 0
		switch {
		case !hasOffset && (offset > 0 || string(name) == "Z"):
			d.write(blank + "%z")
			d.at, hasOffset = at+max(offset, 1), true
		case isName && (hasOffset || string(name) == "UTC" || string(name) == "GMT"):
			d.write(blank + "%Z")
			d.at = at + len(name)
		case isName && d.fields > 0:
			d.copy(len(blank) + len(name))
		case hasOffset && len(rest) > 2 && (rest[0] == '(' || rest[0] == '[') && bytes.IndexAny(rest, ")]") == len(rest)-1:
			d.write(blank + string(rune(rest[0])) + "%Z" + string(rune(rest[len(rest)-1])))
			d.at = len(d.text)
		default:
			return
		}
	}
}

// offsetSize returns the length of a +05, +0530 or +05:30 at an offset, or 0.
func (d *dateScanner) offsetSize(at int) int {
	digits := d.digitsAt(at + 1)
	switch {
	case digits != 2 && digits != 4 || d.text[at] != '+' && d.text[at] != '-':
		return 0
	case digits == 2 && d.digitsAt(at+len("+05:")) == 2 && d.text[at+len("+05")] == ':':
		return len("+05:30")
	}
	return 1 + digits
}
