package key

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/itchyny/timefmt-go"

	"github.com/xsort/xsort/internal/decimal"
)

// CheckSpelling looks at the first values of a column with no type. It refuses
// them if all are numbers or dates, and some are spelled so that they would be
// ordered wrongly, as bytes. The error names the choices, and index is that of
// the value it quotes. Nulls are nil.
func CheckSpelling(values [][]byte, format decimal.Format) (index int, err error) {
	var dates dateSpellings
	for i, value := range values {
		value = decimal.TrimSpace(value)
		if len(value) == 0 || format.IsNumber(value) {
			continue
		}
		if len(value) > longestSpelling || !bytes.ContainsAny(value, "0123456789") || isAddress(value) {
			return 0, nil
		}
		problem := numberProblem(value, format)
		if problem == nil && !dates.add(i, value) {
			return 0, nil
		}
		if problem != nil && err == nil {
			index, err = i, problem
		}
	}
	if err != nil || dates.problem == nil {
		return index, err
	}
	return dates.index, dates.problem()
}

const longestSpelling = 64

// isAddress reports whether value is like 192.168.100.200, which could also be a
// number with points between its thousands.
func isAddress(value []byte) bool {
	groups := bytes.Split(value, []byte("."))
	return len(groups) == 4 && !slices.ContainsFunc(groups, func(group []byte) bool {
		n, digits := decimal.LeadingDigits(group)
		return digits != len(group) || n > 255
	})
}

// numberProblem returns an error if value is a number in another format, or an
// amount with a currency sign, a percent sign or an accountant's parentheses.
func numberProblem(value []byte, format decimal.Format) error {
	if advice := format.Advice(value); advice != "" {
		return fmt.Errorf("%q looks like a number but would sort as text; use %s, or add :text to sort by bytes", value, advice)
	}
	isUnit := func(r rune) bool { return unicode.Is(unicode.Sc, r) || r == '%' || r == '−' }
	bare := bytes.TrimFunc(value, func(r rune) bool {
		return isUnit(r) || unicode.IsSpace(r) || strings.ContainsRune("+-()", r)
	})
	inParentheses := value[0] == '(' && value[len(value)-1] == ')'
	if _, ok := format.Spelled(bare); !ok || !inParentheses && !bytes.ContainsFunc(value, isUnit) {
		return nil
	}
	return fmt.Errorf("%q looks like an amount but would sort as text; "+
		"remove the column's symbols to sort by value, or add :text to sort by bytes", value)
}

// dateSpellings finds how the dates of a column are written.
type dateSpellings struct {
	layouts []string // that read the latest dates, and as many earlier ones as possible
	offsets []int    // of the ISO times
	index   int
	problem func() error // about the first date that would sort wrongly
}

// add reports whether value is a date.
func (d *dateSpellings) add(index int, value []byte) bool {
	if t, offset, ok := parseISO(value); ok {
		if t.days == 0 && !slices.Contains(d.offsets, offset) {
			d.offsets = append(d.offsets, offset)
		}
		if len(d.offsets) > 1 && d.problem == nil {
			d.index, d.problem = index, func() error {
				return fmt.Errorf("%q is in another time zone than earlier rows and would sort as text; "+
					"add :date to sort by instant, or :text to sort by bytes", value)
			}
		}
		return true
	}
	text := string(value)
	if d.layouts = layoutsOf(text, d.layouts); len(d.layouts) == 0 {
		if d.layouts = guessLayouts(text); len(d.layouts) == 0 {
			return false
		}
	}
	if d.problem == nil && !sortsAsBytes(text, d.layouts[0]) {
		d.index, d.problem = index, func() error {
			var choices []string
			for _, layout := range d.layouts[:min(len(d.layouts), 2)] {
				choices = append(choices, "':"+Spec{Type: TypeDate, DateFormat: layout}.Modifiers()+"'")
			}
			return fmt.Errorf("%q looks like a date but would sort as text; add %s, or :text to sort by bytes",
				value, strings.Join(choices, " or "))
		}
	}
	return true
}

// layoutsOf returns those of the layouts that read text.
func layoutsOf(text string, layouts []string) (fitting []string) {
	for _, layout := range layouts {
		t, err := timefmt.Parse(text, layout)
		// %Y also reads the 3 of version 1.2.3, and %d.%m.%y one such as 1.2.10.
		if err == nil && t.Year() >= 1000 && (layout != "%d.%m.%y" || len(text) == 8) {
			fitting = append(fitting, layout)
		}
	}
	return fitting
}

func guessLayouts(text string) []string {
	layouts := strings.Split("%d/%m/%Y|%m/%d/%Y|%d/%m/%y|%m/%d/%y|%d.%m.%Y|%d.%m.%y|%d-%m-%Y|%m-%d-%Y|"+
		"%Y/%m/%d|%Y.%m.%d|%Y-%m-%d|%m/%Y|%d %b %Y|%d %B %Y|%d-%b-%Y|%d-%b-%y|%d %b %y|%d/%b/%Y|%d%b%Y|%Y-%b-%d|"+
		"%b %d %Y|%B %d %Y|%b %d, %Y|%B %d, %Y|%b %Y|%B %Y|%b-%Y|%b-%y|"+
		"%a, %d %b %Y|%a %d %b %Y|%a %b %d %Y|%A, %d %B %Y|%A, %B %d, %Y", "|")
	if !strings.Contains(text, ":") {
		return layoutsOf(text, layouts)
	}
	clocks := strings.Split(" %H:%M| %H:%M:%S| %I:%M %p| %I:%M:%S %p|, %H:%M:%S|, %I:%M %p|, %I:%M:%S %p|"+
		" %H:%M:%S.%f| %H:%M:%S %z| %H:%M:%S %Z|:%H:%M:%S %z", "|")
	timed := []string{"%a %b %e %H:%M:%S %Y", "%a %b %e %H:%M:%S %Z %Y", "%a %b %d %H:%M:%S %z %Y"}
	for _, date := range layouts {
		for _, clock := range clocks {
			timed = append(timed, date+clock)
		}
	}
	return layoutsOf(text, timed)
}

// sortsAsBytes reports whether text has the year first and every field padded.
func sortsAsBytes(text, layout string) bool {
	t, _ := timefmt.Parse(text, layout)
	whole, _, _ := strings.Cut(layout, ".%f")
	return strings.HasPrefix(layout, "%Y") && !strings.ContainsAny(layout, "bpz") &&
		strings.HasPrefix(text, timefmt.Format(t, whole))
}
