package diff

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// A null token of one side may be a value on the other. So the result has only the tokens of both, and the rest
// become real nulls. A snapshot that stays as it is written keeps its own, and refuses a value that spells one.

// sharedNulls returns the result's tokens in every column.
func (r *result) sharedNulls() row.Nulls {
	if r.keepsTokens {
		return r.base.schema.Nulls
	}
	return common(r.base.schema.Nulls, r.other.schema.Nulls)
}

// ownNulls returns a column's further tokens in the result.
func (r *result) ownNulls(c int) row.Nulls {
	var tokens row.Nulls
	switch {
	case r.base.places[c] == absent:
		tokens = common(r.other.described(c).Nulls, r.other.nulls[c])
	case r.keepsTokens && r.base.places[c] >= 0, r.other.places[c] == absent, r.isNestedField(c):
		tokens = slices.Clone(r.base.nulls[c])
	default:
		tokens = common(r.base.nulls[c], r.other.nulls[c])
	}
	return slices.DeleteFunc(tokens, func(token string) bool { return slices.Contains(r.schema.Nulls, token) })
}

func common(a, b row.Nulls) (both row.Nulls) {
	for _, token := range a {
		if slices.Contains(b, token) {
			both = append(both, token)
		}
	}
	return both
}

func within(a, b row.Nulls) bool { return len(common(a, b)) == len(a) }

// losesTokens reports whether a side has tokens that the result lacks.
func (r *result) losesTokens(s *side) bool {
	return !s.is(text.Lines) && (!within(s.schema.Nulls, r.schema.Nulls) ||
		slices.ContainsFunc(r.shown, func(c int) bool { return !within(s.nulls[c], r.nulls[c]) }))
}

// gainsTokens reports whether the result has tokens that are values on the other side.
func (r *result) gainsTokens() bool {
	s := r.other
	return !within(r.schema.Nulls, s.schema.Nulls) || !s.is(text.Lines) &&
		slices.ContainsFunc(r.shown, func(c int) bool { return s.places[c] != absent && !within(r.nulls[c], s.nulls[c]) })
}

// checkTokens refuses a value of the other side that would be null in the result.
func (r *result) checkTokens(cells *cellReader) error {
	refuse := func(name string, value []byte) error {
		return rowFault{columnError(name, fmt.Errorf("%s is a value here, and null in %s; if it is null here too, say so with %s, or else write another format, as with --to raw",
			row.Quote(string(value)), r.base.name, r.other.flag("null")))}
	}
	for _, c := range r.shown {
		if value := cells.values[c]; value != nil && r.nulls[c].Has(value) {
			return refuse(r.columns[c].name, value)
		}
	}
	for _, e := range cells.extras {
		if e.value != nil && row.Nulls(r.schema.Nulls).Has(e.value) {
			return refuse(string(e.name), e.value)
		}
	}
	return nil
}
