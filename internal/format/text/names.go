package text

import (
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/row"
)

// DistinctNames returns the names of a result's columns. A name that an earlier column has gets the first of _2, _3
// and so on that no other column has or asks for.
func DistinctNames(names []string) []string {
	distinct := slices.Clone(names)
	// The suffix to try for a name's next repeat. It is 0 while no column has the name, though one will.
	next := make(map[string]int, len(names))
	for _, name := range names {
		next[name] = 0
	}
	for c, name := range names {
		suffix := next[name]
		for taken := suffix > 0; taken; suffix++ {
			distinct[c] = name + "_" + strconv.Itoa(suffix)
			_, taken = next[distinct[c]]
		}
		next[distinct[c]] = 2
		next[name] = max(suffix, 2)
	}
	return distinct
}

// DistinctColumns returns the columns under their DistinctNames.
func DistinctColumns(columns []Column) []Column {
	distinct := slices.Clone(columns)
	for c, name := range DistinctNames(row.Schema{Columns: columns}.Names()) {
		distinct[c].Name = name
	}
	return distinct
}
