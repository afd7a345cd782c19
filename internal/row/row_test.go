package row

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/key"
)

func columnsOf(names ...string) (columns []Column) {
	for _, name := range names {
		columns = append(columns, Column{Name: name})
	}
	return columns
}

func TestFind(t *testing.T) {
	columns := columnsOf("Qty ", "qty", "Day", "2", "x", "x", "")
	for _, c := range []struct {
		naming     Naming
		name, want string // the index and the column's one name, or a part of the error
	}{
		{NameOrNumber, "qty", "1 qty"}, {NameOrNumber, " DAY", "2 Day"}, {NameOrNumber, "2", "3 2"}, {NameOrNumber, "1", "0 Qty "},
		{NameOrNumber, "6", "5 6"}, {NameOrNumber, "7", "6 7"},
		{NameOrNumber, "QTY", "columns 1 and 2 are both"}, {NameOrNumber, "x", "columns 5 and 6"},
		{NameOrNumber, "Dya", `did you mean "Day"?`}, {NameOrNumber, "8", "no column"}, {NameOrNumber, "0", "no column"},
		{NumberOnly, "k", "no header, and 7 columns"}, {NoColumns, "1", "lines"},
		{AnyField, "day", "-1 day"}, {AnyField, "1", "-1 1"}, {AnyField, "Day", "2 Day"},
	} {
		spec, column, err := NewResolver(columns, c.naming).Resolve(key.Spec{Column: c.name})
		if got := fmt.Sprint(column, " ", spec.Column); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %q and %v, want %q", c.name, got, err, c.want)
		}
	}
}

func TestEveryColumnResolvesToItself(t *testing.T) {
	columns := make([]Column, 50_000) // too many for a search of all names for each
	for i := range columns {
		columns[i] = Column{Name: []string{fmt.Sprint("c", i), "same", ""}[i%3], Type: "num"}
	}
	r := NewResolver(columns, NameOrNumber)
	specs, found, err := r.ResolveAll(r.EveryColumn(key.Spec{Desc: true}))
	if err != nil {
		t.Fatal(err)
	}
	for i, column := range found {
		if column != i || specs[i].Type != key.TypeNum || !specs[i].Desc {
			t.Fatalf("column %d became %d, as %v", i, column, specs[i])
		}
	}
}

func TestNulls(t *testing.T) {
	s := Schema{Columns: []Column{{Nulls: []string{"-"}}, {}}, Nulls: []string{"NA"}}
	values := [][]byte{[]byte("-"), []byte("NA"), []byte("na")}
	if s.NullsOf(1).Has(values[0]) || !s.NullsOf(Unlisted).Has(values[1]) {
		t.Error("the tokens of one column hold for others, or those of all do not")
	}
	if s.NullsOf(0).Apply(values); values[0] != nil || values[1] != nil || values[2] == nil {
		t.Errorf("got %q", values)
	}
}

func TestRowsKeepTheirOrdinals(t *testing.T) {
	vector := func() [][]byte { return [][]byte{{0}, {1}, {2}, {3}, {4}} }
	b := Batch{Rows: vector(), Keys: vector(), Cols: [][][]byte{vector()}, Kinds: [][]key.Kind{{0, 1, 2, 3, 4}}}
	b.Keep([]uint16{1, 2, 4})
	b.Keep([]uint16{0, 2})
	for i, want := range []int{1, 4} {
		got := []int{b.Ordinal(i), int(b.Rows[i][0]), int(b.Keys[i][0]), int(b.Cols[0][i][0]), int(b.Kinds[0][i])}
		if b.Len() != 2 || !slices.Equal(got, slices.Repeat([]int{want}, 5)) {
			t.Errorf("row %d of %d is %v, want %d", i, b.Len(), got, want)
		}
	}
}
