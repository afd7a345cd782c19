package state

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// NumType is the declared type of a column of exact numbers.
const NumType = "num"

// IsNumeric reports whether a column is known to hold numbers.
func IsNumeric(c row.Column) bool { return c.Type == NumType || c.Type == "float" }

// A ColumnMaker gives the columns of results their names and types, from those of the input.
type ColumnMaker struct {
	Input    []row.Column
	Resolver *row.Resolver
	// Parquet says that computed numbers need a type to be stored in.
	Parquet bool
}

// input returns the input's own name and type of a resolved column.
func (m ColumnMaker) input(name string) row.Column {
	i, err := m.Resolver.Find(name)
	if err != nil || i == row.Unlisted {
		return row.Column{Name: name}
	}
	c := m.Input[i]
	if t, err := typed.Of(c); err == nil && c.Storage != "" && t.OfText() != t {
		return t.OfText().Column(c.Name)
	}
	return row.Column{Name: c.Name, Type: c.Type, Storage: c.Storage, HasWords: c.HasWords}
}

// ValuesOf describes a column that holds values of the input's.
func (m ColumnMaker) ValuesOf(spec key.Spec) row.Column {
	c := m.input(spec.Column)
	if spec.Type == key.TypeNum && !IsNumeric(c) {
		c.Type, c.Storage = NumType, ""
	}
	return c
}

// ResultOf describes the column of an operation, whose result has the type that like would give.
func (m ColumnMaker) ResultOf(op, like Op) (c row.Column) {
	if computed, from := like.Gives(); computed {
		c.Type, c.Storage = NumType, m.storageOf(like)
	} else if from != nil {
		c = m.ValuesOf(*from)
	}
	op.Columns = slices.Clone(op.Columns)
	for i := range op.Columns {
		op.Columns[i].Column = m.input(op.Columns[i].Column).Name
	}
	c.Name = op.ResultName()
	return c
}

// storageOf returns the type in which Parquet holds the numbers that an operation computes. It is empty if that
// follows from the results themselves, or if the output is not Parquet.
func (m ColumnMaker) storageOf(op Op) string {
	if !m.Parquet {
		return ""
	}
	var from typed.Type
	if len(op.Columns) > 0 {
		if t, err := typed.Of(m.input(op.column())); err == nil {
			from = *t
		}
	}
	const widest = 38 // that every reader takes
	switch gives := op.function().gives; {
	case gives == aCount:
		return "int"
	case gives == aFloat || from.Kind == typed.Float:
		return "float"
	case op.Func == "sum" && from.Kind == typed.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", max(from.Size, widest), from.Scale)
	}
	return ""
}

// NumericLists returns Style.NumericLists for a layout.
func (m ColumnMaker) NumericLists(l *Layout) map[string]bool {
	numeric := map[string]bool{}
	for _, name := range l.Columns().Values {
		numeric[name] = IsNumeric(m.input(name))
	}
	return numeric
}
