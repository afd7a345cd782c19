package pipeline

import (
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// checkEmptyPipes guards the result against an input whose lack of a header has let an empty stream pass.
func (j *Job) checkEmptyPipes() error {
	for _, in := range j.inputs {
		if name, found := in.EmptyPipe(); found && len(j.outputs) > 0 {
			return j.outputs[0].CheckEmptyPipe(name, in.Schema().Dialect.Format == text.Lines)
		}
	}
	return nil
}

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
