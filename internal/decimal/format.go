package decimal

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// ParseThousands reads the argument of --thousands.
func ParseThousands(text string) (rune, error) {
	r, size := utf8.DecodeRuneInString(text)
	if size != len(text) || r == utf8.RuneError || r == 0 || strings.ContainsRune("0123456789+-eE", r) {
		return 0, fmt.Errorf("%.40q cannot separate thousands; give one character such as , . ' _ or a space", text)
	}
	return r, nil
}

// Check refuses a format whose two separators are the same.
func (f Format) Check() error {
	switch {
	case f.Thousands != rune(f.DecimalMark()):
		return nil
	case f.Thousands == '.':
		return fmt.Errorf("a point cannot be both the decimal mark and --thousands; add --decimal-comma")
	}
	return fmt.Errorf("a comma cannot be both the decimal mark and --thousands; add --decimal-point")
}

// OtherMark returns f with a comma for a point, or a point for a comma.
func (f Format) OtherMark() Format {
	f.Mark = '.' + ',' - f.DecimalMark()
	if f.Thousands == rune(f.Mark) {
		f.Thousands = 0
	}
	return f
}

// Spelled returns a format in which text is a number, if a usual one exists.
// It prefers the mark of f, and no thousands separator.
func (f Format) Spelled(text []byte) (Format, bool) {
	for _, accounting := range [...]bool{f.Accounting, true} {
		for _, thousands := range [...]rune{0, ',', '.', ' ', '\'', '_'} {
			for _, mark := range [...]byte{f.DecimalMark(), f.OtherMark().Mark} {
				if g := (Format{mark, thousands, accounting}); rune(mark) != thousands && g.IsNumber(text) {
					return g, true
				}
			}
		}
	}
	return f, false
}

// Advice names the options that make text a number, or is empty if none would.
func (f Format) Advice(text []byte) string {
	g, ok := f.Spelled(text)
	if !ok {
		return ""
	}
	options := f.OptionsFor(g)
	// 1,234 has two readings.
	if grouped := (Format{f.DecimalMark(), rune(g.Mark), g.Accounting}); g.Mark != grouped.Mark && g.Thousands == 0 && grouped.IsNumber(text) {
		options += " or " + f.OptionsFor(grouped)
	}
	return options
}

// OptionsFor names the options that turn f into g.
func (f Format) OptionsFor(g Format) string {
	var options []string
	if g.Accounting && !f.Accounting {
		options = append(options, "--accounting")
	}
	if g.Mark != f.DecimalMark() && g.Mark == ',' {
		options = append(options, "--decimal-comma")
	} else if g.Mark != f.DecimalMark() {
		options = append(options, "--decimal-point")
	}
	if g.Thousands != 0 {
		options = append(options, thousandsOption(g.Thousands))
	}
	return strings.Join(options, " ")
}

func thousandsOption(r rune) string {
	if r == '\'' {
		return `--thousands "'"`
	}
	return "--thousands '" + string(r) + "'"
}

// Explain returns the error for a text that is not a number.
func (f Format) Explain(text []byte) error {
	advice := f.Advice(text)
	switch {
	case InfinitySign(text) != 0:
		return fmt.Errorf("%.40q is not a number that can be computed with; use --null to name a missing value, or --reject", text)
	case advice == "":
		return fmt.Errorf("%.40q is not a number; use --null to name a missing value, or --reject", text)
	case f.Mark == 0:
		return fmt.Errorf("%.40q is not a number; use %s", text, advice)
	}
	return fmt.Errorf("%.40q is not a number where the decimal mark is %q; use %s "+
		"(--decimal-comma, --decimal-point and --thousands say how numbers are written)", text, f.Mark, advice)
}

// Settle chooses the decimal mark of a file separated by semicolons, from the
// first values of the columns in use, in row order. The first number that can be
// read only one way decides; with none, the mark is a comma. A value like 1.234
// decides nothing, and if there is no other evidence it is an error, returned
// with its index. A format that already has a mark is returned as it is.
func (f Format) Settle(samples [][]byte) (settled Format, index int, err error) {
	if f.Mark != 0 {
		return f, 0, nil
	}
	point, comma := Format{'.', f.Thousands, f.Accounting}, Format{',', f.Thousands, f.Accounting}
	switch f.Thousands {
	case ',':
		return point, 0, nil
	case '.':
		return comma, 0, nil
	}
	unclear := -1
	for i, text := range samples {
		if !bytes.ContainsAny(text, ".,") {
			continue
		}
		asPoint := point.IsNumber(text) || Format{'.', ',', f.Accounting}.IsNumber(text)
		asComma := comma.IsNumber(text) || Format{',', '.', f.Accounting}.IsNumber(text)
		switch {
		case asPoint && asComma:
			if unclear < 0 && point.IsNumber(text) {
				unclear = i
			}
		case point.IsNumber(text):
			return point, 0, nil
		case comma.IsNumber(text):
			return comma, 0, nil
		}
	}
	if unclear >= 0 {
		return f, unclear, fmt.Errorf("the point in %.40q could mark decimals or thousands; "+
			"use --decimal-point, or --decimal-comma --thousands '.'", samples[unclear])
	}
	return comma, 0, nil
}
