package source

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// A verdict says what the first lines of an input show, when nothing names its format.
type verdict uint8

const (
	justLines verdict = iota
	maybeTable
	clearlyTable // several columns, with words above numbers
)

var errEmpty = errors.New("the input is empty, where a header is due; check the command or the file that it comes from")

// beginUnnamed begins input that is lines by default, unless a header taken for a line would spoil the result.
func (f *feed) beginUnnamed(shape shape) error {
	in, check := f.in, f.in.options.LinesCheck
	remedy := fmt.Sprintf("say which with %s, %s or %s", in.flag("csv"), in.flag("tsv"), in.flag("lines"))
	if !in.sniffsUnderLines(f.input.name) && f.input.compressed() {
		remedy += ", for which it has to be decompressed first"
	}
	switch {
	case check == AnyLines:
		return f.dropFooter()
	case check == NoLines:
		return f.input.where().Errorf("its first line may be a header or a row; %s", remedy)
	case check == LinesWithoutWords && len(f.peekAt(0)) == 0 && f.eof && f.stream.pipe != nil:
		return f.input.where().Errorf("%w, or give %s", errEmpty, in.flag("lines"))
	}
	switch f.judgeLines(check) {
	case justLines:
		return f.dropFooter()
	case maybeTable:
		return f.input.where().Errorf("its first line looks like a header, which as a line would be taken for a row; %s", remedy)
	}
	in.env.Notice("%s starts with a header, so it is read as a table; %s", f.input.where(), remedy)
	d := &f.layout.schema.Dialect
	d.Format, d.BOM = text.JSONLines, bytes.HasPrefix(f.pending, []byte(text.BOM)) // as in begin: any line end
	if d.BOM {
		f.consume(len(text.BOM))
	}
	shape.format = text.Delimited
	return f.beginDelimited(shape)
}

func (f *feed) judgeLines(check LinesCheck) verdict {
	first := f.peekAt(0)
	if bytes.HasPrefix(first, []byte(utf16LEBOM)) || bytes.HasPrefix(first, []byte(utf16BEBOM)) {
		return maybeTable
	}
	if !f.in.holdsColumns(f.mostColumns(f.in.sep)) {
		return justLines
	}
	line := bytes.TrimPrefix(first, []byte(text.BOM))
	head, err := text.ReadHead(line, true, f.in.sep, text.QuotedUnlessTab)
	names := head.Names
	switch {
	case head.Start > 0: // Excel's sep= line
		return maybeTable
	case err != nil || !areNames(names):
		return justLines
	case head.End < len(line) && len(names) > 1: // the rows end in CR
		return maybeTable
	}
	unclear := justLines
	if check == LinesWithoutWords && !slices.ContainsFunc(names, isNumeric) {
		unclear = maybeTable
	}
	rows := f.firstRows(head.Dialect, len(first), 1)
	if len(rows) == 0 || len(names) == 1 && !isNumericColumn(rows, 0) || !headsRows(names, rows) {
		return unclear
	}
	rows = f.firstRows(head.Dialect, len(first), lookRows)
	switch {
	case !headsRows(names, rows):
		return unclear
	case len(rows) > 1 && len(names) > 1 && namesNumbers(names, rows):
		return clearlyTable
	case len(names) == 1 && (len(rows) == 1 || !namesNumbers(names, rows)):
		return unclear
	case slices.ContainsFunc(names, isNumeric), namesNumbers(names, rows):
		return maybeTable
	// All is text, so only the look of the first line can tell. Commas with a space after them are likelier to be prose.
	case head.Dialect.Padded, !slices.ContainsFunc(names, func(name string) bool { return len(name) > 1 }):
		return unclear
	}
	return maybeTable
}

// areNames reports whether values could name columns: they are short, different, and words or years.
func areNames(values []string) bool {
	const longest = 80
	seen := map[string]bool{}
	for _, value := range values {
		if value != "" && seen[value] || len(value) > longest || isNumeric(value) && !isYear(value) || strings.ContainsAny(value, "{}@=\x00") {
			return false
		}
		seen[value] = true
	}
	return slices.ContainsFunc(values, func(value string) bool { return strings.ContainsFunc(value, unicode.IsLetter) })
}

func isYear(value string) bool {
	n, isNumber := row.ColumnNumber(value)
	return isNumber && n >= 1900 && n < 2100
}

// headsRows reports whether rows are as wide as the names, and unlike them: no column repeats its name, unless the whole
// header is repeated, and none has a year under a year.
func headsRows(names []string, rows [][]string) bool {
	for _, row := range rows {
		if len(row) != len(names) {
			return false
		}
		for column, name := range names {
			if name != "" && name == row[column] && !slices.Equal(names, row) || isYear(name) && isYear(row[column]) {
				return false
			}
		}
	}
	return !slices.Equal(names, rows[0])
}
