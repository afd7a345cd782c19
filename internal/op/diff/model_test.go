package diff

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A modelRow has no entry for a null.
type modelRow map[string]string

// A snapshot is a table as the model sees it.
type snapshot struct {
	columns []string
	rows    []modelRow
}

// A model compares snapshots in memory. The column id holds whole numbers, n numbers, and the others words.
type model struct {
	on      []string
	ignored string
	typed   bool // n is declared num
	withOld bool
}

func (m model) compareValues(column, a, b string) int {
	switch {
	case a == "" || b == "":
		return cmp.Compare(min(len(b), 1), min(len(a), 1)) // nulls last
	case column != "id" && column != "n":
		return strings.Compare(a, b)
	case column == "id":
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	}
	x, _ := new(big.Rat).SetString(a)
	y, _ := new(big.Rat).SetString(b)
	if order := x.Cmp(y); order != 0 || m.typed {
		return order
	}
	return strings.Compare(a, b)
}

// order returns the order of the keys, for a result with these columns.
func (m model) order(columns []string) func(a, b modelRow) int {
	keys := m.on
	if keys == nil {
		keys = slices.DeleteFunc(slices.Clone(columns), func(c string) bool { return c == m.ignored })
	}
	return func(a, b modelRow) int {
		for _, column := range keys {
			if a[column] == b[column] {
				continue
			}
			if order := m.compareValues(column, a[column], b[column]); order != 0 {
				return order
			}
		}
		return 0
	}
}

func (s snapshot) sorted(order func(a, b modelRow) int) snapshot {
	return snapshot{s.columns, slices.SortedStableFunc(slices.Values(s.rows), order)}
}

func (m model) diff(old, now snapshot) (changes []modelRow, counts Counts) {
	order := m.order(now.columns)
	a, b := old.sorted(order).rows, now.sorted(order).rows
	write := func(kind string, r modelRow, changed []string) {
		r = maps.Clone(r)
		if r["change"] = kind; changed != nil {
			r["changed"] = strings.Join(changed, ";")
		}
		changes = append(changes, r)
	}
	for len(a)+len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && order(a[0], b[0]) < 0:
			write("delete", a[0], nil)
			counts.Deleted++
			a = a[1:]
			continue
		case len(a) == 0 || order(a[0], b[0]) > 0:
			write("insert", b[0], nil)
			counts.Inserted++
			b = b[1:]
			continue
		}
		var changed []string
		for _, column := range now.columns {
			if x, y := a[0][column], b[0][column]; column != m.ignored && x != y && m.compareValues(column, x, y) != 0 {
				changed = append(changed, column)
			}
		}
		if changed == nil {
			counts.Unchanged++
		} else {
			if m.withOld {
				write("old", a[0], nil)
			}
			write("update", b[0], changed)
			counts.Updated++
		}
		a, b = a[1:], b[1:]
	}
	return changes, counts
}

var words = []string{"", "", "a", "b", "two words", "x,y", "semi;colon", `say "so"`, "tab\there", "line\nbreak", "naïve", `back\slash`, "NULL"}

func randomValue(r *rand.Rand, column string, plain bool) string {
	if column == "n" {
		return []string{"", "7", "7.0", "7.50", "7.5", "-1", "100", "1e2"}[r.IntN(8)]
	}
	for {
		if word := words[r.IntN(len(words))]; !plain || !strings.ContainsAny(word, "\t\n") {
			return word
		}
	}
}

// randomSnapshots returns two with mostly the same rows. Under plain, TSV can hold them.
func randomSnapshots(r *rand.Rand, m model, rows int, plain bool) (old, now snapshot) {
	columns := []string{"id", "part", "n", "note", "seen"}
	set := func(row modelRow, column string) {
		if delete(row, column); column == "note" && r.IntN(1500) == 0 {
			row[column] = strings.Repeat(`long "one" `, 1000+r.IntN(3500))
		} else if value := randomValue(r, column, plain); value != "" {
			row[column] = value
		}
	}
	ids := []int{1, 3, rows}[r.IntN(3)] // of whole rows, which may repeat
	for i := range rows {
		row := modelRow{"id": strconv.Itoa(i), "seen": "s"}
		if m.on == nil {
			row["id"] = strconv.Itoa(r.IntN(ids))
		} else if i == 0 {
			delete(row, "id")
		}
		if m.on != nil || ids > 1 {
			set(row, "part")
			set(row, "note")
		}
		set(row, "n")
		later := maps.Clone(row)
		switch r.IntN(12) {
		case 0:
			row = nil
		case 1:
			later = nil
		case 2, 3:
			set(later, columns[2+r.IntN(2)])
		case 4, 5:
			later["seen"] = "t" + strconv.Itoa(i)
		}
		if row != nil {
			old.rows = append(old.rows, row)
		}
		if later != nil {
			now.rows = append(now.rows, later)
		}
	}
	old.columns, now.columns = columns, slices.Clone(columns)
	if r.IntN(2) == 0 {
		r.Shuffle(len(columns), func(i, j int) { now.columns[i], now.columns[j] = now.columns[j], now.columns[i] })
	}
	r.Shuffle(len(now.rows), func(i, j int) { now.rows[i], now.rows[j] = now.rows[j], now.rows[i] })
	return old, now
}

// forms are the ends of file names. What comes before the extension says more about the dialect.
var forms = []string{".csv", ".csv", ".quoted.csv", ".crlf.csv", ".pipes.csv", ".jsonl", ".spaced.jsonl", ".tsv"}

func (s snapshot) text(form string) string {
	var b strings.Builder
	if strings.HasSuffix(form, ".jsonl") {
		for i, r := range s.rows {
			b.WriteString(s.object(r, form == ".spaced.jsonl", i > 0))
		}
		return b.String()
	}
	header := modelRow{}
	for _, column := range s.columns {
		header[column] = column
	}
	sep := cmp.Or(map[string]string{".pipes.csv": "|", ".tsv": "\t"}[form], ",")
	for _, r := range slices.Concat([]modelRow{header}, s.rows) {
		var fields []string
		for _, column := range s.columns {
			value := r[column]
			if form == ".quoted.csv" || form != ".tsv" && strings.ContainsAny(value, sep+"\"\n") {
				value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
			}
			fields = append(fields, value)
		}
		b.WriteString(strings.Join(fields, sep) + cmp.Or(map[string]string{".crlf.csv": "\r\n"}[form], "\n"))
	}
	return b.String()
}

// object writes a row as JSON. The spaced form may leave nulls out.
func (s snapshot) object(r modelRow, spaced, sparse bool) string {
	colon, comma := ":", ","
	if spaced {
		colon, comma = ": ", ", "
	}
	var members []string
	for _, column := range s.columns {
		value, found := r[column]
		if !found && spaced && sparse {
			continue
		} else if !found {
			value = "null"
		} else if column != "id" && column != "n" {
			quoted, _ := json.Marshal(value)
			value = string(quoted)
		}
		members = append(members, strconv.Quote(column)+colon+value)
	}
	return "{" + strings.Join(members, comma) + "}\n"
}

// parseRows reads CSV, or JSON Lines if it starts like that.
func parseRows(t *testing.T, text string) (rows []modelRow) {
	t.Helper()
	if strings.HasPrefix(text, "{") {
		decoder := json.NewDecoder(strings.NewReader(text))
		for decoder.UseNumber(); decoder.More(); {
			var object map[string]any
			if err := decoder.Decode(&object); err != nil {
				t.Fatal(err)
			}
			r := modelRow{}
			for name, value := range object {
				if value != nil {
					r[name] = fmt.Sprint(value)
				}
			}
			rows = append(rows, r)
		}
		return rows
	}
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for i := 1; i < len(records); i++ {
		r := modelRow{}
		for c, value := range records[i] {
			if value != "" {
				r[records[0][c]] = value
			}
		}
		rows = append(rows, r)
	}
	return rows
}

func checkRows(t *testing.T, what string, got, want []modelRow) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !maps.Equal(got[i], want[i]) {
			t.Fatalf("%s: row %d is %.60q, want %.60q", what, i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows, want %d", what, len(got), len(want))
	}
}
