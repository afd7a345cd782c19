package diff

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
)

// The result has one way to write numbers, and the sides may have two. Declared numbers are respelled. So are those
// with no type under --to csv, each by its own side's marks. Otherwise they stay, unless the base's marks would misread them.

// settleNumbers decides how the result writes numbers. It follows chooseColumns.
func (r *result) settleNumbers(output sink.Options) {
	base, other := r.base, r.other
	mixed := marksOf(base) != marksOf(other) || !base.writesNumbersAs(other) || other.is(text.JSONLines) && !base.is(text.JSONLines)
	switch {
	case r.is(text.JSONLines) && !base.is(text.JSONLines):
		r.schema.Numbers = decimal.Format{}
	case !mixed || base.is(text.Typed) || base.is(text.Lines):
	case base.is(text.JSONLines):
		if !r.keepsTokens || !output.Columns.All() {
			r.schema.Numbers = decimal.Format{}
		}
	case output.To == format.CSV:
		r.schema.Numbers = decimal.Format{}
	case !output.Parquet() && !writesObjects(output) && output.To != format.Table:
		r.mayMisread = base.schema.Numbers.Thousands != 0 || other.schema.Numbers.Thousands != 0
	}
	if !mixed || output.To != format.CSV {
		return
	}
	sure := output.SureOfMark || slices.ContainsFunc(r.shown, func(c int) bool { return r.columns[c].spec.Type == key.TypeNum })
	for i, s := range r.sides {
		own := s.schema.Numbers
		r.plainsUntyped[i] = s.is(text.Delimited) && (own.Thousands != 0 || own.Mark == ',' && (sure || own.Accounting))
	}
}

// marksOf returns the marks that a side's numbers are read with. Between semicolons the default is a comma.
func marksOf(s *side) decimal.Format {
	f := s.schema.Numbers
	if f.Mark == 0 && f.Thousands != ',' && s.schema.Dialect.Sep == ';' {
		f.Mark = ','
	}
	f.Mark, f.Accounting = f.DecimalMark(), false
	return f
}

// respells reports whether a column may have numbers that the result writes in another way than the side.
func (r *result) respells(s *side, c int) bool {
	return r.plainsUntyped[s.index] || s.numeric[c] && !s.schema.Numbers.Equal(r.schema.Numbers)
}

// storesNumbers reports whether JSON strings become numbers in a column, since a base of another format has those.
func (r *result) storesNumbers(c int) bool {
	return !r.base.is(text.JSONLines) && r.base.places[c] >= 0 && r.base.numeric[c] && r.described[c].Type != ""
}

// isUntyped reports whether nothing says if a column of the result holds numbers or text.
func (r *result) isUntyped(c int) bool {
	return r.columns[c].spec.Type == key.Untyped && r.described[c].Type == ""
}

// spellNumber returns a value as the result must have it, if it is a number. That lasts until the next call.
func (r *renderer) spellNumber(s *side, c int, value []byte, kind key.Kind) ([]byte, error) {
	from, mark := s.schema.Numbers, r.schema.Numbers.DecimalMark()
	isJSONNumber := kind == key.Number && !s.is(text.Delimited)
	if isJSONNumber {
		from = decimal.Format{}
	}
	switch {
	case r.plainsUntyped[s.index] && !s.numeric[c]:
		if own := s.described(c); own.Type != "" || own.HasWords || !r.isUntyped(c) || !hasMarks(value, from) {
			return value, nil
		}
	case r.writerRespells() && (isJSONNumber || !s.is(text.JSONLines)):
		return value, nil
	case r.writerRespells() && r.storesNumbers(c):
		if mark = '.'; from.Equal(decimal.Format{}) {
			return value, nil
		}
	case s.numeric[c]:
		if from.Equal(r.schema.Numbers) {
			return value, nil
		}
	case !r.mayMisread || s == r.base || !r.isUntyped(c) || !r.misreads(value, isJSONNumber):
		return value, nil
	case !isJSONNumber || r.columns[c].isKey || len(r.On) == 0: // a key with no type is matched by its text
		name := r.columns[c].name
		return nil, columnError(name, fmt.Errorf("%s would be another number with the marks of %s; say what it is with --types %s or %s",
			row.Quote(row.Shorten(value, 40)), r.base.name, declaration(name, "num"), declaration(name, "text")))
	default:
		mark = marksOf(r.base).Mark
	}
	r.number = respell(r.number[:0], value, from, mark)
	return r.number, nil
}

// hasMarks reports whether a value is a number that --to csv rewrites in a column with no type. A code such as 01,5 is none.
func hasMarks(value []byte, f decimal.Format) bool {
	f.Accounting = false
	marked := f.Mark == ',' && bytes.IndexByte(value, ',') >= 0 || f.Thousands != 0 && bytes.ContainsRune(value, f.Thousands)
	return marked && f.IsNumber(value) && value[0] != '+' && (value[0] != '0' || value[1] == f.DecimalMark())
}

// misreads reports whether a value of the other side is a number there, and another one by the base's marks.
func (r *renderer) misreads(value []byte, isPlain bool) bool {
	own, theirs := marksOf(r.other), marksOf(r.base)
	if isPlain {
		own = decimal.Format{}
	}
	var a, b decimal.Parts
	return own.Scan(value, &a) && theirs.Scan(value, &b) && len(a.Fraction) != len(b.Fraction)
}

// respell appends a number as a plain one with the given decimal mark.
func respell(dst, number []byte, from decimal.Format, mark byte) []byte {
	var parts decimal.Parts
	if !from.Scan(number, &parts) {
		return append(dst, number...)
	}
	if parts.Negative {
		dst = append(dst, '-')
	}
	for _, c := range parts.Whole {
		if '0' <= c && c <= '9' {
			dst = append(dst, c)
		}
	}
	if len(parts.Fraction) > 0 {
		dst = append(append(dst, mark), parts.Fraction...)
	}
	if parts.Exponent != 0 {
		dst = strconv.AppendInt(append(dst, 'e'), parts.Exponent, 10)
	}
	return dst
}
