package key

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/itchyny/timefmt-go"

	"github.com/xsort/xsort/internal/decimal"
)

// dateFormat parses dates by a strftime format.
type dateFormat struct {
	layout     string
	directives string // the letters of those in layout
	smallest   byte   // unit in layout: H, d, V or m; zero for a year

	// The library moves 31 February into March. Such a value also matches the
	// layout with its day written out, and that is how it is caught.
	impossible map[int][]string
}

// shorthands are the directives that stand for several others.
var shorthands = [...][2]string{
	{"c", "%a %b %e %H:%M:%S %Y"}, {"+", "%a %b %e %H:%M:%S %Z %Y"}, {"v", "%e-%b-%Y"},
	{"F", "%Y-%m-%d"}, {"D", "%m/%d/%y"}, {"x", "%m/%d/%y"},
	{"r", "%I:%M:%S %p"}, {"T", "%H:%M:%S"}, {"X", "%H:%M:%S"}, {"R", "%H:%M"},
}

// rewriteDirectives replaces each directive, given without its % and without
// any padding flags, which matter only in printing.
func rewriteDirectives(layout string, rewrite func(directive string) string) string {
	var b strings.Builder
	for {
		literal, rest, found := strings.Cut(layout, "%")
		b.WriteString(literal)
		if !found {
			return b.String()
		}
		rest = strings.TrimLeft(rest, "-_0^#")
		n := min(len(rest)-len(strings.TrimLeft(rest, ":"))+1, len(rest))
		b.WriteString(rewrite(rest[:n]))
		layout = rest[n:]
	}
}

func newDateFormat(layout string) *dateFormat {
	f := &dateFormat{impossible: map[int][]string{}}
	f.layout = rewriteDirectives(layout, func(directive string) string {
		for _, s := range shorthands {
			if directive == s[0] {
				return s[1]
			}
		}
		return "%" + directive
	})
	rewriteDirectives(f.layout, func(directive string) string {
		f.directives += directive
		return ""
	})
	for _, unit := range [...]string{"mbBh", "VUW", "dejuwaA", "HIklMSs"} {
		if f.has(unit) {
			f.smallest = unit[0]
		}
	}
	writeOut := func(day int, directives, padding string) {
		if f.has(directives) {
			f.impossible[day] = append(f.impossible[day], rewriteDirectives(f.layout, func(directive string) string {
				if directive != "" && strings.Contains(directives, directive) {
					return fmt.Sprint(padding, day)
				}
				return "%" + directive
			}))
		}
	}
	for day := 29; day <= 31; day++ {
		writeOut(day, "de", "")
		writeOut(day, "e", " ")
	}
	writeOut(366, "j", "")
	return f
}

func (f *dateFormat) has(directives string) bool {
	return strings.ContainsAny(f.directives, directives)
}

func checkDateFormat(layout string) error {
	f := newDateFormat(layout)
	if strings.Trim(f.directives, "%nt") == "" {
		return fmt.Errorf("date format %q has no directive; write it like date=%%d/%%m/%%Y", layout)
	}
	for _, modifier := range [...]string{":desc", ":nulls-first", ":trim"} {
		if strings.HasSuffix(layout, modifier) {
			return fmt.Errorf("date=FORMAT takes the rest of the key, so it comes last; put %s before it", modifier)
		}
	}
	sample := timefmt.Format(time.Date(2001, 11, 12, 13, 14, 15, 0, time.UTC), f.layout)
	if _, err := timefmt.Parse(sample, f.layout); err != nil {
		return fmt.Errorf("date format %q cannot be used: %w", layout, errors.Unwrap(err))
	}
	return nil
}

var (
	errNoSuchDay = errors.New("that day does not exist")
	errZoneName  = errors.New("a zone's name does not give its offset; only UTC and GMT are known, or use %z")
	errShortYear = errors.New("a year of two digits needs %y")
	errYearRange = errors.New("its year is not between 0 and 9999")
)

func (f *dateFormat) parse(value []byte) (instant, error) {
	value = decimal.TrimSpace(value)
	text := unsafe.String(unsafe.SliceData(value), len(value)) // the library keeps none of it
	t, err := timefmt.ParseInLocation(text, f.layout, time.UTC)
	if err != nil {
		return instant{}, errors.Unwrap(err)
	}
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return instant{}, errYearRange
	}
	if year < 100 && !bytes.Contains(value, fmt.Appendf(nil, "%04d", year)) {
		return instant{}, errShortYear
	}
	if day <= 3 {
		written := 365 + day
		if month > time.January {
			written = daysIn(year, int(month)-1) + day
		}
		if f.writesDay(value, text, written) && (month > time.January || daysIn(year-1, 2) == 28) {
			return instant{}, errNoSuchDay
		}
	}
	if strings.IndexByte(f.directives, 'Z') >= 0 && !f.has("z") {
		if name, _ := t.Zone(); name != "UTC" && name != "GMT" {
			return instant{}, errZoneName
		}
	}
	return instant{seconds: t.Unix(), nanos: uint32(t.Nanosecond()), days: f.span(year, month)}, nil
}

func (f *dateFormat) writesDay(value []byte, text string, day int) bool {
	var digits [20]byte
	if !bytes.Contains(value, decimal.AppendUint(digits[:0], uint64(day))) {
		return false
	}
	for _, layout := range f.impossible[day] {
		if _, err := timefmt.ParseInLocation(text, layout, time.UTC); err == nil {
			return true
		}
	}
	return false
}

// span returns how many days a date covers, or zero if it has a time.
func (f *dateFormat) span(year int, month time.Month) int32 {
	switch f.smallest {
	case 'H':
		return 0
	case 'd':
		return 1
	case 'V':
		return 7
	case 'm':
		return int32(daysIn(year, int(month)))
	}
	return int32(337 + daysIn(year, 2))
}
