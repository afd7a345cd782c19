package join

import (
	"slices"

	"github.com/xsort/xsort/internal/row"
)

// asFields spells a selection as the sink needs it where the join turns a table into JSON. The sink then takes
// names for fields, which match only exactly and may be absent, so a column must be found here, by the rules of tables.
func (s *shape) asFields(written row.Selection, c condition) (_ row.Selection, err error) {
	if s.json == nil || s.rows.isJSON() {
		return written, nil
	}
	resolver, ofRows := row.NewResolver(s.schema.Columns, row.NameOrNumber), fieldsOfRows(written, c, s.lookup)
	respell := func(name *string) {
		column, failure := resolver.Find(*name)
		switch {
		case failure == nil:
			*name = s.schema.Columns[column].Name
		case s.lookup.isJSON() && !slices.Contains(ofRows, *name): // a path into the lookup's objects
		case err == nil:
			err = failure
		}
	}
	fields := row.Selection{Keep: slices.Clone(written.Keep), Drop: slices.Clone(written.Drop), SplitBy: slices.Clone(written.SplitBy)}
	for i := range fields.Keep {
		respell(&fields.Keep[i].Column)
	}
	for i := range fields.Drop {
		respell(&fields.Drop[i])
	}
	for i := range fields.SplitBy {
		respell(&fields.SplitBy[i])
	}
	return fields, err
}
