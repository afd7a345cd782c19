package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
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
