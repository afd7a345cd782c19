package join

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
)

// A shape is the form of a joined row: a row of ROWS, with the text of a lookup row put in before its end.
// That text is a fragment of a row, projected once into the output's dialect.
type shape struct {
	rows, lookup *side
	left         text.Schema // of ROWS, as the output has them
	schema       text.Schema // of the output
	converts     bool        // the rows of ROWS are rewritten
	frame        int         // the most that separators, and in JSON names and nulls, add to the values of ROWS

	keeping  text.Projection // makes the part of ROWS, if it converts
	taking   text.Projection // makes the text
	verbatim bool            // it copies fields, none twice, so a record is no longer than its row with its key
	nullText []byte          // for a row with no match
	json     *jsonNames      // if the output is JSON

	// For a lookup row that no row took.
	keyWriter *text.RowWriter
	keyPlaces []int // of each key in left.Columns
	fullKeys  []fullKey
}

func newShape(c condition, rows, lookup *side, options Options) (*shape, error) {
	s, output := &shape{rows: rows, lookup: lookup, left: rows.schema}, options.Output
	if err := s.shapeRows(c.Full, options); err != nil {
		return nil, err
	}
	plain, err := s.takesPlainNumbers(output)
	if err != nil {
		return nil, err
	}
	s.taking = text.Projection{To: s.dialect(), Fragment: true, Strict: plain, SureOfMark: s.keeping.SureOfMark}
	if c.Full {
		if err := s.placeKeys(output); err != nil {
			return nil, err
		}
	}
	original, err := s.chooseColumns(c.take)
	if err != nil {
		return nil, err
	}
	s.nameColumns(original)
	projector, err := text.NewProjector(lookup.schema, s.taking)
	if err != nil {
		return nil, err
	}
	s.nullText = projector.AppendNulls(nil)
	if err = s.describe(projector.Schema()); err != nil {
		return nil, err
	}
	if s.dialect().Format == text.JSONLines {
		s.json, err = newJSONNames(s, original, len(c.take) == 0 && lookup.isJSON())
	}
	return s, err
}

// shapeRows settles the part that ROWS has in a joined row.
func (s *shape) shapeRows(full bool, options Options) error {
	output := options.Output
	s.chooseDialect(full, output)
	if s.keeping.To.Format == text.Typed {
		s.rows.settleWords()
		s.lookup.settleWords()
	}
	if full {
		s.keyPlaces = slices.Clone(s.rows.places)
	}
	switch {
	case !s.rows.hasTypedRows():
	case s.keeping.To.Format == text.JSONLines && len(output.Columns.Keep) == 0:
		s.dropHidden()
	case s.keeping.To.Format == text.Typed && full:
		s.widenKeys(output.Parquet() || output.Raw(), options.Rows.Options.Types)
	}
	if !s.converts {
		return nil
	}
	projector, err := text.NewProjector(s.rows.schema, s.keeping)
	if err != nil {
		return err
	}
	s.left = projector.Schema()
	if s.keeping.Strict || s.dialect().Format != text.Delimited { // the null tokens have been applied
		s.left.Nulls, s.left.Columns = nil, slices.Clone(s.left.Columns)
		for i := range s.left.Columns {
			s.left.Columns[i].Nulls = nil
		}
	}
	return nil
}

func (s *shape) dialect() text.Dialect { return s.left.Dialect }

// isPlain reports whether a joined row is just the row without its line end, the text, and a line end.
func (s *shape) isPlain() bool { return !s.converts && s.json == nil && !s.left.Ragged }

// placeKeys finds the key columns, and adds those that the first rows of JSON Lines lack.
func (s *shape) placeKeys(output sink.Options) error {
	for i, place := range s.keyPlaces {
		if place == row.Unlisted {
			s.keyPlaces[i] = len(s.left.Columns)
			s.left.Columns = append(slices.Clip(s.left.Columns), text.Column{Name: s.rows.keys[i].Column})
		}
		k, err := s.newFullKey(i)
		if err != nil {
			return err
		}
		if readsValues(output) && !output.Passes(s.dialect()) {
			k.nulls = s.left.NullsOf(s.keyPlaces[i])
		}
		s.fullKeys = append(s.fullKeys, k)
	}
	s.keyWriter = text.NewRowWriter(text.Schema{Dialect: s.dialect(), Schema: row.Schema{Columns: s.left.Columns}})
	return nil
}

// chooseColumns takes those that are named, or else all but the keys. It returns their names in the lookup.
func (s *shape) chooseColumns(named []string) (names []string, err error) {
	lookup, to := s.lookup.schema, s.dialect()
	if s.lookup.isJSON() && len(named) > 0 {
		s.taking.Paths = named
		return named, nil
	}
	places := []int{} // nil would keep all
	for _, name := range named {
		place, err := s.lookup.in.Column(name)
		if err != nil {
			return nil, err
		}
		places = append(places, place)
	}
	for place := range lookup.Columns {
		if len(named) == 0 && !slices.Contains(s.lookup.places, place) {
			places = append(places, place)
		}
	}
	for _, place := range places {
		names = append(names, lookup.Columns[place].Name)
	}
	s.taking.Columns = places
	if s.keyPlaces != nil { // a record then has the keys' values too
		places = slices.Concat(places, s.lookup.places)
	}
	from := lookup.Dialect
	s.verbatim = from.Format == text.Delimited && to.Format == text.Delimited && from.FieldsAlike(to) &&
		!s.taking.Strict && !hasRepeats(places)
	return names, nil
}

func hasRepeats(list []int) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(list)))) < len(list)
}

// nameColumns gives _2 to each taken column whose name the output has already. Without a header, names are numbers.
func (s *shape) nameColumns(original []string) {
	width := len(s.left.Columns)
	s.taking.Names = text.DistinctNames(slices.Concat(s.left.Names(), original))[width:]
	if s.dialect().Format == text.Delimited && s.left.Header == nil {
		for i := range s.taking.Names {
			s.taking.Names[i] = strconv.Itoa(width + i + 1)
		}
	}
}

// describe works out the output's schema. Each input's null tokens hold only for its own columns.
func (s *shape) describe(taken text.Schema) error {
	d := s.dialect()
	delimited := d.Format == text.Delimited
	columns := slices.Concat(s.left.Columns, taken.Columns)
	ofRows, ofLookup := columns[:len(s.left.Columns)], columns[len(s.left.Columns):]
	for i, column := range ofRows {
		ofRows[i].Nulls = s.left.NullsOf(i)
		s.frame += len(", ") + len(d.SepTail)
		if !delimited {
			s.frame += len(column.Name) + len(`"":null`)
		}
	}
	for part, place := range s.keyPlaces {
		if delimited && !s.keyFits(part, ofRows[place].Type) {
			ofRows[place].Type, ofRows[place].Storage = "", ""
		}
	}
	for i, column := range ofLookup {
		ofLookup[i].Nulls = taken.NullsOf(i)
		if delimited && isNumeric(column) && !s.keeping.Strict && !s.lookup.schema.Numbers.Equal(s.left.Numbers) {
			ofLookup[i].Type, ofLookup[i].Storage = "", "" // a table has one decimal mark
		}
	}
	s.schema = s.left
	s.schema.Nulls, s.schema.Origin, s.schema.Columns = nil, nil, columns
	if s.left.Header != nil {
		names, err := d.Sealed(d.Body(s.left.Header))
		if err != nil {
			return fmt.Errorf("the column name %w", err)
		}
		s.schema.Header = slices.Concat(names, taken.Header, []byte(d.End()))
	}
	return nil
}

// keyFits reports whether a lookup key, which --full puts in a column of ROWS, is sure to have that column's type.
func (s *shape) keyFits(part int, declared string) bool {
	want, got := key.Spec{}.WithDefault(declared), s.lookup.valueSpec(part)
	return !want.Type.Parses() || got.Type == want.Type && s.rows.valueSpec(part).DateFormat == want.DateFormat
}
