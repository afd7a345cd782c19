package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// This file compares what values meant when a raw file was written with what they mean to the job.

// checkMeaning refuses a raw segment whose values would change their meaning under the table's schema.
func (t *table) checkMeaning(l *layout) error {
	err := t.checkNulls(l.schema.Nulls, t.schema.Nulls, t.settings.nulls)
	resolver := l.schema.Resolver()
	for i, column := range t.schema.Columns {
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
		for _, declared := range t.settings.declared {
			if found, err := t.resolver.Find(declared.Name); err == nil && found == i {
				given = append(given, declared.Nulls...)
			}
		}
		err = t.checkNulls(slices.Concat(l.schema.Nulls, theirs), slices.Concat(t.schema.Nulls, column.Nulls), slices.Concat(t.settings.nulls, given))
	}
	mark := l.schema.Numbers.Mark
	if err == nil && t.settings.numbers.Mark == 0 && mark != 0 && t.schema.Numbers.Mark != 0 && mark != t.schema.Numbers.Mark {
		return errors.New("it was written with another decimal mark than " + t.lead.where().String() + "; say which holds with --decimal-comma or --decimal-point")
	}
	return err
}

// checkNulls refuses a null token that only a raw segment has, or only the table, unless the options give it to all.
func (t *table) checkNulls(theirs, ours, given []string) error {
	for _, token := range slices.Concat(theirs, ours) {
		switch {
		case !slices.Contains(ours, token):
			return fmt.Errorf("it was written with the null token %s, and %s was not; give that to %s", row.Quote(token), t.lead.where(), t.settings.flag("null"))
		case !slices.Contains(theirs, token) && !slices.Contains(given, token):
			return fmt.Errorf("it was written without the null token %s, which %s has; give that to %s if it holds for both", row.Quote(token), t.lead.where(), t.settings.flag("null"))
		}
	}
	return nil
}

// orderHolds reports whether the only input records an order, which the options do not upset.
func (t *table) orderHolds() bool { return len(t.order) > 0 && t.meansTheSame(t.lead.header) }

// meansTheSame reports whether values give the keys that they gave when a raw file was written.
func (t *table) meansTheSame(h *rawfile.Header) bool {
	if t.upsets(h) {
		return false
	}
	if h.Text == nil || h.Text.Format == text.Lines.String() {
		return true
	}
	then, err := text.SchemaOf(*h)
	now := t.schema
	if err != nil || then.Numbers.Thousands != now.Numbers.Thousands || then.Numbers.Accounting != now.Numbers.Accounting ||
		!slices.Equal(then.Nulls, now.Nulls) {
		return false
	}
	// A file of semicolons that records no mark had no number in its keys.
	if then.Numbers.DecimalMark() != now.Numbers.DecimalMark() && (then.Numbers.Mark != 0 || then.Dialect.Sep != ';') {
		return false
	}
	tokens := func(columns []text.Column) (list []text.Column) {
		for _, c := range columns {
			if len(c.Nulls) > 0 {
				list = append(list, c)
			}
		}
		return list
	}
	return slices.EqualFunc(tokens(then.Columns), tokens(now.Columns), func(a, b text.Column) bool {
		return a.Name == b.Name && slices.Equal(a.Nulls, b.Nulls)
	})
}
