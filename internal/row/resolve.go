package row

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/suggest"
)

// A Naming says how a format's columns are referred to.
type Naming uint8

// The namings.
const (
	NoColumns    Naming = iota // lines
	NameOrNumber               // a table with a header
	NumberOnly                 // a table without one
	AnyField                   // objects, which may have fields that the schema does not list
)

// Unlisted is the index of a field that objects may have, and their schema does not list.
const Unlisted = -1

// A Resolver finds the columns that options name. A look-up takes logarithmic time, so a key may have every column
// of a wide table. Any goroutines may share one.
type Resolver struct {
	columns []Column
	naming  Naming
	// index has, in order, the hash of each folded name above its column's number: a tenth of what a map would take.
	index []uint64
}

var nameSeed = maphash.MakeSeed()

func hashName(name string) uint64 { return maphash.String(nameSeed, FoldName(name)) << 32 }

// NewResolver returns a resolver for the columns. Their types and null tokens may still change, but not their names.
func NewResolver(columns []Column, naming Naming) *Resolver {
	r := &Resolver{columns: columns, naming: naming, index: make([]uint64, len(columns))}
	for i, c := range columns {
		r.index[i] = hashName(c.Name) | uint64(i)
	}
	slices.Sort(r.index)
	return r
}

// Add takes the columns with one more at their end. No other goroutine may use the resolver meanwhile.
func (r *Resolver) Add(columns []Column) {
	last := len(columns) - 1
	entry := hashName(columns[last].Name) | uint64(last)
	at, _ := slices.BinarySearch(r.index, entry)
	r.columns, r.index = columns, slices.Insert(r.index, at, entry)
}

// HasName reports whether any column has the name, once folded.
func (r *Resolver) HasName(name string) bool {
	folded := FoldName(name)
	first, _ := r.matches(name, func(other string) bool { return FoldName(other) == folded })
	return first != Unlisted
}

// Naming returns how the resolver finds columns.
func (r *Resolver) Naming() Naming { return r.naming }

// FoldName returns what is left of a name without its letter case and outer spaces.
func FoldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// ColumnNumber returns the number that a name spells, if it does.
func ColumnNumber(name string) (n int, ok bool) {
	number, err := strconv.ParseUint(name, 10, 31)
	return int(number), err == nil
}

// Find returns the index of a column. A name matches exactly or, failing that, once folded, and if only one column has
// it, it wins over a number from 1. The field of an object matches only exactly, and may be Unlisted.
func (r *Resolver) Find(name string) (int, error) {
	if r.naming == NoColumns {
		return 0, fmt.Errorf("no column %s: the input is lines, which have none", Quote(name))
	}
	first, second := r.matches(name, func(other string) bool { return other == name })
	if r.naming == AnyField {
		return first, nil
	}
	if first == Unlisted {
		folded := FoldName(name)
		first, second = r.matches(name, func(other string) bool { return FoldName(other) == folded })
	}
	n, isNumber := ColumnNumber(name)
	switch {
	case first != Unlisted && second == Unlisted:
		return first, nil
	case isNumber && n >= 1 && n <= len(r.columns):
		return n - 1, nil
	case second != Unlisted && !isNumber:
		return 0, fmt.Errorf("columns %d and %d are both called %s; give its number", first+1, second+1, Quote(name))
	case second != Unlisted:
		return 0, fmt.Errorf("columns %d and %d are both called %s; give its position, %[1]d or %[2]d", first+1, second+1, Quote(name))
	}
	return 0, r.unknown(name)
}

// matches returns the first two columns that may have the name, and pass a test.
func (r *Resolver) matches(name string, test func(string) bool) (first, second int) {
	first, hash := Unlisted, hashName(name)
	at, _ := slices.BinarySearch(r.index, hash)
	for ; at < len(r.index) && r.index[at]>>32 == hash>>32; at++ {
		column := int(uint32(r.index[at]))
		switch {
		case !test(r.columns[column].Name):
		case first != Unlisted:
			return first, column
		default:
			first = column
		}
	}
	return first, Unlisted
}

func (r *Resolver) unknown(name string) error {
	names := Schema{Columns: r.columns}.Names()
	switch {
	case r.naming == NumberOnly && len(names) == 1:
		return fmt.Errorf("no column %s; the input has no header, and 1 column: give a number from 1", Quote(name))
	case r.naming == NumberOnly:
		return fmt.Errorf("no column %s; the input has no header, and %d columns: give a number from 1", Quote(name), len(names))
	case len(names) == 1:
		return fmt.Errorf("no column %s; %sthe only column is %s, unless -t names another separator", Quote(name), DidYouMean(name, names), Quote(names[0]))
	}
	return fmt.Errorf("no column %s; %sthe columns are %s", Quote(name), DidYouMean(name, names), ListNames(names))
}

// Name returns the one name by which every job knows a column: its own, or its number if that is empty or not unique.
func (r *Resolver) Name(column int) string {
	name := r.columns[column].Name
	if _, second := r.matches(name, func(other string) bool { return other == name }); r.naming != AnyField && (name == "" || second != Unlisted) {
		return strconv.Itoa(column + 1)
	}
	return name
}

// Resolve returns a spec with its column's Name and declared type, and the index of that column.
func (r *Resolver) Resolve(spec key.Spec) (_ key.Spec, column int, err error) {
	if column, err = r.Find(spec.Column); err != nil || column == Unlisted {
		return spec, column, err
	}
	return r.specOf(column, spec), column, nil
}

// ResolveAll is Resolve for a list.
func (r *Resolver) ResolveAll(specs []key.Spec) (resolved []key.Spec, columns []int, err error) {
	resolved, columns = make([]key.Spec, len(specs)), make([]int, len(specs))
	for i, spec := range specs {
		if resolved[i], columns[i], err = r.Resolve(spec); err != nil {
			return nil, nil, err
		}
	}
	return resolved, columns, nil
}

// EveryColumn returns a resolved spec for each column from the left that is not hidden, with the given modifiers.
func (r *Resolver) EveryColumn(modifiers key.Spec) []key.Spec {
	specs := make([]key.Spec, 0, len(r.columns))
	for column, c := range r.columns {
		if !c.Hidden {
			specs = append(specs, r.specOf(column, modifiers))
		}
	}
	return specs
}

func (r *Resolver) specOf(column int, modifiers key.Spec) key.Spec {
	modifiers.Column = r.Name(column)
	return modifiers.WithDefault(r.columns[column].Type)
}

// longestName is the most bytes of a name that a message shows.
const longestName = 60

// Quote shows a name in a message.
func Quote(name string) string { return strconv.Quote(Shorten([]byte(name), longestName)) }

// Shorten cuts a user's text to about n bytes for a message.
func Shorten(text []byte, n int) string {
	if len(text) <= n {
		return string(text)
	}
	return string(escape.Cut(text, n)) + "..."
}

// DidYouMean returns a question about the nearest of some names, with a space after it, or "".
func DidYouMean(name string, names []string) string {
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("did you mean %s? ", Quote(nearest))
	}
	return ""
}

// ListNames shows the first names in a message.
func ListNames(names []string) string {
	const most = 40 // a few lines of a terminal
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		if name == "" || name != escape.String(name) || strings.Contains(name, ",") || len(name) > longestName {
			name = Quote(name)
		}
		shown = append(shown, name)
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
