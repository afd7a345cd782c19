package sortkey_test

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	"github.com/xsort/xsort/extsort/sortkey"
)

func TestModifiersPlaceValuesAndNulls(t *testing.T) {
	empty, a, ab, high := new(""), new("a"), new("ab"), new("\xff")
	text := sortkey.AppendString
	for name, c := range map[string]struct {
		appendValue func([]byte, *string) []byte
		want        []*string
	}{
		"nulls first":       {sortkey.NullsFirst(text), []*string{nil, empty, a, ab, high}},
		"nulls last":        {sortkey.NullsLast(text), []*string{empty, a, ab, high, nil}},
		"desc, nulls first": {sortkey.NullsFirst(sortkey.Desc(text)), []*string{nil, high, ab, a, empty}},
		"desc, nulls last":  {sortkey.NullsLast(sortkey.Desc(text)), []*string{high, ab, a, empty, nil}},
		"all reversed":      {sortkey.Desc(sortkey.NullsLast(text)), []*string{nil, high, ab, a, empty}},
	} {
		var keys [][]byte
		for _, before := range []int64{1, 2} {
			for _, value := range c.want {
				for _, after := range []int64{-1, 300} {
					keys = append(keys, sortkey.AppendInt(c.appendValue(sortkey.AppendInt(nil, before), value), after))
				}
			}
		}
		// Equal neighbours count as out of order.
		if !slices.IsSortedFunc(keys, func(a, b []byte) int { return cmp.Or(bytes.Compare(a, b), -1) }) {
			t.Errorf("%s: the keys are %x", name, keys)
		}
	}
}
