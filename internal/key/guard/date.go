package guard

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A dateScanner recognises a date, a time of day or both, however they are laid out, and derives their strftime format.
type dateScanner struct {
	text []byte
	at   int

	// The format so far. A number of one or two digits, which could be a day, a month or a year, has
	// openField for its letter.
	layout     [3 * longestSpelling]byte
	layoutSize int
	open       [maxFields]openNumber
	opened     int

	yearAt, fields int             // where a year of four digits is among the fields of the date, from 1, and how many there are
	separators     [maxFields]rune // after each field that is a number
	startsPadded   bool            // like 2024/01/05
	named          bool            // the month is
	unreadable     bool            // by any format
	lettered       bool            // it has a name or AM/PM, which sort by the alphabet

	// Offsets in text: the end of the date's last number, and the start and the ends of the clock.
	dateEnd, clockStart, minutesEnd, clockEnd int
}

type openNumber struct{ value, digits int }

const (
	openField = 0
	maxFields = 3 // a year, a month and a day
)

// naturalRuledOut is the bit, after that of a time's one format, for the modifier natural. That also
// orders hours beyond a day, but not decimals.
const naturalRuledOut = 1 << 1

// classify reports whether value is a date or a time.
func (d *dateScanner) classify(value []byte) (s spelling, ok bool) {
	if isISO(value) {
		return classifyISO(value), true
	}
	if !d.scan(value) {
		return s, false
	}
	s.class = date
	if d.fields == 0 {
		s.class = clock
	}
	orders := d.orders()
	s.form.Layout = hashOf(d.layout[:d.layoutSize])
	if d.sortsAsBytes() {
		s.form.Shape, s.form.Time = d.shapes()
		if d.fields == 0 || d.startsPadded { // bytes order these even if a field is out of range, so only the shape has to be right
			s.anyDigits = max(d.dateEnd, d.clockEnd)
			if s.class == clock && len(bytes.Trim(value, "0123456789:")) > 0 {
				s.ruledOut = naturalRuledOut
			}
			return s, true
		}
	}
	for i, order := range orders {
		if !d.fits(order) {
			s.ruledOut |= 1 << i
		}
	}
	if s.ruledOut == 1<<len(orders)-1 {
		return spelling{}, false
	}
	if d.unreadable {
		s.ruledOut = allRuledOut
	}
	return s, true
}

// readings returns the modifiers that may read a value like this one, in the order of the bits of ruledOut.
func readings(value []byte) (modifiers []string) {
	var d dateScanner
	if isISO(value) {
		return []string{"date"}
	}
	d.scan(value)
	for _, order := range d.orders() {
		layout := string(d.layout[:d.layoutSize])
		for _, letter := range order {
			layout = strings.Replace(layout, string(rune(openField)), string(letter), 1)
		}
		modifiers = append(modifiers, key.Spec{Type: key.TypeDate, DateFormat: strings.TrimSpace(layout)}.Modifiers())
	}
	return modifiers
}

// isISO reports whether value has the shape of an ISO 8601 date, whatever its digits.
func isISO(value []byte) bool {
	if _, n := decimal.LeadingDigits(decimal.TrimSpace(value)); n != len("2024") && n != len("20240229") {
		return false
	}
	var buf [longestSpelling]byte
	shape := appendShape(buf[:0], value)
	isOrdinal := bytes.HasSuffix(shape, []byte("-111")) // more often a postal code or a part's number
	return !isOrdinal && key.TypeOf(shape, key.Text, decimal.Format{}) == key.TypeDate
}

func classifyISO(value []byte) spelling {
	var buf [longestSpelling]byte
	shape := appendShape(buf[:0], value)
	d := dateScanner{text: value, dateEnd: len(value) - len(bytes.TrimLeft(shape, " \t"))}
	d.dateEnd = len(value) - len(bytes.TrimLeft(shape[d.dateEnd:], "1-W"))
	if len(bytes.TrimSpace(value[d.dateEnd:])) > 0 {
		d.clockStart = d.dateEnd + 1
		d.clockEnd = len(value) - len(bytes.TrimLeft(shape[d.clockStart:], "1:.,"))
		d.minutesEnd = d.clockEnd
		if bytes.HasPrefix(shape[d.clockStart:], []byte("11:11")) {
			d.minutesEnd = d.clockStart + len("11:11")
		}
	}
	s := spelling{class: date, anyDigits: max(d.dateEnd, d.clockEnd)}
	s.form.Layout = hashOf([]byte("date"))
	s.form.Shape, s.form.Time = d.shapes()
	if string(shape) == "1111-11" { // a month sorts before its days
		s.form.Shape = hashOf([]byte("1111-11-11"))
	}
	return s
}

// sortsAsBytes reports whether the fields are numbers that go from the greatest unit to the least.
func (d *dateScanner) sortsAsBytes() bool {
	return !d.lettered && (d.fields == 0 || d.yearAt == 1 && (d.clockEnd == 0 || d.clockStart > d.dateEnd))
}

func (d *dateScanner) isPadded() bool {
	return d.fields == maxFields && !slices.ContainsFunc(d.open[:d.opened], func(n openNumber) bool { return n.digits < 2 })
}

// shapes returns the Shape and the Time of a value that sorts as bytes.
func (d *dateScanner) shapes() (shape, time uint32) {
	shape = shapeOf(d.text[:d.dateEnd])
	if d.clockEnd == 0 {
		return shape, 0
	}
	// Seconds and their decimals may vary in length, as long as what follows them sorts before the point.
	end, zone := d.clockEnd, bytes.TrimRight(d.text[d.clockEnd:], " \t")
	if (len(zone) == 0 || zone[0] < '.') && bytes.IndexByte(d.text[d.minutesEnd:end], ',') < 0 {
		end = d.minutesEnd
	}
	var buf [longestSpelling]byte
	return shape, hashOf(append(appendShape(buf[:0], d.text[d.dateEnd:end]), zone...))
}

// orders returns the letters that the open fields may have, the likeliest first. It returns none if the fields make no date.
func (d *dateScanner) orders() []string {
	hasYear, hasClock := d.yearAt > 0, d.clockEnd > 0
	switch n := d.opened; {
	case n == 0 && (d.named && hasYear || d.fields == 0 && hasClock):
		return onlyOrder
	case d.named && n == 1 && (hasYear || hasClock):
		return dayOrder
	case d.named && n == 1:
		return dayOrYear
	case d.named && n == 2 && !hasYear:
		return dayAndYear
	case d.named || !d.isSeparated():
		return nil
	case d.yearAt == 1 && n == 2:
		return monthAndDay
	case d.yearAt == 3 && n == 2, !hasYear && n == 2 && hasClock:
		return dayAndMonth
	case hasYear && n == 1:
		return monthOrder
	case !hasYear && n == 3:
		return threeFields
	case !hasYear && n == 2 && d.separators[0] == '/' && d.open[0].digits+d.open[1].digits == 4:
		return twoFields
	}
	return nil
}

var (
	onlyOrder   = []string{""}
	dayOrder    = []string{"d"}
	monthOrder  = []string{"m"}
	dayOrYear   = []string{"y", "d"}
	dayAndYear  = []string{"dy", "yd"}
	monthAndDay = []string{"md"}
	dayAndMonth = []string{"dm", "md"}
	twoFields   = []string{"my", "dm", "md"}
	threeFields = []string{"dmy", "mdy", "ymd"}
)

// isSeparated reports whether the numbers are joined as those of a date are.
func (d *dateScanner) isSeparated() bool {
	if d.fields < 2 {
		return false
	}
	first := d.separators[0]
	switch {
	case strings.ContainsRune("年년", first):
		return true
	case d.fields == maxFields && d.separators[1] != first:
		return false
	case first == '.' && d.yearAt == 0: // 1.2.10 is a version
		return d.isPadded()
	}
	return strings.ContainsRune("/-.", first)
}

func (d *dateScanner) fits(order string) bool {
	for i, n := range d.open[:d.opened] {
		switch letter := order[i]; {
		case letter == 'y' && n.digits < 2, letter == 'd' && (n.value < 1 || n.value > 31), letter == 'm' && (n.value < 1 || n.value > 12):
			return false
		}
	}
	return true
}

// scan reads all of value, and reports whether it has only the pieces of a date.
func (d *dateScanner) scan(value []byte) bool {
	d.text = value
	for d.at < len(value) {
		r, size := utf8.DecodeRune(value[d.at:])
		ok := true
		switch {
		case '0' <= r && r <= '9':
			ok = d.scanClock() || d.scanNumber()
		case unicode.IsSpace(r):
			d.at += size
			if d.layoutSize == 0 || d.layout[d.layoutSize-1] != ' ' {
				d.write(" ")
			}
		case strings.ContainsRune(",./-:[]()'_@年月日년월일", r):
			d.copy(size)
		default:
			ok = d.scanName()
		}
		if !ok {
			return false
		}
	}
	return len(d.orders()) > 0
}

func (d *dateScanner) write(layout string) { d.layoutSize += copy(d.layout[d.layoutSize:], layout) }

// copy takes n bytes that stand for themselves.
func (d *dateScanner) copy(n int) {
	d.layoutSize += copy(d.layout[d.layoutSize:], d.text[d.at:d.at+n])
	d.at += n
}

// digitsAt counts the digits from an offset on.
func (d *dateScanner) digitsAt(at int) int {
	_, n := decimal.LeadingDigits(d.text[min(at, len(d.text)):])
	return n
}

// scanNumber takes a day, a month or a year.
func (d *dateScanner) scanNumber() bool {
	value, digits := decimal.LeadingDigits(d.text[d.at:])
	d.fields++
	if d.fields > maxFields {
		return false
	}
	// A year of four digits needs its shape only where it leads a padded date; elsewhere its range tells it from a code.
	leads := d.fields == 1 && digits == 4 && d.digitsAt(d.at+len("2024/")) == 2 && d.digitsAt(d.at+len("2024/01/")) == 2
	d.startsPadded = d.startsPadded || leads
	switch {
	case digits <= 2:
		d.open[d.opened] = openNumber{int(value), digits}
		d.opened++
		d.write("%\x00")
	case digits == 4 && d.yearAt == 0 && (leads || 1000 <= value && value < 3000 || value == 9999):
		d.yearAt = d.fields
		d.write("%Y")
	default:
		return false
	}
	d.at += digits
	d.dateEnd = d.at
	if suffix := d.name(d.at); ordinalSuffixes.hasFolded(suffix) {
		d.at += len(suffix)
		d.write("%o")
	}
	d.separators[d.fields-1], _ = utf8.DecodeRune(d.text[d.at:])
	return true
}

// name returns the letters from an offset on.
func (d *dateScanner) name(at int) []byte {
	rest := d.text[at:]
	isLetter := func(r rune) bool { return unicode.IsLetter(r) && r < '\u3000' } // the characters for year, month and day separate
	return rest[:len(rest)-len(bytes.TrimLeftFunc(rest, isLetter))]
}

// scanName takes a month, a weekday or a word that joins the fields.
func (d *dateScanner) scanName() bool {
	name := d.name(d.at)
	english := key.MonthNumber(name) != 0
	switch {
	case key.WeekdayNumber(name) != 0:
		d.write("%a")
	case !d.named && (english || otherMonths.hasFolded(name)):
		d.named, d.unreadable = true, !english
		d.fields++
		d.write("%b")
	case d.fields > 0 && joiningWords.hasFolded(name):
		d.copy(len(name))
		return true
	default:
		return false
	}
	d.lettered = true
	d.at += len(name)
	return true
}
