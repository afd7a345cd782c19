package pipeline

import (
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// lacksHeader reports whether an input is a table with no header line, as a result made from it will then be.
// If the input could not be opened it is nil, and its options are all there is to go by.
func lacksHeader(in *source.Input, options source.Options) bool {
	if in == nil {
		isName := func(column string) bool {
			_, isNumber := row.ColumnNumber(column)
			return !isNumber
		}
		return options.Header == source.HeaderIfNamed && options.Names == "" && len(options.Columns) > 0 && !slices.ContainsFunc(options.Columns, isName)
	}
	schema := in.Schema()
	return schema.Dialect.Format != text.Lines && schema.Header == nil && in.Opaque()[0] == nil
}
