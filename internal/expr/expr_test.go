package expr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/expr/syntax"
)

// A table is rows of text under the names a, b, c and so on. An empty field is null.
type table [][]string

func (rows table) input() *Input {
	in := &Input{Filename: []byte("f.csv"), LongScratch: func() ([]byte, error) { return make([]byte, 1<<20), nil }}
	in.Texts = make([][][]byte, len(rows[0]))
	buffer := make([]byte, 0, 4<<10) // as in a file, a value has others after it
	for _, row := range rows {
		for column, field := range row {
			var value []byte
			if field != "" {
				buffer = append(buffer, field...)
				value = buffer[len(buffer)-len(field):]
			}
			in.Texts[column] = append(in.Texts[column], value)
		}
	}
	return in
}

func resolveLetters(n *syntax.Node) (Column, error) {
	if len(n.Text) != 1 || n.Text[0] < 'a' || n.Text[0] > 'h' {
		return Column{}, fmt.Errorf("no column %q", n.Text)
	}
	return Column{Label: "column " + n.Text, Index: int(n.Text[0] - 'a')}, nil
}

// compile returns a program with a column for each source, or a filter for one that starts with "where ".
// The columns are called x1, x2 and so on.
func compile(options Options, sources ...string) (*Program, error) {
	b, computed := NewBuilder(options), map[string]Column{}
	resolve := func(n *syntax.Node) (Column, error) {
		if column, ok := computed[n.Text]; ok {
			return column, nil
		}
		return resolveLetters(n)
	}
	for _, source := range sources {
		source, filters := strings.CutPrefix(source, "where ")
		parsed, err := syntax.Parse(source)
		if name := fmt.Sprint("x", len(computed)+1); err == nil && filters {
			err = b.Where(parsed, resolve)
		} else if err == nil {
			computed[name], err = b.Let(name, parsed, resolve)
		}
		if err != nil {
			return nil, err
		}
	}
	return b.Program(), nil
}

// compute returns the value of an expression for each row: "null", the text, or "bad: " and the cause.
func compute(source string, rows table) ([]string, error) {
	program, err := compile(Options{EmptyIsNull: true}, source)
	if err != nil {
		return nil, err
	}
	e, in := program.NewEvaluator([]Want{{Text: true}}), rows.input()
	values := make([]string, len(rows))
	for from := 0; from < len(rows); {
		result, err := e.Run(in, from, len(rows))
		if err != nil {
			return nil, err
		}
		texts, _ := e.Texts(0)
		for i, row := range result.Kept {
			if values[row] = string(texts[i]); texts[i] == nil {
				values[row] = "null"
			}
		}
		for _, failure := range result.Failed {
			values[failure.Row] = "bad: " + failure.Err.Error()
		}
		from = result.End
	}
	return values, nil
}

func TestValues(t *testing.T) {
	row := []string{"2.50", "3", "", "2025-01-31T23:30:00-02:00", "Straße 7", "2024-01-31", "007", "7"}
	for source, want := range map[string]string{
		"a * b":                                   "7.50",
		"a - b * 2 + 0.001":                       "-3.499",
		"99999999999999999999 * a":                "249999999999999999997.50",
		"a / b":                                   "0.8333333333333334",
		"1e30 / b":                                "333333333333333300000000000000",
		"-7.5 % b":                                "-1.5",
		"round(2.675, 2) || round(b, 2)":          "2.683.00",
		"round(1250.5 * b, -2)":                   "3800",
		"floor(-a) || ceil(a) || a::int":          "-333",
		"a + c":                                   "null",
		"coalesce(c, 0) + 1":                      "1",
		"coalesce(c, g)":                          "007",
		"case when b <> 3 then a / 0 else 1 end":  "1",
		"b = 3 or e > 1":                          "true",
		"c > 1 and b = 4":                         "false",
		"not c = 1":                               "null",
		"b in (1, 2, 3.0)":                        "true",
		"b not in (1, null)":                      "null",
		"e in ('x', 'Straße 7')":                  "true",
		"a between 2 and b":                       "true",
		"g::num = h":                              "true",
		"greatest(a, c, 10)":                      "10",
		"c is not distinct from null":             "true",
		"nullif(g, 7)":                            "null",
		"upper(e) || length(e)":                   "STRAßE 78",
		"substr(e, -4, 2) || left(e, -7)":         "ßeS",
		"split_part(f, '-', -1) + 1":              "32",
		"lpad(h, 3, '0')":                         "007",
		"e ilike 's_ra%7'":                        "true",
		"e like '%ß%x'":                           "false",
		`regexp_replace(e, '(a|e)', '<\1>', 'g')`: "Str<a>ß<e> 7",
		`regexp_extract(e, '(\d+)x', 1) is null`:  "true",
		"date_trunc('hour', d)":                   "2025-02-01T01:00:00Z",
		"date_trunc('month', f)":                  "2024-01-01",
		"d::date":                                 "2025-02-01",
		"f + interval 1 month":                    "2024-02-29",
		"f - interval '90 minutes'":               "2024-01-30T22:30:00",
		"date '2024-03-01' - f":                   "30",
		"date_diff('year', f, d)":                 "1",
		"d >= '2025-02-01'":                       "true",
		"strftime(d, '%a %-d %b %Y, %I:%M %p')":   "Sat 1 Feb 2025, 01:30 AM",
		"strptime('28/02/2025', '%d/%m/%Y')":      "2025-02-28",
		"to_timestamp(epoch(d) + 0.25)":           "2025-02-01T01:30:00.25Z",
		"filename()":                              "f.csv",
		"a / (b - 3)":                             "bad: a / (b - 3): division by zero; guard it with nullif or case, or use --reject",
		"g = h":                                   `bad: g = h: "007" and "7" are equal as numbers, and differ as text; say which with ::num or ::text`,
		"e + 1":                                   `bad: column e: "Straße 7" is not a number; use --null to name a missing value, or --reject`,
		"lpad(h, 2000000, 'x')":                   "bad: " + ErrTooLong.Error(),
		"length(lpad(h, 200000, 'x'))":            "200000",
	} {
		const rows = 3
		got, err := compute(source, slices.Repeat(table{row}, rows))
		if err != nil || !slices.Equal(got, slices.Repeat([]string{want}, rows)) {
			t.Errorf("%s: got %.200q, %v; want %q", source, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for source, want := range map[string]string{
		"a +":                    "at the end: expected a value",
		"count(*) > 1":           "count is an aggregate",
		"a = east":               `at character 5, "east": no column "east"; a string takes single quotes, as in 'east'`,
		"a = ''":                 "is null",
		"lenght(a)":              "did you mean length?",
		"a > 2024-01-31":         "put a date in single quotes",
		"a::text + 1":            "add ::num",
		"year(1 + a)":            "to_timestamp",
		"a < date '2025-02-30'":  "not an ISO 8601 date",
		"a && b":                 "use and",
		"round()":                "round takes 1 to 2 arguments",
		"regexp_matches(a, '(')": "missing closing )",
		"a in (1" + strings.Repeat(",1", 20_000) + ")":             "xjoin --semi",
		"regexp_matches(a, '" + strings.Repeat("x{999}", 9) + "')": "8000 steps",
		"lpad('', 90000, 'x')" + strings.Repeat(" || 'z'", 12):     "computed constants take",
		strings.Repeat("(", 10_000):                                "nests more than",
		"a" + strings.Repeat("+a", 10_000):                         "nests more than",
	} {
		if _, err := compute(source, table{{"1", "2"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v; want %q in it", source, err, want)
		}
	}
}

func TestBounds(t *testing.T) {
	program := mustCompile(t, "where 5.0 < a and b between '2024-01-31' and date '2024-02-01' + 1 and c in ('x', 'y') and d <> -1",
		"where a > 1 or b > 1", "where a + 1 > 2 and not c = 'z' and a in (1, b) and upper(c) = 'X'", "a * 2", "where x1 > 0")
	var got []string
	for _, b := range program.Bounds() {
		got = append(got, fmt.Sprintf("%d %s %v %v %v %s", b.Input, b.Type, b.Less, b.Equal, b.Greater, b.Values))
	}
	want := []string{"0 a number false false true [5.0]", "1 a date false true true [2024-01-31]", "1 a date true true false [2024-02-02]",
		"2 text false true false [x y]", "3 a number true false true [-1]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNumericInputs(t *testing.T) {
	program := mustCompile(t, "where trim(a) > 1 and b = 'x' and c < d and length(e) > 1", "f", "coalesce(g, 'x')", "x1 + 1", "h")
	if got, want := program.NumericInputs([]int{1}), []int{0, 2, 3, 5, 6}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
