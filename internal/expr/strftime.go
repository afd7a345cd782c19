package expr

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/swar"
)

const longestISO = len("2024-01-31T09:30:00.123456789Z")

func appendTwo(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// appendISO writes as much of a time as its form has, and only the decimals that it needs.
func appendISO(dst []byte, t key.Time) []byte {
	dst = key.AppendDate(dst, t)
	if t.Form == key.DateOnly {
		return dst
	}
	clock := int(clockOf(t))
	dst = appendTwo(append(dst, 'T'), clock/3600)
	dst = appendTwo(append(dst, ':'), clock/60%60)
	dst = appendTwo(append(dst, ':'), clock%60)
	if t.Nanos != 0 {
		fraction := normal(decimal.Number{Coef: int64(t.Nanos), Scale: nanoDigits, State: decimal.Small})
		dst = appendPadded(append(dst, '.'), int(fraction.Coef), int(fraction.Scale))
	}
	if t.Form == key.ZonedTime {
		dst = append(dst, 'Z')
	}
	return dst
}

// appendPadded writes a number with zeros before it up to the given width.
func appendPadded(dst []byte, n, width int) []byte {
	switch {
	case width == 2 && uint(n) < 100:
		return appendTwo(dst, n)
	case width == 4 && uint(n) < 10000:
		return appendTwo(appendTwo(dst, n/100), n%100)
	}
	for ; width > 1 && uint64(n) < decimal.Pow10[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

// A directive is some text of a format, and then a field unless that is 0.
type directive struct {
	text     string
	field    byte
	unpadded bool
}

const (
	timeFields = "YymdejHIMSfgnuwUWVGsaAbBhpzZ"
	// longestField is that of %s in the year 0.
	longestField = len("-62167219200")
)

// The formats that stand for several directives, as in DuckDB.
var shorthands = map[byte]string{'F': "%Y-%m-%d", 'x': "%Y-%m-%d", 'T': "%H:%M:%S", 'X': "%H:%M:%S", 'R': "%H:%M", 'D': "%m/%d/%y", 'c': "%Y-%m-%d %H:%M:%S"}

func parseFormat(format string) (directives []directive, err error) {
	for {
		text, rest, found := strings.Cut(format, "%")
		d := directive{text: text}
		if !found {
			return append(directives, d), nil
		}
		rest, d.unpadded = strings.CutPrefix(rest, "-")
		switch {
		case rest == "":
			return nil, fmt.Errorf("the format ends in %%; write %%%% for the sign")
		case rest[0] == '%':
			d.text, format = text+"%", rest[1:]
		case shorthands[rest[0]] != "":
			format = shorthands[rest[0]] + rest[1:]
		case strings.Contains(timeFields, rest[:1]):
			d.field, format = rest[0], rest[1:]
		default:
			return nil, fmt.Errorf("the format has no directive %%%.1s; write it like '%%Y-%%m-%%d %%H:%%M:%%S'", rest)
		}
		directives = append(directives, d)
	}
}

// strftime takes its arguments in either order, as DuckDB's does.
func (b *Builder) strftime(s *syntax.Node) *node {
	value, formatArg := s.Args[0], s.Args[1]
	if value.Kind == syntax.String && strings.Contains(value.Text, "%") {
		value, formatArg = formatArg, value
	}
	format := b.constantText(formatArg, "the format")
	directives, err := parseFormat(format)
	if err != nil {
		return b.failf(formatArg, "%w", err)
	}
	if l := newLayout(directives); l != nil {
		return b.apply(s, "strftime "+format, Text, l.run, b.as(Time, value))
	}
	longest := len(directives) * longestField
	for _, d := range directives {
		longest += len(d.text)
	}
	return b.apply(s, "strftime "+format, Text, func(c call) {
		out := c.outTexts()
		for i, t := range c.times(0) {
			out[i] = nil
			if t.Form != key.NoTime {
				out[i] = c.keep(appendFormatted(c.room(longest), t, directives))
			}
		}
	}, b.as(Time, value))
}

// A layout is a format whose fields are pairs of digits at fixed places, as most are.
type layout struct {
	text  []byte // with room for the digits
	pairs []pairPlace
}

type pairPlace struct{ at, field int }

// pairFields are the fields of a layout. The first is the century.
const pairFields = "CymdHMS"

// newLayout returns nil for any other format.
func newLayout(directives []directive) *layout {
	l := &layout{text: make([]byte, 0, swar.Slack)}
	for _, d := range directives {
		l.text = append(l.text, d.text...)
		fields := []byte{d.field}
		switch d.field {
		case 0:
			continue
		case 'Y':
			fields = []byte("Cy")
		}
		for _, field := range fields {
			i := strings.IndexByte(pairFields, field)
			if i < 0 || d.unpadded {
				return nil
			}
			l.pairs, l.text = append(l.pairs, pairPlace{len(l.text), i}), append(l.text, "00"...)
		}
	}
	return l
}

func (l *layout) run(c call) {
	out := c.outTexts()
	for i, t := range c.times(0) {
		if t.Form == key.NoTime {
			out[i] = nil
			continue
		}
		year, month, day := t.Date()
		values := [len(pairFields)]uint8{uint8(year / 100), uint8(year % 100), uint8(month), uint8(day)}
		if t.Form != key.DateOnly {
			clock := clockOf(t)
			values[4], values[5], values[6] = uint8(clock/3600), uint8(clock/60%60), uint8(clock%60)
		}
		text := c.room(len(l.text))[:len(l.text)]
		swar.Copy(text[:cap(text)], l.text)
		for _, p := range l.pairs {
			text[p.at], text[p.at+1] = '0'+values[p.field]/10, '0'+values[p.field]%10
		}
		out[i] = c.keep(text)
	}
}

func appendFormatted(dst []byte, t key.Time, directives []directive) []byte {
	year, month, day := t.Date()
	for _, d := range directives {
		dst = append(dst, d.text...)
		var n, width int
		switch d.field {
		case 0:
			continue
		case 'Y':
			n, width = year, 4
		case 'y':
			n, width = year%100, 2
		case 'm':
			n, width = month, 2
		case 'd':
			n, width = day, 2
		case 'e':
			n = day
			if day < 10 && !d.unpadded {
				dst = append(dst, ' ')
			}
		case 'a', 'A', 'b', 'B', 'h', 'p', 'z', 'Z':
			dst = append(dst, nameField(t, time.Month(month), d.field)...)
			continue
		default:
			n, width = numberField(t, d.field)
		}
		if d.unpadded {
			width = 0
		}
		dst = appendPadded(dst, n, width)
	}
	return dst
}

func nameField(t key.Time, month time.Month, field byte) string {
	switch field {
	case 'a':
		return utc(t).Weekday().String()[:3]
	case 'A':
		return utc(t).Weekday().String()
	case 'b', 'h':
		return month.String()[:3]
	case 'B':
		return month.String()
	case 'p':
		return [...]string{"AM", "PM"}[clockOf(t)/(daySeconds/2)]
	case 'z':
		return "+00"
	}
	if t.Form == key.ZonedTime {
		return "UTC"
	}
	return ""
}

func numberField(t key.Time, field byte) (n, width int) {
	clock, weekday := int(clockOf(t)), int(isoWeekday(t))
	switch field {
	case 'H':
		return clock / 3600, 2
	case 'I':
		return (clock/3600+11)%12 + 1, 2
	case 'M':
		return clock / 60 % 60, 2
	case 'S':
		return clock % 60, 2
	case 'g':
		return int(t.Nanos) / 1e6, 3
	case 'f':
		return int(t.Nanos) / 1e3, 6
	case 'n':
		return int(t.Nanos), nanoDigits
	case 'j':
		return utc(t).YearDay(), 3
	case 'u':
		return weekday, 1
	case 'w':
		return weekday % 7, 1
	case 'U': // week 1 starts on the year's first Sunday
		return (utc(t).YearDay() + 6 - weekday%7) / 7, 2
	case 'W': // and here on its first Monday
		return (utc(t).YearDay() + 7 - weekday) / 7, 2
	case 'V':
		_, week := utc(t).ISOWeek()
		return week, 2
	case 'G':
		year, _ := utc(t).ISOWeek()
		return year, 4
	}
	return int(t.Seconds), 0
}
