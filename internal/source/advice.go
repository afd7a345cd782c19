package source

import (
	"bytes"
	"fmt"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// scanOptions returns what a scanner of a layout is to check. It leaves out the wanted columns.
func (in *Input) scanOptions(l *layout) text.ScanOptions {
	o := &in.options
	options := text.ScanOptions{Width: len(in.schema.Columns), Ragged: in.schema.Ragged, KeepEmpty: o.KeepEmpty, Raw: l.header != nil}
	if options.Raw {
		return options
	}
	options.Header, options.Repeats, options.HashGuard = in.headerMatcher(l), o.RepeatedHeader, o.Comment == nil
	if d := l.schema.Dialect; d.Format == text.Delimited && !d.Quoted && o.Quoting == text.QuotedUnlessTab {
		options.QuoteGuard = text.GuardWantedColumns
		if o.AllValues || l.converted {
			options.QuoteGuard = text.GuardAllColumns
		}
	}
	return options
}

// headerMatcher returns the matcher for a layout's header, if it has one. Layouts like the first input's share it.
func (in *Input) headerMatcher(l *layout) *text.HeaderMatcher {
	switch d := l.schema.Dialect; {
	case l.schema.Header == nil || d.Format != text.Delimited:
		return nil
	case l.replaced != nil:
		return text.NewHeaderMatcher(d, l.replaced)
	case l.converted:
		return text.NewHeaderMatcher(d, l.schema.Names())
	}
	return in.matcher()
}

// explain adds the column and the remedy to an error of the scanner.
func (in *Input) explain(schema text.Schema, bad *text.RowError) error {
	if bytes.Contains(bad.Row, []byte(text.FailureMark[:len(text.FailureMark)-1])) {
		bad.Fatal = true
		return text.ErrUpstream
	}
	remedy, column := in.remedy(schema, bad), ""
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

func (in *Input) remedy(schema text.Schema, bad *text.RowError) string {
	line := bytes.TrimSpace(bad.Row)
	isJSON := schema.Dialect.Format == text.JSONLines
	switch {
	case bad.Kind == text.RepeatedHeader:
		return fmt.Sprintf("%s skip drops such rows, and %[1]s keep reads them as data", in.flag("repeated-header"))
	case bad.Kind == text.ReorderedHeader:
		return fmt.Sprintf("give the files as separate inputs, whose columns are matched by name, or %s keep if it is data", in.flag("repeated-header"))
	case bad.Kind == text.QuotedField:
		return fmt.Sprintf("%s takes them for quoting, and %s for part of the value", in.flag("quotes"), in.flag("no-quotes"))
	case in.options.Comment == nil && bytes.HasPrefix(bad.Row, []byte("#")):
		return fmt.Sprintf("if it is a comment, %s '#' drops such lines, and %[1]s '' says that it is none", in.flag("comment"))
	case in.options.Comment == nil && bytes.HasPrefix(bad.Row, []byte("//")) && isJSON:
		return fmt.Sprintf("%s // drops such lines", in.flag("comment"))
	case isJSON && bytes.HasPrefix(line, []byte("[")):
		return "jq -c '.[]' makes JSON Lines of an array"
	case isJSON && string(line) == "{":
		return "jq -c . puts each object on one line"
	case isJSON:
		return "repair it, or divert such lines with " + in.flag("reject")
	case bad.Kind == text.WrongWidth:
		return in.widthRemedy(schema, bad)
	}
	return ""
}

func (in *Input) widthRemedy(schema text.Schema, bad *text.RowError) string {
	d, width := schema.Dialect, len(schema.Columns)
	hasHeader := schema.Header != nil && len(in.names) == 0
	switch {
	case hasHeader && width == 1 && len(in.named) == 0:
		return fmt.Sprintf("%s N drops a title above the header, and %s names the columns of rows with one more", in.flag("skip"), in.flag("names"))
	case hasHeader && width == 1 && d.Sep == ',':
		return fmt.Sprintf("-t ';' keeps commas inside the one column, and %s %s names more columns", in.flag("header"), in.flag("names"))
	case hasHeader && width > 1 && bytes.HasSuffix(d.Body(bad.Row), d.Body(schema.Header)):
		return "it ends in the header, as when cat joins a file that lacks its last line end: give the files as separate inputs"
	case bad.Column <= width && in.options.SkipFooter == nil:
		return fmt.Sprintf("%s accepts short rows, but %s", in.flag("ragged"), in.footerAdvice())
	case bad.Column <= width:
		return in.flag("ragged") + " accepts short rows"
	}
	return fmt.Sprintf("quote a value that holds the separator; %s accepts long rows, whose extra fields are the last", in.flag("ragged"))
}
