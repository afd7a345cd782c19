package sink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// naming returns how options refer to the columns of the rows.
func (o Options) naming(from text.Schema) row.Naming {
	if o.FixedColumns {
		return row.NameOrNumber
	}
	return from.Naming()
}

// chooseColumns has a projection keep what Columns says.
func (o Options) chooseColumns(from text.Schema, p *text.Projection) error {
	naming := o.naming(from)
	switch {
	case o.Columns.All():
		return nil
	case from.Dialect.Format == text.Lines:
		return fmt.Errorf("%s needs columns, and the rows are plain lines", o.Columns.Flag())
	case naming == row.AnyField:
		p.Omit = o.Columns.Drop
		for _, pick := range o.Columns.Keep {
			p.Paths, p.Names = append(p.Paths, pick.Column), append(p.Names, cmp.Or(pick.Name, pick.Column))
		}
		p.Names = text.DistinctNames(p.Names)
		return nil
	}
	columns, names, err := o.Columns.Resolve(row.NewResolver(from.Columns, naming))
	if err != nil {
		return err
	}
	renames := slices.ContainsFunc(names, func(name string) bool { return name != "" })
	for i, column := range columns {
		if names[i] == "" {
			names[i] = from.Columns[column].Name
		}
		if from.Dialect.Format == text.JSONLines {
			p.Paths = append(p.Paths, from.Columns[column].Name)
		} else {
			p.Columns = append(p.Columns, column)
		}
	}
	switch {
	case renames:
		p.Names = text.DistinctNames(names)
	case len(o.Columns.Drop) > 0: // the others stay as they are, even if some have one name
		p.Names, p.KeepsExtra = names, true
	}
	return nil
}

// Describe words the options that choose the output's rows and columns. It is empty if there are none.
func (o *Output) Describe() string {
	return strings.TrimSpace(o.options.Having.String() + " " + o.options.Columns.String())
}

// Choices returns what tells the options' choice of rows and columns from any other, for a checkpoint. It is nil for none.
func (o Options) Choices() []string {
	if len(o.Having) == 0 && o.Columns.All() {
		return nil
	}
	return []string{o.Having.Encode(), fmt.Sprintf("%q %q", o.Columns.Keep, o.Columns.Drop)}
}
