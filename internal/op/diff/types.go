package diff

import (
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// matchKeys finds the columns of --on in the base, and their partners in the other side.
func (t *table) matchKeys() error {
	for _, given := range t.On {
		c, err := t.base.find(given.Column)
		if err != nil {
			return err
		}
		var specs [2]key.Spec
		for _, s := range t.sides {
			if specs[s.index], err = s.keySpec(given, c); err != nil {
				return err
			}
		}
		spec, agree := shareType(given, specs[t.base.index], specs[t.other.index])
		if !agree {
			return fmt.Errorf("column %s is declared %s in %s, and %s in %s; say how they compare with a modifier, such as :text",
				row.Quote(given.Column), specs[oldSide].Modifiers(), t.sides[oldSide].name, specs[newSide].Modifiers(), t.sides[newSide].name)
		}
		for _, s := range t.sides {
			spec.Column = specs[s.index].Column
			s.keys = append(s.keys, spec)
		}
		if c >= 0 {
			t.columns[c].isKey = true
		}
	}
	return nil
}

// keySpec returns a key with the side's own name and declared type for its column, which may be -1.
func (s *side) keySpec(spec key.Spec, c int) (key.Spec, error) {
	if c >= 0 && s.places[c] >= 0 {
		spec.Column = s.in.Resolver().Name(s.places[c])
	} else if c >= 0 {
		spec.Column = s.columns[c].names[s.index]
	}
	spec, _, err := s.in.Resolver().Resolve(spec)
	if err != nil {
		return spec, s.head().Wrap(err)
	}
	return spec, nil
}

// shareType returns how values compare, given what the base and the other side declare beyond the plain modifiers.
// Text makes no values equal that were not, so only the base's counts, and the result's order does not depend on the other's format.
func shareType(plain, a, b key.Spec) (shared key.Spec, agree bool) {
	plain.Column, a.Column, b.Column = "", "", ""
	switch {
	case a == plain && b == plain.WithDefault("text"):
		return a, true
	case a == plain:
		return b, true
	case a.Type == key.TypeNum && b.Type == key.TypeNum:
		a.Floats = a.Floats || b.Floats
		b.Floats = a.Floats
	}
	return a, b == plain || a == b
}

// declared returns the type that the side declares for a column.
func (s *side) declared(c int) key.Spec {
	return key.Spec{}.WithDefault(s.described(c).Type)
}

// matchTypes lets a type that is declared on one side hold for both. Where the types disagree, the text decides.
// Without --on, it then makes the compared columns the keys.
func (t *table) matchTypes() error {
	var whole []key.Spec
	for c := range t.columns {
		column, a, b := &t.columns[c], t.base.declared(c), t.other.declared(c)
		spec, agree := shareType(key.Spec{}, a, b)
		if !agree && a.Type == key.TypeDate && b.Type == key.TypeDate {
			return fmt.Errorf("column %s has dates in one format in %s and in another in %s, and the result would mix them; rewrite one with %s",
				row.Quote(column.name), t.base.name, t.other.name, t.other.flag("let"))
		}
		if agree {
			column.spec = spec
		}
		if t.base.described(c).Storage == "bool" || t.other.described(c).Storage == "bool" {
			t.booleans = append(t.booleans, c)
		}
		if column.compared {
			whole = append(whole, column.spec)
		}
	}
	switch {
	case len(t.On) > 0:
		return nil
	case len(whole) == 0 && !t.base.is(text.JSONLines):
		return errors.New("--ignore leaves no column to compare")
	case t.sides[oldSide].is(text.Lines):
		whole[0] = key.Spec{Type: key.TypeText, NullsFirst: true} // as lines are sorted
	}
	t.base.keys, t.other.keys = whole, whole
	return nil
}
