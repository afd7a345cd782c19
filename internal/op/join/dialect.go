package join

import (
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
)

// readsValues reports whether the output applies the null tokens and the number format of its schema, or records them.
func readsValues(output sink.Options) bool {
	return output.To == format.CSV || output.Format() == format.JSONL || output.Format().Binary()
}

// chooseDialect settles the dialect of joined rows, and whether ROWS is converted to it. The sink reads a whole row
// by one schema. Where that of ROWS would misread the lookup's values, each side is converted by its own first.
func (s *shape) chooseDialect(full bool, output sink.Options) {
	rows, lookup, target := s.rows, s.lookup, output.Format()
	from, p := rows.schema.Dialect, &s.keeping
	*p = text.Projection{To: output.Dialect(from), SureOfMark: output.SureOfMark || output.Parquet() && (rows.isAuto() || lookup.isAuto())}
	if rows.isJSON() { // it has no fixed columns, so the sink finds out whether they fit another format
		return
	}
	delimited := from.Format == text.Delimited
	numbersDiffer := delimited && !rows.schema.Numbers.Equal(lookup.writtenNumbers())
	nullsDiffer := full && readsValues(output) && s.keyNullsDiffer()
	differ := numbersDiffer || nullsDiffer
	respellsRows, respellsLookup := rows.isRespelled(p.SureOfMark), lookup.isRespelled(p.SureOfMark)
	switch {
	case lookup.hasTypedRows() && (target == format.Parquet || target == format.Raw), target == format.Parquet && differ:
		p.To = text.TypedRows()
		p.Strict = respellsRows && (target == format.Raw || rows.isAuto())
	case lookup.isJSON() && (target == format.JSONL || target == format.Msgpack) && from.Format != text.Lines,
		target == format.Msgpack && delimited && differ:
		p.To = text.JSONL()
	case output.To == format.CSV:
		p.Strict = delimited && differ
	case target == format.Raw && delimited && (nullsDiffer || numbersDiffer && (respellsRows || respellsLookup)):
		p.Strict = true
		if respellsRows || !from.Quoted || from.Rare() { // else a semicolon still tells of a decimal comma
			p.To = text.CSV()
		}
	}
	s.converts = p.Strict || p.To != from || nullsDiffer
}

// keyNullsDiffer reports whether a key of ROWS has a null token that is a value in the lookup.
func (s *shape) keyNullsDiffer() bool {
	for part, place := range s.rows.places {
		theirs := s.lookup.schema.NullsOf(s.lookup.places[part])
		if slices.ContainsFunc(s.rows.schema.NullsOf(place), func(token string) bool { return !slices.Contains(theirs, token) }) {
			return true
		}
	}
	return false
}

// writtenNumbers returns how the side's rows spell numbers. JSON has its own way, whatever the options say.
func (s *side) writtenNumbers() decimal.Format {
	if s.isJSON() {
		return decimal.Format{}
	}
	return s.schema.Numbers
}

// isRespelled reports whether strict CSV rewrites the side's numbers.
func (s *side) isRespelled(sureOfMark bool) bool {
	n := s.writtenNumbers()
	return n.Thousands != 0 || n.Accounting || n.Mark == ',' && (sureOfMark || slices.ContainsFunc(s.schema.Columns, isNumeric))
}

func isNumeric(c row.Column) bool { return key.Spec{}.WithDefault(c.Type).Type == key.TypeNum }

// isAuto reports whether --types auto is to find the types of the side's columns.
func (s *side) isAuto() bool {
	return slices.ContainsFunc(s.schema.Columns, func(c row.Column) bool { return c.Storage == "auto" })
}

// settleWords makes text of the automatic columns that have words, since their numbers are not respelled.
func (s *side) settleWords() {
	s.schema.Columns = slices.Clone(s.schema.Columns)
	for i, c := range s.schema.Columns {
		if c.HasWords && c.Storage == "auto" {
			s.schema.Columns[i].Storage = "text"
		}
	}
}

// takesPlainNumbers reports whether the lookup's numbers are respelled on their way into joined rows.
func (s *shape) takesPlainNumbers(output sink.Options) (bool, error) {
	lookup, to := s.lookup, s.dialect().Format
	numbers, respelled := lookup.schema.Numbers, lookup.isRespelled(s.keeping.SureOfMark)
	switch {
	case to == text.Delimited || to == text.Lines:
		return s.keeping.Strict, nil
	case lookup.isJSON(): // only its strings are in the format of the options
		return !numbers.Equal(decimal.Format{}), nil
	case !output.Raw():
		return respelled && to == text.Typed && lookup.isAuto(), nil
	case numbers.Equal(s.left.Numbers):
		return false, nil
	case !s.left.Numbers.Equal(decimal.Format{}) && !lookup.hasTypedRows():
		return false, errors.New("the inputs write numbers differently, and a raw file of JSON rows records one way; use --to jsonl")
	}
	return respelled, nil
}

// dropHidden keeps the fields of structs that are columns only for a key out of JSON, where the sink cannot tell them.
func (s *shape) dropHidden() {
	columns := s.rows.schema.Columns
	if !slices.ContainsFunc(columns, func(c row.Column) bool { return c.Hidden }) {
		return
	}
	for place, c := range columns {
		if !c.Hidden {
			s.keeping.Columns = append(s.keeping.Columns, place)
		}
	}
	for i, place := range s.keyPlaces {
		if s.keyPlaces[i] = slices.Index(s.keeping.Columns, place); s.keyPlaces[i] < 0 {
			s.keyPlaces[i] = row.Unlisted
		}
	}
}
