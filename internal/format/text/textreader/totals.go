package textreader

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// totalLabels is what spreadsheets and reports write, in the languages that they are most used in.
var totalLabels = []string{
	"total", "totals", "subtotal", "subtotals", "sum", "sums", "totale", "totali", "totaal", "totalt", "totaux", "totales", "totais",
	"summe", "gesamt", "gesamtsumme", "gesamtergebnis", "insgesamt", "zwischensumme", "eindtotaal", "somme", "suma", "soma", "summa",
	"razem", "celkem", "toplam", "yhteensä", "összesen", "итого", "итог", "всего", "合计", "总计", "合計", "総計", "總計", "小计", "小計", "합계", "총계",
}

// totalQualifiers may stand beside a label without making it a name, as "Total Recall" is.
var totalQualifiers = []string{
	"grand", "sub", "sous", "overall", "final", "net", "gross", "all", "general", "général", "geral", "generale", "complessivo", "genel",
	"общий", "report", "page", "year", "amount", "due", "sales", "revenue", "cost", "costs", "expenses", "count", "rows", "records", "items",
}

// totalLabel returns the label of a row that looks like totals, or "". Its first value is the label, and the others
// are amounts: a row with any other word in it is data.
func totalLabel(d text.Dialect, line []byte) string {
	if isRowCount(d.Body(line)) {
		return string(d.Body(line))
	}
	if !startsWithLabel(d, line) {
		return ""
	}
	values, _ := d.Values(line) // a malformed row has none
	cells := len(values)
	values = slices.DeleteFunc(values, func(value string) bool { return isPlaceholder(value) })
	if len(values) < 2 || !isTotalLabel(values[0], len(values) < cells) {
		return ""
	}
	others := slices.DeleteFunc(slices.Clone(values[1:]), func(value string) bool { return value == values[0] })
	if len(others) == 0 || slices.ContainsFunc(others, func(value string) bool { return !isAmount(value) }) {
		return ""
	}
	return strings.TrimSpace(values[0])
}

// isRowCount reports whether a line is like the "(2 rows)" of psql, or the "2 rows selected." of other clients.
func isRowCount(line []byte) bool {
	count, rest, _ := bytes.Cut(line, []byte(" row"))
	inBrackets := bytes.HasPrefix(count, []byte("("))
	if count = bytes.TrimPrefix(count, []byte("(")); len(count) == 0 || len(bytes.Trim(count, "0123456789")) > 0 {
		return false
	}
	ending := string(bytes.TrimPrefix(rest, []byte("s")))
	return inBrackets && (ending == ")" || ending == " affected)") || ending == " selected."
}

// startsWithLabel rules out most rows at little cost, since the last of every piece is looked at under a lock.
func startsWithLabel(d text.Dialect, line []byte) bool {
	const longestLabel = 100
	var folded [longestLabel]byte
	n := 0
	for _, c := range line {
		if c == d.Sep && n > len("null") || n == len(folded) { // a shorter value may be a placeholder
			break
		}
		if c >= utf8.RuneSelf {
			return true
		}
		if c != d.Sep && c != '"' && (c != ' ' || n > 0) {
			folded[n] = c | 0x20
			n++
		}
	}
	return slices.ContainsFunc(totalLabels, func(label string) bool { return bytes.Contains(folded[:n], []byte(label)) })
}

// isTotalLabel reports whether a value says "total" and no more. Where the row has gaps, as totals leave them under
// columns of text, any words may go with it.
func isTotalLabel(value string, gaps bool) bool {
	value, _, _ = strings.Cut(strings.ToLower(value), "(")
	words := strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) })
	isLabel := func(word string) bool { return slices.Contains(totalLabels, word) }
	switch {
	case len(words) == 0 || strings.Contains(value, "_"): // an identifier
		return false
	case len(words) > 1 && isLabel(words[0]) && (words[1] == "for" || words[1] == "of"):
		return true
	case gaps && (isLabel(words[0]) || isLabel(words[len(words)-1])):
		return true
	}
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(totalQualifiers, word) })
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !isLabel(word) })
}

// isPlaceholder reports whether a value stands for none.
func isPlaceholder(value string) bool {
	return slices.Contains([]string{"", "-", "--", "–", "—", "na", "n/a", "nan", "null"}, strings.ToLower(strings.TrimSpace(value)))
}

// isAmount reports whether a value is a number in any spelling, perhaps with a currency or a unit, or a formula.
func isAmount(value string) bool {
	const mostLetters = 3 // of a currency code
	letters := 0
	for _, r := range value {
		if unicode.IsLetter(r) {
			letters++
		}
	}
	return strings.ContainsAny(value, "0123456789") && (letters <= mostLetters || value[0] == '=' || strings.HasSuffix(value, "rows"))
}

// afterwords are the labels of the other statistics that follow a total.
var afterwords = []string{"average", "avg", "mean", "median", "min", "minimum", "max", "maximum", "count"}

// isAfterword reports whether a row is such as reports have below their totals: a further statistic, or a note. That
// has one cell, or starts with several words and does not fit the table.
func (w *totalsWatch) isAfterword(d text.Dialect, line []byte) bool {
	const longest = 1000
	if len(line) > longest {
		return false
	}
	w.fields = d.RawFields(w.fields[:0], line)
	var label []byte
	filled, hasFigure := 0, false
	for _, field := range slices.Backward(w.fields) {
		if value := bytes.Trim(field, `" :`); len(value) > 0 {
			label = value
			filled++
			hasFigure = hasFigure || len(bytes.Trim(value, "0123456789.,-")) == 0
		}
	}
	isLabel := func(word string) bool { return len(word) == len(label) && strings.EqualFold(word, string(label)) }
	misfit := len(w.fields) != w.width || w.options.Rejects && !hasFigure
	return slices.ContainsFunc(afterwords, isLabel) || w.isBareNote(d, line) ||
		(misfit || len(w.fields) > 1 && filled == 1) && bytes.IndexByte(label, ' ') > 0
}

// isBareNote reports whether a line is text with no separator, in a table of several columns.
func (w *totalsWatch) isBareNote(d text.Dialect, line []byte) bool {
	return w.width > 1 && !d.Blanks && bytes.IndexByte(line, d.Sep) < 0 && !hasOddQuote(line) && !bytes.ContainsAny(line[:1], "-0123456789")
}

func hasOddQuote(line []byte) bool { return bytes.Count(line, []byte{'"'})%2 == 1 }

// mostTotals bounds the look back. No report ends in more rows of totals.
const mostTotals = 20

// A totalsWatch follows the rows that an input has ended in so far, if they are labelled like totals. They would be
// counted with the rows that they add up.
type totalsWatch struct {
	options     *Options
	width       int // of the table
	last        totalRows
	notes       int // bare ones, after the last row of sums
	sums        sumsWatch
	fields      [][]byte // of the row at hand
	hadRow      bool     // one that is not among them
	afterMargin bool     // the last line is one: see marginTest
}

type totalRows struct {
	line  int64 // of the first
	count int
	label string
}

// suspect reports whether the rows so far end in totals. A nil watch has none.
func (w *totalsWatch) suspect() bool { return w != nil && w.last.count > 0 }

// restart follows a jump over some rows.
func (w *totalsWatch) restart() {
	if w != nil {
		w.last, w.notes, w.hadRow, w.afterMargin = totalRows{}, 0, true, false
		w.sums.last = nil
	}
}

// note looks at the end of the next rows, which is at the given offset and line.
func (w *totalsWatch) note(d text.Dialect, rows []byte, end, endLine int64) {
	start, line := d.LastContent(rows)
	if isMargin := w.options.marginTest(d); isMargin != nil && line != nil {
		w.afterMargin = isMargin(line) && d.StartsRow(rows, start)
	}
	if kept := w.options.SkipFooter; kept != nil && *kept == 0 {
		return
	}
	w.noteSums(d, rows, end, endLine)
	var found totalRows
	passed := 0 // totals and afterwords
	for ; line != nil && passed < mostTotals; start, line = d.LastContent(rows[:start]) {
		label := totalLabel(d, line)
		if label == "" && !w.isAfterword(d, line) || (label != "" || hasOddQuote(line)) && !d.StartsRow(rows, start) {
			break
		}
		if passed++; label != "" {
			found = totalRows{endLine - int64(d.CountLines(rows[start:])) + 1, passed, label}
		}
	}
	switch {
	case line != nil:
		w.last, w.hadRow = found, true
	case w.suspect() && (found.count > 0 || w.last.count+passed <= mostTotals):
		w.last.count = min(w.last.count+passed, mostTotals)
	default:
		w.last = found
	}
}

// noteSums has the sums follow the rows, but for the notes at their end.
func (w *totalsWatch) noteSums(d text.Dialect, rows []byte, end, endLine int64) {
	kept, notes := len(rows), 0
	start, line := d.LastContent(rows)
	for ; line != nil && notes < mostTotals && w.isBareNote(d, line); start, line = d.LastContent(rows[:start]) {
		kept = start
		notes++
	}
	if line != nil {
		w.notes = 0
	}
	w.notes += notes
	w.sums.note(d, rows[:kept], end-int64(len(rows)-kept), endLine-int64(d.CountLines(rows[kept:])))
}

// passes reports whether a line after the end of a shard leaves its totals the last, and counts it.
func (w *totalsWatch) passes(d text.Dialect, line []byte) bool {
	switch {
	case d.IsFiller(line):
	case w.suspect() && w.last.count < mostTotals && w.isAfterword(d, line):
		w.last.count++
	case w.notes < mostTotals && w.isBareNote(d, line):
		w.notes++
	default:
		return false
	}
	return true
}

// marginTest returns what tells a total, Excel's sep= line, or a title or footer of one cell, where joined files would have them between
// their rows. It is nil unless repeated headers are skipped.
func (o *Options) marginTest(d text.Dialect) func(line []byte) bool {
	hasFooter := o.SkipFooter != nil && *o.SkipFooter > 0
	if o.Repeats != text.SkipRepeats || o.SkipFooter != nil && !hasFooter {
		return nil
	}
	return func(line []byte) bool {
		if totalLabel(d, line) != "" || bytes.HasPrefix(bytes.TrimPrefix(line, []byte(text.BOM)), []byte("sep=")) {
			return true
		}
		values, _ := d.Values(line) // a malformed row has none
		return (hasFooter || o.Skip > 0) && len(values) > 1 && strings.Join(values[1:], "") == "" && !isNumeric(values[0])
	}
}

// hasDoubt reports whether the rows so far end in what may be totals, by their label or by their numbers.
func (w *totalsWatch) hasDoubt(d text.Dialect) bool {
	if w == nil {
		return false
	}
	values, _ := w.sums.doubt(d)
	return w.suspect() || values != nil
}

// check follows the last row, and refuses totals.
func (w *totalsWatch) check(d text.Dialect, where row.Where) error {
	switch {
	case w.suspect() && w.hadRow:
		where.Line = w.last.line
		return w.refusal(where, "labelled "+row.Quote(w.last.label)+", which looks like a total of the others", w.last.count)
	case w.sums.endsInSums(d):
		where.Line = w.sums.line
		return w.refusal(where, "that holds the sum of those above it, and so looks like a total", 1+w.notes)
	}
	return nil
}

func (w *totalsWatch) refusal(where row.Where, what string, count int) error {
	drops := "drops it"
	if count > 1 {
		drops = "drops such rows"
	}
	if w.options.SeveralInputs {
		drops = "drops that much from the end of every input, so first cut it off if only some have it"
	}
	flag := w.options.flag("skip-footer")
	if dropped := w.options.SkipFooter; dropped != nil {
		return where.Errorf("above its footer the input ends in a row %s; %s %d %s; to keep it as a row, cut the footer off first and give %[2]s 0",
			what, flag, *dropped+count, drops)
	}
	return where.Errorf("the input ends in a row %s; %s %d %s, and %s 0 keeps it as a row", what, flag, count, drops, flag)
}
