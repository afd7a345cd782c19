package source

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A layout says how the rows of one input, or of one segment of a raw file, are written.
type layout struct {
	schema   text.Schema
	header   *rawfile.Header // of a raw segment
	opaque   bool            // the rows are not text
	empty    bool            // there is no row to learn the columns from
	replaced []string        // the names in a header that --names has replaced

	converted bool  // the rows have to be rewritten to fit the Input's schema
	columns   []int // where they have each of its columns; nil if in the same order
}

// Column returns the index in Schema().Columns of a column given by name or number. JSON Lines may
// have any field: for one that is not among its known columns the index is -1.
func (in *Input) Column(name string) (int, error) {
	i, err := in.resolver.Find(name)
	if err != nil {
		return 0, in.lead.where().Wrap(err)
	}
	return i, nil
}

// Resolver finds the columns of the schema. Its errors lack the name of the input, which Column adds.
func (in *Input) Resolver() *row.Resolver { return in.resolver }

func sameName(name string) func(string) bool {
	name = row.FoldName(name)
	return func(other string) bool { return row.FoldName(other) == name }
}

// describe makes the first input's schema the Input's, with what the options add to it.
func (in *Input) describe(schema text.Schema) error {
	if in.options.LineOrder && schema.Dialect.Format != text.Lines {
		return errLineOrder
	}
	schema.Columns = slices.Clone(schema.Columns)
	schema.Ragged = schema.Ragged || in.options.Ragged && schema.Dialect.Format == text.Delimited
	for _, i := range in.inputs {
		schema.Ragged = schema.Ragged || i.header != nil && i.header.Text != nil && i.header.Text.Ragged
	}
	if schema.Dialect.Format != text.Lines {
		schema.Nulls = row.Nulls(schema.Nulls).With(in.nulls)
	}
	// Stored states have shown a decimal point, as their rows would have. A comma is assumed anyway.
	if schema.Numbers.Mark == 0 && schema.Dialect.Sep == ';' && slices.ContainsFunc(in.inputs, (*input).storesPoint) {
		schema.Numbers.Mark = '.'
	}
	if in.numbers.Mark != 0 {
		schema.Numbers.Mark = in.numbers.Mark
	}
	if in.numbers.Thousands != 0 {
		schema.Numbers.Thousands = in.numbers.Thousands
	}
	resolver := schema.Resolver()
	if schema.Dialect.Format == text.JSONLines {
		listed := map[string]bool{}
		for _, declared := range in.declared {
			if i, _ := resolver.Find(declared.Name); i == row.Unlisted && !listed[declared.Name] {
				schema.Columns, listed[declared.Name] = append(schema.Columns, text.Column{Name: declared.Name}), true
			}
		}
		resolver = schema.Resolver()
	}
	for _, declared := range in.declared {
		i, err := resolver.Find(declared.Name)
		if err != nil && in.options.OptionalColumns {
			in.unused = append(in.unused, declared.Name)
			continue
		} else if err != nil {
			return err
		}
		column := &schema.Columns[i]
		if column.Nulls = row.Nulls(column.Nulls).With(declared.Nulls); declared.Type != "" {
			column.Type = declared.Type
		}
	}
	schema.Order, schema.Unique, schema.Dialect.Comment = nil, false, ""
	in.schema, in.resolver, in.described = schema, resolver, true
	in.matcher = sync.OnceValue(func() *text.HeaderMatcher { return text.NewHeaderMatcher(schema.Dialect, schema.Names()) })
	return nil
}

// UnusedDeclarations returns the columns that Options.OptionalColumns has let be absent.
func (in *Input) UnusedDeclarations() []string { return in.unused }

// fit checks the feed's layout against the Input's schema, once there is one, and works out the way to it.
func (f *feed) fit() error {
	if !f.in.described {
		return nil
	}
	if err := f.in.fit(f.layout); err != nil {
		return f.input.where().Wrap(err)
	}
	return nil
}

func (in *Input) fit(l *layout) (err error) {
	from, to := l.schema.Dialect, in.schema.Dialect
	switch {
	case l.opaque:
		return nil
	case from.Format != to.Format, from.Format == text.Lines && from.End() != to.End():
		return fmt.Errorf("it holds %s, and %s holds %s; give inputs of one format, which rawcat --to can make",
			describeFormat(from), in.lead.where(), describeFormat(to))
	case from.Format == text.Delimited:
		if l.columns, err = in.matchColumns(l.schema); err != nil {
			return err
		}
		l.converted = l.columns != nil || from.Sep != to.Sep || from.Quoted != to.Quoted || from.Padded != to.Padded
	}
	if l.header != nil {
		return in.checkMeaning(l)
	}
	return nil
}

func describeFormat(d text.Dialect) string {
	if d.Format == text.Lines && d.End() == "\x00" {
		return "NUL-terminated lines"
	}
	return [...]string{text.Lines: "lines", text.Delimited: "delimited text", text.JSONLines: "JSON Lines"}[d.Format]
}

// matchColumns returns where another input has each of the Input's columns, or nil if the order is the same.
func (in *Input) matchColumns(other text.Schema) ([]int, error) {
	ours, theirs := in.schema.Names(), other.Names()
	switch {
	case (other.Header == nil) != (in.schema.Header == nil):
		return nil, fmt.Errorf("only one of it and %s has a header; give inputs that agree", in.lead.where())
	case slices.Equal(ours, theirs), other.Header == nil: // without names, each row's width is all there is to check
		return nil, nil
	}
	places, taken := slices.Repeat([]int{-1}, len(ours)), make([]bool, len(theirs))
	for _, spell := range []func(string) string{func(name string) string { return name }, row.FoldName} {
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
	const remedy = "give inputs with the same columns, which rawcat --select can pick"
	if i := slices.Index(places, -1); i >= 0 {
		return nil, fmt.Errorf("it lacks the column %s of %s, and has %s; %s", row.Quote(ours[i]), in.lead.where(), row.ListNames(theirs), remedy)
	}
	if i := slices.Index(taken, false); i >= 0 {
		return nil, fmt.Errorf("it has a column %s that %s lacks; %s", row.Quote(theirs[i]), in.lead.where(), remedy)
	}
	if slices.IsSorted(places) {
		return nil, nil
	}
	return places, nil
}

// place returns where the layout has a column of the Input's schema.
func (l *layout) place(column int) int {
	if l.columns == nil {
		return column
	}
	return l.columns[column]
}

// checkMeaning refuses a raw segment whose values would change their meaning under the Input's schema.
func (in *Input) checkMeaning(l *layout) error {
	err := in.checkNulls(l.schema.Nulls, in.schema.Nulls, in.nulls)
	resolver := l.schema.Resolver()
	for i, column := range in.schema.Columns {
		var theirs, given []string
		place := l.place(i)
		if l.schema.Dialect.Format == text.JSONLines {
			place, _ = resolver.Find(column.Name)
		}
		if place >= 0 && place < len(l.schema.Columns) {
			theirs = l.schema.Columns[place].Nulls
		}
		if err != nil || len(theirs)+len(column.Nulls) == 0 {
			continue
		}
		for _, declared := range in.declared {
			if found, err := in.resolver.Find(declared.Name); err == nil && found == i {
				given = append(given, declared.Nulls...)
			}
		}
		err = in.checkNulls(slices.Concat(l.schema.Nulls, theirs), slices.Concat(in.schema.Nulls, column.Nulls), slices.Concat(in.nulls, given))
	}
	mark := l.schema.Numbers.Mark
	if err == nil && in.numbers.Mark == 0 && mark != 0 && in.schema.Numbers.Mark != 0 && mark != in.schema.Numbers.Mark {
		return errors.New("it was written with another decimal mark than " + in.lead.where().String() + "; say which holds with --decimal-comma or --decimal-point")
	}
	return err
}

// checkNulls refuses a null token that only a raw segment has, or only the Input, unless the options give it to all.
func (in *Input) checkNulls(theirs, ours, given []string) error {
	for _, token := range slices.Concat(theirs, ours) {
		switch {
		case !slices.Contains(ours, token):
			return fmt.Errorf("it was written with the null token %s, and %s was not; give that to %s", row.Quote(token), in.lead.where(), in.flag("null"))
		case !slices.Contains(theirs, token) && !slices.Contains(given, token):
			return fmt.Errorf("it was written without the null token %s, which %s has; give that to %s if it holds for both", row.Quote(token), in.lead.where(), in.flag("null"))
		}
	}
	return nil
}
