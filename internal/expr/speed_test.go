package expr

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// usualRows returns rows of a count, an amount, a date, a time, a code, some words and a line of a log.
func usualRows(n int) (rows table) {
	r := rand.New(rand.NewPCG(3, 4))
	word := func() string {
		return []string{"east", "West", "north", "abacus", "crab", "delta", "Straße"}[r.IntN(7)]
	}
	for range n {
		at := time.Unix(1_600_000_000+r.Int64N(200_000_000), 0).UTC()
		rows = append(rows, []string{
			fmt.Sprint(1 + r.IntN(20)), fmt.Sprintf("%d.%02d", r.IntN(1000), r.IntN(100)), at.Format(time.DateOnly), at.Format(time.RFC3339),
			fmt.Sprintf("P%d", r.IntN(30)), strings.ReplaceAll(word()+" "+word()+" "+word(), "ß", []string{"ss", "ss", "ss", "ß"}[r.IntN(4)]),
			fmt.Sprintf(`10.0.%d.%d - - [%s] "GET /%s/%d?q=%s HTTP/1.1" %d %d`, r.IntN(256), r.IntN(256), at.Format(time.DateTime), word(), r.IntN(1e5), word(), 200+100*r.IntN(4), r.IntN(1e4)),
		})
	}
	return rows
}

// usualCalls has every function and operator.
var usualCalls = []string{
	"a + b", "a - b", "a * b", "b / a", "b % a", "-b", "abs(b)", "sign(b)", "round(b, 1)", "trunc(b)", "floor(b)", "ceil(b)", "b::int",
	"b > 900", "a < b", "e = 'P7'", "c >= '2022-01-01'", "b between 5 and 70.5", "e in ('P1', 'P2', 'P17')", "a in (1, 2, 17)", "a is distinct from 7",
	"a > 10 and b > 500", "a > 10 or b > 500", "not a > 10", "e is null", "case when a > 10 then b else 0 end", "if(a > 10, e, f)",
	"coalesce(a, 0)", "ifnull(e, f)", "nullif(a, 7)", "least(a, 7)", "greatest(b, 7)",
	"e || f", "concat(e, '-', a)", "length(f)", "lower(f)", "upper(f)", "trim(f)", "ltrim(e, 'P')", "rtrim(f)", "substr(f, 3, 5)", "left(f, 4)", "right(f, 4)",
	"lpad(a, 5, '0')", "rpad(e, 5, '.')", "replace(f, ' ', '_')", "split_part(f, ' ', 2)", "strpos(f, 'ab')", "contains(f, 'ab')", "starts_with(f, 'ab')", "ends_with(f, 'ab')",
	"f like '%ab%'", "f like 'e_st%a'", "f ilike '%west%'", `regexp_matches(f, '^[a-d]\w+ .*b$')`, `regexp_matches(g, 'HTTP/1.." 5\d\d')`,
	`regexp_extract(g, ' (/[^ ?]*)', 1)`, `regexp_extract(g, '^(\S+) .*" (\d+) (\d+)$', 2)`, `regexp_replace(f, '[aeiou]+', '', 'g')`,
	"year(c)", "quarter(c)", "month(c)", "day(c)", "hour(d)", "minute(d)", "second(d)", "isodow(c)", "dayofweek(c)", "dayofyear(c)", "week(c)", "isoyear(c)",
	"date_trunc('month', c)", "date_trunc('hour', d)", "date_diff('month', c, d)", "c + interval 1 month", "strftime(c, '%Y-%m')", "strptime(c, '%Y-%m-%d')",
	"epoch(d)", "to_timestamp(a)", "d::date", "filename()", "hash(e)",
}

func runAll(t testing.TB, e *Evaluator, in *Input, rows int) {
	for from := 0; from < rows; {
		result, err := e.Run(in, from, rows)
		if err != nil || len(result.Failed) > 0 {
			t.Fatal(err, result.Failed)
		}
		from = result.End
	}
}

func mustCompile(t testing.TB, sources ...string) *Program {
	t.Helper()
	program, err := compile(Options{EmptyIsNull: true}, sources...)
	if err != nil {
		t.Fatalf("%.200s: %v", sources, err)
	}
	return program
}

func BenchmarkCalls(b *testing.B) {
	const rows = 8192
	in := usualRows(rows).input()
	for _, source := range usualCalls {
		b.Run(strings.ReplaceAll(source, "/", "÷"), func(b *testing.B) {
			e := mustCompile(b, source).NewEvaluator([]Want{{Text: true}})
			for b.Loop() {
				runAll(b, e, in, rows)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}

func TestNoAllocations(t *testing.T) {
	const rows = 600
	in := usualRows(rows).input()
	for _, source := range usualCalls {
		e := mustCompile(t, source).NewEvaluator([]Want{{Text: true}})
		if n := testing.AllocsPerRun(2, func() { runAll(t, e, in, rows) }); n > 0 {
			t.Errorf("%s: %v allocations", source, n)
		}
	}
	aliases := []string{"ceiling", "datediff", "len", "substring"}
	for _, name := range Functions() {
		if !slices.Contains(aliases, name) && !slices.ContainsFunc(usualCalls, func(call string) bool { return strings.HasPrefix(call, name+"(") }) {
			t.Errorf("%s is not among the usual calls", name)
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsAsDeclared(t *testing.T) {
	list := func(n int, format, separator string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, separator)
	}
	const rows, evaluators = 300, 4
	in := usualRows(rows).input()
	for name, sources := range map[string][]string{
		"one":          {"b > 900"},
		"all":          usualCalls,
		"many cases":   {"case " + list(600, "when a = %d then e", " ") + " end"},
		"many columns": strings.Split(list(1000, "a + %d", ";"), ";"),
		"long lists":   {"e in (" + list(10_000, "'P%d'", ",") + ")", "a in (" + list(10_000, "%d", ",") + ")"},
		"long numbers": {"b * 1e9000 * a + 1e-9000", "b * 99999999999999999999 + a"},
		"patterns":     strings.Split(list(20, `regexp_extract(g, '(\pL+)/(%d\d{1,4}).*?(\w+)$', 2)`, ";"), ";"),
		"no table":     {`regexp_replace(g, '([a-z ]*)a[a-z ]{20}(x|y){1,300}', '', 'g')`},
	} {
		before := liveHeap()
		program := mustCompile(t, sources...)
		var all []*Evaluator
		for range evaluators {
			e := program.NewEvaluator(slices.Repeat([]Want{{Text: true}}, len(sources)))
			runAll(t, e, in, rows)
			all = append(all, e)
		}
		shared, each := program.Memory()
		if used, declared := liveHeap()-before, shared+evaluators*each; used > declared || declared > 4*used+1<<20 {
			t.Errorf("%s: %d bytes are used, and %d declared", name, used, declared)
		}
		runtime.KeepAlive(all)
	}
}
