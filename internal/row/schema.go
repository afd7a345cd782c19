// Package row describes rows whatever their format: their schema, how a column is found by name, which values are
// null, the batches in which they travel, and where each came from.
package row

import (
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/rawfile"
)

// A Column is one column of a table: its name, its declared type if any, and its own null tokens.
type Column = rawfile.Column

// A Schema says what the values of rows mean. How they are written is up to their format.
type Schema struct {
	// Columns are all the columns of a table (named "1", "2", ... if it has no header), or those fields of objects
	// that are known or declared.
	Columns []Column
	Nulls   []string // tokens that mean null in every column
	Numbers decimal.Format
	Order   []rawfile.SortKey // the order that the rows are in, if any
	Unique  bool              // no two rows have the same key
	Origin  *rawfile.Origin   // set if the rows came from Parquet
}

// Names returns the names of the columns.
func (s Schema) Names() []string {
	names := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		names[i] = c.Name
	}
	return names
}

// NullsOf returns the tokens that mean null in a column. That may be Unlisted.
func (s Schema) NullsOf(column int) Nulls {
	if column == Unlisted {
		return s.Nulls
	}
	return Nulls(s.Nulls).With(s.Columns[column].Nulls)
}

// Nulls are tokens that mean null, besides a value that is missing.
type Nulls []string

// With returns the tokens of both, and changes neither.
func (n Nulls) With(more []string) Nulls {
	if len(more) == 0 {
		return n
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat([]string(n), more))))
}

// Has reports whether a value is one of the tokens.
func (n Nulls) Has(value []byte) bool {
	for _, token := range n {
		if string(value) == token {
			return true
		}
	}
	return false
}

// Apply sets to nil the values that are one of the tokens.
func (n Nulls) Apply(values [][]byte) {
	for _, token := range n {
		for i, value := range values {
			if string(value) == token {
				values[i] = nil
			}
		}
	}
}
