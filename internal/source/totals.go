package source

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// Totals is the rows labelled like totals that the input has ended in so far. The zero value is none.
type Totals struct {
	Line  int64 // of the first
	Rows  int
	Label string
}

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
func totalLabel(d text.Dialect, row []byte) string {
	if start := bytes.TrimLeft(row, ` "`+string([]byte{d.Sep})); len(start) == 0 || start[0]-'0' < 10 {
		return ""
	}
	values, _ := d.Values(row) // a malformed row has none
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

// watchesTotals reports whether nobody has said what the last row is.
func (f *feed) watchesTotals() bool {
	return f.in.options.SkipFooter == nil && f.dialect().Format == text.Delimited && f.raw == nil
}

// noteTotals looks at the end of the rows that the feed has just passed.
func (f *feed) noteTotals(rows []byte) {
	d := f.dialect()
	var found Totals
	end := len(rows)
	for end > 0 {
		line := d.LastLine(rows[:end])
		start := end - len(line)
		if !isFiller(d, line) {
			label := totalLabel(d, line)
			if label == "" || !startsRow(d, rows, start) {
				break
			}
			found = Totals{f.line - int64(d.CountLines(rows[start:])) + 1, found.Rows + 1, label}
		}
		if end = start; found.Rows == mostTotals {
			break
		}
	}
	switch {
	case end > 0:
		f.totals, f.hadRow = found, true
	case f.totals.Rows > 0:
		f.totals.Rows = min(f.totals.Rows+found.Rows, mostTotals)
	default:
		f.totals = found
	}
}

// mostTotals bounds the look back. No report ends in more rows of totals.
const mostTotals = 20

func startsRow(d text.Dialect, rows []byte, at int) bool {
	n, _ := d.Cut(rows[:at+1], false)
	return n == at
}

// checkTotals refuses an input that ends in totals, which would be counted with the rows that they add up.
// Call it when the feed has handed out its last rows.
func (f *feed) checkTotals() error {
	t := f.totals
	if t.Rows == 0 || !f.hadRow || !f.onlyFillerIsLeft() {
		return nil
	}
	drops := "drops it"
	if t.Rows > 1 {
		drops = "drops such rows"
	}
	if len(f.in.inputs) > 1 {
		drops = "drops that much from the end of every input, so first cut it off if only some have it"
	}
	flag := f.in.flag("skip-footer")
	return Where{Name: f.input.name, Line: t.Line, Origin: f.origin}.Errorf("the input ends in a row labelled %s, which looks like a total of the others; "+
		"%s %d %s, and %s 0 keeps it as a row", row.Quote(t.Label), flag, t.Rows, drops, flag)
}

// onlyFillerIsLeft reads on past the end of a shard, while the lines are blank or comments.
func (f *feed) onlyFillerIsLeft() bool {
	for {
		row := f.peekAt(0)
		if len(row) == 0 || !isFiller(f.dialect(), row) {
			return len(f.pending) == 0 && f.eof
		}
		f.pending = f.pending[len(row):]
	}
}

// footerAdvice is for a bad row, which may be the last.
func (in *Input) footerAdvice() string {
	return fmt.Sprintf("if it is a footer, %s N drops the last N lines of each input", in.flag("skip-footer"))
}
