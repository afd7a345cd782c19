package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// columnMemory is the heap that a table keeps for each column.
const columnMemory = 120

// A table is the one schema that the rows of all inputs are fitted to.
type table struct {
	settings *settings
	lead     *input // gave the schema
	schema   text.Schema
	resolver *row.Resolver // nil until the table is described
	types    []*typed.Type // of typed rows
	recasts  bool          // those of some Parquet input get others
	matcher  func() *text.HeaderMatcher

	ofComputed []row.Column // what the options declare of computed columns
	computed   []string     // their names

	fromPath []row.Column // that the files lack, and their folders give

	order  []rawfile.SortKey // that the lead records, if it is the only input
	relied bool              // the job counts on it
}

func (t *table) described() bool { return t.resolver != nil }

// memory returns the heap of the schema. The output has its own copy of the header.
func (t *table) memory() int64 {
	return int64(columnMemory*len(t.schema.Columns) + 2*(len(t.schema.Header)+len(t.schema.Preamble)))
}

// schemaWithoutRows returns the schema of an input that is empty, or holds no text.
func (i *input) schemaWithoutRows() (text.Schema, error) {
	switch h := i.header; {
	case h == nil:
		return i.reader.layout.schema, nil
	case h.Text == nil:
		return text.Schema{Schema: row.Schema{Columns: h.Columns, Order: h.Order, Unique: h.Unique}}, nil
	}
	return text.SchemaOf(*i.header)
}

// storedMark returns the decimal mark that an input of states records, or 0.
func (i *input) storedMark() byte {
	if !i.opaque() || i.header.Text == nil {
		return 0
	}
	stored, _ := text.SchemaOf(*i.header) // reading it reports a fault
	return stored.Numbers.Mark
}

func (i *input) storesPoint() bool { return i.storedMark() == '.' }

// describe makes the lead's schema the table's, with what the options and the other inputs add to it.
func (t *table) describe(schema text.Schema, inputs inputList) error {
	s, d := t.settings, schema.Dialect
	if s.LineOrder && d.Format != text.Lines {
		return errLineOrder
	}
	isRagged := func(i *input) bool { return i.header != nil && i.header.Text != nil && i.header.Text.Ragged }
	schema.Ragged = schema.Ragged || s.Ragged && d.Format == text.Delimited || slices.ContainsFunc(inputs, isRagged)
	if d.Format != text.Lines {
		schema.Nulls = row.Nulls(schema.Nulls).With(s.nulls)
	}
	// Stored states have shown a decimal point, as their rows would have. A comma is assumed anyway.
	if schema.Numbers.Mark == 0 && d.Sep == ';' && slices.ContainsFunc(inputs, (*input).storesPoint) {
		schema.Numbers.Mark = '.'
	}
	schema.Numbers.Mark = cmp.Or(s.numbers.Mark, schema.Numbers.Mark)
	schema.Numbers.Thousands = cmp.Or(s.numbers.Thousands, schema.Numbers.Thousands)
	schema.Numbers.Accounting = schema.Numbers.Accounting || s.numbers.Accounting
	schema.Order, schema.Unique, schema.Dialect.Comment = nil, false, ""
	schema.Columns = t.withMembers(schema)
	if len(s.declared) > 0 {
		var err error
		if schema.Columns, err = t.declare(schema, inputs); err != nil {
			return err
		}
	}
	if err := t.describeTypes(&schema, inputs); err != nil {
		return err
	}
	t.schema, t.resolver, t.matcher = schema, schema.Resolver(), lazyMatcher(d, schema.Names)
	return nil
}

// declare returns the columns of a schema with the types and null tokens that the options give them.
func (t *table) declare(schema text.Schema, inputs inputList) ([]row.Column, error) {
	columns, resolver := slices.Clone(schema.Columns), schema.Resolver()
	added := map[string]int{} // fields of objects
	for _, declared := range t.settings.declared {
		i, err := resolver.Find(declared.Name)
		if t.isFromPath(declared.Name) && (err != nil || schema.Dialect.Format == text.JSONLines) {
			continue
		}
		if t.declaresComputed(declared.Name, err == nil && schema.Dialect.Format != text.JSONLines) {
			t.ofComputed = append(t.ofComputed, declared)
			continue
		}
		if err != nil {
			return nil, err
		}
		if i == row.Unlisted {
			if _, found := added[declared.Name]; !found {
				added[declared.Name] = len(columns)
				columns = append(columns, row.Column{Name: declared.Name})
			}
			i = added[declared.Name]
		}
		columns[i].Nulls = row.Nulls(columns[i].Nulls).With(declared.Nulls)
		if declared.Type != "" && columns[i].Storage != "" && !inputs.storedAlike(columns[i]) {
			columns[i].Type = "" // the lead's type need not hold the values of the others
		}
		if err := declareType(&columns[i], declared, schema.Dialect.Format == text.Typed); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// fitKnown fits what was opened before the table was described, and checks the headers of raw files.
func (t *table) fitKnown(inputs inputList) error {
	var checked *rawfile.Header
	for _, i := range inputs {
		var err error
		switch {
		case i.parquet != nil:
			err = t.fitParquet(i)
		case i.reader != nil && i.reader.layout.empty:
			i.reader.layout.schema = t.schema
		case i.reader != nil:
			err = t.fit(i.reader.layout)
		case i.header != nil && i.header != checked:
			checked = i.header
			_, err = t.rawLayout(i.header)
		}
		if err != nil {
			return i.where().Wrap(err)
		}
	}
	return nil
}

// checkColumns refuses a header that does not have the table's columns.
func (t *table) checkColumns(other text.Schema) error {
	_, err := t.matchColumns(other)
	return err
}

// fit checks a layout against the table, and works out how its rows must be converted.
func (t *table) fit(l *layout) (err error) {
	from, to := l.schema.Dialect, t.schema.Dialect
	switch {
	case l.opaque:
		return nil
	case from.Format != to.Format, from.Format == text.Lines && from.End() != to.End():
		return fmt.Errorf("it holds %s, and %s holds %s; give inputs of one format, which rawcat --to can make",
			describeFormat(from), t.lead.where(), describeFormat(to))
	case from.Format == text.Typed:
		if err := t.fitTyped(l); err != nil {
			return err
		}
		if !l.parquet && slices.Contains(l.columns, row.Unlisted) {
			return errors.New("it is a raw file of typed rows that lacks some columns; save it as Parquet with rawcat -o FILE.parquet, and give that")
		}
	case from.Format == text.Delimited:
		if l.columns, err = t.matchColumns(l.schema); err != nil {
			return err
		}
		l.converted = l.columns != nil || !from.FieldsAlike(to) || from.Padded != to.Padded
		if l.converted && l.matcher == nil && l.schema.Header != nil {
			l.matcher = lazyMatcher(from, l.schema.Names)
		}
		if !l.converted && l.header == nil && l.schema.Header != nil { // readers keep the layouts of several inputs at once
			l.schema.Columns, l.schema.Header = t.schema.Columns, t.schema.Header
		}
	}
	if l.header != nil {
		return t.checkMeaning(l)
	}
	return nil
}

func describeFormat(d text.Dialect) string {
	if d.Format == text.Lines && d.End() == "\x00" {
		return "NUL-terminated lines"
	}
	return [...]string{text.Lines: "lines", text.Delimited: "delimited text", text.JSONLines: "JSON Lines", text.Typed: "Parquet's typed rows"}[d.Format]
}

// matchColumns returns where another input has each of the table's columns, or nil if the order is the same.
func (t *table) matchColumns(other text.Schema) ([]int, error) {
	sameName := func(a, b row.Column) bool { return a.Name == b.Name }
	switch {
	case (other.Header == nil) != (t.schema.Header == nil):
		return nil, fmt.Errorf("only one of it and %s has a header; give inputs that agree", t.lead.where())
	case slices.EqualFunc(t.schema.Columns, other.Columns, sameName), other.Header == nil: // without names, each row's width is all there is to check
		return nil, nil
	}
	ours, theirs := t.schema.Names(), other.Names()
	places, taken := pairNames(ours, theirs, true)
	remedy := t.settings.flag("union") + " takes the columns of all inputs, with nulls where one lacks them"
	if t.settings.Union && !slices.Contains(taken, false) && slices.Contains(places, -1) {
		for i := range places {
			if places[i] == row.Unlisted && other.Dialect.Format == text.Delimited {
				places[i] = len(theirs) // a field past the end of a row is null
			}
		}
		return places, nil
	} else if t.settings.Union {
		remedy = "the input has other columns further on than at its start; give its parts as separate inputs"
	}
	if i := slices.Index(places, -1); i >= 0 {
		return nil, fmt.Errorf("it lacks the column %s of %s, and has %s; %s", row.Quote(ours[i]), t.lead.where(), row.ListNames(theirs), remedy)
	}
	if i := slices.Index(taken, false); i >= 0 {
		return nil, fmt.Errorf("it has a column %s that %s lacks; %s", row.Quote(theirs[i]), t.lead.where(), remedy)
	}
	if slices.IsSorted(places) {
		return nil, nil
	}
	return places, nil
}
