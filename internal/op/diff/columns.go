package diff

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// The columns that come first in changes.
const (
	changeColumn  = "change"
	changedColumn = "changed"
	leadColumns   = 2
)

const (
	// absent is the place of a column that a side lacks. JSON Lines lacks none, since any row may have any field.
	absent = row.Unlisted - 1
	// noColumn is the column of the fields that say what has changed.
	noColumn = -1
)

// A column is one of either side, or of both.
type column struct {
	name  string    // the base's, if that has the column
	names [2]string // on each side
	// spec says how values compare, if not by their text.
	spec                     key.Spec
	isKey, compared, written bool
}

// byValue reports whether different texts may be equal.
func (c *column) byValue() bool {
	return c.spec.Type.Parses() || c.spec.NoCase || c.spec.Trim || c.spec.Locale != ""
}

// clashSuffix follows, in changes, the name of a column that is called like one of the first two. So that --apply can
// take it off again, it also follows such a name that has it already.
const clashSuffix = "_2"

func clashes(name string) bool {
	for strings.HasSuffix(name, clashSuffix) {
		name = strings.TrimSuffix(name, clashSuffix)
	}
	return name == changeColumn || name == changedColumn
}

func nameInChanges(name string) string {
	if clashes(name) {
		return name + clashSuffix
	}
	return name
}

// nameInResult returns what the result calls a column or a field of the side.
func (s *side) nameInResult(name string) string {
	switch {
	case !s.Apply:
		return nameInChanges(name)
	case s.isChanges() && clashes(name):
		return strings.TrimSuffix(name, clashSuffix)
	}
	return name
}

// namesInChanges returns the names that columns have in changes.
func namesInChanges(names []string) []string {
	renamed := make([]string, len(names))
	for i, name := range names {
		renamed[i] = nameInChanges(name)
	}
	return text.DistinctNames(renamed)
}

// changeName returns the column that has the kind of change.
func (s *side) changeName() string {
	if s.lacksHeader() {
		return "1"
	}
	return changeColumn
}

// dataNames returns the places and names of the columns that hold data.
func (s *side) dataNames() (places []int, names []string, err error) {
	lead := map[int]bool{}
	switch {
	case !s.isChanges():
	case s.lacksHeader():
		lead[0], lead[1] = true, true
	default:
		place, err := s.in.Resolver().Find(changeColumn)
		if err != nil {
			return nil, nil, s.head().Errorf("there is no column %q, so these are not changes as xdiff writes them; give OLD first, then CHANGES", changeColumn)
		}
		lead[place] = true
		lead[slices.Index(s.names, changedColumn)] = true
	}
	for place, name := range s.names {
		if s.lacksHeader() {
			name = strconv.Itoa(len(names) + 1)
		}
		if !lead[place] {
			places, names = append(places, place), append(names, name)
		}
	}
	return places, names, nil
}

// matchColumns pairs the columns of the sides by name, and decides which are compared and written.
func (t *table) matchColumns() error {
	base, other := t.base, t.other
	places, names, err := other.dataNames()
	if err != nil {
		return err
	}
	wanted := base.names
	if t.Apply {
		wanted = namesInChanges(wanted)
	}
	matches := matchNames(wanted, names, !base.is(text.JSONLines) || !other.is(text.JSONLines))
	taken := make([]bool, len(names))
	for place, match := range matches {
		if match < 0 {
			t.addColumn(base.names[place], place, wanted[place], other.missing())
			continue
		}
		taken[match] = true
		t.addColumn(base.names[place], place, names[match], places[match])
	}
	for i, name := range names {
		switch {
		case taken[i]:
		case t.Apply:
			t.addColumn(other.nameInResult(name), base.missing(), name, places[i])
		default:
			t.addColumn(name, base.missing(), name, places[i])
		}
	}
	for _, s := range t.sides {
		s.indexFields()
	}
	if err := t.ignore(); err != nil {
		return err
	}
	return t.checkOneSided()
}

// matchNames returns for each wanted name the index of the same in names, or -1. A repeated name matches its
// repeats in turn. With fold, those that are left match whatever their case and outer spaces.
func matchNames(wanted, names []string, fold bool) []int {
	matches, taken := slices.Repeat([]int{-1}, len(wanted)), make([]bool, len(names))
	match := func(form func(string) string) {
		free := map[string][]int{}
		for i, name := range names {
			if !taken[i] {
				free[form(name)] = append(free[form(name)], i)
			}
		}
		for w, name := range wanted {
			if list := free[form(name)]; matches[w] < 0 && len(list) > 0 {
				matches[w], taken[list[0]], free[form(name)] = list[0], true, list[1:]
			}
		}
	}
	match(func(name string) string { return name })
	if fold {
		match(row.FoldName)
	}
	return matches
}

// missing returns the place of a column that the schema does not list.
func (s *side) missing() int {
	if s.is(text.JSONLines) {
		return row.Unlisted
	}
	return absent
}

func (t *table) addColumn(name string, basePlace int, otherName string, otherPlace int) {
	c := column{name: name, compared: true, written: true}
	c.names[t.base.index], c.names[t.other.index] = name, otherName
	t.columns = append(t.columns, c)
	t.base.places, t.other.places = append(t.base.places, basePlace), append(t.other.places, otherPlace)
}

func (s *side) indexFields() {
	if !s.is(text.JSONLines) {
		return
	}
	s.members = make(map[string]int, len(s.columns))
	for c, column := range s.columns {
		s.members[column.names[s.index]] = c
	}
	if s.isChanges() {
		s.members[changeColumn], s.members[changedColumn] = noColumn, noColumn
	}
}

// find returns the column that an option names, or -1 for a field of JSON Lines that no first row has.
func (s *side) find(name string) (int, error) {
	if s.is(text.JSONLines) {
		if c, found := s.members[name]; found {
			return c, nil
		}
		return -1, nil
	}
	place, err := s.in.Column(name)
	if err != nil {
		return 0, err
	}
	return slices.Index(s.places, place), nil
}

func (t *table) ignore() error {
	t.ignored = map[string]bool{}
	for _, name := range t.Ignore {
		c, err := t.base.find(name)
		if err != nil || c < 0 {
			if found, otherErr := t.other.find(name); otherErr == nil {
				c, err = found, nil
			}
		}
		parent, _, nested := strings.Cut(name, ".")
		switch {
		case err != nil:
			return err
		case c >= 0:
			t.columns[c].compared = false
		case nested && slices.ContainsFunc(t.columns, func(c column) bool { return c.name == parent }):
			return fmt.Errorf("--ignore takes whole fields, and %s lies within %s", row.Quote(name), row.Quote(parent))
		default:
			t.ignored[name] = true
		}
	}
	return nil
}

// checkOneSided refuses a column that one side lacks, unless the options allow it.
func (t *table) checkOneSided() error {
	for c := range t.columns {
		column := &t.columns[c]
		for _, s := range t.sides {
			switch {
			case s.places[c] < 0 && s.peer().described(c).Hidden:
				column.written = s != t.base
			case s.places[c] != absent || t.Union:
			case column.compared:
				return t.refuseColumn(s.peer(), column.names[1-s.index])
			case s == t.base:
				column.written = false
			}
		}
	}
	return nil
}

// A strayField is a field of JSON Lines that the other side has no column for.
type strayField struct {
	*side
	name  string
	cause error
}

// refuseColumn returns the error for a column that only one side has. The line of a field is known only once it is read.
func (t *table) refuseColumn(has *side, name string) error {
	cause := fmt.Errorf("column %s is not in %s; leave it out with --ignore, or take it as null there with --union", row.Quote(name), has.peer().name)
	if !has.is(text.JSONLines) {
		return has.head().Wrap(cause)
	}
	t.stray = &strayField{has, name, cause}
	return nil
}

// locate reads the input up to the first row that has the field, and returns the error.
func (f *strayField) locate() error {
	err := f.in.Each(func(_ int, c *source.Chunk) error {
		return c.Each(func(b *source.Batch) error {
			for i, object := range b.Rows {
				if slices.Contains(text.JSONNames(object), f.name) {
					return b.Where(i).Wrap(f.cause)
				}
			}
			return nil
		})
	})
	return cmp.Or(err, f.head().Wrap(f.cause))
}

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
