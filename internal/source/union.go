package source

import (
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// unite returns the lead's schema with the columns that only later inputs have. It reads the head of each, and leaves
// pipes open.
func (o *opener) unite(schema text.Schema, inputs inputList) (text.Schema, error) {
	isJSON := schema.Dialect.Format == text.JSONLines
	if len(inputs) == 1 || schema.Header == nil && !(isJSON && o.settings.ListFields) {
		return schema, nil
	}
	columns := slices.Clip(schema.Columns)
	var spare *readBuffers
	for _, i := range inputs[o.table.lead.index+1:] {
		other, err := o.headOf(inputs[i.index:], &spare)
		if err != nil {
			return schema, err
		}
		if other.Dialect.Format != schema.Dialect.Format || other.Header == nil && !isJSON { // fitting it says what is wrong
			continue
		}
		if !isJSON {
			o.table.noteLacked(other.Names())
		}
		_, taken := pairNames(row.Schema{Columns: columns}.Names(), other.Names(), !isJSON)
		for c, column := range other.Columns {
			if !taken[c] {
				columns = append(columns, column)
			}
		}
		if len(columns) > o.text.MostColumns {
			return schema, i.where().Wrap(format.TooWide(len(columns)))
		}
	}
	if isJSON {
		schema.Columns = columns
		return schema, nil
	}
	schema.Origin = nil // a column that some file lacks is no longer required
	united, err := schema.WithColumns(columns)
	if err != nil {
		return schema, o.table.lead.where().Wrap(err)
	}
	return united, nil
}

// headOf returns the schema of the first of some inputs. The buffers of a file are left as spare ones.
func (o *opener) headOf(inputs inputList, spare **readBuffers) (schema text.Schema, err error) {
	i := inputs[0]
	switch {
	case i.parquet != nil:
		return *i.parquet.schema, nil
	case i.opaque():
		return schema, nil
	}
	opener := o
	if i.isFile() {
		opener = o.withoutLedger() // it will be opened again
	}
	if err := opener.openAhead(inputs, *spare); err != nil {
		return schema, err
	}
	r := i.reader
	if !r.layout.opaque && !r.layout.empty {
		schema = r.layout.schema
	}
	if schema.Dialect.Format == text.JSONLines {
		schema.Columns = o.listFields(schema, r)
	}
	*spare = nil
	if i.isFile() {
		*spare = r.buffers
		i.close()
	}
	return schema, nil
}

// pairNames returns where theirs has each of our names, or -1, and which of theirs are so taken.
// With folds, names that are left over match in any letter case.
func pairNames(ours, theirs []string, folds bool) (places []int, taken []bool) {
	places, taken = slices.Repeat([]int{-1}, len(ours)), make([]bool, len(theirs))
	spellings := []func(string) string{func(name string) string { return name }}
	if folds {
		spellings = append(spellings, row.FoldName)
	}
	for _, spell := range spellings {
		free := map[string][]int{}
		for i, name := range theirs {
			if !taken[i] {
				free[spell(name)] = append(free[spell(name)], i)
			}
		}
		for i, name := range ours {
			if left := free[spell(name)]; places[i] < 0 && len(left) > 0 {
				places[i], taken[left[0]], free[spell(name)] = left[0], true, left[1:]
			}
		}
	}
	return places, taken
}
