package textreader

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
func (h *head) beginUnnamed() error {
	check := h.options.LinesCheck
	remedy := fmt.Sprintf("say which with %s, %s or %s", h.options.flag("csv"), h.options.flag("tsv"), h.options.flag("lines"))
	if h.Packed {
		remedy += ", for which it has to be decompressed first"
	}
	switch {
	case h.isUTF16():
		return h.where().Errorf("it is UTF-16, whose lines would be taken apart; decode it with %s utf-16le, or give %s for its bytes",
			h.options.flag("encoding"), h.options.flag("lines"))
	case len(h.options.Columns) > 0:
		return h.beginLinesOrTable(h.options.Columns[0])
	case check == AnyLines:
		return h.dropFooter()
	case check == NoLines:
		return h.where().Errorf("its first line may be a header or a row; %s", remedy)
	case check == LinesWithoutWords && len(h.peekAt(0)) == 0 && h.eof && h.input.Live:
		return h.where().Errorf("%w, or give %s", errEmpty, h.options.flag("lines"))
	}
	if h.isJSONToConvert() {
		h.options.Notice("%s starts with a JSON object, so it is read as JSON Lines; say which with %s or %s",
			h.where(), h.options.flag("jsonl"), h.options.flag("lines"))
		h.becomeTable()
		return h.beginJSON()
	}
	switch h.judgeLines(check) {
	case justLines:
		return h.dropFooter()
	case maybeTable:
		return h.where().Errorf("its first line looks like a header, which as a line would be taken for a row; %s", remedy)
	}
	h.options.Notice("%s starts with a header, so it is read as a table; %s", h.where(), remedy)
	h.becomeTable()
	return h.beginDelimited()
}

// beginLinesOrTable begins input of which the options name only the column of lines. A table may have one of that name too.
func (h *head) beginLinesOrTable(column string) error {
	line := bytes.TrimPrefix(h.peekAt(0), []byte(text.BOM))
	isJSON := false
	text.EachJSONMember(line, func(name, _ []byte) { isJSON = isJSON || string(name) == column })
	if isJSON {
		h.becomeTable()
		return h.beginJSON()
	}
	if mostColumns(line, h.options.Syntax) <= h.options.MostColumns {
		if top, err := text.ReadHead(line, true, h.options.Syntax, text.QuotedUnlessTab); err == nil && slices.ContainsFunc(top.Names, sameName(column)) {
			h.becomeTable()
			return h.beginDelimited()
		}
	}
	return h.dropFooter()
}

// isUTF16 reports whether undecoded bytes start with its byte order mark, and have a line feed in its spelling.
func (h *head) isUTF16() bool {
	if h.options.Encoding != nil || h.offset > 0 {
		return false
	}
	if len(h.pending) == 0 && !h.input.Stream.StartsWith(utf16LEBOM) && !h.input.Stream.StartsWith(utf16BEBOM) {
		return false
	}
	end := len(h.peekAt(0))
	if bytes.HasPrefix(h.pending, []byte(utf16BEBOM)) {
		return end%2 == 0 && bytes.HasSuffix(h.pending[:end], []byte("\x00\n"))
	}
	return bytes.HasPrefix(h.pending, []byte(utf16LEBOM)) && end%2 == 1 && bytes.HasPrefix(h.peekAt(end), []byte{0})
}

// isJSONToConvert reports whether the first line is a JSON object, and the output would wrap it as one value.
func (h *head) isJSONToConvert() bool {
	if !h.options.ListFields && (!h.options.AllValues || h.options.LinesCheck == LinesWithoutWords) {
		return false
	}
	line := bytes.TrimPrefix(h.peekAt(0), []byte(text.BOM))
	return bytes.HasPrefix(line, []byte("{")) && text.IsJSON(line)
}

// becomeTable has what was begun as lines go on as a table does before its format is known.
func (h *head) becomeTable() {
	h.dialect.Format, h.dialect.BOM = text.JSONLines, bytes.HasPrefix(h.pending, []byte(text.BOM))
	if h.dialect.BOM {
		h.consume(len(text.BOM))
	}
}

// judgeLines also looks past comments and a code fence, which would hide a table.
func (h *head) judgeLines(check LinesCheck) verdict {
	if found := h.judgeLinesAt(0, check); found != justLines {
		return found
	}
	at := 0
	for line := range h.lines(0, headLines) {
		if line[0] != '#' && !bytes.HasPrefix(line, []byte("```")) {
			break
		}
		at += len(line)
	}
	if at > 0 && h.judgeLinesAt(at, LinesUnlikeTable) != justLines {
		return maybeTable
	}
	return justLines
}

func (h *head) judgeLinesAt(at int, check LinesCheck) verdict {
	first := h.peekAt(at)
	if mostColumns(first, h.options.Syntax) > h.options.MostColumns {
		return justLines
	}
	line := bytes.TrimPrefix(first, []byte(text.BOM))
	top, err := text.ReadHead(line, true, h.options.Syntax, text.QuotedUnlessTab)
	names := top.Names
	switch {
	case top.Start > 0: // Excel's sep= line
		return maybeTable
	case err != nil || !areNames(names):
		return justLines
	case top.End < len(line) && len(names) > 1: // the rows end in CR
		return maybeTable
	}
	// One row mostly shows that these are lines, so a pipe is not waited for.
	found := judgeRows(top, h.firstRows(top.Dialect, at+len(first), 1), true)
	if found != justLines {
		found = judgeRows(top, h.firstRows(top.Dialect, at+len(first), lookRows), false)
	}
	if check == LinesWithoutWords && !slices.ContainsFunc(names, isNumeric) {
		return max(found, maybeTable)
	}
	return found
}

// judgeRows judges a first line of names by the rows after it. If more may follow, it gives them the benefit of the doubt.
func judgeRows(top text.Head, rows [][]string, more bool) verdict {
	names := top.Names
	if odd := slices.IndexFunc(rows, func(values []string) bool { return len(values) != len(names) }); odd >= 0 {
		spansLines := rows[odd] == nil // a quote is open at the end of its line
		if len(names) > 1 && (spansLines || headsRows(names, rows[:odd]) && namesNumbers(names, rows[:odd])) {
			return maybeTable
		}
		return justLines
	}
	overNumbers := namesNumbers(names, rows)
	switch {
	case !headsRows(names, rows), len(names) == 1 && (!overNumbers || len(rows) == 1 && !more):
		return justLines
	case len(names) > 1 && overNumbers && len(rows) > 1:
		return clearlyTable
	case overNumbers || more || slices.ContainsFunc(names, isNumeric):
		return maybeTable
	// All is text, so only the look of the first line can tell. Commas with a space after them are likelier to be prose.
	case top.Dialect.Padded, !slices.ContainsFunc(names, func(name string) bool { return len(name) > 1 }):
		return justLines
	}
	return maybeTable
}

// areNames reports whether values could name columns: they are short, different, and words or years.
func areNames(values []string) bool {
	const longest = 80 // bytes: more is a sentence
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

// headsRows reports whether there are rows, and they are unlike the names: no column repeats its name, unless the whole
// header is repeated, and none has a year under a year.
func headsRows(names []string, rows [][]string) bool {
	for _, row := range rows {
		for column, name := range names {
			if name != "" && name == row[column] && !slices.Equal(names, row) || isYear(name) && isYear(row[column]) {
				return false
			}
		}
	}
	return len(rows) > 0 && !slices.Equal(names, rows[0])
}
