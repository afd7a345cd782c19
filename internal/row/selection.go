package row

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/key"
)

// A Selection chooses the columns of an output, by those that it keeps or by those that it drops. The zero value keeps all.
type Selection struct {
	Keep []Pick
	Drop []string
	// SplitBy are the columns whose values choose a row's file. They need not be kept.
	SplitBy []string
}

// A Pick is a column to keep, under a new name unless that is empty.
type Pick struct{ Name, Column string }

// AddKept adds a list such as id,total=amount_sum.
func (s *Selection) AddKept(list string) error {
	for _, item := range key.Split(list, ',') {
		name, column, renames := key.Cut(item, '=')
		if !renames || name == "" || column == "" {
			name, column = "", item
		}
		s.Keep = append(s.Keep, Pick{key.Unescape(name), key.Unescape(column)})
	}
	return s.check()
}

// AddDropped adds a list of columns.
func (s *Selection) AddDropped(list string) error {
	for _, item := range key.Split(list, ',') {
		s.Drop = append(s.Drop, key.Unescape(item))
	}
	return s.check()
}

// AddSplit adds a list of columns to SplitBy.
func (s *Selection) AddSplit(list string) error {
	for _, item := range key.Split(list, ',') {
		s.SplitBy = append(s.SplitBy, key.Unescape(item))
	}
	return nil
}

// Origin returns the pick that gives a column its new name, or else one of the column that has the name already.
func (s Selection) Origin(name string) Pick {
	if i := slices.IndexFunc(s.Keep, func(p Pick) bool { return p.Name != "" && FoldName(p.Name) == FoldName(name) }); i >= 0 {
		return s.Keep[i]
	}
	return Pick{Column: name}
}

func (s Selection) check() error {
	if len(s.Keep) > 0 && len(s.Drop) > 0 {
		return errors.New("--select and --drop both choose the columns; give one of them")
	}
	return nil
}

// All reports whether the selection keeps every column as it is.
func (s Selection) All() bool { return len(s.Keep)+len(s.Drop) == 0 }

// Flag returns the option that gave the selection.
func (s Selection) Flag() string {
	if len(s.Drop) > 0 {
		return "--drop"
	}
	return "--select"
}

// String words the selection as an option. It is empty for All.
func (s Selection) String() string {
	if s.All() {
		return ""
	}
	return s.Flag() + " " + ListNames(s.Chosen())
}

// Named returns the columns that the selection mentions.
func (s Selection) Named() []string { return append(s.Chosen(), s.SplitColumns()...) }

// SplitColumns returns SplitBy, under the names that the columns have before the selection.
func (s Selection) SplitColumns() (names []string) {
	for _, name := range s.SplitBy {
		names = append(names, s.Origin(name).Column)
	}
	return names
}

// Chosen returns the columns that are kept, or those that are dropped.
func (s Selection) Chosen() []string {
	names := slices.Clone(s.Drop)
	for _, pick := range s.Keep {
		names = append(names, pick.Column)
	}
	return names
}

// ErrNoColumnLeft is the error of a selection that drops every column.
var ErrNoColumnLeft = errors.New("--drop leaves no column")

// Resolve returns the columns of a table that are kept, in their new order, and their new names, or "" for the old.
func (s Selection) Resolve(r *Resolver) (columns []int, names []string, err error) {
	for _, pick := range s.Keep {
		column, err := r.Find(pick.Column)
		if err != nil {
			return nil, nil, fmt.Errorf("--select: %w", err)
		}
		columns, names = append(columns, column), append(names, pick.Name)
	}
	if len(s.Keep) > 0 {
		return columns, names, nil
	}
	dropped := make([]bool, len(r.columns))
	for _, name := range s.Drop {
		column, err := r.Find(name)
		if err != nil {
			return nil, nil, fmt.Errorf("--drop: %w", err)
		}
		dropped[column] = true
	}
	for column := range r.columns {
		if !dropped[column] {
			columns = append(columns, column)
		}
	}
	if columns == nil {
		return nil, nil, ErrNoColumnLeft
	}
	return columns, make([]string, len(columns)), nil
}
