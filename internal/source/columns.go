package source

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/suggest"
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
	i, err := FindColumn(in.schema, name)
	if err != nil {
		return 0, in.lead.where().wrap(err)
	}
	return i, nil
}

// FindColumn is Input.Column for any schema.
func FindColumn(schema text.Schema, name string) (int, error) {
	columns := schema.Columns
	switch schema.Dialect.Format {
	case text.Lines:
		return 0, fmt.Errorf("no column %s: the input is lines, which have none", quote(name))
	case text.JSONLines:
		return slices.IndexFunc(columns, func(c text.Column) bool { return c.Name == name }), nil
	}
	for _, matches := range []func(string) bool{func(other string) bool { return other == name }, sameName(name)} {
		found := -1
		for i, column := range columns {
			if !matches(column.Name) {
				continue
			}
			if found >= 0 {
				return 0, fmt.Errorf("columns %d and %d are both called %s; give its number", found+1, i+1, quote(name))
			}
			found = i
		}
		if found >= 0 {
			return found, nil
		}
	}
	if n, isNumber := columnNumber(name); isNumber && n >= 1 && n <= len(columns) {
		return n - 1, nil
	}
	return 0, unknownColumn(schema, name)
}

func unknownColumn(schema text.Schema, name string) error {
	names := schema.Names()
	if schema.Header == nil {
		return fmt.Errorf("no column %s; the input has no header, and %s: give a number from 1",
			quote(name), job.Plural(int64(len(names)), "column"))
	}
	hint := didYouMean(name, names)
	if len(names) == 1 {
		return fmt.Errorf("no column %s; %sthe only column is %s, unless -t names another separator", quote(name), hint, quote(names[0]))
	}
	return fmt.Errorf("no column %s; %sthe columns are %s", quote(name), hint, listNames(names))
}

func didYouMean(name string, names []string) string {
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("did you mean %s? ", quote(nearest))
	}
	return ""
}

func listNames(names []string) string {
	const most = 40
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		if name == "" || name != escape.String(name) || strings.Contains(name, ",") || len(name) > 60 {
			name = quote(name)
		}
		shown = append(shown, name)
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

func columnNumber(name string) (n int, ok bool) {
	number, err := strconv.ParseUint(name, 10, 31)
	return int(number), err == nil
}

func looseName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func sameName(name string) func(string) bool {
	name = looseName(name)
	return func(other string) bool { return looseName(other) == name }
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
		schema.Nulls = addTokens(schema.Nulls, in.nulls)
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
	for _, declared := range in.declared {
		i, err := FindColumn(schema, declared.Name)
		if err != nil && in.options.OptionalColumns {
			in.unused = append(in.unused, declared.Name)
			continue
		} else if err != nil {
			return err
		}
		if i < 0 {
			i, schema.Columns = len(schema.Columns), append(schema.Columns, text.Column{Name: declared.Name})
		}
		column := &schema.Columns[i]
		if column.Nulls = addTokens(column.Nulls, declared.Nulls); declared.Type != "" {
			column.Type = declared.Type
		}
	}
	schema.Order, schema.Unique, schema.Dialect.Comment = nil, false, ""
	in.schema, in.described = schema, true
	in.matcher = sync.OnceValue(func() *text.HeaderMatcher { return text.NewHeaderMatcher(schema.Dialect, schema.Names()) })
	return nil
}

// UnusedDeclarations returns the columns that Options.OptionalColumns has let be absent.
func (in *Input) UnusedDeclarations() []string { return in.unused }

func addTokens(tokens, more []string) []string {
	if len(more) == 0 {
		return tokens
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(tokens, more))))
}

// fit checks the feed's layout against the Input's schema, once there is one, and works out the way to it.
func (f *feed) fit() error {
	if !f.in.described {
		return nil
	}
	if err := f.in.fit(f.layout); err != nil {
		return f.input.where().wrap(err)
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
	for _, spell := range []func(string) string{func(name string) string { return name }, looseName} {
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
		return nil, fmt.Errorf("it lacks the column %s of %s, and has %s; %s", quote(ours[i]), in.lead.where(), listNames(theirs), remedy)
	}
	if i := slices.Index(taken, false); i >= 0 {
		return nil, fmt.Errorf("it has a column %s that %s lacks; %s", quote(theirs[i]), in.lead.where(), remedy)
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
	for i, column := range in.schema.Columns {
		var theirs, given []string
		place := l.place(i)
		if l.schema.Dialect.Format == text.JSONLines {
			place, _ = FindColumn(l.schema, column.Name)
		}
		if place >= 0 && place < len(l.schema.Columns) {
			theirs = l.schema.Columns[place].Nulls
		}
		if err != nil || len(theirs)+len(column.Nulls) == 0 {
			continue
		}
		for _, declared := range in.declared {
			if found, err := FindColumn(in.schema, declared.Name); err == nil && found == i {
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
			return fmt.Errorf("it was written with the null token %s, and %s was not; give that to %s", quote(token), in.lead.where(), in.flag("null"))
		case !slices.Contains(theirs, token) && !slices.Contains(given, token):
			return fmt.Errorf("it was written without the null token %s, which %s has; give that to %s if it holds for both", quote(token), in.lead.where(), in.flag("null"))
		}
	}
	return nil
}
