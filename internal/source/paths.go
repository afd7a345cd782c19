package source

import (
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// This file adds the columns that the names of folders give, as in month=2024-01. They are computed columns,
// which come before those of --let.

// pathColumns returns the columns that the folders of some files name, in order of first appearance.
func pathColumns(files []folder.File) (names []string) {
	known := map[string]bool{}
	for _, file := range files {
		for _, field := range file.Fields() {
			if name := row.FoldName(field.Column); !known[name] {
				known[name], names = true, append(names, field.Column)
			}
		}
	}
	return names
}

func isAmong(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return row.FoldName(other) == row.FoldName(name) })
}

// setPathColumns leaves in named the columns that the files themselves must have.
func (s *settings) setPathColumns(names []string) {
	before := len(s.named)
	s.pathColumns = names
	s.named = slices.DeleteFunc(s.named, func(name string) bool {
		_, isNumber := row.ColumnNumber(name)
		return !isNumber && isAmong(names, name)
	})
	s.namesPathColumn = len(s.named) < before
}

// field returns what the innermost folder that names a column says. Without one the value is null.
func (i *input) field(column string) folder.Field {
	for _, field := range slices.Backward(i.file.Fields()) {
		if row.FoldName(field.Column) == row.FoldName(column) {
			return field
		}
	}
	return folder.Field{Null: true}
}

// lackedColumns returns the path columns that the files lack, given the schema of the lead. Lines stay lines.
func (o *opener) lackedColumns(schema text.Schema, inputs inputList) (lacked []row.Column, err error) {
	if schema.Dialect.Format == text.Lines || o.table.lead.opaque() {
		return nil, nil
	}
	for _, name := range o.settings.pathColumns {
		has := isAmong(schema.Names(), name)
		if schema.Dialect.Format == text.JSONLines {
			if has, err = o.haveField(name, inputs); err != nil {
				return nil, err
			}
		}
		if !has {
			lacked = append(lacked, o.settings.declaration(name))
		}
	}
	return lacked, nil
}

// haveField reports whether JSON Lines have the field that their folders name, as far as the first rows of each file show.
// Those under the folder for null lack it either way.
func (o *opener) haveField(path string, inputs inputList) (bool, error) {
	top, _, _ := strings.Cut(path, ".")
	var spare *readBuffers
	for _, i := range inputs[o.table.lead.index:] {
		if i.size <= 0 || i.field(path).Null {
			continue
		}
		names := o.firstFields(i.reader)
		if i.reader == nil {
			head, err := o.headOf(inputs[i.index:], &spare)
			if err != nil {
				return false, err
			}
			names = head.Names()
		}
		if !slices.Contains(names, path) && !slices.Contains(names, top) {
			return false, nil
		}
	}
	return true, nil
}

// declaration returns a column with the type and the null tokens that the options give it.
func (s *settings) declaration(name string) row.Column {
	column := row.Column{Name: name}
	for _, declared := range s.declared {
		if row.FoldName(declared.Name) != row.FoldName(name) {
			continue
		}
		column.Nulls = row.Nulls(column.Nulls).With(declared.Nulls)
		if declared.Type != "" {
			column.Type = declared.Type
		}
	}
	return column
}

// noteLacked has the path give the columns that a later file lacks, under --union.
func (t *table) noteLacked(own []string) {
	for _, name := range t.settings.pathColumns {
		if !isAmong(own, name) && !t.isFromPath(name) {
			t.fromPath = append(t.fromPath, t.settings.declaration(name))
		}
	}
}

func (t *table) isFromPath(name string) bool {
	return slices.ContainsFunc(t.fromPath, func(c row.Column) bool { return row.FoldName(c.Name) == row.FoldName(name) })
}

// pathValues returns an input's value for each column that comes from the path.
func (t *table) pathValues(i *input) (values [][]byte) {
	for _, column := range t.fromPath {
		field := i.field(column.Name)
		value := append([]byte{}, field.Value...)
		isEmpty := len(value) == 0 && t.schema.Dialect.Format == text.Delimited
		if field.Null || isEmpty || row.Nulls(t.schema.Nulls).With(column.Nulls).Has(value) {
			value = nil
		}
		values = append(values, value)
	}
	return values
}
