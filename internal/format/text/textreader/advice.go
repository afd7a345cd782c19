package textreader

import (
	"bytes"
	"fmt"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// ScanOptions returns what a scanner of rows with the given layout is to check, but for the width and the header.
func (o *Options) ScanOptions(schema text.Schema, rewritten bool) text.ScanOptions {
	options := text.ScanOptions{KeepEmpty: o.KeepEmpty, Repeats: o.Repeats, HashGuard: o.Comment == nil, IsMargin: o.marginTest(schema.Dialect)}
	options.Explain = func(bad *text.RowError) error { return o.explain(schema, bad) }
	if d := schema.Dialect; d.Format == text.Delimited && !d.Quoted && o.Quoting == text.QuotedUnlessTab {
		options.QuoteGuard = text.GuardWantedColumns
		if o.AllValues || rewritten {
			options.QuoteGuard = text.GuardAllColumns
		}
	}
	return options
}

// ExplainValue adds to an error about a value that its row looks like totals, if it does.
func (o *Options) ExplainValue(d text.Dialect, line []byte, err error) error {
	if o.SkipFooter != nil || d.Format != text.Delimited || totalLabel(d, line) == "" {
		return err
	}
	return fmt.Errorf("%w (the row looks like a total: %s)", err, o.footerAdvice())
}

func (o *Options) footerAdvice() string {
	return fmt.Sprintf("if it is a footer, %s N drops the last N lines of each input", o.flag("skip-footer"))
}

// explain adds the column and the remedy to an error of the scanner.
func (o *Options) explain(schema text.Schema, bad *text.RowError) error {
	remedy, column := o.remedy(schema, bad), ""
	switch {
	case bad.Column == 0, bad.Kind == text.WrongWidth && len(schema.Columns) == 1 && schema.Header != nil:
	case schema.Header == nil || bad.Column > len(schema.Columns):
		column = fmt.Sprintf("column %d: ", bad.Column)
	default:
		column = fmt.Sprintf("column %s: ", row.Quote(schema.Columns[bad.Column-1].Name))
	}
	if remedy == "" {
		return fmt.Errorf("%s%w", column, bad)
	}
	return fmt.Errorf("%s%w; %s", column, bad, remedy)
}

func (o *Options) remedy(schema text.Schema, bad *text.RowError) string {
	line := bytes.TrimSpace(bad.Row)
	isJSON := schema.Dialect.Format == text.JSONLines
	switch {
	case bad.Kind == text.RepeatedHeader:
		return fmt.Sprintf("%s skip drops such rows, and %[1]s keep reads them as data", o.flag("repeated-header"))
	case bad.Kind == text.ReorderedHeader:
		return fmt.Sprintf("give the files as separate inputs, whose columns are matched by name, or %s keep if it is data", o.flag("repeated-header"))
	case bad.Kind == text.HeaderAfterMargin:
		return fmt.Sprintf("give the files as separate inputs, since only the ends of each are dropped, or %s 0 if that line is a row", o.flag("skip-footer"))
	case bad.Kind == text.QuotedField && o.mayBeEscaped(schema.Dialect, bad.Row):
		return fmt.Sprintf("%s takes them for quoting, and %s", o.flag("quotes"), o.escapeAdvice())
	case bad.Kind == text.QuotedField:
		return fmt.Sprintf("%s takes them for quoting, and %s for part of the value", o.flag("quotes"), o.flag("no-quotes"))
	case o.Comment == nil && bytes.HasPrefix(bad.Row, []byte("#")):
		return fmt.Sprintf("if it is a comment, %s '#' drops such lines, and %[1]s '' says that it is none", o.flag("comment"))
	case o.Comment == nil && bytes.HasPrefix(bad.Row, []byte("//")) && isJSON:
		return fmt.Sprintf("%s // drops such lines", o.flag("comment"))
	case isJSON && bytes.HasPrefix(line, []byte("[")):
		return "jq -c '.[]' makes JSON Lines of an array"
	case isJSON && string(line) == "{":
		return "jq -c . puts each object on one line"
	case isJSON:
		return "repair it, or divert such lines with " + o.flag("reject")
	case bad.Kind == text.WrongWidth && o.mayBeEscaped(schema.Dialect, bad.Row):
		return o.escapeAdvice() + "; otherwise " + o.widthRemedy(schema, bad)
	case o.mayBeEscaped(schema.Dialect, bad.Row):
		return o.escapeAdvice()
	case bad.Kind == text.WrongWidth:
		return o.widthRemedy(schema, bad)
	}
	return ""
}

func (o *Options) widthRemedy(schema text.Schema, bad *text.RowError) string {
	d, width := schema.Dialect, len(schema.Columns)
	hasHeader := schema.Header != nil && len(o.Names) == 0
	switch doubled := doubledSeparator(schema); {
	case doubled != "":
		return fmt.Sprintf("if the separator is %s, use %s '%[1]s'", doubled, o.shortFlag("t", "separator"))
	case hasHeader && width == 1 && len(o.Columns) == 0 && !(d.Sep == ',' && isCommaNumber(d.Body(bad.Row))):
		return fmt.Sprintf("%s N drops a title above the header, and %s names the columns of rows with one more", o.flag("skip"), o.flag("names"))
	case hasHeader && width == 1 && d.Sep == ',':
		return fmt.Sprintf("-t ';' keeps commas inside the one column, and %s %s names more columns", o.flag("header"), o.flag("names"))
	case hasHeader && width > 1 && bytes.HasSuffix(d.Body(bad.Row), d.Body(schema.Header)):
		return "it ends in the header, as when cat joins a file that lacks its last line end: give the files as separate inputs"
	case bad.Column <= width && o.SkipFooter == nil:
		return fmt.Sprintf("%s accepts short rows, but %s", o.flag("ragged"), o.footerAdvice())
	case bad.Column <= width:
		return o.flag("ragged") + " accepts short rows"
	}
	return fmt.Sprintf("quote a value that holds the separator; %s accepts long rows, whose extra fields are the last", o.flag("ragged"))
}

func isCommaNumber(line []byte) bool {
	return decimal.Format{Mark: ',', Thousands: '.', Accounting: true}.IsNumber(line)
}
