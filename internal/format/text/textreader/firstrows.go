package textreader

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// The checks in this file look at the first rows for signs that an input is not the table that it is taken for.
// Each waits for more of a pipe only while the rows so far leave a doubt.

const (
	lookRows  = 10      // are enough to show what a column holds
	headLines = 10_000  // may be comments, before the look at them ends
	lookBytes = 1 << 20 // the longest row at the smallest cap, so that no verdict depends on the cap
	lookCells = 10_000  // bounds the memory of the values of a wide table
)

// lines yields up to n rows of pending from an offset on, without consuming them. Each lasts until the next.
func (h *head) lines(from, n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := from; n > 0; n-- {
			line := h.peekAt(at)
			if at += len(line); len(line) == 0 || at > lookBytes && at > from+len(line) || !yield(line) {
				return
			}
		}
	}
}

// firstRows returns the values of up to n rows from an offset on, but not of blank lines and comments.
func (h *head) firstRows(d text.Dialect, from, n int) (rows [][]string) {
	for line := range h.lines(from, headLines) {
		if d.IsFiller(line) {
			continue
		}
		values, _ := d.Values(line) // the scanner reports a malformed row
		if rows = append(rows, values); len(rows) == n || len(rows)*len(values) > lookCells && len(rows) > 1 {
			break
		}
	}
	return rows
}

func parseRows(d text.Dialect, lines [][]byte) [][]string {
	rows := make([][]string, len(lines))
	for i, line := range lines {
		rows[i], _ = d.Values(line) // a malformed row has none
	}
	return rows
}

// isNumeric reports whether a value starts like a number, a date or an amount, as the name of a column seldom does.
func isNumeric(value string) bool {
	value = strings.TrimLeft(value, " +-.($€£")
	return value != "" && value[0]-'0' < 10
}

// isNumericColumn reports whether rows have something numeric in a column, and nothing else but gaps.
func isNumericColumn(rows [][]string, column int) (found bool) {
	for _, row := range rows {
		if column >= len(row) || !isNumeric(row[column]) && !isPlaceholder(row[column]) {
			return false
		}
		found = found || isNumeric(row[column])
	}
	return found
}

// namesNumbers reports whether a row has only words, one of them above a column of numbers.
func namesNumbers(first []string, rows [][]string) bool {
	if slices.ContainsFunc(first, isNumeric) {
		return false
	}
	for column, name := range first {
		if !isPlaceholder(name) && isNumericColumn(rows, column) {
			return true
		}
	}
	return false
}

// checkHeaderless refuses text whose first row looks like a header, where no option has said that it is none.
func (h *head) checkHeaderless() error {
	if h.options.Header != HeaderIfNamed || h.First != nil {
		return nil
	}
	for n := 1; n <= lookRows; n++ {
		rows := h.firstRows(h.dialect, 0, n)
		if len(rows) == 0 || slices.ContainsFunc(rows[0], isNumeric) {
			return nil
		}
		mayBe, is := headsFigures(rows[0], rows[1:])
		if !mayBe {
			return nil
		}
		if isLast := len(rows) < n || n == lookRows; isLast && is {
			return h.here().Errorf("columns are given by number, and this line looks like a header; add %s, or %s if it is a row",
				h.options.flag("header"), h.options.flag("no-header"))
		}
	}
	return nil
}

// headsFigures reports whether a word of the first row stands above a column of figures and gaps, and whether
// more rows could make it so. A figure has no letters, since hashes and other codes start with a digit by chance.
func headsFigures(first []string, rows [][]string) (mayBe, is bool) {
	for column, name := range first {
		hasWord := slices.ContainsFunc(rows, func(row []string) bool {
			return column >= len(row) || !isPlaceholder(row[column]) && strings.ContainsFunc(row[column], unicode.IsLetter)
		})
		if !hasWord && !isPlaceholder(name) && strings.ContainsFunc(name, unicode.IsLetter) {
			mayBe = true
			is = is || isNumericColumn(rows, column)
		}
	}
	return mayBe, is
}

// checkFirstRows refuses delimited text whose header does not fit the rows below it. The cutter is at the first of them.
func (h *head) checkFirstRows() error {
	d, o, width := h.dialect, h.options, len(h.layout.Schema.Columns)
	first := h.firstRows(d, 0, 1)
	switch {
	case len(first) == 0 || first[0] == nil:
		return nil
	case len(h.options.Names) > 0 && len(first[0]) != width && !o.Ragged && !o.Rejects:
		return h.here().Errorf("%s gives %d names, and the first row has %d fields; name every column", h.options.flag("names"), width, len(first[0]))
	case len(h.options.Names) > 0:
		return nil
	case h.totalOnTop() != "":
		return h.here().Errorf("the first row is labelled %s, and looks like a total of the others; %s %d %s %s drops it, and %s 0 keeps it as a row",
			row.Quote(h.totalOnTop()), o.flag("skip"), h.line+1, o.flag("names"), h.namesExample(), o.flag("skip-footer"))
	case len(first[0]) == width+1 && width > 1 && hasRowNames(h.firstRows(d, 0, lookRows), width):
		return h.here().Errorf("the rows have one field more than the header, as R writes row names in front; "+
			"name all %d columns, as in %s %s %s", width+1, h.options.flag("header"), h.options.flag("names"), h.namesExample("row"))
	case o.Header == HeaderIfNamed && len(first[0]) == width && areUnits(first[0]) && namesNumbers(first[0], h.firstRows(d, 0, lookRows)[1:]):
		return h.here().Errorf("the row looks like the units of the columns; %s %d %s %s drops it, and %s keeps it as a row",
			h.options.flag("skip"), h.line+1, h.options.flag("names"), h.namesExample(), h.options.flag("header"))
	}
	return nil
}

// totalOnTop returns the label of a first row that looks like totals, above one that does not. Otherwise it returns "".
func (h *head) totalOnTop() (label string) {
	if kept := h.options.SkipFooter; kept != nil && *kept == 0 {
		return ""
	}
	for line := range h.lines(0, headLines) {
		if h.dialect.IsFiller(line) {
			continue
		}
		next := totalLabel(h.dialect, line)
		if next == "" {
			return label
		}
		if label != "" {
			break
		}
		label = next
	}
	return ""
}

// namesExample spells the header's names, after some others, as the value of --names.
func (h *head) namesExample(before ...string) string {
	const longest = 200 // bytes that still suit a message
	list := strings.Join(append(before, h.layout.Schema.Names()...), ",")
	isPlain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-., ()%", r)
	}
	if len(list) > longest || strings.Count(list, ",") >= len(before)+len(h.layout.Schema.Columns) ||
		strings.ContainsFunc(list, func(r rune) bool { return !isPlain(r) }) {
		return strings.Join(append(before, "A,B,..."), ",")
	}
	if strings.ContainsAny(list, " ()") {
		return "'" + list + "'"
	}
	return list
}

// hasRowNames reports whether every row has one field too many, and a first value of its own. A separator at the
// end of each row is something else.
func hasRowNames(rows [][]string, width int) (found bool) {
	names := map[string]bool{}
	for _, row := range rows {
		if len(row) != width+1 || names[row[0]] {
			return false
		}
		names[row[0]] = true
		found = found || strings.TrimSpace(row[width]) != ""
	}
	return found
}

// units leaves out those that are also common values, such as a single letter.
var units = strings.Fields(`% ‰ $ € £ ¥ usd eur gbp jpy chf cny kg mg lb lbs oz km cm mm µm nm ft ml m2 m3 m² m³ ms µs ns sec min hr hrs
	days years °c °f degc degf deg hz khz mhz pa hpa kpa mpa bar psi mv kv ma kw mw kwh mwh db ppm ppb rpm mph pcs units kb mb gb`)

// areUnits reports whether a row has a unit such as kg, m/s or (s), and otherwise only gaps and single letters.
func areUnits(row []string) (found bool) {
	for _, value := range row {
		value = strings.ToLower(strings.TrimSpace(value))
		above, below, isRatio := strings.Cut(value, "/")
		isShort := func(s string) bool { return slices.Contains(units, s) || utf8.RuneCountInString(s) == 1 }
		switch {
		case isPlaceholder(value), len(value) == 1 && unicode.IsLetter(rune(value[0])):
		case slices.Contains(units, value), isRatio && isShort(above) && isShort(below),
			value[0] == '(' && strings.HasSuffix(value, ")"), value[0] == '[' && strings.HasSuffix(value, "]"):
			found = true
		default:
			return false
		}
	}
	return found
}
