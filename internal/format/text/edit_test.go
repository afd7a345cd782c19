package text

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

func editedValue(r *rand.Rand) string {
	return []string{"", "a", "b c", `"`, "x,y", "1\n2", `\`, "\x01\x02"}[r.IntN(8)]
}

func TestEditorSetsFields(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 5))
	for range 3000 {
		width, added := 2+r.IntN(3), r.IntN(3)
		from := Schema{Dialect: CSV(), Ragged: r.IntN(2) == 0, Schema: row.Schema{Columns: make([]Column, width)}}
		to, err := from.WithColumns(make([]Column, width+added))
		if err != nil {
			t.Fatal(err)
		}
		fields := make([]string, width)
		if from.Ragged {
			fields = make([]string, 2+r.IntN(width+1))
		}
		for i := range fields {
			fields[i] = editedValue(r)
		}
		var line strings.Builder
		if err := csv.NewWriter(&line).WriteAll([][]string{fields}); err != nil {
			t.Fatal(err)
		}
		var columns []int
		var values [][]byte
		for column := range width + added {
			if column < width && r.IntN(3) > 0 && column+1 < width+added {
				continue
			}
			value := editedValue(r)
			columns, values = append(columns, column), append(values, []byte(value))
			fields = slices.Concat(fields, make([]string, max(0, min(column+1, width)-len(fields))))
			if column < width {
				fields[column] = value
			} else {
				fields = slices.Insert(fields, column, value)
			}
		}
		e := NewEditor(from, to, columns)
		edited, err := e.Append(nil, []byte(line.String()), values, make([]key.Kind, len(values)))
		got, _ := csv.NewReader(strings.NewReader(string(edited))).Read()
		if err != nil || !slices.Equal(got, fields) || len(edited) > e.TightBound([]byte(line.String()), values) {
			t.Fatalf("%q with %q in %v: got %q, %v; want %q", line.String(), values, columns, edited, err, fields)
		}
	}
}

// editedObject returns an object of the keys a, b and c, with any spaces.
func editedObject(r *rand.Rand, depth int) string {
	space := func() string { return strings.Repeat(" ", r.IntN(3)/2) }
	var members []string
	for _, i := range r.Perm(3)[:r.IntN(4)] {
		value := []string{"1", `"b\"}"`, `[{"a":1}]`, "null"}[r.IntN(4)]
		if depth > 0 && r.IntN(2) == 0 {
			value = editedObject(r, depth-1)
		}
		members = append(members, space()+[]string{`"a"`, `"b"`, `"\u0063"`}[i]+space()+":"+space()+value+space())
	}
	return "{" + strings.Join(members, ",") + space() + "}"
}

func TestEditorSetsAndRemovesMembers(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 5))
	for range 5000 {
		line, removes := editedObject(r, 2)+"\n", r.IntN(2) == 0
		paths := [][]string{{"a"}, {"c", "b"}, {"a.b", "a.c", "b"}, {"c.a.a", "d"}, {"a", "b", "c"}}[r.IntN(5)]
		var want, got map[string]any
		if err := json.Unmarshal([]byte(line), &want); err != nil {
			t.Fatal(err)
		}
		var values [][]byte
		for _, path := range paths {
			holder, parts := want, strings.Split(path, ".")
			for ; len(parts) > 1; parts = parts[1:] {
				holder, _ = holder[parts[0]].(map[string]any)
			}
			if removes {
				delete(holder, parts[0])
				continue
			}
			value := editedValue(r)
			values = append(values, []byte(value))
			if _, found := holder[parts[0]]; found {
				holder[parts[0]] = value
			} else {
				want[path] = value
			}
		}
		m := newMemberEditor(paths)
		edited, err := m.edit(nil, []byte(line), values, make([]key.Kind, len(values)))
		bound := (&Editor{from: JSONL(), columns: make([]int, len(paths)), members: m}).TightBound([]byte(line), values)
		if err != nil || json.Unmarshal(edited, &got) != nil || !reflect.DeepEqual(got, want) || len(edited) > bound {
			t.Fatalf("%s with %q in %q: got %s, %v; want %v", line, values, paths, edited, err, want)
		}
	}
}
