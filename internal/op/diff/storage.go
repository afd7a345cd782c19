package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// partitionType returns the type for a column that typed rows of the base hold as it was spelled, as they do one from
// a folder's path, or nil to leave it so. In that type a value has one spelling, and so one partition.
func (r *result) partitionType(c int) *typed.Type {
	own, theirs := r.base.described(c), r.other.described(c)
	if !r.is(text.Typed) || r.base.places[c] < 0 || own.Storage != "" {
		return nil
	}
	declared := text.Column{Storage: r.base.in.DeclaredStorage(own.Name)}
	isSplit := slices.ContainsFunc(r.splitBy, func(name string) bool { return row.FoldName(name) == row.FoldName(own.Name) })
	if declared.Storage == "" && r.other.places[c] >= 0 && (isSplit || r.Apply && !r.other.is(text.Typed)) {
		declared = text.Column{Type: theirs.Type, Storage: cmp.Or(theirs.Storage, r.other.in.DeclaredStorage(theirs.Name))}
	}
	t, err := typed.Of(declared)
	if err != nil || t.Kind < typed.Bool || t.Kind == typed.Nothing || t.Kind == typed.Auto || t.IsNested() {
		return nil
	}
	if own.Type != "" && (!isSplit && !t.IsSettled() || r.base.declared(c).Type != key.Spec{}.WithDefault(t.Ordering()).Type) {
		return nil
	}
	return t
}

// adviseWider returns the error for a number that a column's stored type cannot hold, with a type that does, or else nil.
func (r *result) adviseWider(s *side, c int, value []byte) error {
	t, err := typed.Of(r.described[c])
	var parts decimal.Parts
	if err != nil || !r.is(text.Typed) || t.Ordering() != "num" || !t.IsSettled() || !s.schema.Numbers.Scan(value, &parts) && !(decimal.Format{}).Scan(value, &parts) {
		return nil
	}
	scale := max(t.Scale, len(parts.Fraction)-int(parts.Exponent))
	if theirs, err := typed.Of(s.described(c)); err == nil && theirs.Kind == typed.Decimal {
		scale = max(scale, theirs.Scale)
	}
	whole := len("18446744073709551615")
	if t.Kind == typed.Decimal {
		whole = t.Size - t.Scale
	}
	digits := scale + max(whole, len(parts.Whole)+int(parts.Exponent))
	wider := "text"
	if _, err := strconv.ParseInt(string(value), 10, 64); err == nil && (t.Kind == typed.Int || t.Kind == typed.Uint && t.Size < 64) {
		wider = "int"
	} else if digits <= typed.MaxDigits {
		wider = fmt.Sprintf("decimal(%d,%d)", max(digits, typed.CommonDigits), scale)
	}
	name := r.columns[c].name
	return columnError(name, fmt.Errorf("%s does not fit %s, its type in %s; widen that with %s %s",
		row.Quote(row.Shorten(value, 40)), t, r.base.name, r.base.flag("types"), declaration(name, wider)))
}

// declaration spells a column and its type for --types in a shell.
func declaration(name, typ string) string {
	given := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace(row.Shorten([]byte(name), 100)) + ":" + typ
	if strings.Trim(strings.ToLower(given), "abcdefghijklmnopqrstuvwxyz0123456789_:") == "" {
		return given
	}
	if strings.Contains(given, "'") || strings.ContainsFunc(given, func(c rune) bool { return !strconv.IsPrint(c) }) {
		return row.Quote(given)
	}
	return "'" + given + "'"
}
