package diff

import (
	"slices"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
)

// The columns that come first in changes.
const (
	changeColumn  = "change"
	changedColumn = "changed"
	leadColumns   = 2
)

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
